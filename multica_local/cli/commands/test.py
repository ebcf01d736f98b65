"""The `test` command, which runs scenario files."""

import json
import sys
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING

import click

from multica_local.cli.base import command, home, unwind_on_signals, wants_json
from multica_local.cli.printing.terminal import say
from multica_local.model.text import count

if TYPE_CHECKING:
    from multica_local.testing.scenarios.runner import Result

LABELS = {"passed": ("PASS", "green"), "failed": ("FAIL", "red"), "not_checked": ("NOT CHECKED", "yellow")}


def _print_schema(ctx: click.Context, param: click.Parameter, wanted: bool) -> None:
    if wanted:
        from multica_local.testing.scenarios.schema import json_schema

        click.echo(json.dumps(json_schema(), indent=2))
        ctx.exit()


@command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The configuration to test. [the multica.toml beside or above each scenario, else the home's]",
)
@click.option("--real-tools", is_flag=True, help="Drive the configured AI tools, against a scripted model.")
@click.option("--run-recorded", is_flag=True, help="Run the commands of an exported scenario, and not just show them.")
@click.option("--timeline", is_flag=True, help="Show what happened in the scenarios that pass, too.")
@click.option("--junit", "report", type=click.Path(dir_okay=False, path_type=Path), help="Write JUnit XML here.")
@click.option(
    "--schema",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_schema,
    help="Print the JSON Schema of a scenario file.",
)
def test(
    paths: tuple[Path, ...],
    config: Path | None,
    real_tools: bool,
    run_recorded: bool,
    timeline: bool,
    report: Path | None,
) -> None:
    """Test your agents' configuration with scenarios: no key, no network and no cost.

    A PATH is a scenario file, or a folder that is searched for *.scenario.toml.

    Examples:
        multica-local test scenarios/
        multica-local test scenarios/ --real-tools --junit report.xml
        multica-local test replay.scenario.toml --config ~/.multica-local/multica.toml --timeline
    """
    import msgspec

    from multica_local.model.junit import junit
    from multica_local.testing.scenarios.junit import junit_cases
    from multica_local.testing.scenarios.runner import Options, play
    from multica_local.testing.scenarios.schema import find

    unwind_on_signals()
    options, results = Options(home(), config, real_tools, run_recorded), []
    for path in find(paths):
        results.append(play(path, options))
        if not wants_json():
            _print_result(results[-1], timeline)
    if report:
        report.parent.mkdir(parents=True, exist_ok=True)
        report.write_text(junit({"multica-local": [*junit_cases(results)]}), "utf-8")
    if wants_json():
        click.echo(json.dumps(msgspec.to_builtins(results), indent=2))
    else:
        _print_totals(results)
    if any(result.failures for result in results):
        sys.exit(1)
    if all(result.status == "not_checked" for result in results) and any(result.not_checked for result in results):
        say("No expectation could be checked. Add --real-tools, or expect more.", fg="red", err=True)
        sys.exit(1)


def _print_result(result: "Result", with_timeline: bool) -> None:
    label, colour = LABELS[result.status]
    say(f"{label}  {result.name}  ({result.file}, {result.seconds:.2f} s)", fg=colour)
    if result.failures and result.config:
        say(f"  with {result.config}", dim=True)
    for finding in result.failures:
        say(indent(str(finding), "  "))
    for finding in result.not_checked:
        say(f"  not checked: {finding}", fg="yellow")
    if result.timeline and (result.failures or with_timeline):
        say("\n    ".join(["  timeline", *result.timeline]) + "\n", dim=True)


def _print_totals(results: list["Result"]) -> None:
    passed, failed = (sum(result.status == status for result in results) for status in ("passed", "failed"))
    unchecked = sum(len(result.not_checked) for result in results)
    more = f", {count(unchecked, 'thing')} not checked" if unchecked else ""
    colour = "red" if failed else "green" if passed == len(results) else "yellow"
    say(f"\n{passed} passed, {failed} failed{more}", fg=colour, bold=True)
