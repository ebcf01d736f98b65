"""The readers, on recordings of the real tools."""

import copy
import json

import pytest

from multica_local.model.reasons import Reason
from multica_local.model.records import Denial, Outcome, Usage
from multica_local.providers.output.text_buffer import TextBuffer
from tests.providers.driver import replay
from tests.providers.record import RECORDINGS, SCRIPTS, UNKNOWN_ID

INIT = {"type": "system", "subtype": "init", "session_id": "s"}
STARTED = {"type": "thread.started", "thread_id": "s"}
SUCCESS = {"type": "result", "subtype": "success", "is_error": False, "result": "Done."}

both = pytest.mark.parametrize("provider", ["claude", "codex"])


def recording(provider, name):
    ending, *events = map(json.loads, (RECORDINGS / f"{provider}_{name}.jsonl").read_text().splitlines())
    return events, ending


def read(provider, events, stderr="", resume=None):
    return replay(provider, [json.dumps(event) for event in events], stderr, resume)


def play(provider, name, resume=None):
    events, ending = recording(provider, name)
    reader = read(provider, events, ending["stderr"], resume)
    return reader, reader.judge(ending["code"])


@both
def test_a_run_gives_its_transcript_answer_and_usage(provider):
    reader, outcome = play(provider, "work")
    assert outcome == Outcome(output="Done, after a 429.")
    assert [message.type for message in reader.messages] == [
        "thinking",
        "text",
        *["tool_use", "tool_result"] * 2,
        "text",
    ]
    assert "cat hello.txt" in reader.messages[4].input["command"]
    assert "hello" in reader.messages[5].output
    assert "code 3" in reader.messages[5].output
    assert reader.usage == Usage(300, 60, 120, 0, reader.usage.cost_usd)
    assert bool(reader.usage.cost_usd) == (provider == "claude")
    assert (reader.concluded, reader.open_calls, reader.denied) == (True, {}, [])


@both
def test_the_first_line_gives_the_session(provider):
    events, _ = recording(provider, "work")
    assert read(provider, events[:1]).session_id == (events[0].get("session_id") or events[0]["thread_id"])


@both
@pytest.mark.parametrize("name", ["quota", "network", "empty"])
def test_a_failure_gives_its_reason(provider, name):
    reader, outcome = play(provider, name)
    assert (outcome.reason, outcome.output) == (SCRIPTS[name][0].fail, None)
    assert "text" not in [message.type for message in reader.messages]


@pytest.mark.parametrize(("provider", "tools"), [("claude", ["Bash", "Write"]), ("codex", ["apply_patch", "shell"])])
def test_denied_calls_are_listed_once_and_fail_nothing(provider, tools):
    reader, outcome = play(provider, "denied")
    assert sorted(denial.tool for denial in reader.denied) == tools
    assert outcome.reason is None


def test_a_denial_that_codex_both_shows_and_logs_counts_once():
    item = {"id": "1", "type": "command_execution", "command": "touch /x", "status": "failed", "exit_code": 1}
    event = {"type": "item.completed", "item": item | {"aggregated_output": "/x: Read-only file system"}}
    reader = read("codex", [event], "WARN recorded sandbox violation: resource=filesystem")
    assert reader.denied == [Denial("shell", {"command": "touch /x"})]


@both
def test_an_unknown_session_is_refused_and_not_kept(provider):
    reader, _ = play(provider, "refused", resume=UNKNOWN_ID)
    assert (reader.refused, reader.session_id) == (True, None)


def test_claude_may_refuse_on_stderr_alone():
    reader = read("claude", [], "No conversation found with session ID: s", resume="s")
    reader.judge(1)
    assert reader.refused


@pytest.mark.parametrize(("asked", "refused"), [("other", True), ("s", False), (None, False)])
def test_another_codex_thread_is_a_refusal_at_once(asked, refused):
    assert read("codex", [STARTED], resume=asked).refused is refused


@both
@pytest.mark.parametrize(
    ("code", "stderr", "reason"),
    [
        (0, "", Reason.EMPTY_OR_UNPARSEABLE_OUTPUT),
        (-9, "connection refused", Reason.PROCESS_FAILURE),
        (1, "TypeError: x is undefined\n    at rateLimit (cli.js:429:1)", Reason.PROCESS_FAILURE),
        (1, "2027-01-01T00:00:00Z ERROR mcp: connection refused\npanicked", Reason.PROCESS_FAILURE),
        (1, "Error: your login has expired", Reason.PROVIDER_AUTH_OR_ACCESS),
    ],
)
def test_a_run_cut_short_never_completes(provider, code, stderr, reason):
    events, _ = recording(provider, "work")
    outcome = read(provider, events[:-1], stderr).judge(code)
    assert outcome.reason is reason
    assert stderr in outcome.error


def test_a_usage_limit_is_no_success():
    text = "You've hit your session limit · resets 3pm (Europe/Paris)"
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1806170400}}
    result = SUCCESS | {"is_error": True, "result": text}
    assert read("claude", [INIT, result]).judge(0) == Outcome(Reason.PROVIDER_QUOTA_LIMIT, text)
    assert read("claude", [INIT, limit, result]).judge(1).resets_at == 1806170400


