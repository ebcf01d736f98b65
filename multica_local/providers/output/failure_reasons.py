"""Classifies a tool's failure from its own error: structured codes first, then the HTTP status, then words."""

import re
from collections.abc import Iterable

from multica_local.model.reasons import Reason
from multica_local.model.text import clip

# Every pattern below has bounded gaps, and reads at most this much.
READ_CHARACTERS = 16_000

CODES = {
    code: reason
    for reason, codes in {
        Reason.ITERATION_LIMIT: "max_turns error_max_turns max_turn_requests",
        Reason.BUDGET_EXCEEDED: "error_max_budget_usd",
        Reason.CONTEXT_OVERFLOW: "prompt_too_long context_overflow context_length_exceeded context_window_exceeded "
        "model_context_window_exceeded request_too_large blocking_limit rapid_refill_breaker",
        Reason.PROVIDER_QUOTA_LIMIT: "billing_error insufficient_quota usage_limit_reached "
        "usage_limit_exceeded usage_not_included billing_hard_limit_reached",
        Reason.MISSING_CONFIG: "no_credential",
        Reason.MODEL_NOT_FOUND_OR_UNAVAILABLE: "model_not_found",
        Reason.PROVIDER_NETWORK: "connection_failed",
        Reason.PROVIDER_AUTH_OR_ACCESS: "authentication_failed authentication_error permission_error "
        "invalid_api_key oauth_org_not_allowed token_expired",
        Reason.PROVIDER_CAPACITY_OR_RATE_LIMIT: "rate_limit rate_limit_error rate_limit_exceeded "
        "overloaded overloaded_error server_is_overloaded slow_down",
    }.items()
    for code in codes.split()
}

# Services file a bad key and an unknown model under this too, so a status comes first.
GENERAL_CODES = dict.fromkeys(("invalid_request", "invalid_request_error"), Reason.API_INVALID_REQUEST)

STATUSES = {
    400: Reason.API_INVALID_REQUEST,
    401: Reason.PROVIDER_AUTH_OR_ACCESS,
    402: Reason.PROVIDER_QUOTA_LIMIT,
    403: Reason.PROVIDER_AUTH_OR_ACCESS,
    404: Reason.MODEL_NOT_FOUND_OR_UNAVAILABLE,
    407: Reason.PROVIDER_AUTH_OR_ACCESS,
    408: Reason.AGENT_TIMEOUT,
    413: Reason.CONTEXT_OVERFLOW,
    422: Reason.API_INVALID_REQUEST,
    426: Reason.RUNTIME_VERSION_UNSUPPORTED,
    429: Reason.PROVIDER_CAPACITY_OR_RATE_LIMIT,
    529: Reason.PROVIDER_CAPACITY_OR_RATE_LIMIT,
}

# The first that matches wins, so the specific come before the general.
PHRASES = {
    Reason.CONTEXT_OVERFLOW: (
        r"(prompt|input|request|conversation|context|messages?|payload|entity) (is |was |are )?too (long|large)",
        r"(exceed\w*|out of room|larger than|too (long|large) for|maximum).{0,40}context (window|length|limit|size)",
        r"context (window|length|limit|size) (is |was )?(exceeded|full|reached)",
        r"input (token count|length|tokens).{0,40}exceed",
    ),
    Reason.PROVIDER_QUOTA_LIMIT: (
        r"(credit|account) balance|payment required|out of (extra )?(credits?|usage)",
        r"(insufficient|not enough|no remaining) (quota|credits?|balance|funds)",
        r"(credits?|balance).{0,20}(depleted|exhausted|used up)",
        r"quota.{0,20}(exceeded|exhausted|reached)(?!.{0,120}per (minute|second))",
        r"(exceeded|exhausted|reached) your.{0,20} quota",
        r"(?<!not your )(usage|session|weekly|monthly|daily|\d.hour|spend|spending|billing) (limit|cap)s?\b",
        r"(hit|reached) your ((?!rate )[\w'.-]{1,20} ){0,3}limit",
        r"with your \w{1,20} plan, upgrade",
    ),
    Reason.RUNTIME_VERSION_UNSUPPORTED: (
        r"(requires?|needs?) a (newer|later|more recent) version",
        r"(version|client|cli)\b.{0,40}(too old|no longer supported|out of date|outdated|needs an update)",
        r"unsupported (client |cli )?version|minimum (required|supported) version",
        r"version.{0,20} or (newer|later|higher) is required",
        r"(upgrade|update) to (the latest|a newer) (version|cli|app)",
    ),
    Reason.MODEL_NOT_FOUND_OR_UNAVAILABLE: (
        r"\bmodel\b(?! provider).{0,80}(not found|not exist|not (available|supported)|been (deprecated|retired))",
        r"(unknown|invalid|unsupported|no such) model\b|access to (the |this )?model",
    ),
    Reason.MISSING_CONFIG: (
        r"missing (environment variable|api key|credentials)|not logged in",
        r"\bno (api key|credentials?|auth\w* (method|type)|(model |llm )?provider)",
        r"(api key|provider|credentials).{0,40}(not (set|configured|found)|(is|are) (missing|required))",
        r"\bno [\w -]{0,30}authentication (information|source)",
        r"sandbox.{0,40}unavailable",
    ),
    Reason.PROVIDER_AUTH_OR_ACCESS: (
        r"unauthori[sz]ed|unauthenticated|forbidden|authentication (failed|error|required)",
        r"(failed|unable) to authenticate|(invalid|incorrect) (x.)?(api.key|bearer token|credentials)",
        r"api key (is )?(not valid|invalid)",
        r"\b(token|login|credentials?|api key)\b.{0,30}(expired|revoked|not be refreshed)",
        r"(sign|log) ?in again|(signed|logged) out|run /login",
        r"(account|organi[sz]ation).{0,30}(disabled|suspended|deactivated)",
    ),
    Reason.PROVIDER_CAPACITY_OR_RATE_LIMIT: (
        r"rate.?limit|too many requests|overloaded|throttl|resource (has been )?exhausted",
        r"(at|over|no|insufficient) capacity|capacity is unavailable|quota.{0,140}per (minute|second)",
    ),
    Reason.PROVIDER_SERVER_ERROR: (
        r"server error|bad gateway|service (is )?(temporarily )?unavailable|gateway time.?out",
        r"error (occurred )?while processing your request",
        r"experiencing high demand",  # how Codex words an HTTP 500
    ),
    Reason.AGENT_TIMEOUT: (r"(request|response|stream|operation) timed out|idle timeout|deadline exceeded",),
    Reason.PROVIDER_NETWORK: (
        r"\b(econn(refused|reset|aborted)|enotfound|eai again|etimedout|e(host|net)unreach)\b",
        r"connection (was )?(refused|reset|closed|failed|error|lost|dropped|aborted|timed out)",
        r"(unable to|failed to|could not|cannot|can't) (connect|resolve host|lookup address|reach)",
        r"\bdns\b|getaddrinfo|name resolution|name or service not known|no route to host",
        r"network (error|is unreachable)|waiting for network|fetch failed|error sending request",
        r"\b(tls|ssl)\b|self.signed|certificate.{0,30}(verif|expired)|(peer|issuer|first) certificate",
        r"stream (was )?(disconnected|closed|ended|interrupted)|socket (hang up|closed)|premature close",
        r"other side closed|^terminated$",  # how Node's fetch words a cut stream
    ),
    Reason.API_INVALID_REQUEST: (r"(invalid|bad|malformed) request|invalid argument\b.{0,20}request",),
    Reason.RUNTIME_MISSING_EXECUTABLE: (r"\benv: .{1,40}no such file|missing optional dependency",),
    Reason.EMPTY_OR_UNPARSEABLE_OUTPUT: (r"returned an empty response",),
    Reason.ITERATION_LIMIT: (r"max(imum)? (number of |session |tool.)?(turns|iterations?|steps)",),
}
WORDS = {reason: re.compile("|".join(phrases)) for reason, phrases in PHRASES.items()}

