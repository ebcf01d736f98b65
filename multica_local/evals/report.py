"""Builds a suite's report from its stored results."""

import json
from collections.abc import Collection, Sequence
from itertools import combinations

from multica_local.evals.report_notes import notes_on
from multica_local.model import eval_statistics as statistics
from multica_local.model.errors import Invalid, did_you_mean, quote
from multica_local.model.eval_reports import AgentSummary, BaselineCheck, CaseReport, Comparison, EvalReport, RunReport
from multica_local.model.eval_statistics import Scores
from multica_local.model.evals import COUNTED, CaseResult, ResultState, StoredCase, StoredSuite, SuiteAgent, SuiteState
from multica_local.model.ids import TASK
from multica_local.model.text import count
from multica_local.store import evals
from multica_local.store.database import Database

TITLE_LENGTH = 120
Results = dict[str, list[CaseResult]]  # one agent's, by the case's digest


def build_report(
    db: Database,
    suite: StoredSuite,
    outdated: Collection[str],
    *,
    only: Sequence[str] = (),
    baseline: str | None = None,
    outputs: bool = False,
    file_change: str | None = None,
) -> EvalReport:
    """Reports on the agents of the suite's last run, and on earlier ones whose settings are still today's.

    `outdated` names the agents whose settings have changed, and `file_change` says how the suite's file has.
    """
    known, cases = evals.agents(db, suite.id), evals.cases(db, suite.id)
    baseline = baseline and _agent_among(known, baseline, "baseline")
    if only:
        wanted = {baseline, *(_agent_among(known, typed, "agents") for typed in only)}
        known = [agent for agent in known if agent.agent in wanted]
    dropped = [agent.agent for agent in known if not agent.is_in_last_run and agent.agent in outdated]
    agents = [agent for agent in known if agent.agent not in dropped]
    results = {agent.agent: _results_of(db, suite, agent, outputs) for agent in agents}
    scores = {name: _scores(found) for name, found in results.items()}
    summaries = [_summary(suite, cases, agent, results[agent.agent], agent.agent in outdated) for agent in agents]
    comparisons = _comparisons(scores, baseline, outdated)
    case_reports = [_case_report(case, results) for case in cases]
    gaps = [file_change] if file_change else []
    gaps += ["The suite was stopped early."] if suite.state is SuiteState.STOPPED else []
    gaps += ["The suite is still running."] if suite.ended_at is None else []
    gaps += (_lacks_results(name) for name in dropped if only or name == baseline)
    return EvalReport(
        id=suite.id,
        name=suite.name,
        path=suite.path,
        project=suite.project,
        state=suite.state,
        agents=summaries,
        comparisons=comparisons,
        baseline=_check_baseline(baseline, summaries, comparisons, len(cases), gaps) if baseline else None,
        notes=[*notes_on(suite, summaries, case_reports, dropped), *filter(None, [file_change])],
        cases=case_reports,
    )


def _agent_among(known: Sequence[SuiteAgent], typed: str, field: str) -> str:
    names = [agent.agent for agent in known]
    if found := next((name for name in names if name.casefold() == typed.casefold()), None):
        return found
    raise Invalid(f"{quote(typed)} has not run this suite.", field, hint=did_you_mean(typed, names))


def _results_of(db: Database, suite: StoredSuite, agent: SuiteAgent, outputs: bool) -> Results:
    found: Results = {}
    for result in evals.results(db, suite.id, agent.settings_digest, details=outputs):
        found.setdefault(result.case_digest, []).append(result)
    return found


def _graded(results: Results) -> Results:
    return {case: kept for case, runs in results.items() if (kept := [run for run in runs if run.state in COUNTED])}


def _scores(results: Results) -> Scores:
    return {case: [run.state is ResultState.SOLVED for run in runs] for case, runs in _graded(results).items()}


