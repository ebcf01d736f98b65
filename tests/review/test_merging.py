"""Merging an issue's worktree into its target."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.review.test_diffs import REBASE, SUBMODULE
from tests.review.user_repo import DIRTY, files_in

MOVE_ON = "sed -i s/^1$/one/ a; git commit -qm moved a"


@pytest.mark.parametrize(
    ("moved", "squash", "history"),
    [
        (":", False, ["An issue (MUL-1)", "x", "1"]),
        (MOVE_ON, False, ["Merge MUL-1: An issue", "moved", "1"]),
        (MOVE_ON, True, ["An issue (MUL-1)", "moved", "1"]),
    ],
)
def test_a_merge_brings_the_work_and_keeps_the_users_changes(user_repo, moved, squash, history):
    issue = user_repo.in_worktree("echo x >x; git add x; git commit -qm x; echo 11 >>a")
    user_repo.sh(f"{moved}; {DIRTY}; git config branch.main.mergeOptions --no-ff; git config merge.autoStash true")
    theirs = user_repo.sh("git status --porcelain; git diff; git diff --cached")
    found = user_repo.server.cli_json("issue", "merge", issue, *["--squash"] * squash)
    user_repo.await_removals()
    assert (found["status"], found["worktree"]["state"], found["diffstat"]["files"]) == ("done", "merged", 2)
    assert user_repo.sh("git log --first-parent --format=%s").splitlines() == history
    assert user_repo.sh("git status --porcelain; git diff; git diff --cached") == theirs
    assert (user_repo.repo / "a").read_text().endswith("11\n") and user_repo.sh("git log -1 --format=%an") == "Ada"
    assert not user_repo.worktree(issue).exists() and user_repo.sh("git branch; git stash list") == "* main"
    assert set(user_repo.diff(issue)) == {"a", "x"}
    assert "merged already" in user_repo.refused(f"issues/{issue}/merge")


@pytest.mark.parametrize(
    "theirs",
    ["echo mine >>a", "echo mine >>a; git add a", "rm a", "echo mine >x", "echo x >.git/info/exclude; echo mine >x"],
)
def test_a_merge_that_would_touch_the_users_changes_does_nothing(user_repo, theirs):
    issue = user_repo.in_worktree("echo 11 >>a; echo x >x; echo y >y")
    user_repo.sh(theirs)
    before = files_in(user_repo.repo), user_repo.sh("git rev-parse HEAD; git status --porcelain")
    assert user_repo.server.refusal(409, "POST", f"issues/{issue}/merge", {})
    assert (files_in(user_repo.repo), user_repo.sh("git rev-parse HEAD; git status --porcelain")) == before
    assert user_repo.server.status(issue) == "in_review"


def test_a_conflict_changes_nothing_and_the_agent_resolves_it(user_repo):
    issue = user_repo.in_worktree("echo agent >b; echo x >x")
    assert "no conflict" in user_repo.refused(f"issues/{issue}/resolve")
    user_repo.sh("echo user >b; echo more >>c; git commit -qam moved")
    before = files_in(user_repo.repo), files_in(user_repo.worktree(issue))
    assert "conflicts with main in b." in user_repo.refused(f"issues/{issue}/merge", "merge_conflict")
    assert (files_in(user_repo.repo), files_in(user_repo.worktree(issue))) == before
    user_repo.server.cli_json("issue", "resolve", issue)
    assert "not finished" in user_repo.refused(f"issues/{issue}/merge")
    user_repo.play("grep -q '^<<<<<<<' b")
    assert "still has conflict markers in b" in user_repo.refused(f"issues/{issue}/merge", "merge_conflict")
    user_repo.server.post(f"issues/{issue}/resolve")
    user_repo.play("echo both >b")
    assert user_repo.changed_lines(issue) == {"b": ["-user", "+both"], "x": ["+x"]}
    user_repo.merge(issue)
    assert user_repo.sh("cat b c; git status --porcelain") == "both\nc\nmore"


def test_work_after_a_squashed_predecessor_does_not_conflict_with_it(user_repo):
    first = user_repo.in_worktree("echo first >b")
    second = user_repo.in_worktree("echo second >b", after=first)
    assert user_repo.changed_lines(second) == {"b": ["-b", "+second"]}
    user_repo.merge(first, squash=True)
    assert user_repo.changed_lines(second) == {"b": ["-first", "+second"]}
    user_repo.merge(second, squash=True)
    assert user_repo.sh("cat b; git rev-list --count HEAD") == "second\n3"


def test_a_merge_goes_into_the_branch_it_came_from_wherever_the_user_is(user_repo):
    issue = user_repo.in_worktree("echo x >x")
    user_repo.sh("git switch -qc other")
    before = files_in(user_repo.repo)
    user_repo.merge(issue)
    assert (user_repo.sh("git show main:x; git branch --show-current"), files_in(user_repo.repo)) == (
        "x\nother",
        before,
    )


def test_a_branch_that_is_being_rebased_is_not_merged_into(user_repo):
    user_repo.sh("git switch -qc side")
    issue = user_repo.in_worktree("echo x >x")
    user_repo.sh(REBASE.replace("git switch -qc side;", ""))
    assert "middle of a rebase" in user_repo.refused(f"issues/{issue}/merge")
    during = user_repo.in_worktree("echo y >y")
    assert "middle of a rebase" in user_repo.refused(f"issues/{during}/merge")
    user_repo.sh("echo mended >b; git add b; GIT_EDITOR=true git rebase --continue")
    assert user_repo.merge(issue)["status"] == "done"


def test_work_from_a_detached_head_needs_a_branch_to_go_into(user_repo):
    user_repo.sh("git switch -q --detach")
    issue = user_repo.in_worktree("echo x >x")
    assert "on no branch" in user_repo.refused(f"issues/{issue}/merge")
    user_repo.sh("git switch -q main")
    assert user_repo.merge(issue)["worktree"]["target"] == "main"


def test_a_merge_takes_the_checkouts_lock(user_repo):
    issues = [user_repo.in_worktree(f"echo x >x{number}") for number in range(3)]
    holder = user_repo.puppets.next(user_repo.create())
    assert "held by T-4 of MUL-4" in user_repo.refused("issues/MUL-1/merge")
    assert "works in place" in user_repo.refused("issues/MUL-4/merge")
    holder.complete()
    user_repo.server.ended(holder.task)
    with ThreadPoolExecutor() as pool:
        assert [found["status"] for found in pool.map(user_repo.merge, issues)] == ["done"] * 3
    assert user_repo.sh("ls x*; git status --porcelain") == "x0\nx1\nx2"


def test_edits_by_hand_are_shown_and_merged_and_a_comment_starts_new_work(user_repo):
    issue = user_repo.in_worktree("echo x >x")
    user_repo.sh("echo by hand >>x", user_repo.worktree(issue))
    assert user_repo.changed_lines(issue) == {"x": ["+x", "+by hand"]}
    user_repo.merge(issue)
    user_repo.server.comment(issue)
    user_repo.play("echo again >>x")
    assert user_repo.changed_lines(issue) == {"x": ["+again"]}
    user_repo.merge(issue)
    assert (user_repo.repo / "x").read_text() == "x\nby hand\nagain\n"


def test_a_merged_worktree_that_holds_a_submodule_stays_until_it_is_discarded(user_repo):
    user_repo.sh(SUBMODULE)
    issue = user_repo.in_worktree("git submodule -q update --init; echo work >lib/work; echo x >x")
    user_repo.merge(issue)
    assert (user_repo.worktree(issue) / "lib/work").exists()
    assert user_repo.server.post(f"issues/{issue}/discard")["issue"]["status"] == "done"
    assert not user_repo.worktree(issue).exists()


def test_a_pull_request_pushes_the_branch_and_is_opened_once(user_repo):
    issue = user_repo.in_worktree("echo x >x", title="--web", description="Why.")
    assert "`gh` is not on" in user_repo.refused(f"issues/{issue}/pr")
    gh, calls = user_repo.folder / "bin/gh", user_repo.folder / "calls"
    gh.write_text(
        f"#!{sys.executable}\nimport json, sys\n"
        f"print(json.dumps([sys.argv[1:], sys.stdin.read()]), file=open({str(calls)!r}, 'a'))\n"
        "print('https://github.example/o/r/pull/7')\n"
    )
    gh.chmod(0o755)
    assert "has no remote" in user_repo.refused(f"issues/{issue}/pr")
    user_repo.sh("git init -q --bare ../remote; git remote add upstream ../remote; git push -q upstream main")
    assert user_repo.server.cli("issue", "pr", issue).stdout == "https://github.example/o/r/pull/7\n"
    user_repo.sh("echo more >>x", user_repo.worktree(issue))
    found = user_repo.server.post(f"issues/{issue}/pr")
    assert (found["status"], found["worktree"]["state"]) == ("in_review", "open")
    assert user_repo.sh(f"git -C ../remote show {found['branch']}:x") == "x\nmore"
    words = ["pr", "create", "--head", found["branch"], "--base", "main", "--title", "--web", "--body-file", "-"]
    assert json.loads(calls.read_text()) == [words, "Done.\n\n- 1 file changed, +1 -0."]


def test_a_pull_request_that_exists_already_is_found_but_not_one_from_a_fork(user_repo):
    user_repo.sh("git init -q --bare ../remote; git remote add origin ../remote; git push -q origin main")
    issue = user_repo.in_worktree("echo x >x")
    gh, listed = user_repo.folder / "bin/gh", user_repo.folder / "listed"
    gh.write_text(f'#!/bin/sh\n[ "$2" = list ] && read -r line <"{listed}"; echo "$line"; echo No. >&2; [ "$line" ]\n')
    gh.chmod(0o755)
    forked = {"url": "https://github.example/o/r/pull/6", "isCrossRepository": True}
    ours = {"url": "https://github.example/o/r/pull/7", "isCrossRepository": False}
    listed.write_text(json.dumps([forked]))
    assert "No." in user_repo.refused(f"issues/{issue}/pr", code="git_failed")
    listed.write_text(json.dumps([forked, ours]))
    assert user_repo.server.cli("issue", "pr", issue).stdout == f"{ours['url']}\n"


def test_a_conflict_that_leaves_no_file_unmerged_is_not_merged(user_repo):
    user_repo.sh("mkdir old; echo 1 >old/one; echo 2 >old/two; git add old; git commit -qm old")
    issue = user_repo.in_worktree("echo 3 >old/three")
    user_repo.sh("mkdir left right; git mv old/one left; git mv old/two right; git commit -qm split")
    assert "in old." in user_repo.refused(f"issues/{issue}/merge", code="merge_conflict")


@pytest.mark.parametrize(
    "line",
    [
        "git submodule -q update --init; echo work >lib/work",
        "git submodule -q update --init; git -C lib commit -q --allow-empty -m mine",
        "git init -q app; echo work >app/work",
        "git clone -q . app; git add app",
    ],
)
def test_the_diff_the_pull_request_and_the_merge_name_the_repositories_that_they_leave_out(user_repo, line):
    user_repo.sh(f"{SUBMODULE}; git init -q --bare ../remote; git remote add origin ../remote; git push -q origin main")
    user_repo.stand_in_for_gh()
    issue = user_repo.in_worktree(f"{line}; echo x >x")
    named = f"repositories in {user_repo.worktree(issue)} is left out: {'app' if 'app' in line else 'lib'}."
    assert named in user_repo.server.get(f"issues/{issue}/diff")["note"]
    user_repo.server.post(f"issues/{issue}/pr")
    news = user_repo.merge(issue)["news"]
    *_, opened, _, stays = (comment["content"] for comment in user_repo.server.get(f"issues/{issue}/comments"))
    assert named in opened and named in stays and (named in news or "git add app" in line)


def test_a_submodule_that_is_not_checked_out_is_not_named(user_repo):
    user_repo.sh(SUBMODULE)
    assert user_repo.server.get(f"issues/{user_repo.in_worktree('echo x >x')}/diff")["note"] is None
