"""The `autopilot` commands: define, trigger and pause autopilots, and list their firings."""

import sys
from datetime import datetime
from typing import IO, Any

import click

from multica_local.cli import params, user_input
from multica_local.cli.base import connect, group
from multica_local.cli.client import Json
from multica_local.cli.commands._config_entries import readable, remove_entry
from multica_local.cli.printing.terminal import fields, say, show, table, warn
from multica_local.model.enums import AutopilotMode, OnMissedTick, Priority
from multica_local.model.local_times import local_time

name_argument = click.argument("autopilot", type=params.AUTOPILOT)


@group()
def autopilot() -> None:
    """Start work on a schedule, when files change, or when a webhook is called.

    Examples:
        multica-local autopilot create deps --assignee claude --project api --cron @weekly --prompt "Update the deps."
        multica-local autopilot runs deps
    """


autopilot_options = params.combine_options(
    click.option("--assignee", type=params.ASSIGNEE, help="An agent or a squad."),
    params.text_options("prompt", "What to do at each firing."),
    click.option("--project", type=params.PROJECT, help="Where it works. [a new directory each time]"),
    click.option("--mode", type=params.OneOf(AutopilotMode), help="[create_issue]"),
    click.option("--title", help="Of each issue. It may hold {{date}}."),
    click.option("--priority", type=params.OneOf(Priority), help="Of its issues. [none]"),
    click.option("--when", metavar="COMMAND", help="Skip a firing unless this shell command succeeds."),
    click.option("--cron", metavar="LINE", help='Such as "0 9 * * 1-5" or @daily.'),
    click.option("--timezone", metavar="ZONE", help="Such as Europe/Paris. [this computer's]"),
    click.option("--missed", type=params.OneOf(OnMissedTick), help="For ticks missed while asleep or down. [fire]"),
    click.option("--watch", multiple=True, metavar="GLOB", help="Fire when these files change. Repeatable."),
    click.option("--debounce", metavar="TIME", help="How long changed files must be at rest. [2s]"),
    click.option("--webhook/--no-webhook", default=None, help="Fire on a POST to a secret address."),
    click.option("--secret", help="The key of X-Hub-Signature-256, best as '${VARIABLE}'."),
    click.option("--event", "events", multiple=True, help="Fire only for this event. Repeatable."),
)


@autopilot.command()
@click.argument("name")
@autopilot_options
def create(**options: Any) -> None:
    """Add an autopilot.

    Examples:
        multica-local autopilot create triage --assignee claude --cron "0 9 * * 1-5" --prompt "Sort the new bugs."
        multica-local autopilot create specs --assignee codex --project api --watch "specs/**/*.md" --prompt-file p.md
    """
    show(connect().post("autopilots", body=_body(**options)), _print_autopilot)


@autopilot.command("list")
def list_autopilots() -> None:
    """List the autopilots, each with its triggers and next times.

    Examples:
        multica-local autopilot list
    """

    def for_people(found: Json) -> None:
        if not found:
            say("No autopilots. `autopilot create` makes one.")
        for index, row in enumerate(found):
            say(f"{chr(10) if index else ''}{row['name']}", bold=True)
            fields(_summary(row) | {"Webhook": "on" if row["webhook_url"] else None})

    show(connect().get("autopilots"), for_people)


@autopilot.command()
@name_argument
def get(autopilot: str) -> None:
    """Show an autopilot, with its webhook's secret address.

    Examples:
        multica-local autopilot get triage
    """
    show(connect().get("autopilots", autopilot), _print_autopilot)


@autopilot.command()
@name_argument
@autopilot_options
def update(autopilot: str, **options: Any) -> None:
    """Change an autopilot. An empty value removes a setting.

    Examples:
        multica-local autopilot update triage --cron "30 8 * * 1-5"
    """
    body = user_input.some(_body(**options))
    show(connect().call("PUT", "autopilots", autopilot, body=body), _print_autopilot)


