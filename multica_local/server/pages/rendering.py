"""Templates to responses. Jinja loads with the first page, so that a server without a browser never pays for it."""

from collections.abc import Iterable
from contextvars import ContextVar
from functools import cache
from itertools import accumulate
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from multica_local.model.enums import UNSTARTED, IssueStatus, Mode, Priority
from multica_local.model.validation import Schema
from multica_local.server.api.runtime import config_notice, runtime_view
from multica_local.server.pages import assets
from multica_local.server.routing import Call
from multica_local.store import events, labels, page_reads, reviews
from multica_local.work.requests import RowId

if TYPE_CHECKING:
    from jinja2 import Environment

T = TypeVar("T")

MARKDOWN_AT_ONCE = 40_000  # characters
MOST_IN_BADGE = 99  # since to count what awaits review reads each such issue
ZONE: ContextVar[ZoneInfo | None] = ContextVar("zone")
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-frame-options": "DENY",
    "x-content-type-options": "nosniff",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


class Rows(Schema, frozen=True):
    """The query of a page with a pager."""

    offset: RowId = 0


def page(call: Call, template: str, status: int = 200, **values: object) -> Response:
    """Renders a template inside the frame: navigation, notices and the form for a new issue."""
    ctx = call.ctx
    runtime = runtime_view(ctx)
    frame = {
        "runtime": runtime,
        "waiting_total": sum(runtime.tasks[status] for status in UNSTARTED) + runtime.waiting_issues,
        "awaiting_review": reviews.count_awaiting(ctx.db, most=MOST_IN_BADGE + 1),
        "most_in_badge": MOST_IN_BADGE,
        "config": ctx.config,
        "config_notice": config_notice(ctx),
        "banner": call.banner,
        "is_remote": call.host is not None,
        "last_event": events.last_id(ctx.db),
        "labels": labels.in_use(ctx.db),
        "directories": page_reads.recent_directories(ctx.db),
    }
    return render(call.request, template, status, **(frame | values))


def render(request: Request, template: str, status: int = 200, **values: object) -> Response:
    def here(path: str | None = None, /, **changes: object) -> str:
        query = {key: value for key, value in (dict(request.query_params) | changes).items() if value}
        return (path or request.url.path) + (f"?{urlencode(query)}" if query else "")

    shared = {"here": here, "section": request.url.path.split("/")[1], "theme": request.cookies.get("multica_theme")}
    ZONE.set(_zone(request.cookies.get("multica_zone", "")))
    return HTMLResponse(_environment().get_template(f"{template}.html").render(shared | values), status, HEADERS)


def fitting(rows: list[T], sizes: Iterable[int]) -> list[T]:
    """Takes as many rows as can be rendered without holding up the server, and at least one."""
    return [row for row, used in zip(rows, accumulate(sizes, initial=0), strict=False) if used < MARKDOWN_AT_ONCE]


def _zone(name: str) -> ZoneInfo | None:
    """Looks up the browser's time zone, which over SSH may not be ours."""
    try:
        return ZoneInfo(name)
    except (ValueError, LookupError, OSError):
        return None


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    from multica_local.server.pages.filters import FILTERS

    environment = Environment(
        loader=FileSystemLoader(assets.WEBUI / "templates"),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: "" if value is None else value,
    )
    environment.filters |= FILTERS
    environment.globals |= {"static": assets.prefix(), "STATUSES": IssueStatus, "PRIORITIES": Priority, "MODES": Mode}
    return environment
