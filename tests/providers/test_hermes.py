"""What is particular to the provider for Hermes Agent."""

import pytest

from multica_local.model.reasons import Reason
from multica_local.model.records import Outcome, Usage
from tests.providers.acp_peer import Peer

USAGE = {"inputTokens": 140, "outputTokens": 20, "cachedReadTokens": 40}


def log(peer, level, text, source="agent.conversation_loop"):
    peer.reader.read_error(f"2030-01-02 03:04:05 [{level}] {source}: {text}")


def provenance(**ids):
    return {"_meta": {"hermes": {"sessionProvenance": ids}}}


def test_only_the_turns_own_ending_counts(tmp_path):
    peer = Peer("hermes", tmp_path).open().say("HTTP 401 is handled.")
    log(peer, "ERROR", "Non-retryable client error: Error code: 401")
    log(peer, "INFO", "Turn ended: reason=max_iterations_reached(50/50) model=m session=a-sub-agent")
    log(peer, "INFO", "Turn ended: reason=text_response(finish_reason=stop) model=m session=s1")
    log(peer, "INFO", "Turn ended: reason=empty_response_exhausted model=m session=s1")
    assert (peer.end(usage=USAGE), peer.reader.usage) == (Outcome(output="HTTP 401 is handled."), Usage(100, 20, 40))


def test_a_turn_without_usage_has_failed_for_the_reason_in_the_log(tmp_path):
    peer = Peer("hermes", tmp_path).open().say("I will look at the rate limit.")
    log(peer, "ERROR", "API call failed after 3 retries. HTTP 502: Oops. | provider=custom")
    log(peer, "WARNING", "marking auto unhealthy (payment required)", "agent.auxiliary_client")
    assert peer.end() == Outcome(Reason.PROVIDER_SERVER_ERROR, "API call failed after 3 retries. HTTP 502: Oops.")


def test_a_cut_stream_is_no_answer(tmp_path):
    peer = Peer("hermes", tmp_path).open().say("It stops in the mi")
    peer.reader.read_error("\N{WARNING SIGN}  Stream interrupted by network error")
    assert peer.end().reason is Reason.PROVIDER_NETWORK


@pytest.mark.parametrize(
    ("said", "usage", "reason"),
    [
        ("HTTP 401: Bad key.", None, Reason.PROVIDER_AUTH_OR_ACCESS),
        ("The rate limit is", None, Reason.UNKNOWN),
        ("\N{WARNING SIGN} No reply: the model returned nothing.", USAGE, Reason.EMPTY_OR_UNPARSEABLE_OUTPUT),
        ("\N{WARNING SIGN} No reply: the maximum tool-iteration limit was reached.", USAGE, Reason.ITERATION_LIMIT),
    ],
)
def test_with_no_log_only_its_own_words_give_a_reason(tmp_path, said, usage, reason):
    assert Peer("hermes", tmp_path).open().say(said).end(usage=usage).reason is reason


def test_the_iteration_limit_is_seen_after_a_compression(tmp_path):
    peer = Peer("hermes", tmp_path).open().say("A summary.")
    log(peer, "INFO", "Turn ended: reason=max_iterations_reached(90/90) model=m session=inner")
    outcome = peer.update("session_info_update", **provenance(currentHermesSessionId="inner")).end(usage=USAGE)
    assert (outcome.reason, outcome.output) == (Reason.ITERATION_LIMIT, "A summary.")


@pytest.mark.parametrize(
    ("reply", "refused"), [({}, True), (provenance(acpSessionId="s2"), True), (provenance(acpSessionId="s1"), False)]
)
def test_a_session_that_it_does_not_have_is_refused(tmp_path, reply, refused):
    peer = Peer("hermes", tmp_path, "s1").reply(**reply)
    assert (peer.reader.refused, peer.heard["method"] != "session/prompt") == (refused, refused)


def test_a_write_is_over_when_the_model_speaks_again(tmp_path):
    peer = Peer("hermes", tmp_path).open().update("tool_call", toolCallId="1", title="write: a.txt")
    assert peer.reader.open_calls == {"1": "write"}
    assert peer.say("Written.").reader.open_calls == {}
