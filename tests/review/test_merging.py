import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.review.checkout import DIRTY, files_in
from tests.review.test_diffs import REBASE, SUBMODULE

MOVE_ON = "sed -i s/^1$/one/ a; git commit -qm moved a"


@pytest.mark.parametrize(
    ("moved", "squash", "history"),
    [
        (":", False, ["An issue (MUL-1)", "x", "1"]),
        (MOVE_ON, False, ["Merge MUL-1: An issue", "moved", "1"]),
        (MOVE_ON, True, ["An issue (MUL-1)", "moved", "1"]),
    ],
)
def test_a_merge_brings_the_work_and_keeps_the_users_changes(scene, moved, squash, history):
    issue = scene.in_worktree("echo x >x; git add x; git commit -qm x; echo 11 >>a")
    scene.sh(f"{moved}; {DIRTY}; git config branch.main.mergeOptions --no-ff; git config merge.autoStash true")
    theirs = scene.sh("git status --porcelain; git diff; git diff --cached")
    found = scene.server.cli_json("issue", "merge", issue, *["--squash"] * squash)
    assert (found["status"], found["worktree"]["state"], found["diffstat"]["files"]) == ("done", "merged", 2)
    assert scene.sh("git log --first-parent --format=%s").splitlines() == history
    assert scene.sh("git status --porcelain; git diff; git diff --cached") == theirs
    assert (scene.repo / "a").read_text().endswith("11\n") and scene.sh("git log -1 --format=%an") == "Ada"
    assert not scene.worktree(issue).exists() and scene.sh("git branch; git stash list") == "* main"
    assert set(scene.diff(issue)) == {"a", "x"}
    assert "merged already" in scene.refused(f"issues/{issue}/merge")


@pytest.mark.parametrize(
    "theirs",
    ["echo mine >>a", "echo mine >>a; git add a", "rm a", "echo mine >x", "echo x >.git/info/exclude; echo mine >x"],
)
def test_a_merge_that_would_touch_the_users_changes_does_nothing(scene, theirs):
    issue = scene.in_worktree("echo 11 >>a; echo x >x; echo y >y")
    scene.sh(theirs)
    before = files_in(scene.repo), scene.sh("git rev-parse HEAD; git status --porcelain")
    assert scene.server.refusal(409, "POST", f"issues/{issue}/merge", {})
    assert (files_in(scene.repo), scene.sh("git rev-parse HEAD; git status --porcelain")) == before
    assert scene.server.status(issue) == "in_review"


def test_a_conflict_changes_nothing_and_the_agent_resolves_it(scene):
    issue = scene.in_worktree("echo agent >b; echo x >x")
    assert "no conflict" in scene.refused(f"issues/{issue}/resolve")
    scene.sh("echo user >b; echo more >>c; git commit -qam moved")
    before = files_in(scene.repo), files_in(scene.worktree(issue))
    assert "conflicts with main in b." in scene.refused(f"issues/{issue}/merge", "merge_conflict")
    assert (files_in(scene.repo), files_in(scene.worktree(issue))) == before
    scene.server.cli_json("issue", "resolve", issue)
    assert "not finished" in scene.refused(f"issues/{issue}/merge")
    scene.play("grep -q '^<<<<<<<' b")
    assert "still has conflict markers in b" in scene.refused(f"issues/{issue}/merge", "merge_conflict")
    scene.server.post(f"issues/{issue}/resolve")
    scene.play("echo both >b")
    assert scene.changed_lines(issue) == {"b": ["-user", "+both"], "x": ["+x"]}
    scene.merge(issue)
    assert scene.sh("cat b c; git status --porcelain") == "both\nc\nmore"


def test_work_after_a_squashed_predecessor_does_not_conflict_with_it(scene):
    first = scene.in_worktree("echo first >b")
    second = scene.in_worktree("echo second >b", after=first)
    assert scene.changed_lines(second) == {"b": ["-first", "+second"]}
    scene.merge(first, squash=True)
    scene.merge(second, squash=True)
    assert scene.sh("cat b; git rev-list --count HEAD") == "second\n3"


def test_a_merge_goes_into_the_branch_it_came_from_wherever_the_user_is(scene):
    issue = scene.in_worktree("echo x >x")
    scene.sh("git switch -qc other")
    before = files_in(scene.repo)
    scene.merge(issue)
    assert (scene.sh("git show main:x; git branch --show-current"), files_in(scene.repo)) == ("x\nother", before)


def test_a_branch_that_is_being_rebased_is_not_merged_into(scene):
    scene.sh("git switch -qc side")
    issue = scene.in_worktree("echo x >x")
    scene.sh(REBASE.replace("git switch -qc side;", ""))
    assert "middle of a rebase" in scene.refused(f"issues/{issue}/merge")
    during = scene.in_worktree("echo y >y")
    assert "middle of a rebase" in scene.refused(f"issues/{during}/merge")
    scene.sh("echo mended >b; git add b; GIT_EDITOR=true git rebase --continue")
    assert scene.merge(issue)["status"] == "done"


