"""The `open` command, which signs a browser in to the pages."""

from itertools import zip_longest

import click

from multica_local.cli.base import command, connect, wants_json
from multica_local.cli.browser import launch_browser, sign_in_link
from multica_local.cli.client import Json
from multica_local.cli.printing.terminal import say, show
from multica_local.model.ids import CHAT, ISSUE, TASK, path_of

HALVES = {"00": " ", "10": "▀", "01": "▄", "11": "█"}
BLACK, WHITE = 16, 231  # no theme changes these two


@command()
@click.argument("what", required=False, metavar="[ISSUE|TASK|CHAT]")
@click.option("--no-open", is_flag=True, help="Only print the link.")
@click.option("--qr", is_flag=True, help="Show a QR code that signs a phone in, through your proxy.")
@click.option("--host", metavar="NAME", help="Which of `[server] hosts` the code is for. [the first]")
def open(what: str | None, no_open: bool, qr: bool, host: str | None) -> None:
    """Open the pages in your browser, with a sign-in link that works once.

    Examples:
        multica-local open
        multica-local open MUL-1
        multica-local open --no-open
        multica-local open --qr
    """
    kind = {"T": TASK, "C": CHAT}.get((what or "").strip()[:1].upper(), ISSUE)
    to = path_of(kind.canonical(what)) if what else "/"
    if qr or host is not None:
        show(connect().post("sign-in-links", body={"to": to, "qr": True, "host": host}), _print_code)
        return
    link = sign_in_link(connect(), to)
    opened = not (no_open or wants_json()) and launch_browser(link)
    show({"url": link}, f"Opened your browser. If nothing appears, visit {link}" if opened else link)


def _print_code(link: Json) -> None:
    """Draws two rows on each line, since a character is twice as high as it is wide."""
    rows = link["qr"]
    for upper, lower in zip_longest(rows[::2], rows[1::2], fillvalue="0" * len(rows)):
        click.secho("".join(HALVES[a + b] for a, b in zip(upper, lower, strict=True)), fg=BLACK, bg=WHITE)
    say(link["url"])
    say("Scan it with the phone's camera. It works once, within 15 minutes.", dim=True, err=True)
