"""The usage report."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta

from msgspec import Struct, field
from msgspec.json import decode

from multica_local.config.real_paths import real_folder
from multica_local.model.enums import Grouping
from multica_local.model.errors import Invalid
from multica_local.model.times import check_days
from multica_local.store import usage
from multica_local.work.context import Context

USUAL_DAYS = 30


class Totals(Struct, kw_only=True):
    """Sums over tasks. `cost_usd` sums the runs that reported a cost, and is null if none did."""

    tasks: int = 0
    runs: int = 0  # the tasks whose tool started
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

    def add(self, sums: Sequence[float], failures: Iterable[dict[str, int]]) -> None:
        """Adds sums that are in the order of `usage.SUMS`."""
        tasks, runs, completed, failed, cancelled, seconds, tokens_in, tokens_out, read, written, cost, with_cost = sums
        self.tasks += int(tasks)
        self.runs += int(runs)
        self.completed += int(completed)
        self.failed += int(failed)
        self.cancelled += int(cancelled)
        self.run_seconds = round(self.run_seconds + seconds, 3)
        self.input_tokens += int(tokens_in)
        self.output_tokens += int(tokens_out)
        self.cache_read_tokens += int(read)
        self.cache_write_tokens += int(written)
        self.runs_without_cost += int(runs - with_cost)
        if with_cost:
            self.cost_usd = round((self.cost_usd or 0) + cost, 9)
        for counts in failures:
            for reason, count in counts.items():
                self.failures[reason] = self.failures.get(reason, 0) + count


class Line(Totals, kw_only=True):
    """One group's sums. `project` is a project's name, else the directory, and null for a managed one."""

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
    """Sums the tasks of a period. Both days are included, and are the computer's own."""
    now = ctx.clock.now()
    check_days(since, until)
    until = until or date.fromtimestamp(now)
    since = since or until - timedelta(USUAL_DAYS - 1)
    if since > until:
        raise Invalid.at("since", f"{since} is after {until}.", hint="Swap the dates.")
    by = list(dict.fromkeys(by))
    rows, width = usage.sums(ctx.db, by, since, until, now), len(by)
    names = _project_names(ctx) if Grouping.PROJECT in by else {}
    lines: dict[tuple[str, ...], Line] = {}
    for row in rows:
        key = tuple(names.get(part, part) for part in row[:width]) if names else row[:width]
        if key not in lines:
            lines[key] = line = Line()
            for name, part in zip(by, key, strict=True):
                setattr(line, name, part or None)
        lines[key].add(row[width:-1], decode(row[-1]))
    total = Totals()
    if rows:
        columns = list(zip(*rows, strict=True))[width:-1]
        total.add([sum(column) for column in columns], (line.failures for line in lines.values()))
    return Report(since, until, by, [lines[key] for key in sorted(lines)], total)


def _project_names(ctx: Context) -> dict[str, str]:
    """The first project of each directory, since an issue may have that directory without naming the project."""
    return {real_folder(project.path): name for name, project in reversed(ctx.config.projects.items())}
