"""What lands is what the diff showed, whatever has become of the target and of the work that it started from."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.review.checkout import files_in

MISTAKE = "echo secret >leak; echo mistake >b; git add -A; git commit -qm mistake"
REWRITES = {
    "reset": "git reset -q --hard HEAD^",
    "amended": "git rm -q leak; echo amended >b; git commit -qam amended --amend",
}


@pytest.mark.parametrize("rewrite", REWRITES)
def test_a_commit_that_the_user_took_back_does_not_return(scene, rewrite):
    scene.sh(MISTAKE)
    first = scene.in_worktree("echo x >x")
    second = scene.in_worktree("echo y >y", after=first)
    scene.sh(REWRITES[rewrite])
    before = files_in(scene.repo)
    scene.merge(second)
    scene.merge(first)
    after = files_in(scene.repo)
    assert (after.keys() - before.keys(), after["b"]) == ({"x", "y"}, before["b"])
    assert "mistake" not in scene.sh("git log --format=%s")


@pytest.mark.parametrize("rewrite", REWRITES)
def test_a_conflict_with_a_rewritten_target_is_resolved_once(scene, rewrite):
    scene.sh(MISTAKE)
    issue = scene.in_worktree("echo agent >b")
    scene.sh(REWRITES[rewrite])
    scene.refused(f"issues/{issue}/merge", "merge_conflict")
    scene.server.post(f"issues/{issue}/resolve")
    scene.play("test ! -f leak; echo both >b")
    assert list(scene.diff(issue)) == ["b"]
    scene.sh("echo more >>c; git commit -qam more")
    scene.merge(issue)
    assert scene.sh("cat b c; test ! -f leak") == "both\nc\nmore" and "mistake" not in scene.sh("git log --format=%s")


def test_a_conflict_after_a_squashed_predecessor_is_resolved_once(scene):
    first = scene.in_worktree("echo first >b")
    second = scene.in_worktree("echo second >b", after=first)
    scene.merge(first, squash=True)
    scene.sh("echo user >b; git commit -qam user")
    scene.server.post(f"issues/{second}/resolve")
    scene.play("echo both >b")
    scene.merge(second)
    assert scene.sh("cat b") == "both"


def test_new_work_on_a_squashed_predecessor_is_not_taken_for_the_old(scene):
    first = scene.in_worktree("echo first >b")
    second = scene.in_worktree("echo second >b", after=first)
    scene.merge(first, squash=True)
    scene.server.comment(first)
    scene.play("echo later >later")
    assert scene.server.get(f"issues/{second}/diff")["note"] is None
    scene.merge(second)
    assert scene.sh("cat b; test ! -f later") == "second"


def family(scene):
    parent = scene.in_worktree("echo parent >b; echo p >p")
    child = scene.run("echo c >child", parent=parent)["issue_id"]
    scene.play(":", parent)
    return parent, child


def test_a_sub_issues_merge_outdates_its_parents_diffstat_and_check(scene):
    scene.project(check="true")
    parent, child = family(scene)
    assert scene.issue(parent)["check"] == "passed"
    scene.merge(child)
    assert (scene.issue(parent)["diffstat"]["files"], scene.issue(parent)["check"]) == (3, None)


def test_a_discarded_parents_work_does_not_come_with_its_sub_issue(scene):
    parent, child = family(scene)
    scene.server.post(f"issues/{parent}/discard")
    assert "leaves that work out" in scene.server.get(f"issues/{child}/diff")["note"]
    scene.merge(child)
    assert scene.sh("cat b child; test ! -f p") == "b\nc"


def test_a_sub_issue_does_not_conflict_with_its_squashed_parent(scene):
    parent, child = family(scene)
    scene.sh("echo child >b", scene.worktree(child))
    scene.merge(parent, squash=True)
    scene.merge(child)
    assert scene.sh("cat b") == "child"


def test_a_sub_issue_is_never_merged_into_a_worktree_that_was_left_behind(scene):
    parent, child = family(scene)
    scene.server.post(f"issues/{parent}/rerun")
    scene.play(":", parent)
    assert scene.issue(child)["worktree"]["target"] == scene.issue(parent)["branch"]
    scene.server.cli("issue", "delete", parent)
    assert "brings that work too" in scene.server.get(f"issues/{child}/diff")["note"]
    scene.merge(child)
    assert (scene.repo / "child").exists()


def test_a_parent_and_its_sub_issue_are_merged_at_once(scene):
    parent, child = family(scene)
    entered, go = scene.folder / "entered", scene.folder / "go"
    os.mkfifo(entered)
    scene.intercept("merge-tree", before=f": >'{entered}'; until test -e '{go}'; do sleep 0.02; done")
    with ThreadPoolExecutor() as pool:
        first = pool.submit(scene.merge, parent)
        entered.read_text()
        scene.intercept("worktree", after=f"touch '{go}'")  # by then the second has chosen its target
        assert scene.merge(child)["worktree"]["target"] == first.result()["worktree"]["target"] == "main"
    assert scene.sh("cat p child") == "p\nc"


def test_merges_into_a_branch_that_is_not_checked_out_take_turns(scene):
    issues = [scene.in_worktree(f"echo x >x{number}") for number in range(3)]
    scene.sh("git switch -qc other")
    with ThreadPoolExecutor() as pool:
        assert [found["status"] for found in pool.map(scene.merge, issues)] == ["done"] * 3
    assert scene.sh("git diff --name-only other main") == "x0\nx1\nx2"


def test_a_merge_that_names_its_diff_brings_nothing_else(scene):
    issue = scene.in_worktree("echo x >x")
    seen = scene.server.get(f"issues/{issue}/diff")["id"]
    scene.sh("echo y >x", scene.worktree(issue))
    assert "has changed since" in scene.server.refusal(409, "POST", f"issues/{issue}/merge", {"diff": seen})
    seen = scene.server.get(f"issues/{issue}/diff")["id"]
    scene.sh("echo more >>c; git commit -qam more")
    assert scene.merge(issue, diff=seen)["status"] == "done"


def test_a_conflict_that_a_run_left_open_is_not_merged(scene):
    scene.sh("git switch -qc side; echo side >b; git commit -qam side; git switch -q main")
    issue = scene.in_worktree("echo agent >b; git commit -qam agent; ! git merge side")
    assert "still has conflict markers in b" in scene.refused(f"issues/{issue}/merge", "merge_conflict")
