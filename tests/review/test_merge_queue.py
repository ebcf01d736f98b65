"""The merge queue: few checks, one move for each batch, a target that is never red, and nothing that lands unseen."""

import os
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from multica_local.workspaces.stack import next_size
from tests.review.test_crashes import KILL, restart
from tests.review.test_merge_checks import CALLS, MOVE_ON, WAITS, times, work

NOT_BROKEN = f"{WAITS}; ! grep -r --exclude=.git broken ."


def ready(user_repo, *lines, check=NOT_BROKEN):
    """Issues in review. Only then does the project get its check, so every run of that is the queue's."""
    user_repo.project()
    issues = [work(user_repo, line) for line in lines]
    user_repo.project(check=check)
    user_repo.sh("git reflog expire --expire=now --all")
    return issues


def files(count, broken=()):
    return [f"echo {'broken' if number in broken else 'fine'} >x{number}" for number in range(count)]


def merge(user_repo, issues, **body):
    return [(entry["state"], entry["code"]) for entry in user_repo.server.post("issues/merge", ids=issues, **body)]


def outcomes(user_repo):
    """How each issue's last entry ended, once the queue is empty."""
    server = user_repo.server
    server.until(lambda: all(entry["ended_at"] for entry in server.get("merge-queue")))
    return {entry["issue_id"]: (entry["state"], entry["code"]) for entry in reversed(server.get("merge-queue"))}


def stops(user_repo):
    """Where the target has been moved to, oldest first."""
    return user_repo.sh("git log -g --format=%H --grep-reflog=multica-local main").split()[::-1]


@contextmanager
def during_the_check(user_repo, issues):
    for name in ("began", "go"):
        os.mkfifo(user_repo.folder / "user" / name)
    user_repo.sh("echo >$HOME/wait")
    user_repo.server.post("issues/merge", ids=issues, wait=False)
    user_repo.sh("cat $HOME/began")
    with open(user_repo.folder / "user/go", "r+b", buffering=0) as go:  # the check may have been ended
        yield
        go.write(b"\n")
        outcomes(user_repo)


MERGED = ("merged", None)


def test_ten_green_issues_take_one_check_and_one_move_and_land_in_the_order_given(user_repo):
    issues = ready(user_repo, *files(10))[::-1]
    done = user_repo.server.cli("issue", "merge", *issues, "--squash")
    assert (done.returncode, done.stdout.count(" is done. ")) == (0, 10)
    assert (times(user_repo), len(stops(user_repo))) == (1, 1)
    assert user_repo.sh("git log --reverse --format=%s -10").splitlines() == [f"An issue ({it})" for it in issues]
    assert {(it["status"], it["check"]) for it in map(user_repo.issue, issues)} == {("done", "passed")}
    user_repo.server.post("issues/MUL-5/revert")
    assert user_repo.sh("git diff --name-only HEAD^; git status --porcelain") == "x4"


def test_one_bad_among_ten_goes_back_and_the_others_land_in_at_most_seven_checks(user_repo):
    issues = ready(user_repo, *files(10, broken=[4]))
    done = user_repo.server.cli("issue", "merge", *issues)
    assert done.returncode == 1 and "MUL-5 went back to its agent." in done.stdout and "./x4:broken" in done.stdout
    assert [issue for issue in issues if user_repo.server.status(issue) != "done"] == ["MUL-5"]
    assert times(user_repo) <= 7 and len(stops(user_repo)) <= times(user_repo)
    assert user_repo.sh(f"git grep -l broken {' '.join(stops(user_repo))} || true") == ""


@pytest.mark.parametrize("size", range(1, 33))
def test_a_bisection_finds_any_culprit_in_the_fewest_checks(size):
    target = SimpleNamespace(tip=None)
    for culprit in range(size):
        stack, failed, checks = [SimpleNamespace(tree=n, commit=n, target=target) for n in range(size)], set(), 0
        while part := next_size(stack, failed):
            checks += 1
            if stack[part - 1].tree >= culprit:
                failed.add(stack[part - 1].tree)
            else:
                del stack[:part]
        assert stack[0].tree == culprit and checks <= 1 + (size - 1).bit_length()


