"""Prints the server's state."""

from multica_local.cli.client import Client, Json
from multica_local.cli.printing.tasks import reviewed
from multica_local.cli.printing.terminal import fields, say, warn
from multica_local.model.local_times import local_time, with_local_times


def print_finished(client: Client, state: Json) -> None:
    """Prints the runs that finished since the user last looked. This counts as a look, so the next list starts here."""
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
        "for a predecessor": state["waiting_issues"],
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
            "Windows": "\n".join(map(_window, state["windows"])) or None,
            "Disk": _disk(state["disk"]),
            "Inbox": (state["unread"] and f"{state['unread']:,} unread") or None,
        }
    )
    warn(map(with_local_times, state["notices"]))


def print_offers(offers: Json) -> None:
    for offer in offers:
        say(f"{offer['provider']} is installed, and has no agent. To add one: {offer['command']}")


def show_size(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1000:
            return f"{size:.{int(size < 10 and unit != 'B')}f} {unit}"
        size /= 1024
    return f"{size:,.1f} TiB"


def _window(window: Json) -> str:
    used = f"{window['used_percent']:.0f}% used, resets {local_time(window['resets_at'])}"
    return f"{window['label']}  {window['name']}  {used}"


def _disk(use: Json) -> str:
    others = "other files being counted" if use["files"] is None else f"{show_size(use['files'])} of other files"
    return f"{show_size(use['database'])} database, {others}, {show_size(use['free'])} free"
