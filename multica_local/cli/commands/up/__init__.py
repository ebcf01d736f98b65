"""The `up` command, which starts the server."""

import os

import click

from multica_local.cli.background_server import start_detached
from multica_local.cli.base import command, connect, home
from multica_local.cli.browser import open_pages
from multica_local.cli.gc_pause import gc_paused
from multica_local.cli.printing.status import print_status
from multica_local.cli.printing.terminal import show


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
@click.option("--dispatch-timeout", metavar="TIME", help="The longest that preparing a run may take. [5m]")
@click.option("--queued-timeout", metavar="TIME", help="The longest wait while paused or down. [2h]")
@click.option("--detached", is_flag=True, hidden=True)
def up(port: int | None, config: str | None, detach: bool, detached: bool, no_open: bool, **limits: str | None) -> None:
    """Start the server, which runs the tasks. Ctrl-C stops it, and the next start resumes its runs.

    Examples:
        multica-local up
        multica-local up --detach --max-concurrent-tasks 2
    """
    overrides = {key: value for key, value in limits.items() if value is not None}
    config = config and os.path.abspath(os.path.expanduser(config))
    if detach:
        flags = {"port": port, "config": config, **overrides}
        start_detached([f"--{key.replace('_', '-')}={value}" for key, value in flags.items() if value is not None])
        show(connect().get("status"), print_status)
        open_pages(connect(), launch=not no_open)
    else:
        with gc_paused():
            from multica_local.cli.commands.up.foreground import serve
        serve(home(), config, port, overrides, detached, not no_open)