def test_what_conflicts_or_breaks_another_goes_back_to_its_session_and_returns_to_review(user_repo):
    user_repo.sh("echo old >names; echo >calls; git add -A; git commit -qm names")
    lines = ("echo new >names; echo 1 >b", "echo 2 >b", "echo old >calls", "echo x >x")
    _, conflicts, breaks, _ = issues = ready(user_repo, *lines, check=CALLS)
    assert merge(user_repo, issues) == [MERGED, ("sent_back", "merge_conflict"), ("sent_back", "check_failed"), MERGED]
    assert "conflicts with main in b." in user_repo.server.comments(conflicts)[-1][1]
    assert "no old\n[check exited with code 1]" in user_repo.server.comments(breaks)[-1][1]
    mends = {conflicts: "grep -q '^<<<<<<<' b; echo 12 >b", breaks: "grep -q new names; echo new >calls"}
    for _ in mends:
        run = user_repo.puppets.next()
        user_repo.sh(mends[user_repo.server.task(run.task)["issue_id"]], run.cwd)
        run.complete()
        assert user_repo.server.ended(run.task)["status"] == "completed"
    assert [*map(user_repo.server.status, issues)] == ["done", "in_review", "in_review", "done"]
    assert (user_repo.sh("cat b calls"), [*user_repo.diff(breaks)]) == ("1", ["calls"])
    assert merge(user_repo, [conflicts, breaks]) == [MERGED] * 2 and user_repo.sh("cat b calls") == "12\nnew"


def test_the_user_may_commit_meanwhile_and_only_what_was_shown_lands(user_repo):
    kept, edited, commented, taken_out, *_ = issues = ready(user_repo, *files(5))
    with during_the_check(user_repo, issues):
        assert user_repo.issue(edited)["worktree"]["queued"] == {"state": "checking", "position": 2}
        assert "number 1 " in user_repo.server.post(f"issues/{kept}/merge", wait=False)["news"]
        assert "in the merge queue already" in user_repo.refused(f"issues/{kept}/sync")
        user_repo.sh(MOVE_ON)
        user_repo.sh("echo unseen >x1", user_repo.worktree(edited))
        user_repo.sh("git commit -q --allow-empty -m unseen", user_repo.worktree(issues[4]))
        user_repo.server.comment(commented)
        user_repo.play(":", commented)
        assert user_repo.server.cli_json("issue", "merge", taken_out, "--cancel")[0]["state"] == "withdrawn"
    changed, withdrawn = ("refused", "diff_changed"), ("withdrawn", "conflict")
    assert [*map(outcomes(user_repo).get, issues)] == [MERGED, changed, withdrawn, withdrawn, changed]
    assert (user_repo.sh("git ls-files 'x*'; cat c"), times(user_repo)) == ("x0\nc\nmore", 2)
    (item,) = (item for item in user_repo.server.get("inbox")["items"] if item["issue_id"] == edited)
    assert "has changed since you saw its diff" in item["body"]


def test_a_check_that_nobody_waits_for_is_ended_and_one_that_is_skipped_waits_for_none(user_repo):
    slow, put_off, deleted, skips, later = ready(user_repo, *files(5))
    with during_the_check(user_repo, [slow, put_off, deleted]):
        assert user_repo.merge(skips, no_check=True)["status"] == "done"
        user_repo.server.update(put_off, status="backlog")
        for path in (f"issues/{deleted}", f"issues/{slow}/merge"):
            user_repo.server.request("DELETE", path)
        assert user_repo.merge(later)["check"] == "passed"
    assert user_repo.server.request("DELETE", f"issues/{slow}/merge")[0] == 409
    assert user_repo.sh("git ls-files 'x*'") == "x3\nx4"


def test_a_queued_issue_that_is_discarded_does_not_land_and_keeps_an_edit_by_hand(user_repo):
    discarded, _ = issues = ready(user_repo, *files(2))
    with during_the_check(user_repo, issues):
        user_repo.sh("echo mine >x0", user_repo.worktree(discarded))
        user_repo.server.post(f"issues/{discarded}/discard")
    branch = user_repo.issue(discarded)["branch"]
    assert [*map(outcomes(user_repo).get, issues)] == [("withdrawn", "conflict"), MERGED]
    assert user_repo.sh(f"git ls-files 'x*'; git show {branch}:x0") == "x1\nmine"


def test_no_agent_is_blamed_for_a_target_that_fails_by_itself(user_repo):
    issues = ready(user_repo, *files(2))
    user_repo.sh("echo broken >b; git commit -qam red")
    assert merge(user_repo, issues) == [("refused", "check_failed")] * 2
    assert "fails on main by itself" in user_repo.server.comments(issues[1])[-1][1]
    assert [*map(user_repo.server.statuses, issues)] == [["completed"]] * 2


