"""Worktrees of repositories as people have them, and of those that move or go."""

import shutil

import pytest

from tests.review.user_repo import files_in

KINDS = {
    "sha256": "rm -rf .git; git init -q --object-format=sha256; git add -A; git commit -qm 1",
    "autocrlf": "git config core.autocrlf true; git config core.safecrlf true; rm a; git checkout -q a",
    "sparse": "git sparse-checkout set other",
    "sparse index": "git sparse-checkout set --sparse-index other",
    "split index": "git config core.splitIndex true; git update-index --split-index",
    "no name": "git config --global --remove-section user; git config user.useConfigOnly true",
    "signing": "git config --global commit.gpgSign true; git config --global gpg.program false",
    "linked": "mv \"$PWD\" ../main; cd ../main; git worktree add -q -b feature '../my repo'",
    "of a bare one": "git clone -q --bare . ../bare; cd ../bare; rm -rf ../my*; git worktree add -q '../my repo' main",
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_worktree_is_made_shown_and_merged(user_repo, kind):
    user_repo.sh(KINDS[kind])
    issue = user_repo.in_worktree("sed -i s/^5/five/ a; mkdir new; echo x >new/x")
    for name in ("T-1", issue):
        lines = {path: [line.rstrip() for line in lines] for path, lines in user_repo.changed_lines(name).items()}
        assert lines == {"a": ["-5", "+five"], "new/x": ["+x"]}
    user_repo.merge(issue)
    assert user_repo.sh("git status --porcelain; git diff --numstat HEAD^ HEAD") == "1\t1\ta\n1\t0\tnew/x"
    assert not user_repo.worktree(issue).exists() and not any(user_repo.server.home.kept.iterdir())


def test_an_issue_follows_a_repository_that_moved(user_repo):
    issue = user_repo.in_worktree("echo x >x")
    user_repo.sh("echo by hand >>x", user_repo.worktree(issue))
    user_repo.repo = user_repo.repo.rename(user_repo.folder / "moved")
    assert "--dir DIR" in user_repo.refused(f"issues/{issue}/merge")
    user_repo.sh("git clone -q . ../clone")
    assert "Merge or discard" in user_repo.server.refusal(
        409, "PUT", f"issues/{issue}", {"directory": str(user_repo.folder / "clone")}
    )
    user_repo.server.cli("issue", "update", issue, "--dir", str(user_repo.repo))
    user_repo.server.comment(issue)
    user_repo.play("echo more >>x; git commit -qam more")
    user_repo.merge(issue)
    assert user_repo.sh("cat x") == "x\nby hand\nmore"


def test_work_never_goes_to_the_repository_around_one_that_is_gone(user_repo):
    user_repo.sh("cd sub; git init -q; git add -A; git commit -qm inner")
    issue = user_repo.in_worktree("echo x >x", directory=user_repo.repo / "sub")
    user_repo.sh("rm -rf sub/.git")
    assert "no longer a git repository" in user_repo.refused(f"issues/{issue}/merge")


@pytest.mark.parametrize("lost", ["the repository", "its link"])
def test_a_folder_that_git_no_longer_knows_is_kept_whole_by_a_discard(user_repo, lost):
    issue = user_repo.in_worktree("echo x >x")
    user_repo.sh("echo by hand >y", user_repo.worktree(issue))
    shutil.rmtree(user_repo.repo) if lost == "the repository" else (user_repo.worktree(issue) / ".git").unlink()
    assert "moved whole" in user_repo.server.cli("issue", "discard", issue).stdout
    assert {"x", "y"} < set(files_in(user_repo.server.home.root / "kept/MUL-1"))
    assert (user_repo.server.status(issue), user_repo.server.get("worktrees")) == ("cancelled", [])


def test_a_deleted_issues_worktree_is_listed_and_can_be_discarded(user_repo):
    issue = user_repo.in_worktree("echo x >x")
    folder, branch = user_repo.worktree(issue), user_repo.issue(issue)["branch"]
    assert f"issue discard {issue}" in user_repo.server.cli("issue", "delete", issue).stdout
    assert user_repo.server.cli("issue", "worktrees").stdout.split()[5:] == [
        issue,
        "open",
        branch,
        str(folder),
        "(deleted)",
    ]
    assert branch in user_repo.server.cli("issue", "discard", issue).stdout
    assert not folder.exists() and user_repo.sh(f"git show {branch}:x") == "x"
    assert user_repo.server.get("worktrees") == [] and user_repo.server.refusal(
        404, "POST", f"issues/{issue}/discard", {}
    )


def test_its_branch_is_not_moved_under_a_user_who_has_checked_it_out(user_repo):
    issue = user_repo.in_worktree("echo x >x")
    branch = user_repo.issue(issue)["branch"]
    user_repo.sh(f"git worktree remove '{user_repo.worktree(issue)}'; git switch -q {branch}")
    user_repo.server.comment(issue)
    assert f"{branch} is checked out in {user_repo.repo}" in user_repo.server.ended("T-2")["error"]
    user_repo.sh("git switch -q main")
    user_repo.server.comment(issue)
    run = user_repo.puppets.next()
    user_repo.sh(f"git switch -q --detach; echo y >y; git -C '{user_repo.repo}' switch -q {branch}", run.cwd)
    run.complete()
    user_repo.server.ended(run.task)
    assert user_repo.sh("git status --porcelain; git switch -q main") == ""
    user_repo.merge(issue)
    assert user_repo.sh("cat x y") == "x\ny"


def test_a_run_in_a_partial_clone_that_lacks_files_has_a_diff_and_fetches_nothing(user_repo):
    clone, lacking = user_repo.folder / "clone", "git rev-list --objects --missing=print HEAD | grep '^?'"
    user_repo.sh(
        "echo '*.bat eol=crlf' >.gitattributes; git add -A; git commit -qm 2; git config uploadpack.allowFilter true;"
        'git clone -q --filter=blob:none --sparse "file://$PWD" ../clone;'
        "echo '*.log' >../excludes; git -C ../clone config core.excludesFile \"$PWD/../excludes\""
    )
    before = files_in(clone), user_repo.sh(lacking, clone)
    user_repo.run("echo 11 >>a; echo x >x.log", directory=clone)
    assert user_repo.changed_lines("T-1") == {"a": ["+11"]}
    user_repo.server.post("tasks/T-1/undo")
    user_repo.sh("rm x.log", clone)
    assert (files_in(clone), user_repo.sh(lacking, clone)) == before
