"""Starts a suite's run, queues its cases a few at a time, and stops it.

A round is one repeat of one case, and is queued for every agent at once. So no agent gets far ahead of another.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from multica_local.model.enums import IssueKind, Mode, Trigger
from multica_local.model.errors import Conflict
from multica_local.model.evals import ResultState, StoredCase, StoredSuite, SuiteAgent, SuiteState
from multica_local.model.records import Terms
from multica_local.store import eval_queue, eval_writes, evals, tasks
from multica_local.work import issue_creation, lifecycle, workspaces
from multica_local.work.context import Context
from multica_local.work.evals import costs
from multica_local.work.queueing import Cause, add_task
from multica_local.work.requests import NewIssue

LONGEST_TITLE = 200
STOPPED_BY_A_PERSON = "A person stopped it."


class RunRequest(NamedTuple):
    """What a suite's run is to do."""

    path: str
    project: str
    directory: str
    test: str
    cases: Sequence[StoredCase]
    definitions: Sequence[str]  # for each case, the JSON of a suite that has only that one
    agents: Sequence[SuiteAgent]
    repeats: int
    max_dollars: float | None


def start(ctx: Context, request: RunRequest) -> StoredSuite:
    """Starts a suite's run. If the same run is under way, it only gets the new cap."""
    for other in evals.suites(ctx.db):
        if other.ended_at is None and _is_same(ctx, other, request):
            return advance(ctx, eval_writes.update_suite(ctx.db, other, max_dollars=request.max_dollars))
        if other.ended_at is None and (other.path == request.path or _shares_a_result(ctx, other, request)):
            fix = f"Wait for it, or stop it on its page or with `multica-local eval stop {other.path} --now`."
            raise Conflict(f"Another run of these cases is under way, in {other.name}.", hint=fix)
    terms = {"repeats": request.repeats, "max_dollars": request.max_dollars, "ended_at": None}
    suite = _save(ctx, request.path, request.project, request.directory, state=SuiteState.RUNNING, **terms)
    eval_writes.set_cases(ctx.db, suite.id, request.cases, request.definitions)
    eval_writes.set_agents(ctx.db, suite.id, request.agents)
    return advance(ctx, suite)


def note_mined(ctx: Context, path: str, project: str, directory: str) -> None:
    """Lists a suite that has never run, which also hides its file from the agents of other suites."""
    if (known := evals.suite_at(ctx.db, path)) is None or known.state is SuiteState.MINED:
        _save(ctx, path, project, directory, state=SuiteState.MINED, repeats=1, ended_at=ctx.db.now)


def stop(ctx: Context, suite_id: int, now: bool = False, cause: str = STOPPED_BY_A_PERSON) -> StoredSuite:
    """Stops a suite's run. Every agent finishes the rounds that any of them has begun, unless it is to stop `now`."""
    suite = evals.get_suite(ctx.db, suite_id)
    if suite.state is SuiteState.RUNNING:
        suite = eval_writes.update_suite(ctx.db, suite, state=SuiteState.STOPPING, stop_cause=cause)
    _cancel_rounds(ctx, suite, even_begun=now)
    return advance(ctx, evals.get_suite(ctx.db, suite_id))


def advance(ctx: Context, suite: StoredSuite) -> StoredSuite:
    """Queues as many rounds as there is room and money for, and ends the run once nothing is open."""
    if suite.state is SuiteState.RUNNING:
        agents = agents_of(ctx, suite)
        if gone := next((it.agent for it in agents if it.agent not in ctx.config.agents), None):
            return stop(ctx, suite.id, cause=f"The agent {gone} is no longer in {ctx.settings.path}.")
        if suite.max_dollars is not None and suite.spent_usd >= suite.max_dollars:
            suite = _take_back_rounds(ctx, suite)
        suite = _queue_rounds(ctx, suite, agents)
    if suite.ended_at is not None or eval_queue.open_results(ctx.db, suite.id):
        return suite
    if suite.state is SuiteState.STOPPING:
        return eval_writes.update_suite(ctx.db, suite, state=SuiteState.STOPPED, ended_at=ctx.db.now)
    is_capped = suite.next_round < eval_queue.case_count(ctx.db, suite.id) * suite.repeats
    cause = f"More cases would pass the cap of ${suite.max_dollars:,.2f}." if is_capped else None
    return eval_writes.update_suite(ctx.db, suite, state=SuiteState.FINISHED, stop_cause=cause, ended_at=ctx.db.now)


def agents_of(ctx: Context, suite: StoredSuite) -> list[SuiteAgent]:
    """The agents of a suite's last run."""
    return [it for it in evals.agents(ctx.db, suite.id) if it.is_in_last_run]


def _save(ctx: Context, path: str, project: str, directory: str, **values: object) -> StoredSuite:
    values |= {"stop_cause": None, "spent_usd": 0.0, "next_round": 0, "started_at": ctx.db.now}
    return eval_writes.save_suite(ctx.db, path, name=Path(path).stem, project=project, directory=directory, **values)


