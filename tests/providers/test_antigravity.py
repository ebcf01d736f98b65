"""What is particular to the provider for Antigravity."""

import json

import pytest

from multica_local.model.reasons import Reason
from multica_local.model.records import Outcome, Usage
from multica_local.providers.output.reset_times import reset_time
from tests.providers.driver import replay

INIT = {"event": "init", "conversation_id": "c"}


def step(index, kind, state, **fields):
    return {"event": "step_update", "step_update": {"step_index": index, "step_type": kind, "state": state, **fields}}


def result(status="SUCCESS", **fields):
    return {"event": "result", "result": {"conversation_id": "c", "status": status, **fields}}


def read(*events, stderr="", resume=None):
    return replay("antigravity", [json.dumps(event) for event in events], stderr, resume)


def test_fragments_are_joined_and_the_answer_leaves_out_what_came_before():
    reader = read(
        step(1, "agent_response", "DONE", text_delta="Saving.\n"),
        step(2, "tool", "DONE", tool_name="write_to_file", tool_info={"parameters": {"a": 1}, "output": "ok"}),
        step(3, "agent_response", "ACTIVE", text_delta="Sav"),
        step(3, "agent_response", "DONE", text_delta="ed.\n"),
        result(response="Saving.\nSaved.\n"),
    )
    shown = [message.content or message.input or message.output for message in reader.messages]
    assert shown == ["Saving.", {"a": 1}, "ok", "Saved."]
    assert (reader.judge(0), reader.session_id) == (Outcome(output="Saved."), "c")


def test_a_call_stays_open_until_it_ends_or_fails():
    running = step(1, "tool", "ACTIVE", tool_name="run_command")
    assert read(running, running).open_calls == {"1": "run_command"}
    reader = read(running, running, step(1, "tool", "ERROR", tool_info={"error": {"message": "No such file"}}))
    assert (reader.open_calls, len(reader.messages)) == ({}, 2)
    assert "No such file" in reader.messages[-1].output


def test_usage_is_live_and_leaves_out_earlier_runs():
    reply = step(1, "agent_response", "DONE", usage={"input_tokens": 9, "output_tokens": 2, "cache_read_tokens": 30})
    total = {"input_tokens": 90, "output_tokens": 20}
    assert read(reply, reply).usage == read(reply, result(usage=total), resume="c").usage == Usage(9, 2, 30)
    assert read(reply, result(usage=total)).usage == Usage(90, 20)
    assert read(result("ERROR", usage=total), resume="c").usage is None


@pytest.mark.parametrize(
    ("message", "reason", "wait"),
    [
        ("Resets in 3h10m5s", Reason.PROVIDER_QUOTA_LIMIT, 11_405),
        ("Slow down.", Reason.PROVIDER_CAPACITY_OR_RATE_LIMIT, None),
    ],
)
@pytest.mark.parametrize("events", [[], [result("ERROR")], [result(response="Partly")]])
def test_a_used_up_quota_is_told_from_a_rate_limit(events, message, reason, wait):
    fault = json.dumps({"status": "RESOURCE_EXHAUSTED", "short_error": message})
    outcome = read(INIT, *events, stderr=f"AGY_ERROR: {fault}").judge(3)
    assert (outcome.reason, reset_time(outcome.error, 0)) == (reason, wait)


@pytest.mark.parametrize(
    ("events", "stderr", "reason"),
    [
        ([result(response="Partly")], "print timeout after 5m0s, returning partial output", Reason.AGENT_TIMEOUT),
        ([result("ERROR", error="Authentication required")], "", Reason.PROVIDER_AUTH_OR_ACCESS),
        ([result("CANCELED", response="Partly")], "", Reason.UNKNOWN),
        ([result(response="\n")], "", Reason.EMPTY_OR_UNPARSEABLE_OUTPUT),
        ([], "", Reason.EMPTY_OR_UNPARSEABLE_OUTPUT),
    ],
)
def test_exit_code_0_is_no_success(events, stderr, reason):
    assert read(*events, stderr=stderr).judge(0).reason is reason


def test_stray_lines_spoil_nothing():
    stray = ["A banner", "[1]", '{"event": "novel"}', json.dumps(step(1, "agent_response", "DONE", text_delta=[1]))]
    assert replay("antigravity", [*stray, json.dumps(result(response="Done."))]).judge(0) == Outcome(output="Done.")
