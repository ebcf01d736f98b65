"""The server is killed at a chosen git command, by a `git` that stands before the real one."""

from pathlib import Path

import psutil
import pytest

from multica_local.process.marks import is_alive
from tests.review.checkout import DIRTY, files_in

KILL = "kill -9 $PPID"
THEIRS = "git status --porcelain; git diff; git diff --cached; git stash list; git branch --show-current"


def restart(scene):
    assert scene.server.wait()[0] == -9
    scene.server.up()


def cut_short(scene, path, **body):
    scene.server.post_and_maybe_crash(path, **body)
    restart(scene)


@pytest.fixture
def scene(crashable):
    crashable.sh(DIRTY)
    crashable.server.up()
    return crashable


def test_a_git_that_hangs_is_ended_by_the_next_start_and_stalls_nothing(scene):
    scene.intercept("ls-files", before=f"echo $$ >'{scene.folder}/pid'; sleep 613")
    before = files_in(scene.repo, with_git=True)
    scene.create()
    assert scene.play(":", scene.server.create())["status"] == "completed"
    hanging = psutil.Process(int((scene.folder / "pid").read_text()))
    scene.server.crash()
    scene.server.up()
    assert not is_alive(hanging) and files_in(scene.repo, with_git=True) == before
    assert scene.play("echo x >x", "MUL-1")["diffstat"]["files"] == 1


@pytest.mark.parametrize("mode", ["in_place", "worktree"])
@pytest.mark.parametrize("word", [None, "pack-objects"])
def test_a_crash_in_or_just_after_a_run_keeps_its_diff(scene, mode, word):
    run = scene.puppets.next(scene.create(mode=mode))
    scene.sh("echo half >>c", run.cwd)
    if word:
        scene.intercept(word, before=KILL)
        run.complete()
    else:
        scene.server.process.kill()
    restart(scene)
    assert scene.changed_lines("T-1") == {"c": ["+half"]}
    scene.play("echo rest >>c")
    assert scene.changed_lines("MUL-1") == {"c": ["+half", "+rest"]}
    assert list((scene.server.home.root / "snapshots").iterdir()) == []


def test_a_crash_while_a_worktree_is_saved_leaves_no_copy_of_its_index(scene):
    issue = scene.in_worktree("echo x >x")
    scene.intercept("write-tree", after=f"echo \"$GIT_INDEX_FILE\" >'{scene.folder}/index'; {KILL}")
    cut_short(scene, f"issues/{issue}/merge")
    assert not Path((scene.folder / "index").read_text().strip()).parent.exists()


@pytest.mark.parametrize("word", ["update-ref", "worktree", "read-tree", "commit-tree"])
def test_a_crash_while_a_worktree_is_made_or_saved(scene, word):
    theirs = scene.sh(THEIRS)
    scene.intercept(word, after=KILL)
    issue = scene.create(mode="worktree") if word == "commit-tree" else None
    if issue:
        run = scene.puppets.next()
        scene.sh("echo x >x", run.cwd)
        run.complete()
        restart(scene)
    else:
        cut_short(scene, "issues", title="x", assignee="a", directory=str(scene.repo), mode="worktree")
    scene.play("test -f a; echo x >x")
    scene.merge("MUL-1")
    assert (scene.sh(THEIRS), scene.sh("git show HEAD:x; git branch")) == (theirs, "x\n* main")


@pytest.mark.parametrize(
    ("word", "when", "landed"),
    [
        ("merge-tree", "after", False),
        ("merge", "before", True),
        ("merge", "after", True),
        ("update-ref", "before", True),
    ],
)
def test_a_crash_in_a_merge_leaves_it_whole_or_not_begun(scene, word, when, landed):
    theirs = scene.sh(THEIRS)
    issue = scene.in_worktree("echo x >x; echo 11 >>a")
    scene.intercept(word, **{when: KILL})
    cut_short(scene, f"issues/{issue}/merge", squash=True)
    assert (scene.server.status(issue) == "done", (scene.repo / "x").exists()) == (landed, landed)
    if not landed:
        scene.merge(issue, squash=True)
    assert (scene.sh(THEIRS), scene.sh("git rev-list --count HEAD; git branch")) == (theirs, "2\n* main")
    assert not scene.worktree(issue).exists()


def test_an_undo_that_was_cut_short_is_finished(scene):
    before = files_in(scene.repo, with_git=True)
    scene.run("echo x >x; echo more >>b; rm c")
    scene.intercept("checkout-index", after=f"rm '{scene.repo}/x'; {KILL}")  # as if the first file had been done
    cut_short(scene, "tasks/T-1/undo")
    assert scene.server.task("T-1")["undone"] and files_in(scene.repo, with_git=True) == before


@pytest.mark.parametrize(("action", "word"), [("discard", "commit-tree"), ("resolve", "read-tree")])
def test_a_crash_in_a_discard_or_resolve_loses_no_work(scene, action, word):
    issue = scene.in_worktree("echo agent >a")
    scene.sh("echo user >a; git commit -qm moved a")
    scene.sh("echo by hand >x", scene.worktree(issue))
    scene.intercept(word, after=KILL)
    cut_short(scene, f"issues/{issue}/{action}")
    scene.server.post(f"issues/{issue}/{action}")
    assert scene.sh(f"git show {scene.issue(issue)['branch']}:x") == "by hand"
    if action == "resolve":
        scene.play("echo both >a")
        scene.merge(issue)
        assert (scene.repo / "a").read_text() == "both\n"
