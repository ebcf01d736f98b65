"""The usage report's page."""

from datetime import date, timedelta
from typing import Annotated

from msgspec import Meta
from starlette.responses import Response

from multica_local.model.enums import Grouping
from multica_local.model.reasons import ADVICE
from multica_local.model.validation import Schema
from multica_local.server.pages.rendering import page
from multica_local.server.routing import Call, Routes
from multica_local.work import usage

route = Routes()


class Period(Schema, frozen=True):
    days: Annotated[int, Meta(ge=1, le=366)] = usage.USUAL_DAYS


@route("GET", "/usage")
async def usage_page(call: Call, query: Period) -> Response:
    today = date.fromtimestamp(call.ctx.clock.now())
    days = [today - timedelta(back) for back in reversed(range(query.days))]
    reports = {by: usage.report(call.ctx, [by], days[0], today) for by in Grouping}
    by_day = {line.day: line for line in reports[Grouping.DAY].rows}
    daily = [(day, by_day.get(day.isoformat()) or usage.Line()) for day in days]
    return page(call, "usage", query=query, daily=daily, reports=reports, advice=ADVICE)
