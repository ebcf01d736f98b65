"""The records of an eval's report, as the API gives them."""

from typing import Any, Literal

from msgspec import Struct

from multica_local.model.eval_statistics import Verdict
from multica_local.model.evals import ResultState, SuiteState


class RunReport(Struct, frozen=True, gc=False):
    repeat: int
    state: ResultState
    task_id: str | None  # that has its transcript and diff
    reason: str | None  # why it failed or was left out
    cost_usd: float | None
    seconds: float
    output: str | None  # of the tests, or the task's error. Only given when it is asked for


class CaseReport(Struct, frozen=True):
    name: str
    title: str  # the start of its statement
    flags: list[str]
    runs: dict[str, list[RunReport]]  # by agent


class AgentSummary(Struct, frozen=True, kw_only=True):
    """An agent's figures, over the cases for which it has a graded run. None is a figure that is not known."""

    agent: str
    tool_version: str | None
    settings: dict[str, Any]
    outdated: bool  # its settings, its tool or the instruction files have changed since it ran
    unconfined: list[str]  # why the answers were not hidden from it, if they were not
    cases: int
    solved: float  # a case that was solved in two runs of three counts as two thirds
    share: float | None
    interval: tuple[float, float] | None  # Wilson's, at 95%
    cost_per_case_usd: float | None
    cost_per_solved_usd: float | None
    seconds_per_case: float | None
    seconds_per_solved: float | None
    repeated_cases: int
    consistent_cases: int  # those of the repeated cases whose runs all ended alike
    runs: int  # that were graded
    runs_without_cost: int
    runs_left_out: int
    runs_missing: int  # that were asked for, and have not ended


class Comparison(Struct, frozen=True):
    """How `agent` did beside `other`, on the cases that both ran."""

    agent: str
    other: str
    wins: int
    losses: int
    ties: int
    p_value: float
    corrected_p_value: float  # for the number of comparisons, by Holm's method
    verdict: Verdict


class BaselineCheck(Struct, frozen=True):
    agent: str
    verdict: Literal["passed", "worse", "incomplete"]
    summary: str


class EvalReport(Struct, frozen=True, kw_only=True):
    id: int
    name: str
    path: str
    project: str
    state: SuiteState
    network_open: bool = True
    agents: list[AgentSummary]
    comparisons: list[Comparison]
    baseline: BaselineCheck | None
    notes: list[str]  # all that a reader should know before trusting the figures
    cases: list[CaseReport]