def _queue_rounds(ctx: Context, suite: StoredSuite, agents: Sequence[SuiteAgent]) -> StoredSuite:
    size, number = eval_queue.case_count(ctx.db, suite.id), suite.next_round
    under_way = eval_queue.open_results(ctx.db, suite.id)
    room = _most_rounds(ctx, agents) - len({(it.case_digest, it.repeat) for it in under_way})
    at_work = [it.agent for it in under_way]
    while number < size * suite.repeats and room > 0:
        case, repeat = eval_queue.case_at(ctx.db, suite.id, number % size), number // size + 1
        if lacking := [it for it in agents if _lacks_result(ctx, it, case, repeat)]:
            if not _can_afford(ctx, suite, at_work, [it.agent for it in lacking]):
                break
            for agent in lacking:
                _queue(ctx, suite, case, agent, repeat)
            room, at_work = room - 1, [*at_work, *(it.agent for it in lacking)]
        number += 1
    return eval_writes.update_suite(ctx.db, suite, next_round=number)


def _most_rounds(ctx: Context, agents: Sequence[SuiteAgent]) -> int:
    """How many rounds may be open. Where it can, it leaves other work a slot of the runtime's and of each agent's."""
    fewest_own = min(ctx.config.agents[it.agent].max_concurrent_tasks for it in agents)
    return max(1, min((ctx.limits.max_concurrent_tasks - 1) // len(agents), fewest_own - 1))


def _lacks_result(ctx: Context, agent: SuiteAgent, case: StoredCase, repeat: int) -> bool:
    result = eval_queue.result_for(ctx.db, agent.settings_digest, case.digest, repeat)
    return result is None or result.state is ResultState.LEFT_OUT


def _can_afford(ctx: Context, suite: StoredSuite, at_work: Sequence[str], more: Sequence[str]) -> bool:
    """Whether cases for these agents are likely to fit under the cap. Until that can be told, one round runs alone."""
    if suite.max_dollars is None:
        return True
    each = {agent: costs.of_a_case(ctx, agent) for agent in {*at_work, *more}}
    if suite.spent_usd >= suite.max_dollars or (at_work and None in each.values()):
        return False
    likely = sum(each[agent] or 0 for agent in (*at_work, *more))
    return suite.spent_usd + likely <= suite.max_dollars + 1e-9  # a sum of cents may be a hair over


def _queue(ctx: Context, suite: StoredSuite, case: StoredCase, agent: SuiteAgent, repeat: int) -> None:
    if left_out := eval_queue.result_for(ctx.db, agent.settings_digest, case.digest, repeat):
        eval_writes.delete_result(ctx.db, left_out)
    title, _, rest = case.statement.strip().partition("\n")
    if not 0 < len(title) <= LONGEST_TITLE:
        title, rest = "Make this change", case.statement
    new = NewIssue(title=title, description=rest.strip(), assignee=agent.agent)
    issue = issue_creation.add(ctx, new, {"directory": None, "project": suite.project}, Mode.IN_PLACE, IssueKind.CASE)
    workspace, chain = workspaces.current(ctx, issue), Cause.of(None).chain
    add_task(ctx, issue, workspace, agent.agent, Trigger.EVAL, Terms(None, None), chain=chain, expires=False)
    eval_writes.add_result(
        ctx.db,
        suite.id,
        issue_id=issue.id,
        case_digest=case.digest,
        settings_digest=agent.settings_digest,
        repeat=repeat,
        agent=agent.agent,
        state=ResultState.WAITING,
    )


def _take_back_rounds(ctx: Context, suite: StoredSuite) -> StoredSuite:
    """Calls off the rounds that nobody has begun, which a higher cap would queue again."""
    if _cancel_rounds(ctx, suite, even_begun=False):
        return eval_writes.update_suite(ctx.db, suite, next_round=0)
    return suite


def _cancel_rounds(ctx: Context, suite: StoredSuite, even_begun: bool) -> bool:
    """Cancels the rounds that nobody has begun, or all open ones. Tells whether there were unbegun ones."""
    has_begun = {it: eval_queue.has_begun(ctx.db, suite, it) for it in eval_queue.open_results(ctx.db, suite.id)}
    unbegun = [result for result, begun in has_begun.items() if not begun]
    for result in unbegun:
        eval_writes.delete_result(ctx.db, result)
    for result in has_begun if even_begun else unbegun:
        for task in tasks.active_of_issue(ctx.db, result.issue_id):
            lifecycle.cancel(ctx, task.id, "Its eval was stopped.")
    return bool(unbegun)


def _is_same(ctx: Context, suite: StoredSuite, request: RunRequest) -> bool:
    return (
        (suite.path, suite.state, suite.repeats) == (request.path, SuiteState.RUNNING, request.repeats)
        and {it.settings_digest for it in agents_of(ctx, suite)} == {it.settings_digest for it in request.agents}
        and [it.digest for it in evals.cases(ctx.db, suite.id)] == [it.digest for it in request.cases]
    )


def _shares_a_result(ctx: Context, suite: StoredSuite, request: RunRequest) -> bool:
    settings = {it.settings_digest for it in agents_of(ctx, suite)} & {it.settings_digest for it in request.agents}
    return bool(settings and {it.digest for it in evals.cases(ctx.db, suite.id)} & {it.digest for it in request.cases})
