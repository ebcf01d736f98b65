"""What is particular to the provider for Kimi Code."""

import json

import pytest

from multica_local.model.reasons import Reason
from multica_local.model.records import Usage
from tests.providers.acp_peer import Peer

COUNTS = {"inputOther": 100, "output": 20, "inputCacheRead": 40, "inputCacheCreation": 5}
USED = {"type": "usage.record", "usage": COUNTS}
COMPLETED = {"type": "turn.ended", "reason": "completed"}


def failed(**error):
    return {"type": "turn.ended", "reason": "failed", "error": error}


def log(home, *records, agent="main"):
    session = home / ".kimi-code/sessions/one"
    (session / "agents" / agent).mkdir(parents=True, exist_ok=True)
    entry = {"sessionId": "s1", "sessionDir": str(session)}
    (home / ".kimi-code/session_index.jsonl").write_text(f"s1, torn\n{json.dumps(entry)}\n")
    with (session / "agents" / agent / "wire.jsonl").open("a") as file:
        file.writelines(f"{json.dumps(record)}\n" for record in records)


def test_usage_is_this_runs_with_its_sub_agents_and_is_kept_current(tmp_path):
    log(tmp_path, USED, failed(message="Earlier."))
    peer = Peer("kimi", tmp_path, "s1").reply()
    log(tmp_path, USED)
    peer.update("tool_call", toolCallId="1", status="completed")
    assert peer.reader.usage == Usage(100, 20, 40, 5)
    log(tmp_path, USED, COMPLETED)
    log(tmp_path, USED, failed(message="A sub-agent's."), agent="helper")
    assert (peer.say("Done.").end().output, peer.reader.usage) == ("Done.", Usage(300, 60, 120, 15))


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        ({"code": "provider.api_error", "details": {"statusCode": 503}}, Reason.PROVIDER_SERVER_ERROR),
        ({"code": "provider.rate_limit"}, Reason.PROVIDER_CAPACITY_OR_RATE_LIMIT),
        ({"name": "APIProviderQuotaExhaustedError", "details": {"statusCode": 429}}, Reason.PROVIDER_QUOTA_LIMIT),
        ({"code": "provider.connection_error"}, Reason.PROVIDER_NETWORK),
        ({"code": "context.overflow"}, Reason.CONTEXT_OVERFLOW),
        ({"code": "loop.max_steps_exceeded"}, Reason.ITERATION_LIMIT),
    ],
)
def test_the_log_overrules_a_turn_that_looks_good(tmp_path, error, reason):
    peer = Peer("kimi", tmp_path).open().say("Looks like an answer.")
    log(tmp_path, failed(**error))
    assert peer.end().reason is reason


def test_with_no_log_a_turn_must_end_in_words(tmp_path):
    peer = Peer("kimi", tmp_path).open().say("Starting.").update("tool_call", toolCallId="1", status="completed")
    assert (peer.end().reason, peer.reader.usage) == (Reason.EMPTY_OR_UNPARSEABLE_OUTPUT, None)
    assert Peer("kimi", tmp_path).open().say("Done.").end().output == "Done."
