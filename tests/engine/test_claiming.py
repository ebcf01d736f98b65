"""Order, slots, merging and directory locks."""

import os
import shutil
from datetime import UTC, datetime

import pytest

from multica_local.work.directories import lock_of

WAITING = ["waiting_local_directory"]


def later(server, seconds):
    return datetime.fromtimestamp(server.clock.now() + seconds, UTC).isoformat()


def order_of_runs(puppets, count):
    for _ in range(count):
        run = puppets.next()
        yield run.issue
        run.complete()


def test_tasks_start_by_priority_and_then_by_age(stopped, puppets):
    server = stopped.up(max_concurrent_tasks="1")
    server.post("runtime/pause")
    priorities = ["none", "low", "high", "medium", "urgent", "high"]
    issues = [server.create("ab"[index % 2], priority=priority) for index, priority in enumerate(priorities)]
    server.post("runtime/resume")
    assert list(order_of_runs(puppets, 6)) == [issues[index] for index in (4, 2, 5, 3, 1, 0)]


def test_a_new_priority_reorders_the_queue(stopped, puppets):
    server = stopped.up(max_concurrent_tasks="1")
    server.post("runtime/pause")
    first, second, third = server.create(priority="urgent"), server.create(priority="medium"), server.create()
    server.update(first, priority="low")
    server.update(third, priority="high")
    server.post("runtime/resume")
    assert list(order_of_runs(puppets, 3)) == [third, second, first]


def test_six_run_per_agent_and_eight_in_all(server, puppets):
    of_a, of_b = [server.create("a") for _ in range(7)], [server.create("b") for _ in range(3)]
    assert server.holders() == [f"T-{number}" for number in (1, 2, 3, 4, 5, 6, 8, 9)]
    assert "Every slot is taken, by MUL-1" in server.tasks(of_b[2])[0]["waiting_reason"]
    puppets.next(of_b[0]).complete()
    puppets.next(of_b[2]).complete()
    server.settled(of_b[2])
    assert "Every slot of a is taken" in server.tasks(of_a[6])[0]["waiting_reason"]
    puppets.next(of_a[0]).complete()
    assert puppets.next(of_a[6])


def test_triggers_merge_into_the_one_unstarted_task(server, puppets):
    issue = server.create()
    first = puppets.next()
    ids = [server.comment(issue, text)["id"] for text in ("One.", "Two.")]
    _, follow_up = server.tasks(issue)
    assert (follow_up["status"], follow_up["comment_ids"]) == ("queued", ids)
    assert "T-1" in follow_up["waiting_reason"]
    first.complete()
    prompt = puppets.next().prompt
    assert prompt.index("One.") < prompt.index("Two.")


def test_a_comment_does_not_cut_a_chosen_start_time_short(server, puppets):
    issue = server.create(start_at=later(server, 3600))
    server.comment(issue)
    server.advance(3590)
    (task,) = server.tasks(issue)
    assert (task["status"], task["waiting_reason"][:12]) == ("deferred", "It is due at")
    server.advance(10)
    assert puppets.next().issue == issue


def test_a_start_time_can_be_set_and_lifted(server, puppets):
    server.post("runtime/pause")
    issue = server.create()
    server.update(issue, start_at=later(server, 3600))
    server.post("runtime/resume")
    assert server.statuses(issue) == ["deferred"]
    server.update(issue, start_at=None)
    assert puppets.next().issue == issue


def test_a_start_time_that_passed_during_sleep_is_noticed(server, puppets):
    issue = server.create(start_at=later(server, 3600))
    server.suspend(7200)
    server.advance(15)
    assert puppets.next().issue == issue


def test_a_task_works_in_its_directory_its_projects_or_a_managed_one(server, puppets, repo, tmp_path):
    (tmp_path / "user/api").mkdir()
    server.configure(agents={"a": puppets.agent()}, projects={"api": {"path": "../user/api"}})
    issues = server.create(directory=repo), server.create(project="api"), server.create()
    expected = [repo, tmp_path / "user/api", server.home.work / "MUL-3"]
    assert [puppets.next(issue).cwd for issue in issues] == expected
    assert [server.tasks(issue)[0]["work_dir"] for issue in issues] == list(map(str, expected))


@pytest.mark.parametrize(
    ("directory", "cause"),
    [
        ("{tmp}/nowhere", "does not exist"),
        ("{tmp}/puppet", "is not a directory"),
        ("~", "home directory"),
        ("{tmp}/user/", "home directory"),
        ("{tmp}", "home directory"),
        ("{tmp}/home", "own data"),
        ("/", "system directory"),
        ("/usr/../etc", "system directory"),
        ("relative", "not an absolute path"),
        ("/tmp/a\0b", "not an absolute path"),
    ],
)
def test_an_unfit_directory_is_refused_up_front(server, tmp_path, directory, cause):
    body = {"title": "x", "assignee": "a", "directory": directory.format(tmp=tmp_path)}
    assert cause in server.refusal(400, "POST", "issues", body)
    assert server.get("issues")["total"] == 0


