"""The routes that list eval suites and report on them."""

import os
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from multica_local.model.eval_mining import SuitePath
from multica_local.model.eval_reports import EvalReport
from multica_local.model.evals import SuiteState
from multica_local.model.times import as_datetime
from multica_local.model.validation import Schema, about
from multica_local.server.routing import Call, Routes
from multica_local.store import evals
from multica_local.work.requests import Name

route = Routes()


class SuiteFilter(Schema, frozen=True):
    path: Annotated[SuitePath | None, about("Only the suite in this file.")] = None


class ReportOptions(Schema, frozen=True):
    agents: Annotated[str, Meta(max_length=10_000), about("Only these, with commas between.")] = ""
    baseline: Annotated[Name, Meta(min_length=1), about("Compare the others with this agent.")] | None = None
    outputs: Annotated[bool, about("Give each run's test output.")] = False


class SuiteView(Struct, kw_only=True):
    id: int
    name: str
    path: str
    project: str
    state: SuiteState
    agents: list[str]
    started_at: datetime | None


@route("GET", "/api/evals")
async def list_suites(call: Call, query: SuiteFilter) -> list[SuiteView]:
    """List the eval suites that were mined or run, the latest first."""
    db = call.ctx.db
    suites = [evals.suite_at(db, os.path.realpath(query.path))] if query.path else evals.suites(db)
    return [
        SuiteView(
            id=suite.id,
            name=suite.name,
            path=suite.path,
            project=suite.project,
            state=suite.state,
            agents=[agent.agent for agent in evals.agents(db, suite.id)],
            started_at=None if suite.state is SuiteState.MINED else as_datetime(suite.started_at),
        )
        for suite in suites
        if suite and (suite.state is not SuiteState.MINED or os.path.exists(suite.path))
    ]


@route("GET", "/api/evals/{suite_id}/report")
async def get_report(call: Call, suite_id: int, query: ReportOptions) -> EvalReport:
    """Report each agent's share of solved cases, its cost and time, and whether the agents really differ."""
    from multica_local.evals.report import build_report
    from multica_local.runtime.evals.staleness import file_change, outdated_agents

    ctx = call.ctx
    suite = evals.get_suite(ctx.db, suite_id)
    outdated = await outdated_agents(ctx, call.dispatcher.server_env, suite)
    change = await file_change(ctx, suite) if query.baseline or suite.ended_at is not None else None
    only = query.agents.split(",") if query.agents else ()
    return build_report(
        ctx.db, suite, outdated, only=only, baseline=query.baseline, outputs=query.outputs, file_change=change
    )
