"""A cap in dollars holds even where the tool tells no cost."""

from contextlib import suppress

import pytest

from tests.engine.test_budgets_and_usage import HOUR, seconds_to_midnight, used


@pytest.fixture
def server(stopped):
    stopped.suspend(seconds_to_midnight(stopped) + HOUR)
    return stopped.up()


def pi_reply(run, dollars):
    usage = {"input": 100, "output": 10, "cost": {"total": dollars}}
    message = {"role": "assistant", "content": [], "stopReason": "toolUse", "usage": usage}
    with suppress(OSError, ValueError):  # it may be ended at once
        run.emit(type="message_end", message=message)


def cut_short(server, run, tokens):
    run.begin().emit(type="assistant", message={"id": "1", "usage": {"input_tokens": tokens}, "content": []})
    run.exit(1)
    return server.ended(run.task)


@pytest.mark.parametrize("cap", ["dollars_per_day", "dollars_per_run"])
def test_a_model_with_no_prices_is_stopped_at_its_first_reply_and_only_that_agent_waits(server, puppets, cap):
    server.configure(agents={"a": puppets.agent("pi", budget={cap: 5}), "b": puppets.agent("pi")})
    pi_reply(puppets.next(server.create("a")), dollars=0)
    task = server.ended("T-1")
    assert (task["failure_reason"], "Cap its tokens" in task["error"]) == ("budget_exceeded", True)
    assert "budget" in server.inbox()
    waiting, other = server.create("a"), puppets.next(server.create("b"))
    pi_reply(other, dollars=0)
    server.until(lambda: server.task(other.task)["usage"]["input_tokens"])
    assert (server.statuses(waiting), other.responds()) == (["queued"], True)
    assert "runtime lift pi:a" in server.task("T-2")["waiting_reason"]

    server.cli_json("runtime", "lift", "pi:a")
    pi_reply(priced := puppets.next(waiting), dollars=0.5)
    server.until(lambda: server.task(priced.task)["usage"]["cost_usd"])
    assert priced.responds()


def test_a_run_that_completes_with_no_cost_holds_its_agent_until_the_cap_is_one_of_tokens(server, puppets):
    server.configure(agents={"a": puppets.agent(budget={"dollars_per_day": 5})})
    puppets.next(server.create()).complete(**used(20))
    server.settled("MUL-1")
    assert server.inbox() == ["budget", "review"]
    assert server.statuses(waiting := server.create()) == ["queued"]
    server.call("PUT", "agents/a", {"budget": {"dollars_per_day": None, "tokens_per_day": 500}})
    assert puppets.next(waiting)
    server.advance(15)
    assert server.get("status")["limits"] == []


def test_a_run_that_is_cut_short_counts_at_the_price_of_its_agents_other_runs(server, puppets):
    server.configure(agents={"a": puppets.agent(budget={"dollars_per_day": 5})})
    puppets.next(server.create()).complete(**used(1000, 1.0))
    server.settled("MUL-1")
    assert cut_short(server, puppets.next(server.create()), 3900)["usage"]["cost_usd"] is None
    cut_short(server, puppets.next(server.create()), 100)
    assert server.statuses(waiting := server.create()) == ["queued"]
    assert "5.0 dollars a day" in server.task("T-4")["waiting_reason"]
    server.advance(24 * HOUR)
    assert puppets.next(waiting)


def test_with_no_price_to_go_by_it_counts_at_a_high_one(server, puppets):
    server.configure(agents={"a": puppets.agent(budget={"dollars_per_day": 5})})
    cut_short(server, puppets.next(server.create()), 190_000)
    cut_short(server, puppets.next(server.create()), 10_000)
    assert server.statuses(server.create()) == ["queued"]