def test_a_users_directory_that_has_gone_is_never_made_afresh(server, repo):
    server.post("runtime/pause")
    issue = server.create(directory=repo)
    shutil.rmtree(repo)
    server.post("runtime/resume")
    assert [task["failure_reason"] for task in server.settled(issue)] == ["local_directory_error"]
    assert "does not exist" in server.refusal(400, "POST", f"issues/{issue}/rerun")
    assert not repo.exists()


@pytest.mark.parametrize(
    ("held", "wanted"), [("repo", "repo"), ("repo", "repo/a"), ("repo/a", "repo"), ("repo", "link")]
)
def test_paths_conflict_when_one_contains_the_other(server, puppets, repo, tmp_path, held, wanted):
    (repo / "a").mkdir()
    (tmp_path / "link").symlink_to(repo / "a")
    holder, waiter = server.create(directory=tmp_path / held), server.create("b", directory=tmp_path / wanted)
    assert server.statuses(waiter) == WAITING
    assert holder in server.tasks(waiter)[0]["waiting_reason"]
    running = puppets.next(holder).begin()
    server.advance(600)
    running.complete()
    assert puppets.next().issue == waiter


def test_siblings_with_a_common_prefix_do_not_conflict(server, repo):
    for name in ("a", "ab", "a b"):
        (repo / name).mkdir()
        server.create(directory=repo / name)
    assert len(server.holders()) == 3


def test_a_link_that_appears_while_a_task_waits_is_resolved(server, puppets, repo, tmp_path):
    (tmp_path / "other").mkdir()
    server.create(directory=repo)
    server.post("runtime/pause")
    waiter = server.create(directory=tmp_path / "other")
    (tmp_path / "other").rmdir()
    (tmp_path / "other").symlink_to(repo)
    server.post("runtime/resume")
    assert server.statuses(waiter) == WAITING


def test_letter_case_is_folded_only_where_the_file_system_folds_it(tmp_path, monkeypatch):
    (tmp_path / "code").mkdir()
    folds = (tmp_path / "CODE").exists()
    assert (lock_of(f"{tmp_path}/code") == lock_of(f"{tmp_path}/Code")) is folds
    lstat = os.lstat
    monkeypatch.setattr(os, "lstat", lambda path: lstat(f"{tmp_path}/code" if path[-5:].lower() == "/code" else path))
    assert lock_of(f"{tmp_path}/code") == lock_of(f"{tmp_path}/Code")


def test_waiters_take_no_slot(stopped, puppets, repo):
    server = stopped.up(max_concurrent_tasks="2")
    for _ in range(3):
        server.create(directory=repo)
    free = server.create()
    assert puppets.next(free)


def test_a_waiter_holds_back_lower_tasks_that_conflict_with_it(server, puppets, repo):
    for name in "abc":
        (repo / name).mkdir()
    holder, whole = server.create(directory=repo / "a"), server.create(directory=repo)
    lower, higher = server.create(directory=repo / "b"), server.create(directory=repo / "c", priority="high")
    assert server.statuses(lower) == WAITING
    assert server.tasks(lower)[0]["waiting_reason"].startswith(f"{whole} is ahead of it")
    for issue in (higher, holder, whole):
        assert server.statuses(lower) == WAITING
        puppets.next(issue).complete()
    assert puppets.next().issue == lower


def test_a_waiter_that_could_not_run_anyway_holds_nothing_back(server, puppets, repo):
    server.configure(agents={"a": puppets.agent(max_concurrent_tasks=1), "b": puppets.agent()})
    for name in "ab":
        (repo / name).mkdir()
    server.create("b", directory=repo / "a")
    whole = server.create("a", directory=repo)
    lower = server.create("b", directory=repo / "b")
    assert server.statuses(whole) == server.statuses(lower) == WAITING
    server.create("a")
    assert puppets.next(lower)


def test_cancelling_a_waiter_frees_those_behind_it(server, puppets, repo):
    for name in "ab":
        (repo / name).mkdir()
    _, _, lower = (server.create(directory=path) for path in (repo / "a", repo, repo / "b"))
    server.post("tasks/T-2/cancel")
    assert puppets.next(lower)


def test_a_waiter_follows_its_issue_to_another_directory(server, puppets, repo):
    server.create(directory=repo)
    waiter = server.create(directory=repo)
    server.update(waiter, directory=None)
    assert puppets.next(waiter).cwd == server.home.work / waiter


def test_closing_an_issue_calls_off_its_timed_start(server, puppets):
    closed, kept = (server.create(start_at=later(server, 3600)) for _ in range(2))
    server.update(closed, status="cancelled")
    server.advance(3600)
    assert (puppets.next().issue, server.statuses(closed), server.status(closed)) == (kept, ["cancelled"], "cancelled")
