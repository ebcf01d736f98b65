"""Worktrees of repositories as people have them, and of those that move or go."""

import shutil

import pytest

from tests.review.checkout import files_in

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
def test_a_worktree_is_made_shown_and_merged(scene, kind):
    scene.sh(KINDS[kind])
    issue = scene.in_worktree("sed -i s/^5/five/ a; mkdir new; echo x >new/x")
    for name in ("T-1", issue):
        lines = {path: [line.rstrip() for line in lines] for path, lines in scene.changed_lines(name).items()}
        assert lines == {"a": ["-5", "+five"], "new/x": ["+x"]}
    scene.merge(issue)
    assert scene.sh("git status --porcelain; git diff --numstat HEAD^ HEAD") == "1\t1\ta\n1\t0\tnew/x"
    assert not scene.worktree(issue).exists() and not any(scene.server.home.kept.iterdir())


def test_an_issue_follows_a_repository_that_moved(scene):
    issue = scene.in_worktree("echo x >x")
    scene.sh("echo by hand >>x", scene.worktree(issue))
    scene.repo = scene.repo.rename(scene.folder / "moved")
    assert "--dir DIR" in scene.refused(f"issues/{issue}/merge")
    scene.sh("git clone -q . ../clone")
    assert "Merge or discard" in scene.server.refusal(
        409, "PUT", f"issues/{issue}", {"directory": str(scene.folder / "clone")}
    )
    scene.server.cli("issue", "update", issue, "--dir", str(scene.repo))
    scene.server.comment(issue)
    scene.play("echo more >>x; git commit -qam more")
    scene.merge(issue)
    assert scene.sh("cat x") == "x\nby hand\nmore"


def test_work_never_goes_to_the_repository_around_one_that_is_gone(scene):
    scene.sh("cd sub; git init -q; git add -A; git commit -qm inner")
    issue = scene.in_worktree("echo x >x", directory=scene.repo / "sub")
    scene.sh("rm -rf sub/.git")
    assert "no longer a git repository" in scene.refused(f"issues/{issue}/merge")


@pytest.mark.parametrize("lost", ["the repository", "its link"])
def test_a_folder_that_git_no_longer_knows_is_kept_whole_by_a_discard(scene, lost):
    issue = scene.in_worktree("echo x >x")
    scene.sh("echo by hand >y", scene.worktree(issue))
    shutil.rmtree(scene.repo) if lost == "the repository" else (scene.worktree(issue) / ".git").unlink()
    assert "moved whole" in scene.server.cli("issue", "discard", issue).stdout
    assert {"x", "y"} < set(files_in(scene.server.home.root / "kept/MUL-1"))
    assert (scene.server.status(issue), scene.server.get("worktrees")) == ("cancelled", [])


def test_a_deleted_issues_worktree_is_listed_and_can_be_discarded(scene):
    issue = scene.in_worktree("echo x >x")
    folder, branch = scene.worktree(issue), scene.issue(issue)["branch"]
    assert f"issue discard {issue}" in scene.server.cli("issue", "delete", issue).stdout
    assert scene.server.cli("issue", "worktrees").stdout.split()[5:] == [
        issue,
        "open",
        branch,
        str(folder),
        "(deleted)",
    ]
    assert branch in scene.server.cli("issue", "discard", issue).stdout
    assert not folder.exists() and scene.sh(f"git show {branch}:x") == "x"
    assert scene.server.get("worktrees") == [] and scene.server.refusal(404, "POST", f"issues/{issue}/discard", {})


def test_its_branch_is_not_moved_under_a_user_who_has_checked_it_out(scene):
    issue = scene.in_worktree("echo x >x")
    branch = scene.issue(issue)["branch"]
    scene.sh(f"git worktree remove '{scene.worktree(issue)}'; git switch -q {branch}")
    scene.server.comment(issue)
    assert f"{branch} is checked out in {scene.repo}" in scene.server.ended("T-2")["error"]
    scene.sh("git switch -q main")
    scene.server.comment(issue)
    run = scene.puppets.next()
    scene.sh(f"git switch -q --detach; echo y >y; git -C '{scene.repo}' switch -q {branch}", run.cwd)
    run.complete()
    scene.server.ended(run.task)
    assert scene.sh("git status --porcelain; git switch -q main") == ""
    scene.merge(issue)
    assert scene.sh("cat x y") == "x\ny"
