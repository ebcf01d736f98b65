"""No program that a repository names is run by us, but for the filters that its user has set up elsewhere."""

from multica_local.git.layout import layout_of
from tests.review.test_diffs import SUBMODULE

HOOKS = (
    "post-checkout post-commit post-index-change post-merge pre-commit pre-merge-commit commit-msg pre-push "
    "prepare-commit-msg reference-transaction pre-auto-gc"
)
SETTINGS = (
    "core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv diff.x.command diff.external merge.x.driver "
    "core.pager core.editor gpg.program core.alternateRefsCommand"
)


def plant(user_repo, folder="."):
    """Gives the line that does it. The program only notes that it ran."""
    program = user_repo.folder / "planted"
    program.write_text(f'#!/bin/sh\necho "$0 $*" >>"{user_repo.folder}/ran"\ncat\n')
    program.chmod(0o755)
    data = f'"$(git -C {folder} rev-parse --path-format=absolute --git-common-dir)"'
    return (
        f"for hook in {HOOKS}; do cp {program} {data}/hooks/$hook; done;"
        f"echo '* filter=x diff=x merge=x' >{folder}/.gitattributes; git -C {folder} config commit.gpgSign true;"
        f"for key in {SETTINGS}; do git -C {folder} config $key {program}; done"
    )


def test_snapshots_diffs_and_undo_run_nothing(user_repo):
    user_repo.sh(SUBMODULE + "; echo x >lib/x; git -C lib add x; git -C lib commit -qm 2")
    user_repo.run(f"echo y >lib/x; echo more >>a; {plant(user_repo, 'lib')}; {plant(user_repo)}")
    user_repo.run("echo more >>b")
    assert user_repo.changed_lines("T-2") == {"b": ["+more"]}
    user_repo.server.post("tasks/T-2/undo")
    assert not (user_repo.folder / "ran").exists()
    user_repo.sh("git status </dev/null")
    assert (user_repo.folder / "ran").exists()


def test_worktrees_merges_and_pushes_run_nothing(user_repo):
    user_repo.sh("git init -q --bare ../remote; git remote add origin ../remote; git push -q origin main")
    user_repo.stand_in_for_gh()
    other = user_repo.in_worktree("sed -i s/^1$/one/ a; echo other >b")
    first = user_repo.in_worktree(f"echo 11 >>a; echo first >b; {plant(user_repo)}")
    later = user_repo.in_worktree("echo more >>c", after=first)
    user_repo.merge(other)
    user_repo.server.post(f"issues/{first}/resolve")
    user_repo.play("echo both >b")
    user_repo.server.post(f"issues/{first}/pr", include_unpushed=True)
    user_repo.merge(first)
    user_repo.merge(later, squash=True)
    assert user_repo.sh("head -n 1 a; cat b c") == "one\nboth\nc\nmore"
    assert not (user_repo.folder / "ran").exists()


def test_a_filter_from_the_users_global_settings_applies_in_a_worktree(user_repo):
    user_repo.sh(
        "git config --global filter.up.clean 'tr a-z A-Z'; git config --global filter.up.smudge 'tr A-Z a-z';"
        "echo 'secret filter=up' >.gitattributes; echo one >secret; git add -A; git commit -qm 2"
    )
    user_repo.merge(user_repo.in_worktree("grep -q one secret; echo two >>secret"))
    assert user_repo.sh("git show HEAD:secret; cat secret") == "ONE\nTWO\none\ntwo"


def test_a_required_filter_of_the_repository_stops_a_worktree_and_is_not_skipped(user_repo):
    user_repo.sh(
        "git config filter.lock.clean cat; git config filter.lock.smudge cat; git config filter.lock.required true;"
        "echo 'b filter=lock' >.gitattributes; git add -A; git commit -qm 2"
    )
    user_repo.create(mode="worktree")
    assert "filter lock failed" in user_repo.server.ended("T-1")["error"]


def test_a_filter_in_a_worktrees_own_settings_is_off_and_the_file_is_guarded(user_repo):
    user_repo.sh("git config extensions.worktreeConfig true")
    plant(user_repo)
    run = user_repo.puppets.next(user_repo.create(mode="worktree"))
    layout = layout_of(run.cwd)
    assert layout.own / "config.worktree" in layout.controls()
    user_repo.sh(
        f"git config --worktree filter.x.clean {user_repo.folder}/planted; echo '* filter=x' >.gitattributes", run.cwd
    )
    run.complete()
    user_repo.server.ended(run.task)
    user_repo.merge("MUL-1")
    assert not (user_repo.folder / "ran").exists()


def test_a_push_obeys_no_file_that_a_run_can_write(user_repo):
    user_repo.stand_in_for_gh()
    plant(user_repo)
    user_repo.sh("git init -q --bare ../remote; git remote add origin ../remote; git config include.path ../.gitconfig")
    issue = user_repo.in_worktree("echo x >x")
    user_repo.run(f"git config --file .gitconfig remote.origin.receivePack {user_repo.folder}/planted")
    assert ".gitconfig sets remote.origin.receivepack" in user_repo.refused(f"issues/{issue}/pr")
    assert not (user_repo.folder / "ran").exists()
