"""The list of eval suites, the forms that mine and run one, and a suite's page."""

import os
from typing import Literal

from starlette.responses import Response

from multica_local.model.eval_reports import CaseReport
from multica_local.model.evals import COUNTED, ResultState
from multica_local.server.api import eval_reports as api
from multica_local.server.pages.rendering import Rows, page
from multica_local.server.routing import Call, Routes
from multica_local.store import evals

route = Routes()
CASES_AT_ONCE = 50


class Grid(Rows, frozen=True):
    show: Literal["mixed", "left_out", "flagged"] | None = None


@route("GET", "/evals")
async def suite_list(call: Call) -> Response:
    return page(call, "evals", suites=await api.list_suites(call, api.SuiteFilter()))


@route("GET", "/evals/mine")
async def mining_form(call: Call, query: api.SuiteFilter) -> Response:
    return page(call, "forms/eval_mining", path=query.path)


@route("GET", "/evals/run")
async def run_form(call: Call, query: api.SuiteFilter) -> Response:
    """Shows the form that runs a suite, filled in with the choices of its last run."""
    db = call.ctx.db
    last = evals.suite_at(db, os.path.realpath(query.path)) if query.path else None
    agents = [each.agent for each in evals.agents(db, last.id) if each.is_in_last_run] if last else []
    return page(call, "forms/eval_run", path=query.path, last=last, chosen=agents, suites=evals.suites(db))


@route("GET", "/evals/{suite_id}")
async def suite_page(call: Call, suite_id: int, query: Grid) -> Response:
    from multica_local.model import eval_phrases
    from multica_local.server.pages.eval_plot import plot_of

    report = await api.get_report(call, suite_id, api.ReportOptions())
    cases = [case for case in report.cases if _is_shown(case, query)]
    grid = {"cases": cases[query.offset : query.offset + CASES_AT_ONCE], "total": len(cases), "size": CASES_AT_ONCE}
    return page(
        call, "eval", 200, report=report, query=query, plot=plot_of(report.agents), phrases=eval_phrases, **grid
    )


def _is_shown(case: CaseReport, query: Grid) -> bool:
    states = {run.state for runs in case.runs.values() for run in runs}
    return {
        None: True,
        "mixed": states >= COUNTED,
        "left_out": ResultState.LEFT_OUT in states,
        "flagged": bool(case.flags),
    }[query.show]
