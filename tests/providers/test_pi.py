"""What is particular to the provider for Pi."""

import json

import anyio
import pytest

from multica_local.config.schema import Agent, McpServer
from multica_local.model.enums import Permissions, ProviderName
from multica_local.model.reasons import Reason
from multica_local.model.records import Usage
from multica_local.providers.tools.pi import PROVIDER
from tests.providers.driver import RUN_TOKEN, make_launch_request, replay

SETTLED = {"type": "agent_settled"}


def reply(text="", stop="stop", cost=0, **more):
    usage = {"input": 7, "output": 2, "cacheRead": 3, "cacheWrite": 1, "cost": {"total": cost}}
    message = {"role": "assistant", "content": [{"type": "text", "text": text}], "stopReason": stop, "usage": usage}
    return {"type": "message_end", "message": message | more}


def read(*events):
    return replay("pi", map(json.dumps, events))


def test_usage_grows_with_each_reply_and_compaction_and_not_with_their_echoes():
    first = reply("Looking.", "toolUse", cost=0.25)
    assert read(first, first | {"type": "turn_end"}).usage == Usage(7, 2, 3, 1, 0.25)
    compaction = {"type": "compaction_end", "result": {"usage": first["message"]["usage"]}}
    assert read(first, compaction, reply("Done.", cost=0.5)).usage == Usage(21, 6, 9, 3, 1.0)


def test_a_model_without_prices_has_no_cost():
    assert read(reply("Done.")).usage.cost_usd is None


def test_a_failure_that_a_retry_got_over_is_only_shown():
    reader = read(reply("Half an", "error", errorMessage="500: {}"), {"type": "new"}, reply("Whole."), SETTLED)
    assert reader.judge(0).output == "Whole."
    assert [message.type for message in reader.messages] == ["text", "error", "text"]


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        ('402: {"message":"Pay up."}', Reason.PROVIDER_QUOTA_LIMIT),
        ("terminated: other side closed (UND_ERR_SOCKET)", Reason.PROVIDER_NETWORK),
        ("4000 things went wrong", Reason.UNKNOWN),
    ],
)
def test_the_last_reply_decides_though_the_exit_code_is_0(error, reason):
    outcome = read(reply("Half an", "error", errorMessage=error), SETTLED).judge(0)
    assert (outcome.reason, outcome.error, outcome.output) == (reason, error, None)


def test_words_before_a_tool_call_are_no_answer():
    call = {"type": "tool_execution_start", "toolCallId": "c", "toolName": "bash", "args": {}}
    reader = read(reply("Looking.", "toolUse"), call)
    outcome = reader.judge(143)
    assert (outcome.reason, outcome.output, reader.open_calls) == (Reason.PROCESS_FAILURE, None, {"c": "bash"})


def test_a_session_of_another_folder_is_refused():
    reader = replay("pi", [], "Session found in different project: /elsewhere", resume="old")
    reader.judge(0)
    assert reader.refused


def test_a_servers_values_are_neither_filled_in_nor_run(tmp_path):
    servers = {"docs": McpServer(url="http://127.0.0.1:9/docs", headers={"Key": "!pa$word"})}
    request = make_launch_request(
        Agent(ProviderName.PI, permissions=Permissions.FULL), tmp_path, tmp_path, {"PATH": ""}, mcp=servers
    )
    (extension,) = anyio.run(PROVIDER.launch, request).files.values()
    assert '"Key": "$!pa$$word"' in extension
    assert RUN_TOKEN not in extension
