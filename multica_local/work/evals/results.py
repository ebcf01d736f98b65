"""A case's result: what its run records on the way, and what the end of each of its tasks makes of it."""

from multica_local.model.evals import CaseResult, ResultState
from multica_local.model.reasons import ADVICE, Reason
from multica_local.model.records import Issue, Task, Usage
from multica_local.providers.registry import provider_of
from multica_local.store import eval_queue, eval_writes, evals, messages, tasks, tool_settings
from multica_local.work.budgets import lacks_prices
from multica_local.work.context import Context
from multica_local.work.evals import costs, suite_runs
from multica_local.work.fallbacks import UNUSABLE
from multica_local.work.retries import retry_automatically

# These count against an agent that was at work. Most other failures are the provider's, the project's or ours.
AGENTS_OWN = frozenset({Reason.ITERATION_LIMIT, Reason.BUDGET_EXCEEDED, Reason.CONTEXT_OVERFLOW})
MOST_UNUSABLE = 5  # results in a row, after which the other agents would be paid for nothing


def update(ctx: Context, issue_id: str, /, **values: object) -> None:
    """Changes a result, unless it has ended meanwhile."""
    if (result := evals.result_of(ctx.db, issue_id)) and result.ended_at is None:
        eval_writes.update_result(ctx.db, result, **values)


def begin_grading(ctx: Context, task: Task) -> None:
    seconds = eval_queue.seconds_at_work(ctx.db, task.issue_id)
    update(ctx, task.issue_id, state=ResultState.GRADING, task_id=task.id, seconds=seconds)


def conclude(ctx: Context, issue_id: str, state: ResultState, reason: str | None, detail: str | None) -> None:
    """Ends a result with the usage of all its tasks, and adds that to what its suite has spent."""
    if (result := evals.result_of(ctx.db, issue_id)) is None or result.ended_at is not None:
        return
    usages = [task.usage for task in tasks.of_issue(ctx.db, issue_id)]
    total, suite = sum(usages, Usage()), evals.get_suite(ctx.db, result.suite_id)
    used = {"cost_usd": total.cost_usd, "tokens": total.counted_tokens}
    eval_writes.update_result(ctx.db, result, state=state, reason=reason, detail=detail, ended_at=ctx.db.now, **used)
    spent = sum(costs.dollars(ctx, result.agent, each.cost_usd, each.counted_tokens) for each in usages)
    eval_writes.update_suite(ctx.db, suite, spent_usd=suite.spent_usd + spent)


def refuse_other_settings(ctx: Context, result: CaseResult) -> None:
    """Leaves out a case whose agent is no longer the one that is being measured, and stops its suite."""
    cause = f"The tool, the settings or the instruction files of {result.agent} changed during the run."
    conclude(ctx, result.issue_id, ResultState.LEFT_OUT, "settings_changed", cause)
    suite_runs.stop(ctx, result.suite_id, cause=cause)


def settle(ctx: Context, issue: Issue, task: Task) -> None:
    """Retries a case whose task has ended, or else ends its result and queues the suite's next cases."""
    if (result := evals.result_of(ctx.db, issue.id)) is None:
        return
    reason = task.failure_reason
    if result.ended_at is None:
        assert reason
        is_its_own = result.state is ResultState.WORKING and _is_agents_own(ctx, task, reason)
        if not is_its_own and reason is not Reason.CANCELLED and retry_automatically(ctx, issue, task):
            return
        if result.state is not ResultState.GRADING:
            update(ctx, issue.id, task_id=task.id, seconds=eval_queue.seconds_at_work(ctx.db, issue.id))
        # The run has noted what was wrong with its `setup` or its grading, which says more than the task's reason.
        cause = result.reason if result.reason and reason is Reason.LOCAL_DIRECTORY_ERROR else reason
        conclude(ctx, issue.id, ResultState.FAILED if is_its_own else ResultState.LEFT_OUT, cause, task.error)
    tool_settings.accept_changes(ctx.db, issue.id)  # its folder goes, so no later run could obey them
    if reason in UNUSABLE:
        _stop_if_unusable(ctx, result, reason)
    suite_runs.advance(ctx, evals.get_suite(ctx.db, result.suite_id))


def _is_agents_own(ctx: Context, task: Task, reason: Reason) -> bool:
    """Whether a task's failure counts against its agent."""
    if task.started_at is None:
        return False
    agent = ctx.config.agents.get(task.agent)
    is_users_program = bool(agent and provider_of(agent.provider).runs_as_it_is)
    match reason:
        case Reason.PROCESS_FAILURE:  # an exit code is how the user's program gives up, but an AI tool has crashed
            return is_users_program
        case Reason.IDLE_WATCHDOG:  # outside a call of its own, an AI tool was waiting for the model
            return is_users_program or messages.has_open_call(ctx.db, task.id)
        case Reason.TIMEOUT:  # and not `dispatch_timeout`, for a tool that never got ready
            return 0 < ctx.limits.agent_timeout <= ctx.db.now - (task.dispatched_at or task.started_at)
        case Reason.BUDGET_EXCEEDED if agent and lacks_prices(agent, task.usage, completed=False):
            return False  # its cap could not be kept, and so was not passed
    return reason in AGENTS_OWN


def _stop_if_unusable(ctx: Context, result: CaseResult, reason: Reason) -> None:
    suite = evals.get_suite(ctx.db, result.suite_id)
    last = eval_queue.last_ended(ctx.db, result.agent, suite.started_at, MOST_UNUSABLE)
    if sum(it.reason in UNUSABLE for it in last) == MOST_UNUSABLE:
        cause = f"{result.agent} could not work on {MOST_UNUSABLE} cases in a row: `{reason}`. {ADVICE[reason]}"
        suite_runs.stop(ctx, suite.id, cause=cause)
