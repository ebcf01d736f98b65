"""What a person asks of a suite's run, and what they are told of its plan and its progress."""

from typing import Annotated

from msgspec import Meta, Struct

from multica_local.config.schema import Dollars
from multica_local.model.evals import SuiteState
from multica_local.model.validation import Schema, about
from multica_local.work.requests import Name

MOST_AGENTS, MOST_REPEATS = 20, 100


class NewEval(Schema, frozen=True):
    suite: Annotated[str, Meta(max_length=4096), about("The absolute path of its file.")]
    agents: Annotated[list[Name], Meta(min_length=1, max_length=MOST_AGENTS)]
    repeat: Annotated[int, Meta(ge=1, le=MOST_REPEATS), about("How often each agent gets each case.")] = 1
    max_dollars: Annotated[Dollars | None, about("No case starts that is likely to pass this.")] = None


class AgentPlan(Struct):
    agent: str
    tool_version: str | None
    runs: int
    reused: int
    likely_cost_usd: float | None  # None if it has no past to go by


class EvalPlan(Struct, kw_only=True):
    cases: int
    repeat: int
    runs: int
    reused: int
    likely_cost_usd: float | None  # of the agents that have one
    agents: list[AgentPlan]
    summary: list[str]  # all that in words: a line for the whole, and one for each agent with runs to make
    notices: list[str]


class EvalProgress(Struct, kw_only=True):
    """The counts include the results that are reused."""

    id: int
    path: str
    agents: list[str]
    state: SuiteState
    stop_cause: str | None  # why it ends before its last case
    total: int
    solved: int
    failed: int
    left_out: int
    remaining: int
    running: int  # of those
    waiting_reason: str | None  # while none is running
    spent_usd: float
    max_dollars: float | None
