"""Files that no commit holds: those that must stay out of one, and those that must not be lost with the worktree."""

import signal

import pytest

from tests.review.checkout import files_in
from tests.review.test_diffs import SUBMODULE
from tests.support.processes import descendants_once_running


def history(scene, name="main"):
    return set(scene.sh(f"git log -m --format= --name-only {name}").split())


@pytest.mark.parametrize(
    ("ignored", "line"),
    [
        ("", "git add -A"),
        ("", "git add -A; git commit -qm all"),
        ("", "git switch -q --detach; git add -A; git commit -qm all"),
        ("", "git add -A; git commit -qm all; git rm -q --cached .env; git commit -qm oops"),
        (".env", "echo other >.gitignore"),
        (".env", "git add -f .env; git commit -qm forced"),
    ],
)
def test_a_copied_file_is_in_no_commit_whatever_the_run_does(scene, ignored, line):
    scene.sh(f"echo '{ignored}' >.gitignore; git add -A; git commit -qm 2; echo key >.env")
    scene.project(mode="worktree", copy=[".env"])
    issue = scene.run(f"echo x >x; {line}", project="p")["issue_id"]
    assert ".env" not in history(scene, scene.issue(issue)["branch"]) | set(scene.diff(issue))
    assert (scene.worktree(issue) / ".env").read_text() == "key\n"
    scene.merge(issue)
    assert scene.sh("cat x .env; git fsck --no-dangling 2>&1") == "x\nkey" and ".env" not in history(scene)
    assert not any(scene.server.home.kept.iterdir())


def test_commits_that_lose_a_copied_file_keep_the_rest(scene):
    scene.sh("echo key >.env")
    scene.project(mode="worktree", copy=[".env"])
    first = "echo 1 >one; git add one; git commit -qm one; git tag first"
    scene.run(
        f"{first}; echo 2 >two; git add -A; git commit -q --author 'Bo <b@example.com>' -m two -m Why.", project="p"
    )
    scene.merge("MUL-1")
    assert scene.sh("git log -1 --format='%an %s %b' --name-only").split() == ["Bo", "two", "Why.", "two"]
    assert scene.sh("git rev-parse HEAD^") == scene.sh("git rev-parse first")


def test_a_copied_file_stays_private_after_a_failed_setup_and_its_edit_is_kept(scene):
    scene.sh("echo key >.env")
    scene.project(mode="worktree", copy=[".env"], setup=f"test -f '{scene.folder}/mended'")
    scene.create(project="p")
    scene.server.ended("T-1")
    (scene.folder / "mended").touch()
    scene.server.post("tasks/T-1/retry")
    scene.play("echo more >>.env; echo x >x")
    scene.merge("MUL-1")
    assert ".env" not in history(scene)
    assert (scene.server.home.root / "kept/MUL-1/.env").read_text() == "key\nmore\n"


def test_a_copied_file_that_the_user_commits_later_is_not_deleted_by_the_merge(scene):
    scene.sh("echo conf >conf")
    scene.project(mode="worktree", copy=["conf"])
    scene.run("echo x >x", project="p")
    scene.sh("git add conf; git commit -qm conf")
    scene.server.comment("MUL-1")
    scene.play("rm conf; git merge -q --no-edit main")
    scene.merge("MUL-1")
    assert scene.sh("git show HEAD:conf HEAD:x") == "conf\nx"


@pytest.mark.parametrize("action", ["merge", "discard"])
def test_ignored_files_that_a_run_wrote_outlast_the_worktree(scene, action):
    scene.sh("printf 'out\\nnode_modules\\ntarget\\n' >.gitignore; git add -A; git commit -qm 2")
    scene.project(mode="worktree", setup="mkdir out; echo built >out/built")
    caches = "mkdir node_modules target; touch node_modules/m target/CACHEDIR.TAG"
    scene.run(f"echo x >x; echo findings >out/report.md; {caches}", project="p")
    kept = scene.server.home.root / "kept/MUL-1"
    assert f"{kept}: out/report.md." in scene.server.cli("issue", action, "MUL-1").stdout
    assert list(files_in(kept)) == ["out/report.md"] and not scene.worktree("MUL-1").exists()
    scene.server.comment("MUL-1")
    scene.play("echo later >out/report.md")
    scene.server.post(f"issues/MUL-1/{action}")
    assert scene.sh("cat MUL-1/out/report.md MUL-1-2/out/report.md", kept.parent) == "findings\nlater"


