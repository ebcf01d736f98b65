"""How a tool's error is given its reason."""

import time

import pytest

from multica_local.model.reasons import Reason
from multica_local.providers.output.failure_reasons import classify
from multica_local.providers.output.reset_times import reset_time

ERRORS = {
    Reason.PROVIDER_AUTH_OR_ACCESS: [
        "unexpected status 401 Unauthorized: bad key, url: http://127.0.0.1:429/v1/responses",
        "API Error: 403 Request not allowed",
        "Your OAuth token has expired.",
        "Your access token could not be refreshed. Please sign in again.",
        "API Error: 400 This organization has been disabled.",
        '{"error": {"code": 400, "message": "API key not valid."}}',
    ],
    Reason.PROVIDER_QUOTA_LIMIT: [
        "HTTP 402",
        "API Error: 400 Your credit balance is too low",
        "status 429: You exceeded your current quota",
        "status 403: This key's spend limit is used up",
        "You've hit your session limit · resets 3pm (Europe/Paris)",
        "You\N{RIGHT SINGLE QUOTATION MARK}ve hit your Opus limit",
        "Your workspace is out of credits.",
        '{"error": {"type": "usage_limit_reached"}}',
    ],
    Reason.PROVIDER_CAPACITY_OR_RATE_LIMIT: [
        "exceeded retry limit, last status: 429 Too Many Requests",
        "API Error: 529",
        "unexpected status 503 Service Unavailable: The engine is overloaded",
        "Selected model is at capacity.",
        "status 429: You've reached your rate limit. Add billing details to raise it.",
        "status 429: Quota exceeded for metric 'requests per minute'",
        "API Error: 429 The server is limiting requests (not your usage limit)",
        "stream disconnected before completion: Rate limit reached on tokens per min",
    ],
    Reason.PROVIDER_SERVER_ERROR: [
        "API Error: 500 while checking the quota",
        "unexpected status 502 Bad Gateway",
        "HTTP/1.1 503",
        "status code 504: the request timed out",
    ],
    Reason.PROVIDER_NETWORK: [
        "connect ECONNREFUSED 127.0.0.1:401",
        "getaddrinfo EAI_AGAIN api.example",
        "invalid peer certificate: UnknownIssuer",
        "Self-signed certificate detected",
        "stream disconnected before completion: error sending request for url (http://localhost/429/quota)",
        "socket hang up",
        "Request timed out.",
        "Failed to authenticate: getaddrinfo ENOTFOUND login.example",
    ],
    Reason.MODEL_NOT_FOUND_OR_UNAVAILABLE: [
        "The model `gpt-0` does not exist or you do not have access to it.",
        "status 400: The 'gpt-0' model is not supported with this account.",
        "unexpected status 404 Not Found",
    ],
    Reason.CONTEXT_OVERFLOW: [
        "API Error: 400 prompt is too long: 250401 tokens",
        "unexpected status 413 Payload Too Large",
        "Your input exceeds the context window of this model.",
        '{"error": {"type": "invalid_request_error", "code": "context_length_exceeded"}}',
    ],
    Reason.API_INVALID_REQUEST: [
        "API Error: 400 messages.3: tool_use ids must be unique",
        '{"error": {"message": "No such parameter.", "type": "invalid_request_error"}}',
        '{"error": {"message": "Unknown parameter: tls.", "type": "invalid_request_error"}}',
    ],
    Reason.MISSING_CONFIG: [
        "Missing environment variable: `SOME_KEY`.",
        "Not logged in · Please run /login",
        "Error: Model provider `acme` not found",
    ],
    Reason.RUNTIME_VERSION_UNSUPPORTED: [
        "status 400: The 'gpt-9' model requires a newer version of Codex.",
        "Your version of this tool (1.0.3) needs an update.",
    ],
    Reason.RUNTIME_MISSING_EXECUTABLE: ["/usr/bin/env: 'node': No such file or directory"],
    Reason.AGENT_TIMEOUT: ["unexpected status 408 Request Timeout"],
    Reason.ITERATION_LIMIT: ["Reached maximum number of turns (3)"],
    Reason.UNKNOWN: [
        "",
        "failed on port 429 in request req_401 at main.rs:503:12, after 500 ms",
        "see https://example.com/status/429?rate_limit=1",
        "status 4290",
        "write failed: Disk quota exceeded",
        "The response exceeded the 128000 output token maximum.",
    ],
}


@pytest.mark.parametrize(("error", "reason"), [(error, reason) for reason in ERRORS for error in ERRORS[reason]])
def test_an_error_is_classified_by_its_meaning(error, reason):
    assert classify(error) is reason


@pytest.mark.parametrize(
    ("error", "codes", "status", "reason"),
    [
        ("overloaded", ["billing_error"], 400, Reason.PROVIDER_QUOTA_LIMIT),
        ("", ["model_not_found", "authentication_failed"], None, Reason.MODEL_NOT_FOUND_OR_UNAVAILABLE),
        ("connection refused", [None, "unknown"], 401, Reason.PROVIDER_AUTH_OR_ACCESS),
        ("", ["server_error"], 529, Reason.PROVIDER_CAPACITY_OR_RATE_LIMIT),
        ("Connection dropped", ["server_error"], None, Reason.PROVIDER_NETWORK),
        ("", ["server_error"], None, Reason.UNKNOWN),
        ("You've hit your weekly limit", ["rate_limit"], 429, Reason.PROVIDER_QUOTA_LIMIT),
    ],
)
def test_codes_beat_the_status_and_the_status_beats_words(error, codes, status, reason):
    assert classify(error, codes=codes, status=status) is reason


@pytest.mark.parametrize("unit", ["a", " ", "model ", "quota ", "hit your ", "resets 1", "http://", '"code":'])
def test_a_huge_error_is_read_quickly(unit):
    error = unit * (20_000_000 // len(unit))
    start = time.process_time()
    assert (classify(error), reset_time(error, 0)) == (Reason.UNKNOWN, None)
    assert time.process_time() - start < 1
