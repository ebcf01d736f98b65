"""Signs a browser in to the pages."""

import os
import shlex
import shutil
import sys
from contextlib import suppress

from multica_local.cli.client import Client
from multica_local.cli.printing.terminal import say
from multica_local.model.errors import Problem
from multica_local.process.spawn import DEVNULL, UNCONFINED, Command, spawn


def open_pages(client: Client, launch: bool = True) -> None:
    """Opens the pages of a server that has just started, or prints the link. The link is kept out of logs."""
    with suppress(Problem):  # the server is of use without a browser, and `open` says what is amiss
        link = sign_in_link(client) if launch or sys.stderr.isatty() else None
        if link and not (launch and launch_browser(link)) and sys.stderr.isatty():
            say(f"\nTo see the pages, visit {link}", err=True)


def sign_in_link(client: Client, to: str = "/") -> str:
    return str(client.post("sign-in-links", body={"to": to})["url"])


def launch_browser(url: str) -> bool:
    """Opens the URL in the desktop's browser.

    `webbrowser` is avoided: with no desktop, it would take over the terminal with a text browser.
    """
    from multica_local.config.environment import user_environment

    environ = user_environment(os.environ)
    desktop = ["xdg-open"] if "DISPLAY" in environ or "WAYLAND_DISPLAY" in environ else []
    usual = ["open"] if sys.platform == "darwin" else ["wslview", *desktop]
    for line in environ["BROWSER"].split(os.pathsep) if environ.get("BROWSER") else usual:
        argv = [word.replace("%s", url) for word in shlex.split(line if "%s" in line else f"{line} %s")]
        if shutil.which(argv[0]):
            detached = Command(["/bin/sh", "-c", '"$@" &', "sh", *argv], environment=environ)
            spawn(detached, UNCONFINED, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True).wait()
            return True
    return False
