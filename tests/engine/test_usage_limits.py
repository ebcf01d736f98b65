"""Holds by account and model, fallbacks, and the reserve of a subscription's window."""

from datetime import datetime, timedelta, timezone

import pytest

from multica_local.model.usage_limits import covers
from multica_local.work.fallbacks import MOST_WAITS

HOUR = 3600
LIMIT = "You've hit your usage limit. Try again in 2 hours."
SPENT = "Credit balance is too low"


def held(server):
    return [(limit["label"], limit["agents"]) for limit in server.get("status")["limits"]]


def runs(server, issue):
    return [(task["agent"], task["stands_in_for"], task["status"]) for task in server.tasks(issue)]


def tell_window(server, puppet, used, **more):
    windows = {"five_hour": {"utilization": used, "resetsAt": server.clock.now() + HOUR}, **more}
    puppet.begin().emit(type="rate_limit_event", rate_limit_info={"status": "allowed", "unifiedWindows": windows})


@pytest.mark.parametrize(
    ("named", "model", "expected"),
    [("", None, True), ("opus", "claude-Opus-4-5", True), ("opus", None, False), ("gpt-5", "gpt-5-mini", False)],
)
def test_a_limit_names_a_model_or_its_family(named, model, expected):
    assert covers(named, model) is expected


def test_a_limit_holds_one_account_and_only_the_model_that_it_names(server, puppets):
    work = {name: puppets.agent(account="work", model=name) for name in ("opus", "sonnet")}
    server.configure(agents={"a": puppets.agent(account="Work"), **work, "home": puppets.agent(model="opus")})
    server.create("a")
    puppets.next().fail("You've hit your Opus limit · resets in 3 days")
    server.ended("T-1")
    default, opus = "claude (account work, model default)", "claude (account work, model opus)"
    assert sorted(held(server)) == [(default, ["a"]), (opus, ["opus"])]
    waiting, other_model, other_account = map(server.create, ("opus", "sonnet", "home"))
    puppets.next(other_account).complete()
    puppets.next(other_model).fail(LIMIT)
    server.ended("T-4")
    assert ("claude (account work)", ["a", "opus", "sonnet"]) in held(server)
    assert "runtime lift claude --account work --model opus" in server.tasks(waiting)[0]["waiting_reason"]
    assert opus in server.cli("runtime", "lift", "claude", "--model", "opus").stdout
    assert (len(held(server)), server.statuses(waiting)) == (2, ["queued"])
    server.advance(2 * HOUR)
    assert puppets.next(waiting)


def test_a_fallback_takes_over_the_task_and_the_queue_until_the_limit_resets(server, puppets):
    one_at_once = {"max_concurrent_tasks": 1}
    server.configure(
        agents={"a": puppets.agent(fallback=["B"], **one_at_once), "b": puppets.agent(account="other", **one_at_once)}
    )
    first = server.create("a")
    puppet = puppets.next()
    puppet.open_call()
    puppet.say("The parser is done.")
    puppet.fail(LIMIT)
    stand_in = puppets.next(first)
    assert (stand_in.resumed, "The parser is done." in stand_in.prompt) == (None, True)
    assert f"issue {first} is yours" in stand_in.prompt
    second, third = server.create("a"), server.create("a")
    assert "Every slot of b, which stands in for a," in server.tasks(second)[0]["waiting_reason"]
    stand_in.complete("All done.")
    queued_one = puppets.next(second)
    assert runs(server, first) == [("a", None, "failed"), ("b", "a", "completed")]
    assert len({task["work_dir"] for task in server.tasks(first)}) == 1
    assert (server.status(first), server.get(f"issues/{first}")["assignee"]) == ("in_review", "a")
    assert "b takes over from a, which is held until" in server.comments(first)[0][1]
    server.cli_json("runtime", "lift")
    puppets.next(third).complete()
    queued_one.complete()
    assert [runs(server, issue)[0][:2] for issue in (second, third)] == [("b", "a"), ("a", None)]
    answer = server.get(f"issues/{first}/comments")[-1]
    server.post(f"issues/{first}/comments", content="Add a test.", parent_id=answer["id"])
    back = puppets.next(first)
    assert (back.resumed, "T-2 of b completed" in back.prompt) == ("session-of-T-1", True)


def test_a_fallbacks_question_is_answered_in_its_own_session(server, puppets):
    server.configure(agents={"a": puppets.agent(fallback=["b"]), "b": puppets.agent(account="other")})
    issue = server.create("a")
    puppets.next().fail(LIMIT)
    stand_in = puppets.next().begin()
    server.call("POST", f"issues/{issue}/ask", {"question": "Which?"}, stand_in.token)
    stand_in.complete()
    server.ended("T-2")
    assert [question["agent"] for question in server.get(f"issues/{issue}")["questions"]] == ["b"]
    assert "b asks: Which?" in server.cli("issue", "get", issue).stdout
    server.post(f"issues/{issue}/comments", content="That one.")
    answered = puppets.next()
    assert (answered.agent, answered.resumed, "another agent has" in answered.prompt) == ("b", "session-of-T-2", False)
    answered.complete()
    server.settled(issue)
    assert sum("takes over" in content for _, content in server.comments(issue)) == 1
    assert server.status(issue) == "in_review"