@autopilot.command()
@name_argument
@params.yes_option
def delete(autopilot: str, yes: bool) -> None:
    """Remove an autopilot. Its issues stay, and a run under way goes on.

    Examples:
        multica-local autopilot delete triage
    """
    remove_entry(connect(), "autopilot", autopilot, yes)


@autopilot.command()
@name_argument
def trigger(autopilot: str) -> None:
    """Fire an autopilot now, even while it is paused.

    Examples:
        multica-local autopilot trigger triage
    """
    run = connect().post("autopilots", autopilot, "trigger")
    started = f"Started {run['issue_id'] or run['task_id']}. To watch it: multica-local task logs -f {run['task_id']}"
    show(run, started if run["task_id"] else f"{run['status'].capitalize()}. {run['error'] or run['failure_reason']}")
    sys.exit(1 if run["status"] == "failed" else 0)


@autopilot.command()
@name_argument
def pause(autopilot: str) -> None:
    """Keep an autopilot's triggers from firing it.

    Examples:
        multica-local autopilot pause triage
    """
    show(connect().post("autopilots", autopilot, "pause"), "Paused.")


@autopilot.command()
@name_argument
def resume(autopilot: str) -> None:
    """Let an autopilot's triggers fire it again.

    Examples:
        multica-local autopilot resume triage
    """
    show(connect().post("autopilots", autopilot, "resume"), lambda found: fields(_summary(found)))


@autopilot.command()
@name_argument
def rotate(autopilot: str) -> None:
    """Give an autopilot's webhook a new address. The old one stops working.

    Examples:
        multica-local autopilot rotate triage
    """
    found = connect().post("autopilots", autopilot, "rotate")
    show(found, found["webhook_url"])


@autopilot.command()
@name_argument
@params.paged
def runs(autopilot: str, **query: int) -> None:
    """Show an autopilot's latest firings, also the skipped ones.

    Examples:
        multica-local autopilot runs triage
    """

    def for_people(found: Json) -> None:
        keys = ("source", "status", "issue_id", "task_id", "failure_reason")
        rows = ([local_time(run["scheduled_at"] or run["created_at"]), *(run[key] for key in keys)] for run in found)
        table(["TIME", "SOURCE", "STATUS", "ISSUE", "TASK", "WHY"], rows, "It has not fired yet.")

    show(connect().get("autopilots", autopilot, "runs", **query), for_people)


def _body(text: str | None, file: IO[bytes] | None, stdin: bool, **options: Any) -> Json:
    return user_input.settings(prompt=user_input.text_from(text, file, stdin), **options)


def _summary(found: Json) -> dict[str, object]:
    times = (datetime.fromisoformat(at).astimezone().strftime("%a %d %b %Y %H:%M %Z") for at in found["next_times"])
    last = found["last_run"]
    return {
        "State": "paused" if found["paused"] else "on",
        "Does": f"{found['mode']} for {found['assignee']}" + (f", in {found['project']}" if found["project"] else ""),
        "Schedule": found["schedule"],
        "Next": None if found["paused"] else "\n".join(times),
        "Watches": "  ".join(found["watch"]),
        "Problem": found["problem"],
        "Waiting": found["waiting"] or None,
        "Last run": last
        and f"{local_time(last['created_at'])}  {last['status']}  {last['failure_reason'] or ''}".strip(),
    }


def _print_autopilot(found: Json) -> None:
    say(found["name"], bold=True)
    shown_above = ("assignee", "project", "mode", "timezone", "watch", "webhook")
    rest = {key.capitalize(): value for key, value in readable(found["settings"]).items() if key not in shown_above}
    fields(_summary(found) | {"Webhook": found["webhook_url"]} | rest)
    if not (found["schedule"] or found["watch"] or found["webhook_url"]):
        warn([f"It has no trigger, so only `multica-local autopilot trigger {found['name']}` fires it."])
