"""Why a task failed, and what a person can do about it."""

from typing import Self

from multica_local.model.enums import LenientEnum


class Reason(LenientEnum):
    RUNTIME_OFFLINE = "runtime_offline"
    RUNTIME_RECOVERY = "runtime_recovery"
    TIMEOUT = "timeout"
    SKILL_BUNDLE_UNAVAILABLE = "skill_bundle_unavailable"
    CODEX_SEMANTIC_INACTIVITY = "codex_semantic_inactivity"
    QUEUED_EXPIRED = "queued_expired"
    CANCELLED = "cancelled"
    IDLE_WATCHDOG = "idle_watchdog"
    LOCAL_DIRECTORY_ERROR = "local_directory_error"
    ITERATION_LIMIT = "iteration_limit"
    AGENT_BLOCKED = "agent_blocked"
    API_INVALID_REQUEST = "api_invalid_request"
    BUDGET_EXCEEDED = "budget_exceeded"
    CHECK_FAILED = "check_failed"
    PROVIDER_AUTH_OR_ACCESS = "agent_error.provider_auth_or_access"
    PROVIDER_QUOTA_LIMIT = "agent_error.provider_quota_limit"
    PROVIDER_CAPACITY_OR_RATE_LIMIT = "agent_error.provider_capacity_or_rate_limit"
    PROVIDER_SERVER_ERROR = "agent_error.provider_server_error"
    PROVIDER_NETWORK = "agent_error.provider_network"
    MODEL_NOT_FOUND_OR_UNAVAILABLE = "agent_error.model_not_found_or_unavailable"
    CONTEXT_OVERFLOW = "agent_error.context_overflow"
    MISSING_CONFIG = "agent_error.missing_config"
    RUNTIME_MISSING_EXECUTABLE = "agent_error.runtime_missing_executable"
    RUNTIME_VERSION_UNSUPPORTED = "agent_error.runtime_version_unsupported"
    PROCESS_FAILURE = "agent_error.process_failure"
    EMPTY_OR_UNPARSEABLE_OUTPUT = "agent_error.empty_or_unparseable_output"
    AGENT_TIMEOUT = "agent_error.agent_timeout"
    UNKNOWN = "agent_error.unknown"

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return super()._missing_(str(value).lower().removeprefix("agent_error."))


ADVICE = {
    Reason.RUNTIME_OFFLINE: "The server was stopped. The run resumes at the next `multica-local up`.",
    Reason.RUNTIME_RECOVERY: "The server died during the run. Look in `logs/server.log`, then retry.",
    Reason.TIMEOUT: "Raise `agent_timeout` or `dispatch_timeout`, or split the issue.",
    Reason.SKILL_BUNDLE_UNAVAILABLE: "Check that each of the agent's skills can be read, then retry.",
    Reason.CODEX_SEMANTIC_INACTIVITY: "Check the network, or raise `codex_semantic_inactivity_timeout`.",
    Reason.QUEUED_EXPIRED: "The runtime was paused or down for too long. Retry if the work is still wanted.",
    Reason.CANCELLED: "Retry to go on from where it stopped.",
    Reason.IDLE_WATCHDOG: "See where the transcript ends. Retry, or raise `idle_watchdog` or `tool_watchdog`.",
    Reason.LOCAL_DIRECTORY_ERROR: "Mend what the error names. For a moved folder, use Edit or `issue update --dir`.",
    Reason.ITERATION_LIMIT: "Raise the agent's `max_turns`, or split the issue.",
    Reason.AGENT_BLOCKED: "The agent needs something from you. Read its last comment, and answer it.",
    Reason.API_INVALID_REQUEST: "The provider rejected the request. A retry starts a new session.",
    Reason.BUDGET_EXCEEDED: "Retry to go on from where it stopped, or raise the agent's `budget`.",
    Reason.CHECK_FAILED: "Read the check's output, then comment with a hint or retry. The changes are kept.",
    Reason.PROVIDER_AUTH_OR_ACCESS: "Sign in to the tool again or replace its API key, then retry.",
    Reason.PROVIDER_QUOTA_LIMIT: "Your plan or balance is used up. Retry once it resets, or top it up.",
    Reason.PROVIDER_CAPACITY_OR_RATE_LIMIT: "The provider is busy. Retry later, or run fewer tasks at once.",
    Reason.PROVIDER_SERVER_ERROR: "The fault is at the provider. Retry later.",
    Reason.PROVIDER_NETWORK: "Check your connection and proxy, then retry.",
    Reason.MODEL_NOT_FOUND_OR_UNAVAILABLE: "Set the agent's `model` to one that your account can use.",
    Reason.CONTEXT_OVERFLOW: "A retry starts a new session. If that overflows too, split the issue.",
    Reason.MISSING_CONFIG: "Set up what the error names (a login, a key or the sandbox), then retry.",
    Reason.RUNTIME_MISSING_EXECUTABLE: "Install the tool, or give its path as the agent's `executable`.",
    Reason.RUNTIME_VERSION_UNSUPPORTED: "Upgrade the tool, then retry.",
    Reason.PROCESS_FAILURE: "The tool ended abnormally. Read its error output, mend the cause, and retry.",
    Reason.EMPTY_OR_UNPARSEABLE_OUTPUT: "The tool gave no answer. Check that it works by itself, then retry.",
    Reason.AGENT_TIMEOUT: "The tool gave up waiting for its provider. Retry.",
    Reason.UNKNOWN: "Read the error and the transcript, then retry.",
}

SESSION_BREAKING = frozenset(
    {
        Reason.CONTEXT_OVERFLOW,
        Reason.API_INVALID_REQUEST,
        Reason.ITERATION_LIMIT,
        Reason.CODEX_SEMANTIC_INACTIVITY,
    }
)
"""A session that ended so would only fail again if it were resumed."""

LIMITS = frozenset({Reason.PROVIDER_QUOTA_LIMIT, Reason.PROVIDER_CAPACITY_OR_RATE_LIMIT})
"""These may name a time at which they reset."""

INTERRUPTIONS = frozenset({Reason.RUNTIME_OFFLINE, Reason.RUNTIME_RECOVERY})