def test_work_that_waits_keeps_its_place_ahead_of_later_issues_in_its_directory(server, puppets, repo):
    first, _ = server.create(directory=repo), server.create(directory=repo)
    for retry in ("T-3", "T-4"):
        puppet = puppets.next(first).begin()
        puppet.fail(LIMIT)
        assert server.ended(puppet.task)["advice"] == f"No retry is needed: {retry} takes up the work."
        server.advance(2 * HOUR)
        assert server.until(server.holders) == [retry]


@pytest.mark.parametrize("lifted", [False, True])
def test_a_limit_is_told_in_local_time_and_leaves_the_inbox_when_it_ends(server, puppets, lifted):
    server.configure(agents={"a": puppets.agent(fallback=["b"]), "b": puppets.agent(account="other")})
    issue = server.create("a")
    puppets.next().fail(LIMIT)
    assert puppets.next().agent == "b"
    resets_at = datetime.fromisoformat(server.ended("T-1")["resets_at"]).astimezone(timezone(timedelta(hours=-5)))
    for command in (("issue", "get", issue), ("inbox", "list")):
        assert f"{resets_at:%H:%M}" in server.cli(*command, env={"TZ": "EST5"}).stdout
    assert server.inbox() == ["usage_limit"]
    server.post("tasks/T-2/cancel")
    server.post("runtime/lift") if lifted else server.advance(2 * HOUR)
    server.until(lambda: "usage_limit" not in server.inbox())


def test_half_done_work_reserves_its_directory_for_its_own_issue(server, puppets, repo):
    server.configure(agents={"a": puppets.agent(account="one"), "b": puppets.agent(account="two")})
    idle = server.create("a", directory=repo)
    puppets.next(idle).begin().fail(LIMIT)
    server.ended("T-1")
    puppets.next(server.create("b", directory=repo)).complete()  # a run that changed nothing reserves nothing
    server.ended("T-3")
    server.cli_json("runtime", "lift")
    puppet = puppets.next(idle)
    (repo / "half").write_text("done")
    (repo / "inner").mkdir()
    urgent = [server.create("b", directory=place, priority="urgent") for place in (repo, repo / "inner")]
    puppet.fail(LIMIT)
    server.ended(puppet.task)
    server.comment(idle, "@b, look at this meanwhile.")
    helper = puppets.next(idle)
    helper.complete()
    server.ended(helper.task)
    for issue in urgent:
        assert f"has the half-done work of {idle}" in server.tasks(issue)[0]["waiting_reason"]
    server.advance(2 * HOUR)
    again = puppets.next(idle)
    again.fail(LIMIT)  # with no change of its own
    server.ended(again.task)
    assert "issue update MUL-3 --worktree" in server.tasks(urgent[0])[0]["waiting_reason"]
    server.post(f"tasks/{server.tasks(idle)[-1]['id']}/cancel")
    assert puppets.next(urgent[0])


@pytest.mark.parametrize("cause", ["network", "restart"])
def test_any_automatic_retry_of_half_done_work_goes_before_the_waiters(server, puppets, repo, cause):
    first = server.create(directory=repo)
    puppet = puppets.next(first).begin()
    second = server.create(directory=repo, priority="urgent")
    (repo / "half").write_text("done")
    if cause == "restart":
        server.down()
        server.up()
    else:
        puppet.lose_network()
        server.ended("T-1")
    server.until(server.holders)
    assert server.statuses(second) == ["waiting_local_directory"]
    puppets.next(first).complete()
    assert puppets.next(second)


def test_a_task_that_went_to_a_fallback_or_came_back_is_not_offered_for_a_retry(server, puppets):
    server.configure(agents={"a": puppets.agent(fallback=["b"]), "b": puppets.agent(account="other")})
    issue = server.create("a")
    puppets.next().fail(LIMIT)
    stand_in = puppets.next()
    assert not server.task("T-1")["worth_retrying"]
    stand_in.fail(LIMIT)
    assert not server.ended("T-2")["worth_retrying"]
    server.post("tasks/T-3/cancel")
    assert "Retry once it resets" in server.task("T-2")["advice"]
    assert [task["worth_retrying"] for task in server.tasks(issue)] == [False, False, True]


def test_a_run_that_asks_and_then_meets_a_limit_is_resumed_by_the_answer(server, puppets):
    issue = server.create()
    puppet = puppets.next().begin()
    server.call("POST", f"issues/{issue}/ask", {"question": "Which?"}, puppet.token)
    puppet.fail(LIMIT)
    assert "your answer to its question resumes" in server.ended("T-1")["advice"]
    server.comment(issue, "That one.")
    assert "T-2 takes up the work" in server.task("T-1")["advice"]
    server.advance(2 * HOUR)
    assert puppets.next().resumed == puppet.session


