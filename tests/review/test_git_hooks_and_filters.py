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


def plant(scene, folder="."):
    """Gives the line that does it. The program only notes that it ran."""
    program = scene.folder / "planted"
    program.write_text(f'#!/bin/sh\necho "$0 $*" >>"{scene.folder}/ran"\ncat\n')
    program.chmod(0o755)
    data = f'"$(git -C {folder} rev-parse --path-format=absolute --git-common-dir)"'
    return (
        f"for hook in {HOOKS}; do cp {program} {data}/hooks/$hook; done;"
        f"echo '* filter=x diff=x merge=x' >{folder}/.gitattributes; git -C {folder} config commit.gpgSign true;"
        f"for key in {SETTINGS}; do git -C {folder} config $key {program}; done"
    )


def test_snapshots_diffs_and_undo_run_nothing(scene):
    scene.sh(SUBMODULE + "; echo x >lib/x; git -C lib add x; git -C lib commit -qm 2")
    scene.run(f"echo y >lib/x; echo more >>a; {plant(scene, 'lib')}; {plant(scene)}")
    scene.run("echo more >>b")
    assert scene.changed_lines("T-2") == {"b": ["+more"]}
    scene.server.post("tasks/T-2/undo")
    assert not (scene.folder / "ran").exists()
    scene.sh("git status </dev/null")
    assert (scene.folder / "ran").exists()


def test_worktrees_merges_and_pushes_run_nothing(scene):
    scene.sh("git init -q --bare ../remote; git remote add origin ../remote")
    scene.stand_in_for_gh()
    other = scene.in_worktree("sed -i s/^1$/one/ a; echo other >b")
    first = scene.in_worktree(f"echo 11 >>a; echo first >b; {plant(scene)}")
    later = scene.in_worktree("echo more >>c", after=first)
    scene.merge(other)
    scene.server.post(f"issues/{first}/resolve")
    scene.play("echo both >b")
    scene.server.post(f"issues/{first}/pr")
    scene.merge(first)
    scene.merge(later, squash=True)
    assert scene.sh("head -n 1 a; cat b c") == "one\nboth\nc\nmore"
    assert not (scene.folder / "ran").exists()


def test_a_filter_from_the_users_global_settings_applies_in_a_worktree(scene):
    scene.sh(
        "git config --global filter.up.clean 'tr a-z A-Z'; git config --global filter.up.smudge 'tr A-Z a-z';"
        "echo 'secret filter=up' >.gitattributes; echo one >secret; git add -A; git commit -qm 2"
    )
    scene.merge(scene.in_worktree("grep -q one secret; echo two >>secret"))
    assert scene.sh("git show HEAD:secret; cat secret") == "ONE\nTWO\none\ntwo"


def test_a_required_filter_of_the_repository_stops_a_worktree_and_is_not_skipped(scene):
    scene.sh(
        "git config filter.lock.clean cat; git config filter.lock.smudge cat; git config filter.lock.required true;"
        "echo 'b filter=lock' >.gitattributes; git add -A; git commit -qm 2"
    )
    scene.create(mode="worktree")
    assert "filter lock failed" in scene.server.ended("T-1")["error"]


def test_a_filter_in_a_worktrees_own_settings_is_off_and_the_file_is_guarded(scene):
    scene.sh("git config extensions.worktreeConfig true")
    plant(scene)
    run = scene.puppets.next(scene.create(mode="worktree"))
    layout = layout_of(run.cwd)
    assert layout.own / "config.worktree" in layout.controls()
    scene.sh(f"git config --worktree filter.x.clean {scene.folder}/planted; echo '* filter=x' >.gitattributes", run.cwd)
    run.complete()
    scene.server.ended(run.task)
    scene.merge("MUL-1")
    assert not (scene.folder / "ran").exists()


def test_a_push_obeys_no_file_that_a_run_can_write(scene):
    scene.stand_in_for_gh()
    plant(scene)
    scene.sh("git init -q --bare ../remote; git remote add origin ../remote; git config include.path ../.gitconfig")
    issue = scene.in_worktree("echo x >x")
    scene.run(f"git config --file .gitconfig remote.origin.receivePack {scene.folder}/planted")
    assert ".gitconfig sets remote.origin.receivepack" in scene.refused(f"issues/{issue}/pr")
    assert not (scene.folder / "ran").exists()
