"""The `status` command."""

from multica_local.cli.base import command, connect, wants_json
from multica_local.cli.printing.status import print_finished, print_status
from multica_local.cli.printing.terminal import show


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
