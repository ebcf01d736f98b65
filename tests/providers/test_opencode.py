"""What is particular to the provider for OpenCode."""

import json
from contextlib import nullcontext

import anyio
import pytest

from multica_local.config.schema import Agent
from multica_local.model.enums import Permissions, ProviderName
from multica_local.model.reasons import Reason
from multica_local.model.records import Denial, RunFailed, Usage
from multica_local.providers.tools.opencode import CONFIG, PROVIDER
from tests.providers.driver import RUN_TOKEN, make_launch_request, replay

START = {"type": "step_start", "sessionID": "ses_1"}
TOKENS = {"input": 100, "output": 15, "reasoning": 5, "cache": {"read": 40, "write": 1}}


def read(*events, stderr="", resume=None):
    return replay("opencode", [json.dumps(event) for event in events], stderr, resume)


def step(text, reason="stop", cost=0):
    finish = {"type": "step_finish", "part": {"reason": reason, "tokens": TOKENS, "cost": cost}}
    return [START, {"type": "text", "part": {"text": text}}, finish]


def error(name, **data):
    return {"type": "error", "error": {"name": name, "data": data}}


def log(fields, level="INFO"):
    return f"timestamp=2027-01-01T00:00:00.000Z level={level} {fields}"


@pytest.mark.parametrize(("cost", "total"), [(0, None), (0.25, 0.5)])
def test_steps_add_up_and_the_last_is_the_answer(cost, total):
    reader = read(*step("Looking.", "tool-calls", cost), {"type": "new"}, *step("Done.", cost=cost))
    assert (reader.judge(0).output, reader.concluded) == ("Done.", True)
    assert reader.usage == Usage(200, 40, 80, 2, total)


def test_a_step_may_hide_a_long_command():
    assert read(START).open_calls
    assert not read(*step("Done.")).open_calls


def test_a_summary_is_not_the_end_nor_is_a_sub_agents_answer():
    lines = [log("message=loop session.id=ses_1 step=0"), log('message="exiting loop" session.id=ses_2')]
    reader = read(*step("A summary."), stderr="\n".join(lines))
    assert (reader.concluded, reader.judge(-9).output) == (False, None)
    reader.read_error(log('message="exiting loop" session.id=ses_1'))
    assert reader.concluded


def test_the_session_is_known_before_the_model_answers():
    assert read(stderr=log("message=loop session.id=ses_1 step=0")).session_id == "ses_1"
    assert read(stderr="\x1b[91mError: \x1b[0mSession not found", resume="ses_0").refused


def test_an_overflow_that_it_got_over_is_no_failure():
    assert read(error("ContextOverflowError"), *step("A summary."), *step("Done.")).judge(1).reason is None
    assert read(*step("Done.")).judge(1).reason is Reason.PROCESS_FAILURE


def test_an_internal_fault_has_its_cause_in_the_log():
    fault = error("UnknownError", message="Unexpected server error.", ref="err_1")
    cause = log('message=failed ref=err_1 error="Model not found: a/b."', "ERROR")
    assert read(fault).judge(1).reason is Reason.UNKNOWN
    assert read(fault, stderr=cause).judge(1).reason is Reason.MODEL_NOT_FOUND_OR_UNAVAILABLE


def test_a_broken_connection_is_a_network_failure():
    reader = read(START, error("APIError", message="Connection reset by server"))
    assert reader.judge(1).reason is Reason.PROVIDER_NETWORK


def test_a_run_that_a_refusal_stops_has_failed():
    state = {"input": {}, "error": "The user rejected permission to use this specific tool call."}
    start, *rest = step("Writing.", "tool-calls")
    reader = read(start, {"type": "tool_use", "part": {"callID": "1", "tool": "write", "state": state}}, *rest)
    assert (reader.judge(0).reason, reader.denied) == (Reason.UNKNOWN, [Denial("write", {})])


def test_the_users_own_inline_configuration_is_kept(tmp_path):
    environment = {"PATH": "", CONFIG: '{"model": "a/b", "skills": {"paths": ["/own"]}}'}
    request = make_launch_request(
        Agent(provider=ProviderName.OPENCODE, permissions=Permissions.FULL),
        tmp_path,
        tmp_path,
        environment,
        skills={"ours": tmp_path},
    )
    launch = anyio.run(PROVIDER.launch, request)
    config = json.loads(launch.env[CONFIG])
    assert (config["model"], config["skills"]["paths"]) == ("a/b", ["/own", str(tmp_path)])
    assert RUN_TOKEN not in launch.env[CONFIG] + str(launch.argv)


@pytest.mark.parametrize(
    ("settings", "its_own", "runs"),
    [
        ({}, {"agent": {"plan": {"model": "local/one"}}}, False),
        ({}, {"model": "local/one"}, True),
        ({"model": "local/one"}, {}, True),
        ({"args": ("--model=local/one",)}, {}, True),
        ({"env": {CONFIG: '{"model": "local/one"}'}}, {}, True),
    ],
)
def test_it_is_never_left_to_choose_a_hosted_model(tmp_path, settings, its_own, runs):
    tool = tmp_path / "opencode"
    tool.write_text(f"#!/bin/sh\n[ \"$*\" = 'debug config' ] && echo '{json.dumps(its_own, indent=2)}'\n")
    tool.chmod(0o755)
    agent = Agent(provider=ProviderName.OPENCODE, permissions=Permissions.FULL, **settings)
    with nullcontext() if runs else pytest.raises(RunFailed, match="agent update builder --model"):
        anyio.run(PROVIDER.check, make_launch_request(agent, tmp_path, tmp_path, {"PATH": str(tmp_path)}))
