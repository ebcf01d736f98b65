"""How far a suite's run has got."""

from multica_local.model.evals import ResultState, StoredSuite
from multica_local.store import eval_queue, tasks
from multica_local.work.context import Context
from multica_local.work.evals.requests import EvalProgress
from multica_local.work.evals.suite_runs import agents_of
from multica_local.work.waiting_reasons import IS_NEXT, waiting_cause


def progress_of(ctx: Context, suite: StoredSuite) -> EvalProgress:
    agents, counts = [it.agent for it in agents_of(ctx, suite)], eval_queue.counts(ctx.db, suite)
    total = eval_queue.case_count(ctx.db, suite.id) * suite.repeats * len(agents)
    solved, failed, left_out = (
        counts.get(state, 0) for state in (ResultState.SOLVED, ResultState.FAILED, ResultState.LEFT_OUT)
    )
    under_way = eval_queue.open_results(ctx.db, suite.id)
    active = [task for result in under_way for task in tasks.active_of_issue(ctx.db, result.issue_id)]
    running = sum(task.dispatched_at is not None for task in active)
    cause = waiting_cause(ctx, active[0]) if active and not running else None
    return EvalProgress(
        id=suite.id,
        path=suite.path,
        agents=agents,
        state=suite.state,
        stop_cause=suite.stop_cause,
        total=total,
        solved=solved,
        failed=failed,
        left_out=left_out,
        remaining=total - solved - failed - left_out,
        running=running,
        waiting_reason=None if cause is IS_NEXT else cause,
        spent_usd=round(suite.spent_usd, 6),
        max_dollars=suite.max_dollars,
    )
