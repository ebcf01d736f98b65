import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress

import click

from multica_local.cli.base import command, connect, home
from multica_local.cli.browser import open_pages
from multica_local.cli.client import Client, NoServer
from multica_local.cli.status import print_status
from multica_local.cli.terminal import say, show
from multica_local.config.home import own_command
from multica_local.model.errors import Problem


@command()
@click.option("--port", type=click.IntRange(0, 65535), help="On 127.0.0.1. [7717 if it is free, else any]")
@click.option("--config", type=click.Path(dir_okay=False), help="In place of the home's multica.toml.")
@click.option("--detach", is_flag=True, help="Run in the background.")
@click.option("--no-open", is_flag=True, help="Do not open the browser.")
@click.option("--max-concurrent-tasks", metavar="N", help="Runs at once, of all agents. [8]")
@click.option("--agent-timeout", metavar="TIME", help="The longest run. [0, off]")
@click.option("--idle-watchdog", metavar="TIME", help="The longest silence. [30m]")
@click.option("--tool-watchdog", metavar="TIME", help="The longest silence in a tool call. [2h]")
@click.option("--codex-semantic-inactivity-timeout", metavar="TIME", help="The longest Codex may stall. [10m]")
@click.option("--dispatch-timeout", metavar="TIME", help="The longest wait for a tool to be readied. [5m]")
@click.option("--queued-timeout", metavar="TIME", help="The longest wait while paused or down. [2h]")
@click.option("--detached", is_flag=True, hidden=True)
def up(port: int | None, config: str | None, detach: bool, detached: bool, no_open: bool, **limits: str | None) -> None:
    """Start the server, which runs the tasks. Ctrl-C stops it, and the next start resumes its runs.

    Examples:
        multica-local up
        multica-local up --detach --max-concurrent-tasks 2
    """
    given = {key: value for key, value in limits.items() if value is not None}
    config = config and os.path.abspath(os.path.expanduser(config))
    if detach:
        flags = {"port": port, "config": config, **given}
        start_detached([f"--{key.replace('_', '-')}={value}" for key, value in flags.items() if value is not None])
        show(connect().get("status"), print_status)
        open_pages(connect(), launch=not no_open)
    else:
        from multica_local.cli.serving import serve

        serve(home(), config, port, given, detached, not no_open)


@command()
@click.option("--drain", is_flag=True, help="Let the runs finish first.")
def down(drain: bool) -> None:
    """Stop the server. Its runs are ended, and resume at the next `up`.

    Examples:
        multica-local down
        multica-local down --drain
    """
    state = connect().post("runtime", "stop", body={"drain": drain})
    if drain and state["holders"]:
        say(f"Waiting for {', '.join(run['issue_id'] for run in state['holders'])} to finish.", err=True)
    home().is_free(wait=True)
    show({"state": "stopped"}, "Stopped.")


def connect_or_start() -> Client:
    with suppress(NoServer):
        return connect()
    # Or else the tasks that wait would start under other settings than they were queued with.
    config = home().last_config.read_text() if home().last_config.exists() else ""
    try:
        start_detached([f"--config={config}"] if config else [])
    except Problem:
        if home().address() is None:  # or else another command started it first
            raise
    say("Started the server in the background. `multica-local down` stops it.", dim=True, err=True)
    return connect()


def start_detached(flags: Sequence[str] = ()) -> None:
    """The child closes its end of the pipe when it is ready, or says on it why it cannot start."""
    argv = [*own_command(), "up", "--detached", f"--home={home().root}", *flags]
    null = subprocess.DEVNULL
    child = subprocess.Popen(argv, stdin=null, stdout=null, stderr=subprocess.PIPE, cwd="/", start_new_session=True)
    assert child.stderr
    with child.stderr:
        complaint = child.stderr.read().decode(errors="replace")
    address = home().address()
    if address is None or "Error: " in complaint:
        child.wait()
        raise Problem(complaint.strip().removeprefix("Error: ") or f"The server did not start. See {home().logs}.")
    child.returncode = 0  # it is meant to outlive us, and Popen would warn of that
