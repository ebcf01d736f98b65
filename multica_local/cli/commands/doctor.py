"""The `doctor` command, which reports on the tools and the set-up."""

import sys

from multica_local.cli.base import command, connect
from multica_local.cli.client import Json
from multica_local.cli.printing.status import print_offers
from multica_local.cli.printing.terminal import say, show, table


@command()
def doctor() -> None:
    """Check each tool: its path, version, sandbox and login, and any API key that would beat your subscription.

    If a server is running, it checks with that server's environment. The exit code is 1 if an agent cannot run,
    unless it was only found on PATH and no work needs it.

    Examples:
        multica-local doctor
    """
    report = connect(or_offline=True).get("doctor")
    show(report, _print_report)
    sys.exit(0 if report["healthy"] else 1)


def _print_report(report: Json) -> None:
    found = [row for row in report["tools"] if row["path"] or row["agent"]]
    keys = ("provider", "agent", "version", "support", "sandbox", "path")
    headings = ["TOOL", "AGENT", "VERSION", "SUPPORT", "SANDBOX", "PATH"]
    table(headings, ([row[key] or "-" for key in keys] for row in found), "No tool was found.")
    if absent := [row for row in report["tools"] if row not in found]:
        say()
        table(["NOT INSTALLED", "TO INSTALL"], ([row["provider"], _how_to_get(row)] for row in absent), "")
    say(f"\n{report['sockets']}")
    print_offers(report["offers"])
    for row in found:
        for problem in row["problems"]:
            if row["in_use"]:
                say(f"\n{row['agent']}: {problem['text']}", fg="red" if problem["stops_runs"] else "yellow")
            elif row["agent"]:
                say(f"\nBefore you use {row['agent']}: {problem['text']}", dim=True)
    for problem in report["problems"]:
        say(f"\n{problem}", fg="red")


def _how_to_get(row: Json) -> str:
    return f"{row['install']}{'' if row['tested_with'] else ' (not yet run against the real tool)'}"