def test_the_queue_waits_for_a_run_in_the_checkout_and_an_uncommitted_file_stops_only_its_own_issue(user_repo):
    issues = ready(user_repo, "echo x >x", "echo theirs >b", "echo y >y")
    run = user_repo.puppets.next(user_repo.create())
    user_repo.sh("echo mine >b")
    user_repo.server.post("issues/merge", ids=issues, wait=False)
    user_repo.server.until(lambda: "is held by T-4" in user_repo.server.get("merge-queue")[0]["news"])
    run.complete()
    assert [*map(outcomes(user_repo).get, issues)] == [MERGED, ("refused", "conflict"), MERGED]
    assert user_repo.sh("cat x b y") == "x\nmine\ny"


def test_all_are_queued_or_none_and_work_that_builds_on_other_work_lands_with_it(user_repo):
    first = user_repo.in_worktree("echo 1 >x")
    second = user_repo.in_worktree("echo 2 >x", after=first)
    parent = user_repo.in_worktree("echo p >p")
    user_repo.server.update(parent, assignee=None)
    child = user_repo.in_worktree("echo c >child", parent=parent, assignee="a")
    status, _ = user_repo.server.request("POST", "issues/merge", {"ids": [first, user_repo.run(":")["issue_id"]]})
    assert (status, user_repo.server.get("merge-queue")) == (409, [])
    assert merge(user_repo, [first, second, child, parent], squash=True) == [MERGED] * 4
    assert user_repo.sh("cat x p child; git rev-list --count HEAD") == "2\np\nc\n4"


@pytest.mark.parametrize("moment", ["check", "checkout-index", "update-ref -m", "read-tree --reset -u HEAD"])
def test_a_batch_goes_on_after_a_kill_and_the_target_is_never_red(crashable, moment):
    crashable.project()
    crashable.server.up()
    kills = f"if rm $HOME/kill 2>/dev/null; then kill -9 {crashable.server.process.pid}; fi"
    issues = ready(crashable, *files(4, broken=[2]), check=f"{kills}; {NOT_BROKEN}")
    if moment == "check":
        crashable.sh("echo >$HOME/kill")
    else:  # as the files are staged, as the branch has moved, and as the bad one is being sent back
        crashable.intercept(moment, after=KILL)
    crashable.server.post_and_maybe_crash("issues/merge", ids=issues)
    restart(crashable)
    assert [*map(outcomes(crashable).get, issues)] == [MERGED, MERGED, ("sent_back", "check_failed"), MERGED]
    assert crashable.sh(f"git grep -l broken {' '.join(stops(crashable))} || true") == ""
    assert (crashable.sh("git status --porcelain; git ls-files 'x*'"), len(stops(crashable))) == ("x0\nx1\nx3", 2)
    crashable.play("cat x0 x1; echo fine >x2", issues[2])
    assert crashable.merge(issues[2])["status"] == "done"


@pytest.mark.parametrize(
    ("begin", "waits_for", "end"),
    [
        ("touch .git/index.lock", "Another git is at work", f"rm .git/index.lock; {MOVE_ON}"),
        (f"{MOVE_ON}; ! git rebase -q --exec false HEAD^", "middle of a rebase", "git rebase --continue"),
    ],
)
def test_the_queue_waits_while_the_user_is_in_the_middle_of_a_git_command(user_repo, begin, waits_for, end):
    issues = ready(user_repo, *files(2))
    user_repo.sh(begin)
    user_repo.server.post("issues/merge", ids=issues, wait=False)
    user_repo.server.until(lambda: waits_for in (user_repo.server.get("merge-queue")[0]["news"] or ""))
    user_repo.sh(end)
    assert [*outcomes(user_repo).values()] == [MERGED] * 2
    assert user_repo.sh("git status --porcelain; cat c x0 x1") == "c\nmore\nfine\nfine"


def test_the_user_may_switch_branches_up_to_the_last_step(user_repo):
    issues = ready(user_repo, *files(2))
    switch = "git symbolic-ref HEAD refs/heads/side"  # as a `git switch` that had the index just before us
    user_repo.sh("git branch side")
    user_repo.intercept("symbolic-ref", before=switch)
    assert merge(user_repo, issues) == [MERGED] * 2
    assert user_repo.sh("git status --porcelain -b; git diff --name-only side main") == "## side\nx0\nx1"
