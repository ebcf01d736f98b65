"""The reader of the Agent Client Protocol."""

import pytest

from multica_local.config.schema import McpServer
from multica_local.model.reasons import Reason
from multica_local.model.records import Denial
from tests.providers.acp_peer import Peer
from tests.providers.driver import RUN_TOKEN

LEVELS = {"id": "effort", "category": "thought_level", "options": [{"value": "low"}, {"value": "high"}]}


def ask_permission(peer, *kinds, **call):
    options = [{"optionId": kind, "kind": kind} for kind in kinds]
    peer.send(
        id=2, method="session/request_permission", params={"options": options, "toolCall": {"title": "rm", **call}}
    )
    return peer.heard["result"]["outcome"]


def test_fragments_are_joined_and_a_call_waits_for_its_input(tmp_path):
    peer = Peer("acp", tmp_path).open()
    peer.update("agent_thought_chunk", content={"type": "text", "text": "Hm."}).say("Let me", " see.")
    peer.update("tool_call", toolCallId="1", title="Bash", status="pending")
    assert peer.reader.open_calls == {"1": "Bash"}
    peer.update("tool_call_update", toolCallId="1", title="Running", status="in_progress", rawInput={"command": "ls"})
    peer.update("tool_call_update", toolCallId="1", status="failed", rawOutput="No.")
    assert peer.say("HTTP 429 is ", "handled.").end().output == "HTTP 429 is handled."
    assert peer.transcript == [
        ("thinking", "Hm."),
        ("text", "Let me see."),
        ("tool_use", {"command": "ls"}),
        ("tool_result", "No."),
        ("text", "HTTP 429 is handled."),
    ]
    assert (peer.reader.concluded, peer.reader.in_dialogue) == (True, False)


def test_a_closing_call_keeps_the_answer_and_is_closed(tmp_path):
    peer = Peer("acp", tmp_path).open().say("Done.").update("tool_call", toolCallId="1", title="Finish")
    assert (peer.end().output, peer.reader.open_calls) == ("Done.", {})


def test_odd_lines_are_no_progress_and_break_nothing(tmp_path):
    peer = Peer("acp", tmp_path).open()
    progress = peer.reader.progress
    for line in ("Welcome!", "[]", "7", "null", '{"id": 99, "result": {}}', '{"method": "session/update"}'):
        peer.reader.read(line)
    peer.update("usage_update", used=1).update("tool_call").send(id="x", method="fs/read_text_file")
    assert (peer.heard["id"], peer.heard["error"]["code"], peer.reader.progress) == ("x", -32601, progress)
    assert peer.say("Done.").end().output == "Done."


def test_permission_is_given_once_and_never_for_good(tmp_path):
    peer = Peer("acp", tmp_path).open()
    assert ask_permission(peer, "allow_always", "allow_once")["optionId"] == "allow_once"
    assert ask_permission(peer, "allow_always", "reject_once") == {"outcome": "cancelled"}
    assert (peer.reader.denied, peer.reader.concluded) == ([Denial("rm")], False)


def test_a_choice_or_a_plan_is_not_answered_for_the_person(tmp_path):
    peer = Peer("acp", tmp_path).open()
    assert ask_permission(peer, "allow_once", "allow_once", "reject_once") == {"outcome": "cancelled"}
    assert ask_permission(peer, "allow_once", "reject_once", kind="switch_mode") == {"outcome": "cancelled"}


def test_a_stop_cancels_the_turn_and_then_hangs_up(tmp_path):
    peer = Peer("acp", tmp_path)
    assert not peer.reader.ask_to_stop()
    assert peer.open().reader.ask_to_stop()
    assert (peer.heard["method"], peer.reader.in_dialogue) == ("session/cancel", True)
    assert ask_permission(peer, "allow_once") == {"outcome": "cancelled"}
    assert not peer.fail().reader.in_dialogue


