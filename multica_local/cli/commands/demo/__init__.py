"""The `demo` command: a scripted tour of the real engine."""

import json
import shlex
from contextlib import suppress

import click

from multica_local.cli.base import command, unwind_on_signals, wants_json
from multica_local.cli.browser import launch_browser, sign_in_link
from multica_local.cli.client import Client, NoServer
from multica_local.cli.printing.terminal import say


@command()
@click.option("--no-open", is_flag=True, help="Only print the link to the pages.")
@click.option("--exit", "then_exit", is_flag=True, help="End after the tour.")
def demo(no_open: bool, then_exit: bool) -> None:
    """Watch a one-minute tour with scripted agents, then try things yourself.

    It needs no AI tool, key or network. It runs on a temporary home and repository, and leaves nothing behind.

    Examples:
        multica-local demo
        multica-local demo --no-open --exit
    """
    from multica_local.cli.commands.demo.tour import Tour
    from multica_local.testing.demo import BANNER, start_demo

    unwind_on_signals()
    aside = wants_json()
    with suppress(KeyboardInterrupt, NoServer), start_demo(watched=not aside) as running:
        home = running.server.home
        client = Client(running.server.url, home.token.read_text())
        say(BANNER, fg="yellow", bold=True, err=aside)
        if not (no_open or aside):
            launch_browser(sign_in_link(client))
        say(f"Follow along in the pages: {sign_in_link(client)}", err=aside)
        chapters = Tour(running, client, narrate=not aside).take()
        running.switch_to_visitor_scripts()
        if aside:
            click.echo(json.dumps({"url": client.url, "home": str(home.root), "chapters": chapters}))
        if not then_exit:
            with client.events() as events:
                say(_invitation(sign_in_link(client), shlex.quote(str(home.root))), err=aside)
                for _ in events:  # until Ctrl-C, or `down`
                    pass
    say("\nThe demo is over, and its files are gone. `multica-local up` starts the real thing.", err=aside)


def _invitation(link: str, home: str) -> str:
    return f"""
Your turn: issues, comments and chats get scripted answers. Use the pages, or another terminal.
  {link}
  multica-local --home {home} issue diff MUL-1
  multica-local --home {home} run "Add a discount" --project till
  multica-local --home {home} chat builder
Ctrl-C ends the demo."""
