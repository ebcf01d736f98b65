"""The `sign-in` commands, which list and revoke the browsers that are signed in through a proxy."""

import click

from multica_local.cli.base import connect, group
from multica_local.cli.client import Json
from multica_local.cli.printing.terminal import show, table
from multica_local.model.local_times import local_time


@group("sign-in")
def sign_in() -> None:
    """List and revoke the phones and other browsers that are signed in through your proxy.

    Examples:
        multica-local sign-in list
        multica-local sign-in revoke S-1
    """


@sign_in.command("list")
def list_sign_ins() -> None:
    """List the sign-ins, and when each expires.

    Examples:
        multica-local sign-in list
    """
    show(connect().get("sign-ins"), _print_sign_ins)


@sign_in.command()
@click.argument("sign_in_id", metavar="ID")
def revoke(sign_in_id: str) -> None:
    """Sign one browser out at once. The others stay signed in.

    Examples:
        multica-local sign-in revoke S-1
    """
    revoked = connect().call("DELETE", "sign-ins", sign_in_id)
    show(revoked, f"Revoked {revoked['id']}: {revoked['device']}, at {revoked['host']}.")


def _print_sign_ins(found: list[Json]) -> None:
    table(
        ("ID", "DEVICE", "HOST", "SIGNED IN", "EXPIRES"),
        (
            (it["id"], it["device"], it["host"], local_time(it["created_at"]), local_time(it["expires_at"]))
            for it in found
        ),
        "No other device is signed in. `multica-local open --qr` signs one in.",
    )