@pytest.mark.parametrize(
    ("capabilities", "method"),
    [({"loadSession": True}, "session/load"), ({"sessionCapabilities": {"resume": {}}}, "session/resume")],
)
def test_replayed_history_is_dropped(tmp_path, capabilities, method):
    peer = Peer("acp", tmp_path, "s1", capabilities)
    assert (peer.heard["method"], peer.reader.in_handshake) == (method, True)
    peer.say("Old.").reply().say("New.").end()
    assert (peer.transcript, peer.reader.session_id) == ([("text", "New.")], "s1")


def test_only_a_lost_session_is_refused(tmp_path):
    assert Peer("acp", tmp_path, "s1", capabilities={}).reader.refused
    assert Peer("acp", tmp_path, "s1").fail(code=-32002, message="Resource not found").reader.refused
    assert Peer("acp", tmp_path, "s1").reply().fail("Session s1 not found").reader.refused
    assert not Peer("acp", tmp_path, "s1").fail("Connection refused").reader.refused
    assert not Peer("acp", tmp_path, "s1").fail(code=-32000, message="Sign in").reader.refused
    assert not Peer("acp", tmp_path, "s1").reply().say("At work.").fail("Session not found").reader.refused


@pytest.mark.parametrize(
    ("stop", "reason"),
    [
        ("max_turn_requests", Reason.ITERATION_LIMIT),
        ("max_tokens", Reason.UNKNOWN),
        ("refusal", Reason.UNKNOWN),
        ("cancelled", Reason.PROCESS_FAILURE),
        ("a_new_reason", None),
    ],
)
def test_stop_reasons(tmp_path, stop, reason):
    assert Peer("acp", tmp_path).open().say("Some words.").end(stop).reason is reason


def test_an_exit_with_no_reply_is_no_success(tmp_path):
    assert Peer("acp", tmp_path).exit().reason is Reason.EMPTY_OR_UNPARSEABLE_OUTPUT
    assert Peer("acp", tmp_path).reply().exit().reason is Reason.EMPTY_OR_UNPARSEABLE_OUTPUT
    assert Peer("acp", tmp_path).open().say("Half").exit().reason is Reason.PROCESS_FAILURE


def test_no_login_differs_from_a_rejected_one(tmp_path):
    error = {"code": -32000, "message": "Authentication required"}
    assert Peer("acp", tmp_path).fail(**error).exit().reason is Reason.MISSING_CONFIG
    assert Peer("acp", tmp_path).open().fail(**error).exit().reason is Reason.PROVIDER_AUTH_OR_ACCESS


def test_a_setting_that_the_tool_does_not_take_fails_the_run(tmp_path):
    peer = Peer("acp", tmp_path, model="big").open()
    assert peer.heard["params"] == {"sessionId": "s1", "modelId": "big"}
    assert peer.fail(code=-32601).exit().reason is Reason.MODEL_NOT_FOUND_OR_UNAVAILABLE
    assert Peer("acp", tmp_path, thinking="max").open().exit().reason is Reason.MISSING_CONFIG
    assert "low, high" in Peer("acp", tmp_path, thinking="max").open(configOptions=[LEVELS]).fail().exit().error


def test_http_servers_go_only_to_a_tool_that_takes_them(tmp_path):
    local, remote = {"local": McpServer(command="sh")}, {"remote": McpServer(url="http://127.0.0.1:9")}
    theirs, ours = Peer("acp", tmp_path, mcp=local).heard["params"]["mcpServers"]
    assert theirs == {"name": "local", "command": "/bin/sh", "args": [], "env": []}
    assert (ours["name"], ours["headers"]) == ("multica", [{"name": "Authorization", "value": f"Bearer {RUN_TOKEN}"}])
    assert Peer("acp", tmp_path, capabilities={}, mcp=local).heard["params"]["mcpServers"] == [theirs]
    assert Peer("acp", tmp_path, capabilities={}, mcp=remote).exit().reason is Reason.MISSING_CONFIG
