"""Compares an eval's cases and results with what is expected of them."""

from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import urlencode

from msgspec import UNSET, convert
from msgspec.structs import asdict

from multica_local.model.eval_reports import EvalReport
from multica_local.model.evals import ResultState
from multica_local.testing.trials.expectations import ExpectedResults, Finding, compared, excerpt, same
from multica_local.testing.trials.harness import Harness


def check_cases(harness: Harness, place: str, suite: str, titles: Sequence[str]) -> Finding:
    if (findings := harness.mined.get(harness.file(suite))) is None:
        return compared(place, False, "a suite that was mined", "no `mine` event has mined it")
    causes = "\n".join(f"{it.title}: {it.reason} {it.output and excerpt(it.output)}" for it in findings if it.dropped)
    return same(place, sorted(titles), sorted(it.title for it in findings if it.case), causes)


def check_eval(harness: Harness, place: str, suite: str, agents: Mapping[str, ExpectedResults]) -> Iterator[Finding]:
    if not (found := harness.server.get(f"evals?{urlencode({'path': harness.file(suite)})}")):
        yield compared(place, False, "a suite that was run", "no `eval` event has run it")
        return
    report = convert(harness.server.get(f"evals/{found[0]['id']}/report?outputs=true"), EvalReport)
    for typed, expected in agents.items():
        agent = harness.agent_name(typed, place)
        if agent not in (each.agent for each in report.agents):
            yield compared(f"{place}.{agent}", False, "an agent that ran the suite", "it has no results")
            continue
        runs = [(case.name, run) for case in report.cases for run in case.runs[agent]]
        unsolved = ((name, run) for name, run in runs if run.state is not ResultState.SOLVED)
        causes = "\n".join(f"{name}: {run.reason} {excerpt(run.output)}" for name, run in unsolved)
        for state, cases in asdict(expected).items():
            if cases is not UNSET:
                actual = [name for name, run in runs if run.state == state]
                yield same(f"{place}.{agent}.{state}", [*cases], actual, causes)