def test_what_setup_changed_is_in_the_way_of_no_resolve(scene):
    scene.project(mode="worktree", setup="echo installed | tee -a a >>c")
    scene.run("echo agent >b", project="p")
    scene.sh("echo user | tee b >c; git commit -qam moved")
    scene.server.post("issues/MUL-1/resolve")
    scene.play("grep -q installed a; echo both >b")
    assert list(scene.diff("MUL-1")) == ["b"]
    scene.merge("MUL-1")
    assert scene.sh("cat b c") == "both\nuser"


def halted_setup(scene, ending):
    """A `setup` that writes, and gets no further until it is mended. A person then works in the worktree."""
    scene.sh("echo 'local*' >.gitignore; git add -A; git commit -qm 2; echo key >.env")
    mended, halt = scene.folder / "mended", "false" if ending == "fails" else "sleep 604"
    scene.project(
        mode="worktree", copy=[".env"], setup=f"test -f '{mended}' || {{ echo 1 | tee built >local.log; {halt}; }}"
    )
    scene.server.up().create(project="p")
    if ending != "fails":
        descendants_once_running(scene.server.process.pid, ["sleep", "604"])
    if ending == "is cancelled":
        scene.server.post("tasks/T-1/cancel")
    if ending in ("fails", "is cancelled"):
        scene.server.ended("T-1")
    else:
        scene.server.down(signal.SIGKILL if ending == "crashes" else signal.SIGTERM)
    scene.sh("echo by hand | tee b new >local.txt", scene.server.home.work / "MUL-1")
    mended.touch()
    if scene.server.running:
        scene.server.post("tasks/T-1/retry")
    else:
        scene.server.up()


@pytest.mark.parametrize("ending", ["fails", "is cancelled", "is stopped"])
def test_edits_between_a_setup_and_its_retry_are_work(crashable, ending):
    scene = crashable
    halted_setup(scene, ending)
    scene.play("echo x >x")
    assert set(scene.diff("MUL-1")) == {"b", "new", "x"}
    scene.merge("MUL-1")
    assert scene.sh("cat b new; test ! -f built") == "by hand\nby hand" and ".env" not in history(scene)
    assert list(files_in(scene.server.home.kept)) == ["MUL-1/local.txt"]


def test_after_a_crash_in_setup_all_that_may_be_an_edit_is_kept(crashable):
    scene = crashable
    halted_setup(scene, "crashes")
    scene.play("grep -q key .env; echo x >x")
    assert set(files_in(scene.server.home.kept / "MUL-1")) == {"b", "new", "local.txt", "built", "local.log"}
    assert f"were moved to {scene.server.home.kept}/MUL-1" in str(scene.server.comments("MUL-1"))
    assert set(scene.diff("MUL-1")) == {"x"}


def test_an_edit_is_merged_although_setup_never_passed_or_rewrites_the_file(scene):
    scene.project(mode="worktree", setup="echo installed >>b; rm -f c; false")
    scene.create(project="p")
    scene.server.ended("T-1")
    scene.sh("echo by hand >b", scene.worktree("MUL-1"))
    scene.server.ended(scene.server.post("tasks/T-1/retry")["id"])
    scene.sh("echo later >new", scene.worktree("MUL-1"))
    scene.merge("MUL-1")
    assert scene.sh("cat b c new") == "by hand\nc\nlater"


@pytest.mark.parametrize("worked_there", [False, True])
def test_work_in_a_submodule_outlasts_a_discard(scene, worked_there):
    scene.sh(SUBMODULE)
    scene.project(mode="worktree", setup="git submodule update -q --init")
    line = "cd lib; echo 1 >one; git add one; git commit -qm mine; echo 2 >two" if worked_there else "echo x >x"
    scene.run(line, project="p")
    scene.merge("MUL-1")
    scene.server.post("issues/MUL-1/discard")
    kept = scene.server.home.kept / "MUL-1"
    assert kept.exists() == worked_there
    if worked_there:
        fetch = f"git -C lib fetch -q {kept}/submodules.git/lib HEAD; git submodule update -q --no-fetch"
        assert scene.sh(f"{fetch}; cat lib/one {kept}/lib/two") == "1\n2"
