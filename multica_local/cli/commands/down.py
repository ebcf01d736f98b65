"""The `down` command, which stops the server."""

import click

from multica_local.cli.base import command, connect, home
from multica_local.cli.printing.terminal import say, show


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
