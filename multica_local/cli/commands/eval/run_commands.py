"""The `eval run` and `eval stop` commands."""

import os
import shlex
import sys

import click

from multica_local.cli import params
from multica_local.cli.background_server import connect_or_start
from multica_local.cli.base import command, connect, wants_json
from multica_local.cli.client import Client, Json
from multica_local.cli.commands.eval import stored_suite
from multica_local.cli.printing.terminal import say, show, warn
from multica_local.cli.user_input import absolute
from multica_local.config.executable import raise_on_interrupt
from multica_local.model.errors import Invalid
from multica_local.model.text import dollars

INTERRUPTED = 130
suite_argument = click.argument("suite", type=params.PATH)


@command()
@suite_argument
@click.option("--agent", "agents", type=params.AGENT, multiple=True, required=True, help="Who gets it. Repeatable.")
@click.option("--repeat", type=int, default=1, help="How often each agent gets each case. [1]")
@click.option("--max-dollars", type=float, help="Start no case that is likely to pass this.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@click.option("--dry-run", is_flag=True, help="Only say how many runs it takes, and their likely cost.")
@click.option("--no-wait", is_flag=True, help="Return once it has started.")
def run(
    suite: str, agents: tuple[str, ...], repeat: int, max_dollars: float | None, yes: bool, dry_run: bool, no_wait: bool
) -> None:
    """Give each case of SUITE to each agent, below all other work. A result is reused while nothing has changed.

    It starts the server if need be. Ctrl-C stops it as `eval stop` does; closing the terminal does not.
    The exit code is 1 if it was stopped, or if every case was left out.

    Examples:
        multica-local eval run suite.toml --agent builder --agent codex
        multica-local eval run suite.toml --agent builder --repeat 3 --max-dollars 20 --yes
    """
    body = {"suite": absolute(suite), "agents": agents, "repeat": repeat, "max_dollars": max_dollars}
    client = connect_or_start()
    plan = client.post("evals", "plan", body=body)
    if dry_run:
        return show(plan, _print_plan)
    _print_plan(plan)
    if plan["runs"] and not yes:
        _ask()
    raise_on_interrupt()
    progress = client.post("evals", body=body)
    if no_wait:
        return show(progress, _print_progress)
    try:
        progress = _follow(client, progress["id"])
    except KeyboardInterrupt:
        show(client.post("evals", str(progress["id"]), "stop"), _print_stop)
        sys.exit(INTERRUPTED)
    warn(filter(None, [progress["stop_cause"]]))
    report = client.get("evals", str(progress["id"]), "report", agents=",".join(progress["agents"]))
    show(progress | {"report": report}, _print_report)
    is_all_left_out = progress["left_out"] and not progress["solved"] + progress["failed"]
    sys.exit(1 if progress["state"] == "stopped" or is_all_left_out else 0)


@command()
@suite_argument
@click.option("--now", is_flag=True, help="Cancel even the cases that are begun.")
def stop(suite: str, now: bool) -> None:
    """Stop the run of SUITE. Each agent still finishes the cases that any of them has begun, so they stay equal.

    Examples:
        multica-local eval stop suite.toml
    """
    client = connect()
    show(client.post("evals", stored_suite.suite_id(client, suite), "stop", body={"now": now}), _print_stop)


def _ask() -> None:
    if not sys.stdin.isatty():
        raise Invalid("Nothing was started, since there is no terminal in which to ask.", "yes", hint="Add --yes.")
    click.confirm("Start?", abort=True, err=True)


def _follow(client: Client, suite_id: int) -> Json:
    """Prints each step of a suite's run until it ends. The stream opens first, so that no event is missed."""
    told = None
    with client.events(brief="true") as events:
        while True:
            progress = client.get("evals", str(suite_id), "progress")
            if (news := (progress["remaining"], progress["waiting_reason"])) != told:
                _print_progress(progress)
                told = news
            if progress["state"] in ("stopped", "finished"):
                return progress
            next(event for event in events if event["type"] in ("eval", "task", "reset"))


def _print_plan(plan: Json) -> None:
    size, *costs = plan["summary"]
    say(size, bold=True, err=wants_json())
    for cost in costs:
        say(f"  {cost}", err=wants_json())
    warn(plan["notices"])


def _print_progress(progress: Json) -> None:
    done = f"{progress['total'] - progress['remaining']}/{progress['total']}"
    tally = f"{progress['solved']} solved, {progress['failed']} failed, {progress['left_out']} left out"
    spent = f", {dollars(progress['spent_usd'])} spent" if progress["spent_usd"] else ""
    say(f"{done}: {tally}{spent}. {progress['waiting_reason'] or ''}".rstrip(), dim=True, err=wants_json())


def _print_stop(progress: Json) -> None:
    _print_progress(progress)
    if progress["state"] == "stopping":
        say(f"The begun cases finish in the server. To cancel them: multica-local eval stop {_named(progress)} --now")
    else:
        say(f"It has {progress['state']}. The results so far are kept.")


def _print_report(ended: Json) -> None:
    from multica_local.cli.printing.eval_report import print_report

    say()
    print_report(ended["report"])


def _named(progress: Json) -> str:
    return shlex.quote(min(progress["path"], os.path.relpath(progress["path"]), key=len))
