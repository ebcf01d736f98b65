"""`python -m tests.pages.screenshots FOLDER` puts a picture of every page there."""

import os
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.pages.browser_helpers import chromium, loaded, signed_in
from tests.pages.sample_data import EVERYWHERE, fill_with_sample_data
from tests.support.puppets import Puppets
from tests.support.servers import ServerInProcess

LOOKS = {
    "light": {},
    "dark": {"color_scheme": "dark"},
    "phone": {"viewport": {"width": 390, "height": 800}},
}


def shoot(browser, server, paths, folder, state):
    for look, options in LOOKS.items():
        page = signed_in(browser, server.post("sign-in-links")["url"], **options)
        for path in paths:
            page.goto(path)
            loaded(page)
            name = "".join(letter if letter.isalnum() else "-" for letter in path[1:]) or "board"
            page.screenshot(path=folder / f"{state}-{look}-{name}.png")
        page.context.close()


def main(folder):
    with tempfile.TemporaryDirectory() as top, closing(Puppets(Path(top))) as puppets, chromium() as browser:
        server = ServerInProcess(Path(top, ".multica-local"), {"HOME": top, "PATH": os.defpath})
        server.configure(agents={})
        server.up()
        try:
            shoot(browser, server, EVERYWHERE, Path(folder), "empty")
            paths = fill_with_sample_data(server, puppets, Path(top, "code"))
            shoot(browser, server, paths, Path(folder), "full")
        finally:
            server.down()


main(*sys.argv[1:])
