"""A merge or a revert lands only a tree that has passed the project's check."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.review.test_crashes import restart
from tests.review.user_repo import files_in
from tests.support.processes import working_in

COUNT = "echo ran >>$HOME/checks"
CALLS = f'{COUNT}; for name in $(cat calls); do grep -qx $name names || {{ echo "no $name"; exit 1; }}; done'
PAUSE = "if rm $HOME/wait 2>/dev/null; then echo >$HOME/began; read line <$HOME/go; fi"
WAITS = f"{COUNT}; {PAUSE}"
MOVE_ON = "echo more >>c; git commit -qm moved c"
STATE = "git rev-parse HEAD; git status --porcelain; git branch"


def times(user_repo, name="checks"):
    return int(user_repo.sh(f"cat $HOME/{name} 2>/dev/null | wc -l"))


def work(user_repo, line):
    return user_repo.run(line, project="p", mode="worktree")["issue_id"]


def ready(user_repo):
    return list(user_repo.server.home.work.glob("merge-*"))


class SlowMerge:
    """A merge whose first check waits while the block runs."""

    def __init__(self, user_repo, issue, **body):
        self.user_repo, self.request = user_repo, ("POST", f"issues/{issue}/merge", body)

    def __enter__(self):
        for name in ("began", "go"):
            os.mkfifo(self.user_repo.folder / "user" / name)
        self.user_repo.sh("echo >$HOME/wait")
        self.pool = ThreadPoolExecutor()
        self.future = self.pool.submit(self.user_repo.server.request, *self.request)
        self.user_repo.sh("cat $HOME/began")
        return self

    def __exit__(self, *_):
        with open(self.user_repo.folder / "user/go", "r+b", buffering=0) as go:  # the check may have been ended
            go.write(b"\n")
            self.status, self.answer = self.future.result()
        self.pool.shutdown()


@pytest.fixture
def calls(user_repo):
    user_repo.sh("echo old >names; echo >calls; git add -A; git commit -qm names")
    user_repo.project(check=CALLS)
    return user_repo


def test_two_changes_that_break_each_other_do_not_both_land(calls):
    renames, calls_old = work(calls, "echo new >names"), work(calls, "echo old >calls")
    assert "had passed" in calls.merge(renames)["news"] and times(calls) == 2 and not ready(calls)
    before = files_in(calls.repo), calls.sh(STATE), calls.server.status(calls_old)
    assert "no old\n[check exited with code 1]" in calls.refused(f"issues/{calls_old}/merge", "check_failed")
    assert (files_in(calls.repo), calls.sh(STATE), calls.server.status(calls_old)) == before
    assert "no old\n[check exited with code 1]\n```" in calls.server.comments(calls_old)[-1][1]
    assert calls.server.statuses(calls_old) == ["completed"]
    done = calls.server.cli("issue", "merge", calls_old)
    assert done.returncode == 1 and "no old\n" in done.stderr and "--no-check" in done.stderr
    merged = calls.server.cli_json("issue", "merge", calls_old, "--no-check")
    assert (merged["status"], merged["check"], times(calls)) == ("done", "outdated", 4)
    assert any("skipped, with `--no-check`" in text for _, text in calls.server.comments(calls_old))


def test_an_edit_by_hand_is_checked_before_it_lands(calls):
    issue = work(calls, "echo old >calls")
    calls.sh("echo typo >calls", calls.worktree(issue))
    assert "no typo" in calls.refused(f"issues/{issue}/merge", "check_failed")
    calls.sh("echo typo >>names", calls.worktree(issue))
    merged = calls.merge(issue)
    assert (merged["check"], merged["checked"]["tree"]) == ("passed", calls.sh("git rev-parse HEAD^{tree}"))


def test_a_pass_counts_only_for_the_command_that_gave_it(calls):
    issue = work(calls, "echo x >x")
    calls.project(check="seq 100000; false")
    error = calls.refused(f"issues/{issue}/merge", "check_failed")
    assert "100000\n[check exited with code 1]" in error and len(error) < 5000


def test_the_workspace_stays_ready_and_is_set_up_again_only_when_need_be(user_repo):
    user_repo.sh("echo .env >.gitignore; echo 1 >.env; echo 1 >uv.lock; echo 1 >deps; git add -A; git commit -qm env")
    check = "test ! -e junk && echo >junk && cat .env uv.lock deps | tee $HOME/seen && test -e made"
    user_repo.project(check="true")
    issues = [work(user_repo, f"echo x >x{number}") for number in range(5)]
    user_repo.project(copy=[".env"], setup="echo ran >>$HOME/setups; cp deps made", check=check)
    steps = [":", ":", "echo 2 >uv.lock; git commit -qam lock", "echo 2 >deps; git commit -qam deps", "echo 2 >.env"]
    setups = []
    for issue, step in zip(issues, steps, strict=True):
        user_repo.sh(step)
        user_repo.merge(issue)
        setups.append(times(user_repo, "setups"))
    assert (setups, user_repo.sh("cat $HOME/seen"), len(ready(user_repo))) == ([1, 1, 2, 3, 4], "2\n2\n2", 1)
    assert user_repo.sh("git ls-files junk made .env; git status --porcelain; git branch") == "* main"


def test_a_setup_that_fails_stops_the_merge_and_a_damaged_workspace_is_made_again(user_repo):
    user_repo.project()
    first, second = work(user_repo, "echo x >x"), work(user_repo, "echo y >y")
    user_repo.project(setup="test -e $HOME/online", check="test -e a")
    assert "`setup` fails" in user_repo.refused(f"issues/{first}/merge", "check_failed")
    user_repo.sh("echo >$HOME/online")
    user_repo.merge(first)
    (folder,) = ready(user_repo)
    user_repo.sh(f"rm -rf '{folder}'; ln -s \"$PWD\" '{folder}'; echo mine >untracked")
    user_repo.merge(second)
    assert user_repo.sh("cat x y untracked") == "x\ny\nmine" and not folder.is_symlink()


def test_a_project_in_a_sub_folder_is_checked_there(user_repo):
    user_repo.project(path=str(user_repo.repo / "sub"), check=f"{COUNT}; test -e d")
    issue = work(user_repo, "echo x >x")
    user_repo.sh(MOVE_ON)
    assert (user_repo.merge(issue)["check"], times(user_repo)) == ("passed", 2)


@pytest.mark.parametrize(("squash", "last"), [(False, "Apply the check's changes (MUL-1)"), (True, "An issue (MUL-1)")])
def test_what_a_formatter_makes_of_the_merged_result_is_checked_and_lands(user_repo, squash, last):
    user_repo.project()
    issue = work(user_repo, "echo ugly >x")
    user_repo.project(
        setup="echo local >>b", check=f"{COUNT}; ! grep -q ugly x || {{ echo neat >x; git add x; false; }}"
    )
    assert (user_repo.merge(issue, squash=squash)["check"], times(user_repo)) == ("passed", 2)
    assert user_repo.sh("cat x b; git status --porcelain; git log -1 --format=%s") == f"neat\nb\n{last}"


def test_a_long_check_holds_neither_the_checkout_nor_a_clock_and_a_moved_target_is_checked_anew(user_repo):
    user_repo.project({"dispatch_timeout": "5m", "check_timeout": "1h"}, check=WAITS)
    issue = work(user_repo, "echo x >x")
    user_repo.sh(MOVE_ON)
    with SlowMerge(user_repo, issue) as merge:
        assert user_repo.issue(issue)["worktree"]["landing"]
        user_repo.server.advance(900)
        assert user_repo.run(":")["status"] == "completed"
        user_repo.sh(MOVE_ON)
    assert (merge.status, times(user_repo), user_repo.sh("cat c x")) == (200, 3, "c\nmore\nmore\nx")
    assert merge.answer["checked"] == {"result": "passed", "tree": user_repo.sh("git rev-parse HEAD^{tree}")}


@pytest.mark.parametrize("meanwhile", ["edit", "cancel", "comment"])
def test_work_that_is_changed_or_called_off_during_its_check_does_not_land(user_repo, meanwhile):
    user_repo.project(check=WAITS)
    issue = work(user_repo, "echo x >x")
    user_repo.sh(MOVE_ON)
    with SlowMerge(user_repo, issue, diff=user_repo.server.get(f"issues/{issue}/diff")["id"]) as merge:
        if meanwhile == "edit":
            user_repo.sh("echo unseen >x", user_repo.worktree(issue))
        elif meanwhile == "cancel":
            user_repo.server.update(issue, status="cancelled")
        else:
            user_repo.server.comment(issue)
    assert (merge.status, merge.answer["code"]) == (409, "diff_changed" if meanwhile == "edit" else "conflict")
    assert not (user_repo.repo / "x").exists()


def test_merges_that_come_together_share_their_checks(user_repo):
    user_repo.project()
    issues = [work(user_repo, f"echo x >x{number}") for number in range(3)]
    user_repo.project(check=WAITS)
    with ThreadPoolExecutor() as pool:
        with SlowMerge(user_repo, issues[0]):
            later = pool.map(user_repo.merge, issues[1:])
            user_repo.server.until(lambda: len(user_repo.server.get("merge-queue")) == 3)
        assert [found["check"] for found in later] == ["passed"] * 2
    assert times(user_repo) == 2


@pytest.mark.parametrize("stop", ["down", "crash"])
def test_a_stop_during_the_check_ends_it_and_changes_nothing(crashable, stop):
    crashable.project()
    crashable.server.up()
    issue = work(crashable, "echo x >x")
    crashable.project(check="echo >$HOME/began; sleep 614; true")
    os.mkfifo(crashable.folder / "user/began")
    before = crashable.sh(STATE)
    with ThreadPoolExecutor() as pool:
        pool.submit(crashable.server.post_and_maybe_crash, f"issues/{issue}/merge")
        crashable.sh("cat $HOME/began")
        (sleeper,) = working_in(ready(crashable)[0], ["sleep", "614"])
        getattr(crashable.server, stop)()
    crashable.project(check="true")
    crashable.server.up()
    assert not sleeper.is_running() or sleeper.status() == "zombie"
    assert (crashable.sh(STATE), crashable.server.status(issue)) == (before, "in_review")
    assert crashable.merge(issue)["check"] == "passed"


@pytest.mark.parametrize(("moved", "squash"), [(":", False), (MOVE_ON, False), (MOVE_ON, True)])
def test_a_revert_takes_the_work_out_by_a_new_commit_and_reopens_the_issue(user_repo, moved, squash):
    issue = user_repo.in_worktree("echo x >x; git add x; git commit -qm x; echo 11 >>a; rm b")
    assert "no merge" in user_repo.refused(f"issues/{issue}/revert", "nothing_to_revert")
    user_repo.sh(f"{moved}; git tag before")
    user_repo.merge(issue, squash=squash)
    user_repo.sh("echo later >later; git add later; git commit -qm later; git tag later; echo mine >>sub/d")
    found = user_repo.server.cli_json("issue", "revert", issue)
    assert (found["status"], found["worktree"]["state"]) == ("todo", "reverted")
    assert user_repo.server.statuses(issue) == ["completed"]
    assert user_repo.sh("git diff --name-only before HEAD; git status --porcelain") == "later\n M sub/d"
    assert user_repo.sh("git log --format=%s refs/tags/later..") == 'Revert "An issue" (MUL-1)'
    assert "reverted already" in user_repo.refused(f"issues/{issue}/revert", "nothing_to_revert")
    user_repo.server.comment(issue)
    user_repo.play("test ! -e x; echo again >x")
    user_repo.merge(issue)
    user_repo.server.post(f"issues/{issue}/revert")
    assert not (user_repo.repo / "x").exists()


def test_a_revert_is_checked_and_refuses_a_conflict(calls):
    adds = work(calls, "echo new >>names")
    calls.merge(adds)
    calls.sh("echo new >calls; git commit -qam uses")
    assert "no new" in calls.refused(f"issues/{adds}/revert", "check_failed")
    calls.sh("sed -i s/new/newer/ names; git commit -qam edits")
    assert "in names." in calls.refused(f"issues/{adds}/revert", "merge_conflict")
    calls.sh("git reset -q --hard HEAD^")
    assert calls.server.status(adds) == "done"
    assert "skipped" in calls.server.post(f"issues/{adds}/revert", no_check=True)["news"]
    assert calls.sh("cat names") == "old"


@pytest.mark.parametrize("squash", [False, True])
def test_a_revert_leaves_a_predecessors_work_and_follows_a_rebase(user_repo, squash):
    first = user_repo.in_worktree("echo x >x")
    second = user_repo.in_worktree("echo y >y", after=first)
    user_repo.merge(second, squash=squash)
    user_repo.sh("git commit -q --amend -m reworded")
    user_repo.server.post(f"issues/{second}/revert")
    assert user_repo.sh("git ls-files x y") == "x"


def test_a_revert_that_a_crash_cuts_short_is_concluded(crashable):
    crashable.server.up()
    issue = crashable.in_worktree("echo x >x")
    crashable.merge(issue)
    crashable.intercept("update-ref", after="kill -9 $PPID")
    crashable.server.post_and_maybe_crash(f"issues/{issue}/revert")
    restart(crashable)
    assert (crashable.server.status(issue), crashable.sh("git status --porcelain; git ls-files x")) == ("todo", "")
