"""The `eval report` command."""

import sys
from pathlib import Path

import click

from multica_local.cli.base import command, connect, wants_json
from multica_local.cli.commands.eval import stored_suite
from multica_local.cli.params import AGENT, PATH
from multica_local.cli.printing.terminal import show

EXIT_CODES = {"passed": 0, "worse": 4, "incomplete": 5}


@command()
@click.argument("suite", type=PATH)
@click.option("--agent", "agents", type=AGENT, multiple=True, help="Only this agent. Repeatable. [all that ran it]")
@click.option(
    "--baseline", type=AGENT, help="Exit with 4 if an agent is worse than this one, 5 if results are missing."
)
@click.option("--junit", type=click.Path(dir_okay=False, path_type=Path), help="Write JUnit XML here.")
def report(suite: str, agents: tuple[str, ...], baseline: str | None, junit: Path | None) -> None:
    """Report how many cases each agent solved, at what cost, and whether they really differ.

    Examples:
        multica-local eval report api.toml
        multica-local eval report api.toml --baseline builder --junit report.xml
    """
    from multica_local.cli.printing.eval_report import print_report, report_as_junit

    client = connect()
    query = {"agents": ",".join(agents) or None, "baseline": baseline, "outputs": bool(junit or wants_json())}
    answer = client.get("evals", stored_suite.suite_id(client, suite), "report", **query)
    if junit:
        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.write_text(report_as_junit(answer), "utf-8")
    show(answer, print_report)
    if answer["baseline"]:
        sys.exit(EXIT_CODES[answer["baseline"]["verdict"]])
