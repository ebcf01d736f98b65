"""What is particular to the provider for Kiro."""

import pytest

from multica_local.model.reasons import Reason
from tests.providers.acp_peer import Peer


def test_the_prompt_goes_under_both_names(tmp_path):
    params = Peer("kiro", tmp_path).open().heard["params"]
    assert params["prompt"] == params["content"] == [{"type": "text", "text": "Work on this."}]


def test_the_documented_notifications_are_read(tmp_path):
    peer = Peer("kiro", tmp_path).open()
    for update in (
        {"type": "ToolCall", "toolCallId": "1", "name": "shell", "parameters": {"command": "ls"}},
        {"type": "ToolCallUpdate", "toolCallId": "1", "status": "completed", "output": "a.txt"},
        {"type": "AgentMessageChunk", "content": {"type": "text", "text": "Done."}},
        {"type": "TurnEnd"},
    ):
        peer.send(method="session/notification", params={"sessionId": "s1", "update": update})
    assert peer.end().output == "Done."
    assert peer.transcript == [("tool_use", {"command": "ls"}), ("tool_result", "a.txt"), ("text", "Done.")]


def test_text_may_trail_the_reply_until_it_is_asked_to_stop(tmp_path):
    peer = Peer("kiro", tmp_path).open().say("All ").reply(stopReason="end_turn").say("done.")
    assert (peer.reader.concluded, peer.reader.in_dialogue) == (True, True)
    assert (peer.reader.ask_to_stop(), peer.reader.in_dialogue) == (True, False)
    assert peer.exit().output == "All done."


@pytest.mark.parametrize(
    "cause", ["No session found with id s1", "Session is active in another process", "image dimensions exceed max"]
)
def test_a_session_can_be_refused_as_late_as_the_prompt(tmp_path, cause):
    assert Peer("kiro", tmp_path, "s1").reply().fail(cause).reader.refused


def test_a_load_that_is_never_answered_is_not_tried_again(tmp_path):
    peer = Peer("kiro", tmp_path, "s1")
    peer.exit(-15)
    assert peer.reader.refused


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        ("The request was throttled by the service", Reason.PROVIDER_CAPACITY_OR_RATE_LIMIT),
        ({"message": "Context limit exceeded unexpectedly."}, Reason.CONTEXT_OVERFLOW),
        ("Kiro failed to generate a response", Reason.UNKNOWN),
    ],
)
def test_the_cause_is_in_the_errors_data(tmp_path, data, reason):
    assert Peer("kiro", tmp_path).open().say("Starting.").fail(data).exit().reason is reason
