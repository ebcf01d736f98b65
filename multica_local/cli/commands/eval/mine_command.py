"""`eval mine`, which finds a suite's cases in a project's history."""

from collections import Counter
from contextlib import suppress
from typing import Any

import click

from multica_local.cli import params, user_input
from multica_local.cli.base import command, connect, unwind_on_signals
from multica_local.cli.client import Json
from multica_local.cli.printing.terminal import say, show
from multica_local.model.errors import Problem
from multica_local.model.text import count

NO_CANDIDATES = {"no_tests": "without tests", "no_code": "with only tests", "no_parent": "with no parent"}


@command()
@click.argument("suite", type=params.PATH)
@click.option("--project", type=params.PROJECT, help="Whose history to read. A new suite needs it.")
@click.option("--test", metavar="COMMAND", help="Runs the test {files}, or their {dirs}. A new suite needs it.")
@click.option("--test-files", multiple=True, metavar="GLOB", help="What it runs. Repeatable. [the runner's usual]")
@click.option("--test-support", multiple=True, metavar="GLOB", help="The tests' helpers and data. Repeatable.")
@click.option("--timeout", metavar="TIME", help="For each run of the test command. [5m]")
@click.option("--branch", help="Whose history to read. [HEAD]")
@click.option("--since", type=params.Day(), help='Only commits from this day on: "2027-01-31" or "500d".')
@click.option("--max-commits", type=int, help="Read only this many, the newest. [2000]")
@click.option("--max-files", type=int, help="Drop a change of more files, besides tests. [20]")
@click.option("--max-lines", type=int, help="Drop a change of more lines in those. [1000]")
@click.option("--max-cases", type=int, help="Stop once the suite has this many.")
@click.option("--jobs", type=int, help="How many commits to test at once. [one a core]")
@click.option("--again", is_flag=True, help="Test anew the commits that were dropped earlier.")
def mine(suite: str, **options: Any) -> None:
    """Find past changes whose tests fail before them and pass after, and add them to the TOML file SUITE.

    It needs no model. Ctrl-C keeps what was found, and the next time it goes on from there.

    Examples:
        multica-local eval mine suite.toml --project api --test 'pytest {files}' --since 500d
        multica-local eval mine suite.toml --project cli --test 'go test -count=1 {dirs}' --max-cases 30
        multica-local eval mine suite.toml
    """
    where = {"path": user_input.absolute(suite)}
    body = where | {key: value for key, value in options.items() if value not in (None, ())}
    client, progress = connect(or_offline=True, stored=True), _Progress()
    unwind_on_signals()
    try:
        client.stream("evals", "mine", body=body, on_event=progress.take)
    except KeyboardInterrupt:
        with suppress(Problem):
            client.post("evals", "mine", "stop", body=where)
        say(f"Interrupted. What was found is in {suite}. To go on, run this again.", err=True)
        raise click.Abort from None
    if progress.last["type"] == "error":
        raise Problem.from_json(progress.last)
    if progress.last["type"] != "result":
        raise Problem("The mining ended early.", hint=f"What was found is in {suite}. To go on, run this again.")
    show(progress.last, _print_result)


class _Progress:
    def __init__(self) -> None:
        self.last: Json = {"type": None}
        self._done = self._total = 0
        self._shows_output = True  # until a case is kept, or one failure has been shown

    def take(self, event: Json) -> None:
        if event["type"] == "plan":
            self._total, at_once = event["to_test"], f", {event['jobs']} at a time" if event["jobs"] > 1 else ""
            say(f"Read {count(event['commits'], 'commit')}. Testing {self._total:,}{at_once}.", err=True)
        elif event["type"] == "finding":
            self._done += 1
            say(f"[{self._done}/{self._total}] {_line(event)}", fg="green" if event["case"] else None, err=True)
            if self._shows_output and event["output"]:  # a wrong command should show at once
                say("\n".join(f"    {line}" for line in event["output"].splitlines()[-15:]), dim=True, err=True)
            self._shows_output &= not (event["case"] or event["output"])
        self.last = event


def _line(finding: Json) -> str:
    verdict = "Kept." if finding["case"] else f"Dropped. {finding['reason']}"
    flags = "".join(f" [{flag}]" for flag in finding["flags"])
    return f"{finding['case'] or finding['commit'][:10]}  {finding['title'][:60]}: {verdict}{flags}"


def _print_result(result: Json) -> None:
    dropped = [finding for finding in result["findings"] if finding["dropped"]]
    for finding in dropped:
        if not finding["tested"] and finding["dropped"] not in NO_CANDIDATES:
            say(_line(finding), dim=True)
    times = Counter(finding["dropped"] for finding in dropped)
    if parts := [f"{times[code]:,} {words}" for code, words in NO_CANDIDATES.items() if times[code]]:
        say(f"Commits passed over: {', '.join(parts)}.")
    left = f" {count(result['untested'], 'candidate')} left to test." if result["untested"] else ""
    say(f"{result['path']} has {count(result['cases'], 'case')}, {result['added']:,} new.{left}", bold=True)
    if flagged := sum(bool(finding["flags"]) for finding in result["findings"]):
        say(f"Flags are on {count(flagged, 'case')}. Read each one's statement, and mend it or delete the case.")
    if not result["cases"]:
        say("Check its `test` and `test_files`. Tests run in a clean copy, where `setup` must install what they need.")
        say("They must load the code in that copy, and not an installed version of the project.")
