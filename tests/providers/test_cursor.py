"""What is particular to the provider for Cursor."""

import json

import anyio
import pytest

from multica_local.config.schema import Agent
from multica_local.model.enums import Permissions
from multica_local.model.reasons import Reason
from multica_local.model.records import Outcome, Usage
from multica_local.providers.tools.cursor import PROVIDER
from tests.providers.driver import make_launch_request, replay

INIT = {"type": "system", "subtype": "init", "session_id": "s"}
SUCCESS = {"type": "result", "subtype": "success", "is_error": False, "result": "Looking.Found."}


def said(text):
    return {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}}


def call(subtype, call_id, **body):
    tool_call = {"startedAtMs": "1", "shellToolCall": {"args": {"command": "ls"}, **body}}
    return {"type": "tool_call", "subtype": subtype, "call_id": call_id, "tool_call": tool_call}


def read(*events, stderr="", resume=None):
    return replay("cursor", [json.dumps(event) for event in events], stderr, resume)


def test_the_answer_is_the_last_message_whatever_the_exit_code():
    assert read(INIT, said("Looking."), said("Found."), SUCCESS).judge(143) == Outcome(output="Found.")
    assert read(INIT, SUCCESS).judge(0) == Outcome(output="Looking.Found.")


def test_thinking_is_joined_and_a_long_thought_shows_before_its_end():
    def thoughts(*texts):
        return [{"type": "thinking", "subtype": "delta", "text": text} for text in texts]

    reader = read(*thoughts("One ", "thought."), {"type": "thinking", "subtype": "completed"})
    assert [message.content for message in reader.messages] == ["One thought."]
    reader = read(*thoughts("long " * 200, "end\nand ", "more"))
    assert [message.content for message in reader.messages] == ["long " * 200 + "end"]
    reader.wrap_up()
    assert reader.messages[-1].content == "and more"


def test_calls_overlap_and_are_known_by_their_ids_first_line():
    failure = {"failure": {"stdout": "out\n", "stderr": "err\n", "exitCode": 2}}
    reader = read(call("started", "a\nfc_1"), call("started", "b\nfc_2"), call("completed", "a", result=failure))
    assert reader.open_calls == {"b": "shell"}
    assert (reader.messages[0].input, reader.messages[-1].output) == ({"command": "ls"}, "out\nerr\n[exit code 2]")


@pytest.mark.parametrize(
    "counts",
    [
        {"usage": {"inputTokens": 9, "outputTokens": 8, "cacheReadTokens": 7}},
        {"usage": {"input_tokens": 9, "output_tokens": 8, "cache_read_tokens": 7}},
        {"inputTokens": 9, "outputTokens": 8, "cacheReadTokens": 7},
    ],
)
def test_each_builds_counts_are_read(counts):
    assert read(SUCCESS | counts).usage == Usage(9, 8, 7)


def test_an_error_counts_only_if_no_success_follows():
    error = {"type": "system", "subtype": "error", "error": "Connection reset"}
    assert read(INIT, error).judge(1).reason is Reason.PROVIDER_NETWORK
    assert read(INIT, error, said("Found."), SUCCESS).judge(0).reason is None


@pytest.mark.parametrize("key", ["error", "detail", "result"])
def test_a_failed_result_gives_its_reason(key):
    outcome = read({"type": "result", "is_error": True, key: "You've hit your usage limit"}).judge(0)
    assert outcome == Outcome(Reason.PROVIDER_QUOTA_LIMIT, "You've hit your usage limit")


def test_no_result_is_a_failure():
    assert read(INIT, said("Looking.")).judge(0).reason is Reason.EMPTY_OR_UNPARSEABLE_OUTPUT
    assert read(stderr="Error: Authentication required.").judge(1).reason is Reason.PROVIDER_AUTH_OR_ACCESS


def test_prefixes_stray_lines_and_older_events_spoil_nothing():
    lines = ["A banner", "[1]", '{"type": "step_finish"}', '{"type": "retry"}', f"stdout: {json.dumps(SUCCESS)}"]
    reader = replay("cursor", lines)
    assert (reader.judge(0).output, reader.progress) == ("Looking.Found.", 0)


@pytest.mark.parametrize(("asked", "refused"), [("other", True), ("s", False), (None, False)])
def test_another_session_is_a_refusal(asked, refused):
    assert read(INIT, resume=asked).refused is refused


@pytest.mark.parametrize(
    ("variable", "existing", "refused"),
    [
        ("HOME", ".cursor/chats/workspace/other", True),
        ("HOME", ".cursor/chats/workspace/s", False),
        ("HOME", "no-chats-to-go-by", False),
        ("XDG_CONFIG_HOME", "cursor/chats/other", True),
        ("CURSOR_CONFIG_DIR", "chats/other", True),
        ("CURSOR_CONFIG_DIR", "chats/s", False),
    ],
)
def test_a_chat_that_is_gone_is_a_refusal(tmp_path, variable, existing, refused):
    (tmp_path / existing).mkdir(parents=True)
    request = make_launch_request(
        Agent(provider="cursor", permissions=Permissions.FULL),
        tmp_path,
        tmp_path,
        {"PATH": "", variable: str(tmp_path)},
        resume="s",
    )
    assert PROVIDER.reader_for(request, anyio.run(PROVIDER.launch, request)).refused is refused
