"""Whether a failed task is tried again, and when."""

from collections.abc import Mapping
from typing import NamedTuple

from multica_local.model.reasons import Reason

USUAL_ATTEMPTS = 2
ATTEMPTS = {
    Reason.RUNTIME_OFFLINE: USUAL_ATTEMPTS,
    Reason.RUNTIME_RECOVERY: USUAL_ATTEMPTS,
    Reason.TIMEOUT: USUAL_ATTEMPTS,
    Reason.SKILL_BUNDLE_UNAVAILABLE: USUAL_ATTEMPTS,
    Reason.CODEX_SEMANTIC_INACTIVITY: USUAL_ATTEMPTS,
    Reason.PROVIDER_NETWORK: 3,
}


CASE_ATTEMPTS = dict.fromkeys(
    (
        *ATTEMPTS,
        Reason.IDLE_WATCHDOG,
        Reason.LOCAL_DIRECTORY_ERROR,
        Reason.PROVIDER_CAPACITY_OR_RATE_LIMIT,
        Reason.PROVIDER_SERVER_ERROR,
        Reason.PROCESS_FAILURE,
        Reason.AGENT_TIMEOUT,
        Reason.UNKNOWN,
    ),
    3,
)
"""For an eval's case, where no person is there to retry what was no fault of the agent."""


class Retry(NamedTuple):
    attempt: int
    max_attempts: int
    delayed: bool


def plan_retry(reason: Reason, attempt: int, overrides: Mapping[Reason, int], just_woke: bool) -> Retry | None:
    ceiling = overrides.get(reason, ATTEMPTS.get(reason, 1))
    if ceiling == 1:
        return None
    if reason is Reason.RUNTIME_OFFLINE:
        return Retry(attempt, max(attempt, ceiling), delayed=False)
    if reason is Reason.PROVIDER_NETWORK and just_woke:
        return Retry(attempt, max(attempt, ceiling), delayed=True)
    if attempt >= ceiling:
        return None
    return Retry(attempt + 1, ceiling, delayed=attempt >= USUAL_ATTEMPTS)