def test_the_last_result_counts_and_usage_adds_up():
    events, _ = recording("claude", "work")
    assert not read("claude", [*events, INIT]).concluded
    reader = read("claude", [*events, INIT, events[-1] | {"result": "Later."}])
    assert (reader.judge(0).output, reader.usage.output_tokens) == ("Later.", 120)


def test_claudes_usage_is_live_until_the_result_replaces_it():
    events, _ = recording("claude", "work")
    assert read("claude", events[:-1]).usage == Usage(300, 60, 120)
    result = SUCCESS | {"usage": {"input_tokens": 7, "output_tokens": 3}}
    assert read("claude", [*events[:-1], result]).usage == Usage(7, 3)


def test_an_mcp_server_that_claude_cannot_reach_is_shown():
    servers = [{"name": "multica", "status": "connected"}, {"name": "docs", "status": "failed"}]
    (message,) = read("claude", [INIT | {"mcp_servers": servers}]).messages
    assert (message.type, "docs" in message.content) == ("error", True)


@pytest.mark.parametrize(("resume", "cost"), [(None, 0.5), ("s", None)])
def test_a_sessions_cost_is_not_taken_for_a_runs(resume, cost):
    result = SUCCESS | {"usage": {"input_tokens": 7, "output_tokens": 3}, "total_cost_usd": 0.5}
    assert read("claude", [INIT, result], resume=resume).usage == Usage(7, 3, cost_usd=cost)


@pytest.mark.parametrize(
    ("provider", "event", "progress"),
    [
        ("claude", {"type": "system", "subtype": "thinking_tokens"}, 1),
        ("claude", {"type": "system", "subtype": "api_retry", "attempt": 1, "error_status": 500}, 0),
        ("claude", {"type": "stream_event", "event": {"type": "content_block_delta"}}, 1),
        ("claude", {"type": "stream_event", "event": {"type": "ping"}}, 0),
        ("claude", {"type": "tool_progress"}, 0),
        ("claude", {"type": "novel"}, 0),
        ("codex", {"type": "item.completed", "item": {"id": "1", "type": "todo_list"}}, 1),
        ("codex", {"type": "error", "message": "Reconnecting... 1/5"}, 0),
        ("codex", {"type": "item.completed", "item": {"type": "error", "message": "A warning"}}, 0),
        ("codex", {"type": "novel"}, 0),
    ],
)
def test_only_real_work_is_progress(provider, event, progress):
    assert read(provider, [event]).progress == progress


@both
def test_stray_lines_do_not_spoil_a_run(provider):
    events, _ = recording(provider, "work")
    stray = ["", "A banner", "[1]", "null", '{"type":', "[" * 100_000, '{"type": {}}']
    lines = [line for event in events for line in (*stray, json.dumps(event))]
    assert replay(provider, lines).judge(0) == Outcome(output="Done, after a 429.")


def mutants(value, depth=4):
    yield from (None, "odd", [None], {}, float("inf"))
    if depth and isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for inner in mutants(value[key], depth - 1):
                changed = copy.copy(value)
                changed[key] = inner
                yield changed


@both
@pytest.mark.parametrize("name", ["work", "denied", "quota"])
def test_no_changed_field_raises(provider, name):
    events, ending = recording(provider, name)
    lines = [json.dumps(event) for event in events]
    for index, event in enumerate(events):
        for mutant in mutants(event):
            reader = replay(provider, [*lines[:index], json.dumps(mutant), *lines[index + 1 :]], resume="s")
            outcome = reader.judge(ending["code"])
            assert isinstance(outcome.error if outcome.reason else outcome.output, str)


def test_streamed_text_with_no_line_break_is_not_held_without_end():
    shown = []
    fragments = TextBuffer(shown.append)
    for _ in range(25):
        fragments.add("x" * 100_000)
    assert [*map(len, shown), len(fragments.held)] == [1_100_000, 1_100_000, 300_000]


@pytest.mark.parametrize(
    ("provider", "events"),
    [
        ("gemini", [{"type": "tool_result", "tool_id": "1", "status": "error", "error": {"message": "No."}}]),
        (
            "copilot",
            [
                {"type": "tool.execution_start", "data": {"toolCallId": "1", "toolName": "view", "arguments": {}}},
                {"type": "tool.execution_complete", "data": {"toolCallId": "1", "error": {"message": "No."}}},
            ],
        ),
        (
            "cursor",
            [
                {
                    "type": "tool_call",
                    "subtype": "completed",
                    "call_id": "1",
                    "tool_call": {"shellToolCall": {"result": {"failure": {"stdout": "", "exitCode": 3}}}},
                }
            ],
        ),
    ],
)
def test_a_call_that_its_tool_reports_as_failed_is_marked(provider, events):
    assert replay(provider, map(json.dumps, events)).messages[-1].failed
