"""The `usage` command, which reports tokens and cost."""

import csv
import sys
from collections.abc import Iterator

import click

from multica_local.cli import params
from multica_local.cli.base import Command, connect, output_format
from multica_local.cli.client import Json
from multica_local.cli.printing.terminal import plain, say, show, table
from multica_local.model.durations import show_duration
from multica_local.model.text import cost_sum

COUNTS = "runs completed failed cancelled run_seconds input_tokens output_tokens cache_read_tokens cache_write_tokens"


class Tabular(Command):
    formats = (*Command.formats, "csv")


@click.command(cls=Tabular)
@click.option("--by", multiple=True, metavar="KEY", help="day, agent or project. Repeatable. [day and agent]")
@click.option("--since", type=params.Day(), help='"2027-01-31", "today" or "7d". [30d]')
@click.option("--until", type=params.Day(), help="The last day to include. [today]")
def usage(by: tuple[str, ...], since: str | None, until: str | None) -> None:
    """Report tokens, cost, run time and failures.

    Examples:
        multica-local usage
        multica-local usage --by project --since 7d
        multica-local usage --by day --by agent --output csv > usage.csv
    """
    report = connect().get("usage", by=",".join(by) or None, since=since, until=until)
    if output_format() == "csv":
        csv.writer(sys.stdout, lineterminator="\n").writerows(_csv_rows(report))
    else:
        show(report, _print_report)


def _print_report(report: Json) -> None:
    keys = report["by"]
    headings = [*map(str.upper, keys), "TASKS", "RUNS", "FAILED", "TIME", "IN", "OUT", "CACHED", "COST"]
    rows = [[*(row[key] or "-" for key in keys), *_figures(row)] for row in report["rows"]]
    if len(rows) > 1:
        rows.append(["Total", *[""] * (len(keys) - 1), *_figures(report["total"])])
    table(headings, rows, f"No runs from {report['since']} to {report['until']}.")
    if failures := report["total"]["failures"]:
        say()
        table(["FAILURES", "REASON"], sorted(((count, why) for why, count in failures.items()), reverse=True), "")


def _figures(row: Json) -> list[str]:
    tokens = (row["input_tokens"], row["output_tokens"], row["cache_read_tokens"] + row["cache_write_tokens"])
    return [
        *(f"{row[key]:,}" for key in ("tasks", "runs", "failed")),
        show_duration(row["run_seconds"]),
        *(f"{n:,}" for n in tokens),
        cost_sum(row["cost_usd"], row["runs_without_cost"]),
    ]


def _csv_rows(report: Json) -> Iterator[list[object]]:
    """Turns the report into CSV rows. An unknown cost is an empty cell."""
    columns = [*COUNTS.split(), "cost_usd", "runs_without_cost"]
    reasons = sorted(report["total"]["failures"])
    yield [*report["by"], *columns, *reasons]
    for row in report["rows"]:
        names = (_escape_formula(row[key] or "") for key in report["by"])
        yield [*names, *(row[key] for key in columns), *(row["failures"].get(reason, 0) for reason in reasons)]


def _escape_formula(text: str) -> str:
    """Escapes a cell that starts like a formula, which a spreadsheet would run."""
    text = plain(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
