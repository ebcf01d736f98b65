"""The `issue compare` and `issue pick` commands."""

import click

from multica_local.cli import params
from multica_local.cli.base import command, connect
from multica_local.cli.client import Json
from multica_local.cli.printing.diffs import print_diff
from multica_local.cli.printing.questions import print_question
from multica_local.cli.printing.tasks import changes, verdict, why_waiting
from multica_local.cli.printing.terminal import say, show, table
from multica_local.model.durations import show_duration
from multica_local.model.text import cost_sum


@command()
@params.issue_argument
@click.option("--diff", "with_diffs", is_flag=True, help="Also print each one's diff.")
def compare(issue: str, with_diffs: bool) -> None:
    """Set an issue's candidates side by side, best first.

    Examples:
        multica-local issue compare MUL-1
        multica-local issue compare MUL-1 --diff
    """
    client = connect()
    found = client.get("issues", issue, "compare")
    for each in found["candidates"] if with_diffs else ():
        task = each["workspace"]["task_id"]
        each["diff"] = task and client.get("issues", issue, "diff", task=task)
    show(found, _print_comparison)


@command()
@params.issue_argument
@click.argument("candidate", metavar="AGENT|TASK")
def pick(issue: str, candidate: str) -> None:
    """Make one candidate the issue's work. Comments go on in its session, and any other that still runs is stopped.

    Examples:
        multica-local issue pick MUL-1 codex
        multica-local issue pick MUL-1 T-2
    """
    found = connect().post("issues", issue, "pick", body={"candidate": candidate})
    message = f"Picked the work of {found['assignee']} for {found['id']} ({found['status']})."
    if found["worktree"] and found["worktree"]["queued"]:
        message += " It is approved, so `auto_merge` has put it in the merge queue."
    show(found, f"{message} The others are kept until it closes.")


def _print_comparison(found: Json) -> None:
    issue = found["issue"]
    headings = ["AGENT", "TASK", "STATUS", "CHECK", "VERDICT", "CHANGES", "TIME", "COST", "DEV"]
    table(
        headings,
        map(_row, found["candidates"]),
        "No candidates.",
        optional=("CHECK", "VERDICT", "CHANGES", "COST", "DEV"),
    )
    for each in (each for each in found["candidates"] if each["task"]):
        task = each["task"]
        say(f"\n{each['agent']} ({task['id']})", bold=True)
        say((each["summary"] or "It has given no answer.").strip())
        if why := why_waiting(task) or task["advice"]:
            say(why, dim=True)
        if each["question"]:
            print_question(each["question"], issue["id"])
        if each.get("diff"):
            print_diff(each["diff"])
        else:
            for file in each["files"]:
                say(f"  {' '.join(file['path'].splitlines())}  +{file['added']:,} -{file['removed']:,}", dim=True)
    if issue["candidates"]:
        say(f"\nTo choose one: multica-local issue pick {issue['id']} AGENT|TASK", dim=True)


def _row(each: Json) -> list[object]:
    task, workspace, cost = each["task"], each["workspace"], each["usage"]["cost_usd"]
    stand_in = f", by {task['agent']}" if task and task["stands_in_for"] else ""
    status = "discarded" if each["dropped"] else "asks" if each["question"] else task and task["status"]
    return [
        each["agent"] + stand_in + (" (picked)" if each["picked"] else ""),
        task and task["id"],
        status or "not started",
        workspace["check"],
        verdict(workspace),
        changes(workspace["diffstat"]),
        show_duration(each["seconds"]) if each["seconds"] else None,
        None if cost is None else cost_sum(cost, each["runs_without_cost"]),
        workspace["dev"]["url"],
    ]
