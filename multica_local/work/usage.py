"""The usage report."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from msgspec import Struct, field

from multica_local.model.errors import Invalid
from multica_local.model.words import Grouping, Status
from multica_local.store import usage
from multica_local.work.context import Context

USUAL_DAYS = 30
COUNTS = ("runs", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


class Totals(Struct):
    """`cost_usd` sums the runs that reported a cost, and is null if none did."""

    runs: int = 0
    completed: int = 0
    failed: int = 0
    cancelled: int = 0
    run_seconds: float = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None
    runs_without_cost: int = 0
    failures: dict[str, int] = field(default_factory=dict)

    def add(self, row: dict[str, Any]) -> None:
        for name in COUNTS:
            setattr(self, name, getattr(self, name) + int(row[name]))
        if row["status"] in (Status.COMPLETED, Status.FAILED, Status.CANCELLED):
            setattr(self, row["status"], getattr(self, row["status"]) + int(row["tasks"]))
        if row["status"] == Status.FAILED:
            self.failures[row["reason"]] = self.failures.get(row["reason"], 0) + int(row["tasks"])
        self.runs_without_cost += int(row["runs"] - row["runs_with_cost"])
        if row["runs_with_cost"]:
            self.cost_usd = round((self.cost_usd or 0) + row["cost_usd"], 9)
        self.run_seconds = round(self.run_seconds + row["run_seconds"], 3)


class Line(Totals):
    """`project` is a project's name, else the directory, and null for a managed one."""

    day: str | None = None
    agent: str | None = None
    project: str | None = None


class Report(Struct):
    since: date
    until: date
    by: list[Grouping]
    rows: list[Line]
    total: Totals


def report(ctx: Context, by: Sequence[Grouping], since: date | None, until: date | None) -> Report:
    """Both days are included, and are the computer's own."""
    now = ctx.clock.now()
    if any(day and not 1971 <= day.year <= 2999 for day in (since, until)):
        raise Invalid("A date is out of range. Use one from 1971 to 2999.")
    until = until or date.fromtimestamp(now)
    since = since or until - timedelta(USUAL_DAYS - 1)
    if since > until:
        raise Invalid(f"since: {since} is after {until}. Swap the dates.")
    by = list(dict.fromkeys(by))
    lines: dict[tuple[str, ...], Line] = defaultdict(Line)
    total = Totals()
    for row in usage.by_reason(ctx.db, by, since, until, now):
        line = lines[tuple(row[key] for key in by)]
        for key in by:
            setattr(line, key, row[key] or None)
        line.add(row)
        total.add(row)
    return Report(since, until, by, list(lines.values()), total)
