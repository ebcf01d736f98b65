"""How values read on a page."""

import json
import os
import re
from datetime import datetime
from typing import Any

import msgspec
from markupsafe import Markup, escape

from multica_local.config.autopilots import as_typed
from multica_local.model.diff_phrases import visible
from multica_local.model.durations import show_duration
from multica_local.model.enums import InboxKind
from multica_local.model.ids import path_of
from multica_local.model.local_times import with_local_times
from multica_local.model.reasons import ADVICE
from multica_local.model.text import UTC_TIME, cost_sum, count, dollars, fenced, gist, uncoloured
from multica_local.server.pages.markdown import link_ids, linked, markdown
from multica_local.server.pages.rendering import ZONE
from multica_local.work.inbox import ItemView

HOLDS = (InboxKind.USAGE_LIMIT, InboxKind.BUDGET)
WORDS = {
    "waiting_local_directory": "Waiting for directory",
    "dispatched": "Starting",
    "deferred": "Scheduled",
    "worktree": "In a worktree",
}


def words(word: str) -> str:
    return WORDS.get(word) or word.removeprefix("agent_error.").replace("_", " ").capitalize()


def prose(text: str) -> Markup:
    """Renders one of our own messages. Backticks mark code, and a time is shown in the reader's zone."""
    parts = short_path(text).split("`") if text.count("`") % 2 == 0 else [text]
    return Markup().join(
        Markup("<code>%s</code>") % part if index % 2 else _with_local_times(link_ids(escape(part)))
        for index, part in enumerate(parts)
    )


def _with_local_times(html: str) -> Markup:
    def local(found: re.Match[str]) -> str:
        try:
            return when(datetime.fromisoformat(found[0]))
        except ValueError:  # a name or a path that only looks like a time
            return found[0]

    return Markup(UTC_TIME.sub(local, html))


def excerpt(item: ItemView) -> str:
    """Gives the start of an inbox item as plain text. For a failure, that is its reason, the advice and the error."""
    text = item.body[:600]
    if (reason := item.failure_reason) and item.kind is not InboxKind.AGENT_BLOCKED:
        text = f"{words(reason)}. {ADVICE[reason]}\n\n{fenced(item.error[:600]) if item.error else ''}"
    return (prose(text) if item.kind in HOLDS else markdown(text)).striptags()


def when(moment: datetime | None, seconds: bool = False) -> Markup:
    if moment is None:
        return Markup()
    local, today = moment.astimezone(ZONE.get()), datetime.now(ZONE.get()).date()
    day = "" if local.date() == today else f"%b {local.day}{' %Y' * (local.year != today.year)}, "
    shown = f"{day}%H:%M{':%S' * seconds}"
    return Markup(local.strftime(f'<time datetime="%Y-%m-%dT%H:%M:%S%z" title="%A %Y-%m-%d %H:%M:%S">{shown}</time>'))


def took(start: datetime | None, end: datetime | None) -> Markup:
    """Shows the time from start to end. With no end, a script keeps it counting."""
    if start and end:
        return Markup(show_duration(max(0, (end - start).total_seconds())))
    return Markup(f'<span data-since="{start.timestamp():.0f}" data-keep></span>' if start else "")


def compact(number: float) -> str:
    """Shortens a count. It rounds before it chooses the unit, so that 999,960 is 1M."""
    for size, unit in ((1, ""), (1e3, "k"), (1e6, "M")):
        if (rounded := round(number / size, 1 if unit else 0)) < 1000:
            return f"{rounded:g}{unit}"
    return f"{round(number / 1e9, 1):,g}B"


def short_path(text: str) -> str:
    return re.sub(rf"(?<!\S){re.escape(os.path.expanduser('~'))}/", "~/", text)


def decoded(value: Any) -> Any:
    return msgspec.json.decode(value) if isinstance(value, msgspec.Raw) else value


FILTERS: dict[str, Any] = {
    "command_line": lambda command: as_typed(command or ()),
    "compact": compact,
    "cost": lambda sums: cost_sum(sums.cost_usd, sums.runs_without_cost),
    "counted": count,
    "decoded": decoded,
    "dollars": dollars,
    "duration": show_duration,
    "excerpt": excerpt,
    "field_of": lambda name, record: getattr(record, name) or 0,
    "fits_lines": lambda items: all(item and item == item.strip() and "\n" not in item for item in items),
    "gist": gist,
    "json": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    "linked": linked,
    "local_input": lambda moment: f"{moment.astimezone(ZONE.get()):%Y-%m-%dT%H:%M}" if moment else "",
    "local_times": lambda text: with_local_times(text, ZONE.get()),
    "markdown": markdown,
    "number": "{:,}".format,
    "path_of": path_of,
    "prose": prose,
    "short_path": short_path,
    "took": took,
    "uncoloured": uncoloured,
    "visible": visible,
    "when": when,
    "words": words,
}
