"""The `open` command, which signs a browser in to the pages."""

import click

from multica_local.cli.base import command, connect, wants_json
from multica_local.cli.browser import launch_browser, sign_in_link
from multica_local.cli.printing.terminal import show
from multica_local.model.ids import CHAT, ISSUE, TASK


@command()
@click.argument("what", required=False, metavar="[ISSUE|TASK|CHAT]")
@click.option("--no-open", is_flag=True, help="Only print the link.")
def open(what: str | None, no_open: bool) -> None:
    """Open the pages in your browser, with a sign-in link that works once.

    Examples:
        multica-local open
        multica-local open MUL-1
        multica-local open --no-open
    """
    kind = {"T": TASK, "C": CHAT}.get((what or "").strip()[:1].upper(), ISSUE)
    link = sign_in_link(connect(), f"/{kind.noun}s/{kind.show(kind.parse(what))}" if what else "/")
    opened = not (no_open or wants_json()) and launch_browser(link)
    show({"url": link}, f"Opened your browser. If nothing appears, visit {link}" if opened else link)
