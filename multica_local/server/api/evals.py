"""Routes that plan, start, follow and stop a suite's run, and the one that a case's own token may call."""

from typing import Annotated

from msgspec import Struct

from multica_local.model.errors import NotFound
from multica_local.model.validation import Schema, about
from multica_local.server.routing import Call, Routes
from multica_local.store import evals, issues
from multica_local.work import transactions
from multica_local.work.evals.requests import EvalPlan, EvalProgress, NewEval

route = Routes()


class StopEval(Schema, frozen=True):
    now: Annotated[bool, about("Cancels even the cases that are begun.")] = False


class OwnCase(Struct):
    title: str
    description: str


@route("POST", "/api/evals/plan")
async def plan_eval(call: Call, body: NewEval) -> EvalPlan:
    """Say how many runs a suite needs for these agents, and their likely cost. Nothing starts."""
    from multica_local.runtime.evals import plan

    return plan.plan_of(call.ctx, await plan.request_for(call.ctx, call.dispatcher.server_env, body))


@route("POST", "/api/evals", 202)
async def start_eval(call: Call, body: NewEval) -> EvalProgress:
    """Give each case of a suite to each agent, unless a result can be reused."""
    from multica_local.runtime.evals import plan
    from multica_local.work.evals import suite_runs
    from multica_local.work.evals.progress import progress_of

    request = await plan.request_for(call.ctx, call.dispatcher.server_env, body)
    return progress_of(call.ctx, await transactions.commit(call.ctx, suite_runs.start, request))


@route("GET", "/api/evals/{suite_id}/progress")
async def get_eval_progress(call: Call, suite_id: int) -> EvalProgress:
    """Read how far a suite's last run has got."""
    from multica_local.work.evals.progress import progress_of

    return progress_of(call.ctx, evals.get_suite(call.ctx.db, suite_id))


@route("POST", "/api/evals/{suite_id}/stop")
async def stop_eval(call: Call, suite_id: int, body: StopEval) -> EvalProgress:
    """Stop a suite's run. Each agent still finishes the cases that any of them has begun."""
    from multica_local.work.evals import suite_runs
    from multica_local.work.evals.progress import progress_of

    return progress_of(call.ctx, await transactions.commit(call.ctx, suite_runs.stop, suite_id, body.now))


@route("GET", "/api/case", cases=True)
async def get_case(call: Call) -> OwnCase:
    """Read the statement of the case that you are working on."""
    if call.run is None:
        raise NotFound("This token belongs to no case of an eval.", hint="Call it with that run's MULTICA_TOKEN.")
    issue = issues.get(call.ctx.db, call.run.task.issue_id)
    return OwnCase(issue.title, issue.description)