def _summary(
    suite: StoredSuite, cases: Sequence[StoredCase], agent: SuiteAgent, results: Results, outdated: bool
) -> AgentSummary:
    graded, scores, runs = _graded(results), _scores(results), [run for runs in results.values() for run in runs]
    solved, (consistent, repeated) = statistics.cases_solved(scores), statistics.consistency(scores)
    cost = statistics.one_pass([[run.cost_usd for run in runs] for runs in graded.values()])
    seconds = statistics.one_pass([[run.seconds for run in runs] for runs in graded.values()])
    repeats = suite.repeats if agent.is_in_last_run else 1
    ended = sum(run.ended_at is not None and run.repeat <= repeats for run in runs)
    return AgentSummary(
        agent=agent.agent,
        tool_version=agent.tool_version,
        settings=json.loads(agent.settings),
        outdated=outdated,
        unconfined=sorted({run.unconfined for run in runs if run.unconfined}),
        cases=len(scores),
        solved=solved,
        share=statistics.per(solved, len(scores)),
        interval=statistics.wilson_interval(solved, len(scores)) if scores else None,
        cost_per_case_usd=statistics.per(cost, len(scores)),
        cost_per_solved_usd=statistics.per(cost, solved),
        seconds_per_case=statistics.per(seconds, len(scores)),
        seconds_per_solved=statistics.per(seconds, solved),
        repeated_cases=repeated,
        consistent_cases=consistent,
        runs=sum(map(len, graded.values())),
        runs_without_cost=sum(run.cost_usd is None for runs in graded.values() for run in runs),
        runs_left_out=sum(run.state is ResultState.LEFT_OUT for run in runs),
        runs_missing=len({case.digest for case in cases}) * repeats - ended,
    )


def _comparisons(scores: dict[str, Scores], baseline: str | None, outdated: Collection[str]) -> list[Comparison]:
    """Compares each agent with the baseline. With none, it compares every pair, and names the leader first.

    An outdated agent is compared only with another such, which ran beside it.
    """
    pairs = [
        (a, b) for a, b in combinations(scores, 2) if baseline in (None, a, b) and (a in outdated) == (b in outdated)
    ]
    tallies = {}
    for agent, other in pairs:
        tally = statistics.tally(scores[agent], scores[other])
        if agent == baseline or (not baseline and tally.losses > tally.wins):
            tallies[other, agent] = tally._replace(wins=tally.losses, losses=tally.wins)
        else:
            tallies[agent, other] = tally
    p_values = [statistics.sign_test(tally.wins, tally.losses) for tally in tallies.values()]
    return [
        Comparison(*pair, *tally, p, corrected, statistics.verdict(tally, corrected))
        for (pair, tally), p, corrected in zip(tallies.items(), p_values, statistics.holm(p_values), strict=True)
    ]


def _check_baseline(
    baseline: str, agents: Sequence[AgentSummary], comparisons: Sequence[Comparison], cases: int, gaps: Sequence[str]
) -> BaselineCheck:
    """Says whether an agent is worse than the baseline. Results that are missing or outdated are no pass."""
    outdated = [agent.agent for agent in agents if agent.outdated]
    worse = [each.agent for each in comparisons if each.verdict == "worse"]
    if worse and baseline not in outdated:
        return BaselineCheck(baseline, "worse", f"Worse than {baseline}: {', '.join(worse)}.")
    gaps = [*gaps, *(_lacks_results(name) for name in outdated)]
    gaps += (f"{each.agent} lacks {count(each.runs_missing, 'run')}." for each in agents if each.runs_missing)
    gaps = gaps or [
        f"Under half of the cases were graded for both {each.agent} and {baseline}."
        for each in comparisons
        if 2 * (each.wins + each.losses + each.ties) < max(cases, 1)
    ]
    if gaps or not comparisons:
        cause = " ".join(gaps) or "No other agent has results."
        return BaselineCheck(baseline, "incomplete", f"Cannot compare with {baseline}. {cause} Use `eval run` first.")
    summary = f"No agent is shown to be worse than {baseline}."
    if statistics.sign_test(0, cases) * len(comparisons) >= statistics.SIGNIFICANCE:
        summary += f" With only {count(cases, 'case')}, that cannot be relied on. Add more."
    return BaselineCheck(baseline, "passed", summary)


def _lacks_results(agent: str) -> str:
    return f"{agent} has no results with its present settings."


def _case_report(case: StoredCase, results: dict[str, Results]) -> CaseReport:
    def run_report(run: CaseResult) -> RunReport:
        task = TASK.show_if_any(run.task_id)
        return RunReport(run.repeat, run.state, task, run.reason, run.cost_usd, run.seconds, run.detail)

    runs = {agent: [*map(run_report, found.get(case.digest, ()))] for agent, found in results.items()}
    return CaseReport(
        case.name, case.statement.strip().partition("\n")[0][:TITLE_LENGTH], case.flags.splitlines(), runs
    )
