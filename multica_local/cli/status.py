import click

from multica_local.cli.base import command, connect, group, wants_json
from multica_local.cli.client import Client, Json
from multica_local.cli.printing import reviewed
from multica_local.cli.sizes import show_disk
from multica_local.cli.terminal import fields, say, show, warn


@command()
def status() -> None:
    """Show what is running, what is waiting, what is amiss, and what finished since you last looked.

    Examples:
        multica-local status
        multica-local status --output json
    """
    client = connect()
    state = client.get("status")
    show(state, print_status)
    if not wants_json():
        print_finished(client, state)


@group()
def runtime() -> None:
    """Stop and start the claiming of tasks.

    Examples:
        multica-local runtime pause
        multica-local runtime resume
    """


@runtime.command()
def pause() -> None:
    """Start no more tasks. Those that are running go on.

    Examples:
        multica-local runtime pause
    """
    show(
        connect().post("runtime", "pause"),
        "Paused. Runs go on, and nothing new starts until `runtime resume`.",
    )


@runtime.command()
def resume() -> None:
    """Start tasks again.

    Examples:
        multica-local runtime resume
    """
    show(connect().post("runtime", "resume"), "Resumed.")


@runtime.command()
@click.argument("tool", required=False)
def lift(tool: str | None) -> None:
    """Stop waiting for a usage limit to reset, say after buying more: that of TOOL, or of all.

    Examples:
        multica-local runtime lift claude
    """
    lifted = connect().post("runtime", "lift", body={"tool": tool})
    show(lifted, f"Lifted: {', '.join(hold['tool'] for hold in lifted)}." if lifted else "No tool was held.")


def print_finished(client: Client, state: Json) -> None:
    """That counts as a look, so the next one starts from here."""
    if not state["finished"]:
        return
    say("\nFinished since you last looked", bold=True)
    for run in reversed(state["finished"]):
        failed = run["status"] != "completed"
        outcome = ", ".join(
            filter(None, ((run["failure_reason"] or run["status"]).removeprefix("agent_error."), reviewed(run)))
        )
        say(f"  {run['task_id']}  {run['issue_id'] or 'autopilot'}  {run['title']}")
        say(f"    {outcome}", fg="red" if failed else "green")
    if state["finished_total"] > len(state["finished"]):
        say("  Earlier ones finished too. `multica-local task list` has them all.", dim=True)
    client.post("status", "look", body={"through": state["finished"][0]["task_id"]})


def print_status(state: Json) -> None:
    waiting = {
        "queued": state["tasks"]["queued"],
        "for a directory": state["tasks"]["waiting_local_directory"],
        "due later": state["tasks"]["deferred"],
    }
    holders = [f"{run['task_id']}  {run['issue_id']}  {run['agent']}  {run['directory']}" for run in state["holders"]]
    fields(
        {
            "Runtime": state["state"],
            "Server": f"{state['url']} (pid {state['pid']}, version {state['version']})",
            "Home": state["home"],
            "Agents": ", ".join(state["agents"]) or "none",
            "Running": "\n".join([f"{len(holders)} of {state['slots']} slots", *holders]),
            "Waiting": ", ".join(f"{count:,} {why}" for why, count in waiting.items() if count) or "nothing",
            "Disk": show_disk(state["disk"]),
            "Inbox": (state["unread"] and f"{state['unread']:,} unread") or None,
        }
    )
    warn(state["notices"])