def test_a_retry_clears_a_fallbacks_failure_from_the_inbox(server, puppets):
    server.configure(agents={"a": puppets.agent(fallback=["b"]), "b": puppets.agent(account="other")})
    server.create("a")
    puppets.next().fail(LIMIT)
    puppets.next().fail("Something odd.")
    server.ended("T-2")
    assert server.inbox() == ["usage_limit", "task_failed"]
    server.post("tasks/T-2/retry")
    assert server.inbox() == ["usage_limit"]


def test_two_agents_share_their_fallbacks_slots(server, puppets):
    agents = {name: puppets.agent(fallback=["c"]) for name in "ab"}
    server.configure(agents=agents | {"c": puppets.agent(account="other", max_concurrent_tasks=1)})
    server.create("a")
    puppets.next().fail(LIMIT)
    stand_in = puppets.next()
    for name in "abc":
        server.create(name)
    stand_in.complete()
    assert puppets.next().task == "T-3"
    assert server.get("tasks?status=queued")["total"] == 2


def test_a_fallback_that_cannot_work_is_passed_over_and_fails_nothing(server, puppets):
    server.configure(agents={"a": puppets.agent(fallback=["b"]), "b": puppets.agent(account="other")})
    issue = server.create("a")
    puppets.next().fail(LIMIT)
    puppets.next().fail("Not logged in")
    server.ended("T-2")
    assert runs(server, issue)[2] == ("a", None, "queued")
    assert "b failed T-2 with `agent_error.missing_config`" in server.cli("inbox", "list").stdout
    server.advance(2 * HOUR)
    assert puppets.next().resumed == "session-of-T-1"


def test_a_spent_balance_goes_to_the_fallback_and_fails_once_that_is_spent_too(server, puppets):
    server.configure(agents={"a": puppets.agent(fallback=["b"]), "b": puppets.agent(account="other", fallback=["a"])})
    issue = server.create("a")
    for _ in "ab":
        puppets.next().fail(SPENT)
    server.settled(issue)
    assert (runs(server, issue), server.status(issue)) == ([("a", None, "failed"), ("b", "a", "failed")], "todo")


def test_a_brief_rate_limit_is_waited_out_in_the_session_but_not_for_ever(server, puppets):
    server.configure(agents={"a": puppets.agent(fallback=["b"]), "b": puppets.agent(account="other")})
    issue = server.create("a")
    for number in range(1, MOST_WAITS + 2):
        puppets.next().fail("Rate limit reached. Try again in 20s.")
        server.ended(f"T-{number}")
        server.advance(20)
    assert [task["agent"] for task in server.settled(issue)] == ["a"] * (MOST_WAITS + 1)


def test_a_window_past_its_share_holds_queued_work_until_it_resets(server, puppets):
    server.configure(agents={"night": puppets.agent(budget={"window_percent": 80}), "day": puppets.agent()})
    server.create("night")
    running = puppets.next()
    one_model = {"utilization": 0.99, "resetsAt": server.clock.now() + 48 * HOUR}
    tell_window(server, running, 0.79, seven_day_overage_included=one_model)
    server.until(lambda: server.get("status")["windows"])
    assert held(server) == []
    tell_window(server, running, 0.8)
    server.until(lambda: held(server) == [("claude", ["night"])])
    running.complete()
    waiting = server.create("night")
    puppets.next(server.create("day")).complete()
    server.ended("T-3")
    assert "80% of the five_hour window of claude is used" in server.tasks(waiting)[0]["waiting_reason"]
    assert "claude  five_hour  80% used, resets" in server.cli("status").stdout
    server.down()
    server.up().advance(HOUR)
    assert puppets.next(waiting)
    assert [window["label"] for window in server.get("status")["windows"]] == ["claude (model fable)"]


def test_the_settings_are_checked(server, puppets):
    server.configure(agents={"a": puppets.agent(permissions="workspace"), "full": puppets.agent()})
    for options, error in {
        ("--fallback", "full"): "full (full) has more rights than a (workspace)",
        ("--fallback", "a"): "cannot take over from itself",
        ("--fallback", "ful"): "There is no agent",
        ("--account", "my work"): "is not a name",
        ("--budget", "window_percent=101"): "window_percent",
        ("--provider", "pi", "--budget", "window_percent=80"): "reports no subscription window",
    }.items():
        assert error in server.cli("agent", "update", "a", *options).stderr
    server.cli_json("agent", "update", "full", "--fallback", "a", "--account", "work", "--budget", "window_percent=80%")
    assert "is named by the agent full" in server.cli("agent", "remove", "a", "--yes").stderr
    assert "fallback" not in server.cli_json("agent", "update", "full", "--fallback", "")["settings"]
