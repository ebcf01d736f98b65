"""What is particular to the provider for GitHub Copilot CLI."""

import json
from string import Template

import anyio
import pytest

from multica_local.config.schema import Agent, McpServer
from multica_local.model.enums import Permissions, ProviderName
from multica_local.model.reasons import Reason
from multica_local.model.records import Denial, Usage
from multica_local.providers.tools.copilot import PROVIDER, USAGE_FILE
from tests.providers.driver import make_launch_request, replay


def event(kind, **data):
    return {"type": kind, "data": data}


def result(code=0):
    return {"type": "result", "sessionId": "told", "exitCode": code}


def read(*events):
    return replay("copilot", map(json.dumps, events))


def started(folder, **changes):
    request = make_launch_request(
        Agent(ProviderName.COPILOT, permissions=Permissions.FULL),
        folder,
        folder,
        {"PATH": ""},
        temp_dir=str(folder),
        **changes,
    )
    launch = anyio.run(PROVIDER.launch, request)
    return launch.argv, PROVIDER.reader_for(request, launch)


def test_the_answer_is_the_main_agents_last_whole_message():
    reader = read(
        event("assistant.message_delta", deltaContent="Cut sh"),
        event("model.call_failure", errorMessage="unexpected EOF"),
        event("assistant.message", content="Whole.", reasoningText="Hm."),
        event("assistant.message", content="A helper's.", parentToolCallId="c"),
        result(),
    )
    assert (reader.judge(0).output, reader.session_id) == ("Whole.", "told")
    assert [message.type for message in reader.messages] == ["error", "thinking", "text", "text"]


def test_retries_and_housekeeping_are_no_progress():
    kinds = ("model.call_failure", "assistant.turn_retry", "session.background_tasks_changed")
    assert read(*map(event, kinds)).progress == 0


def test_a_denied_call_is_recorded_and_one_of_a_killed_run_is_not():
    reader = read(
        event("tool.execution_complete", toolCallId="old", error={"code": "interrupted"}),
        event("tool.execution_start", toolCallId="c", toolName="create", arguments={"path": "a"}),
        event("tool.execution_complete", toolCallId="c", error={"code": "denied", "message": "No."}),
    )
    assert (reader.denied, reader.open_calls) == ([Denial("create", {"path": "a"})], {})
    assert [message.call_id for message in reader.messages] == ["c", "c"]


def test_a_failure_is_read_in_the_services_own_words_too():
    failure = event("model.call_failure", errorMessage='{"code":"insufficient_quota"}')
    reader = read(failure, event("session.error", message="Failed to get a response.", statusCode=429), result(1))
    assert reader.judge(1).reason is Reason.PROVIDER_QUOTA_LIMIT


def test_no_login_is_missing_configuration():
    assert replay("copilot", [], "Error: No authentication information found.").judge(1).reason is Reason.MISSING_CONFIG


def test_the_session_is_known_before_the_launch(tmp_path):
    argv, reader = started(tmp_path)
    assert argv[-2:] == ["--session-id", reader.session_id]
    argv, reader = started(tmp_path, resume="old")
    assert (argv[-2:], "--session-id" in argv, reader.session_id) == (["--resume", "old"], False, "old")


def test_a_servers_values_are_not_filled_in_again(tmp_path):
    servers = {"docs": McpServer("serve", env={"KEY": "a$HOME"})}
    request = make_launch_request(
        Agent(ProviderName.COPILOT, permissions=Permissions.FULL), tmp_path, tmp_path, {"PATH": ""}, mcp=servers
    )
    launch = anyio.run(PROVIDER.launch, request)
    (config,) = launch.files.values()
    assert Template(json.loads(config)["mcpServers"]["docs"]["env"]["KEY"]).substitute(launch.env) == "a$HOME"


MODEL = {"usage": {"inputTokens": 100, "outputTokens": 20, "cacheReadTokens": 30, "cacheWriteTokens": 5}}


@pytest.mark.parametrize(
    ("report", "usage"),
    [(json.dumps({"modelMetrics": {"a": MODEL, "b": MODEL}}), Usage(130, 40, 60, 10)), ('{"mod', None), (None, None)],
)
def test_usage_comes_from_a_file_that_may_be_cut_or_absent(tmp_path, report, usage):
    _, reader = started(tmp_path)
    if report:
        (tmp_path / USAGE_FILE).write_text(report)
    reader.wrap_up()
    assert reader.usage == usage
