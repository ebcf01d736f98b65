"""The route for the usage report."""

from datetime import date
from typing import Annotated

from multica_local.model.enums import Grouping
from multica_local.model.validation import Schema, about, convert
from multica_local.server.routing import Call, Routes
from multica_local.work import usage
from multica_local.work.requests import Name

route = Routes()


class Period(Schema, frozen=True):
    by: Annotated[Name, about("Any of day, agent and project, with commas between.")] = "day,agent"
    since: date | None = None
    until: date | None = None


class _By(Schema, frozen=True):
    by: list[Grouping]


@route("GET", "/api/usage")
async def get_usage(call: Call, query: Period) -> usage.Report:
    """Report tokens, cost, run time and failures by reason. By default, of the last 30 days."""
    return usage.report(call.ctx, convert({"by": query.by.split(",")}, _By).by, query.since, query.until)