def test_work_from_a_detached_head_needs_a_branch_to_go_into(scene):
    scene.sh("git switch -q --detach")
    issue = scene.in_worktree("echo x >x")
    assert "on no branch" in scene.refused(f"issues/{issue}/merge")
    scene.sh("git switch -q main")
    assert scene.merge(issue)["worktree"]["target"] == "main"


def test_a_merge_takes_the_checkouts_lock(scene):
    issues = [scene.in_worktree(f"echo x >x{number}") for number in range(3)]
    holder = scene.puppets.next(scene.create())
    assert "held by T-4 of MUL-4" in scene.refused("issues/MUL-1/merge")
    assert "works in place" in scene.refused("issues/MUL-4/merge")
    holder.complete()
    scene.server.ended(holder.task)
    with ThreadPoolExecutor() as pool:
        assert [found["status"] for found in pool.map(scene.merge, issues)] == ["done"] * 3
    assert scene.sh("ls x*; git status --porcelain") == "x0\nx1\nx2"


def test_edits_by_hand_are_shown_and_merged_and_a_comment_starts_new_work(scene):
    issue = scene.in_worktree("echo x >x")
    scene.sh("echo by hand >>x", scene.worktree(issue))
    assert scene.changed_lines(issue) == {"x": ["+x", "+by hand"]}
    scene.merge(issue)
    scene.server.comment(issue)
    scene.play("echo again >>x")
    assert scene.changed_lines(issue) == {"x": ["+again"]}
    scene.merge(issue)
    assert (scene.repo / "x").read_text() == "x\nby hand\nagain\n"


def test_a_merged_worktree_that_holds_a_submodule_stays_until_it_is_discarded(scene):
    scene.sh(SUBMODULE)
    issue = scene.in_worktree("git submodule -q update --init; echo work >lib/work; echo x >x")
    scene.merge(issue)
    assert (scene.worktree(issue) / "lib/work").exists()
    assert scene.server.post(f"issues/{issue}/discard")["issue"]["status"] == "done"
    assert not scene.worktree(issue).exists()


def test_a_pull_request_pushes_the_branch_and_is_opened_once(scene):
    issue = scene.in_worktree("echo x >x", title="--web", description="Why.")
    assert "`gh` is not on" in scene.refused(f"issues/{issue}/pr")
    gh, calls = scene.folder / "bin/gh", scene.folder / "calls"
    gh.write_text(
        f"#!{sys.executable}\nimport json, sys\n"
        f"print(json.dumps([sys.argv[1:], sys.stdin.read()]), file=open({str(calls)!r}, 'a'))\n"
        "print('https://github.example/o/r/pull/7')\n"
    )
    gh.chmod(0o755)
    assert "has no remote" in scene.refused(f"issues/{issue}/pr")
    scene.sh("git init -q --bare ../remote; git remote add upstream ../remote")
    assert scene.server.cli("issue", "pr", issue).stdout == "https://github.example/o/r/pull/7\n"
    scene.sh("echo more >>x", scene.worktree(issue))
    found = scene.server.post(f"issues/{issue}/pr")
    assert (found["status"], found["worktree"]["state"]) == ("in_review", "open")
    assert scene.sh(f"git -C ../remote show {found['branch']}:x") == "x\nmore"
    words = ["pr", "create", "--head", found["branch"], "--base", "main", "--title", "--web", "--body-file", "-"]
    assert json.loads(calls.read_text()) == [words, "Why.\n\nDone."]


@pytest.mark.parametrize(
    "line",
    [
        "git submodule -q update --init; echo work >lib/work",
        "git submodule -q update --init; git -C lib commit -q --allow-empty -m mine",
        "git init -q app; echo work >app/work",
        "git clone -q . app; git add app",
    ],
)
def test_the_diff_the_pull_request_and_the_merge_name_the_repositories_that_they_leave_out(scene, line):
    scene.sh(f"{SUBMODULE}; git init -q --bare ../remote; git remote add origin ../remote")
    scene.stand_in_for_gh()
    issue = scene.in_worktree(f"{line}; echo x >x")
    named = f"repositories in {scene.worktree(issue)} is left out: {'app' if 'app' in line else 'lib'}."
    assert named in scene.server.get(f"issues/{issue}/diff")["note"]
    scene.server.post(f"issues/{issue}/pr")
    scene.merge(issue)
    *_, opened, merged = (comment["content"] for comment in scene.server.get(f"issues/{issue}/comments"))
    assert named in opened and named in merged


def test_a_submodule_that_is_not_checked_out_is_not_named(scene):
    scene.sh(SUBMODULE)
    assert scene.server.get(f"issues/{scene.in_worktree('echo x >x')}/diff")["note"] is None
