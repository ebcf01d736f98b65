"""Says what a reader should know before trusting an eval's figures."""

from collections.abc import Iterator, Sequence

from multica_local.model.eval_reports import AgentSummary, CaseReport
from multica_local.model.evals import ResultState, StoredSuite, SuiteState
from multica_local.model.text import count, first_few

MOST_NAMED = 5
CHANGED = "the settings, the tool or the project's instruction files have changed since the run"


def notes_on(
    suite: StoredSuite, agents: Sequence[AgentSummary], cases: Sequence[CaseReport], dropped: Sequence[str]
) -> Iterator[str]:
    """Yields the notes. `dropped` names the agents of earlier runs that the report leaves out as outdated."""
    yield "The network was open, as were other copies of the project, so an agent could have found the real change."
    if suite.ended_at is None:
        yield "The suite is still running."
    elif suite.state is SuiteState.STOPPED:
        yield f"The suite was stopped early. {suite.stop_cause or ''}".strip()
    if outdated := [agent.agent for agent in agents if agent.outdated]:
        yield f"The figures of {', '.join(outdated)} are outdated: {CHANGED}."
    for agent in agents:
        if agent.unconfined:
            yield f"{agent.agent} was unconfined, and could have read the answers. {' '.join(agent.unconfined)}"
        if agent.runs_missing and suite.ended_at is not None:
            yield f"{agent.agent} lacks {count(agent.runs_missing, 'run')}."
        if 0 < agent.runs_without_cost < agent.runs:
            yield f"The cost of {agent.agent} is unknown: {count(agent.runs_without_cost, 'run')} reported none."
        yield from _left_out(agent.agent, cases)
    yield from (f"{name} is not shown: {CHANGED}." for name in dropped)
    if len({agent.cases for agent in agents}) > 1:
        yield "The shares are over different cases. A comparison uses only the cases that both agents ran."
    if flagged := [case.name for case in cases if case.flags]:
        yield f"The figures include {count(len(flagged), 'flagged case')}: {first_few(flagged, MOST_NAMED)}."


def _left_out(agent: str, cases: Sequence[CaseReport]) -> Iterator[str]:
    by_reason: dict[str | None, list[str]] = {}
    for case in cases:
        for run in case.runs[agent]:
            if run.state is ResultState.LEFT_OUT:
                by_reason.setdefault(run.reason, []).append(case.name)
    for reason, names in by_reason.items():
        where = first_few([*dict.fromkeys(names)], MOST_NAMED)
        yield f"Left out, and not counted against {agent}: {count(len(names), 'run')} ({where}). Cause: {reason}"
