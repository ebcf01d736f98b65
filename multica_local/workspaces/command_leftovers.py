"""Records what the sandbox of a project's command makes on the disk, so that the next start removes it after a crash.

A run's lock does the same for its tool. A merge's check and a dev server have no such row.
"""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from multica_local.config.home import Home
from multica_local.confinement import placeholders
from multica_local.model.records import Placeholders
from multica_local.process.temporary import remove_folder

PREFIX = "leftovers."


@contextmanager
def recorded(home: Home, temp_dir: str, expected: Placeholders) -> Iterator[None]:
    """The caller makes these inside the block, and removes them there."""
    home.helper_marks.mkdir(exist_ok=True)
    record = home.helper_marks / f"{PREFIX}{secrets.token_hex(8)}"
    try:
        record.write_text(json.dumps([temp_dir, msgspec.to_builtins(expected)]))
        yield
    finally:
        record.unlink(missing_ok=True)


async def remove_interrupted(home: Home) -> None:
    """Call it once the commands' processes are gone."""
    for record in home.helper_marks.glob(f"{PREFIX}*"):
        with suppress(ValueError):  # with half a record, nothing was made yet
            temp_dir, expected = json.loads(record.read_text())
            placeholders.remove(msgspec.convert(expected, Placeholders))
            await remove_folder(temp_dir)
        record.unlink()
