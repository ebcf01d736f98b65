"""The rows of evals: the suites that were run, their cases and agents, and the results."""

from enum import auto

from multica_local.model.enums import LenientEnum
from multica_local.model.records import Row


class SuiteState(LenientEnum):
    MINED = auto()  # and never run
    RUNNING = auto()
    STOPPING = auto()  # each agent finishes the cases that any of them has begun
    STOPPED = auto()
    FINISHED = auto()


class ResultState(LenientEnum):
    WAITING = auto()  # its folder is not ready yet
    WORKING = auto()
    GRADING = auto()  # its agent has finished, and does not run again
    SOLVED = auto()
    FAILED = auto()
    LEFT_OUT = auto()  # through no fault of the agent. The next `eval run` tries it again


COUNTED = frozenset({ResultState.SOLVED, ResultState.FAILED})


class StoredSuite(Row, frozen=True):
    """A suite's file, and its last `eval run`. Until it has had one, the times are those of its last mining."""

    id: int
    path: str
    name: str
    project: str
    directory: str  # the project's
    state: SuiteState
    stop_cause: str | None
    repeats: int
    max_dollars: float | None
    spent_usd: float  # by that run. Tokens that came with no cost are estimated
    next_round: int  # the first that is not queued yet. A round is one repeat of one case, for every agent
    started_at: float
    ended_at: float | None


class StoredCase(Row, frozen=True):
    """A case, as its suite's file had it at the last `eval run`."""

    digest: str  # of all that decides its result
    name: str
    statement: str
    flags: str  # a line for each


class SuiteAgent(Row, frozen=True):
    """An agent, with the settings that it last had in a suite."""

    agent: str
    position: int | None  # None if it was not in the last `eval run`
    settings_digest: str
    tool_version: str | None
    settings: str  # JSON, with no secrets

    @property
    def is_in_last_run(self) -> bool:
        return self.position is not None


class CaseResult(Row, frozen=True):
    """One repeat of a case under an agent's settings. Every suite that has the case shares it."""

    issue_id: str
    case_digest: str
    settings_digest: str
    repeat: int  # from 1
    suite_id: int  # that ran it
    agent: str
    state: ResultState
    task_id: int | None  # that has its transcript and diff
    reason: str | None  # why it failed or was left out: the grader's reason, or its task's
    unconfined: str | None  # why the answer was not hidden from it, if it was not
    cost_usd: float | None  # these three are sums over its attempts
    tokens: int
    seconds: float  # of the agent's work, without `setup` and grading
    ended_at: float | None
    detail: str | None  # the tests' output, or the task's error