# What words may make of a code or a status that covers several causes.
SHARPER = {
    Reason.API_INVALID_REQUEST: (
        Reason.CONTEXT_OVERFLOW,
        Reason.PROVIDER_QUOTA_LIMIT,
        Reason.RUNTIME_VERSION_UNSUPPORTED,
        Reason.MODEL_NOT_FOUND_OR_UNAVAILABLE,
        Reason.PROVIDER_AUTH_OR_ACCESS,
    ),
    Reason.PROVIDER_AUTH_OR_ACCESS: (Reason.PROVIDER_QUOTA_LIMIT, Reason.RUNTIME_VERSION_UNSUPPORTED),
    Reason.PROVIDER_CAPACITY_OR_RATE_LIMIT: (Reason.PROVIDER_QUOTA_LIMIT,),
    Reason.PROVIDER_SERVER_ERROR: (Reason.PROVIDER_CAPACITY_OR_RATE_LIMIT,),
    Reason.PROVIDER_NETWORK: (Reason.AGENT_TIMEOUT,),
}

ADDRESS = re.compile(r"https?://[^\s\"]*")
QUOTED_CODE = re.compile(r'"(?:code|type)\\?": ?\\?"(\w{1,40})')
STATUS = re.compile(
    r"\b(?:status(?:[ _]?code)?|http(?:/[\d.]{1,3})?|api error|error[ _]code|\"code)"
    r"[\\\":= (]{1,4}([45]\d\d)(?![\w-]|\.\d)"
)


def classify(
    error: str, *, codes: Iterable[object] = (), status: object = None, otherwise: Reason = Reason.UNKNOWN
) -> Reason:
    """Returns the reason for a failure.

    `error` is the tool's own, never the agent's answer. Give the most telling of `codes` first.
    """
    text = ADDRESS.sub("", clip(error, READ_CHARACTERS).lower())
    named = [*map(str, codes), *QUOTED_CODE.findall(text)]
    if reason := _look_up(CODES, named) or _of_status(status, text) or _look_up(GENERAL_CODES, named):
        return _of_words(SHARPER.get(reason, ()), text) or reason
    return _of_words(WORDS, text) or _of_words(WORDS, " ".join(named)) or otherwise


def _look_up(table: dict[str, Reason], codes: list[str]) -> Reason | None:
    return next((table[code] for code in codes if code in table), None)


def _of_status(status: object, text: str) -> Reason | None:
    if not isinstance(status, int):
        status = int(found[1]) if (found := STATUS.search(text)) else 0
    return STATUSES.get(status, Reason.PROVIDER_SERVER_ERROR if 500 <= status < 600 else None)


def _of_words(candidates: Iterable[Reason], text: str) -> Reason | None:
    words = text.replace("_", " ").replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return next((reason for reason in candidates if WORDS[reason].search(words)), None)
