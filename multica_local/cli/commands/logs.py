"""The `logs` command, which prints or follows the server's log."""

import json
import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

import click

from multica_local.cli.base import command, home, wants_json
from multica_local.cli.printing.terminal import say

PAUSE = 0.2


@command()
@click.option("-f", "--follow", is_flag=True, help="Go on as lines are added, until Ctrl-C.")
@click.option("-n", "--lines", type=click.IntRange(0), default=50, show_default=True, help="How many to start with.")
def logs(follow: bool, lines: int) -> None:
    """Show the server's log. For what an agent did, use `task logs`.

    Examples:
        multica-local logs
        multica-local logs -f
    """
    path = home().log
    last = deque[bytes](maxlen=lines)
    for older in sorted(path.parent.glob(f"{path.name}.[0-9]"), reverse=True):
        with suppress(FileNotFoundError), older.open("rb") as rotated:
            last.extend(rotated)
    batches = _batches(path)
    last.extend(next(batches))
    for line in last:
        _print(line)
    if lines and not (last or follow or wants_json()):
        say(f"Nothing is logged in {path}.", dim=True, err=True)
    with suppress(KeyboardInterrupt):
        for batch in batches if follow else ():
            for line in batch:
                _print(line)
            time.sleep(PAUSE)


def _batches(path: Path) -> Iterator[list[bytes]]:
    """Yields batches of the whole lines added to the log since the last batch, across rotations."""
    while True:
        try:
            file = path.open("rb")
        except FileNotFoundError:
            yield []
            continue
        with file:
            current, rest = True, b""
            while current:
                current = _is_at(file, path)
                *whole, rest = (rest + file.read()).split(b"\n")
                yield whole


def _is_at(file: IO[bytes], path: Path) -> bool:
    try:
        found = path.stat()
    except FileNotFoundError:
        return False
    return os.path.samestat(os.fstat(file.fileno()), found) and found.st_size >= file.tell()


def _print(line: bytes) -> None:
    text = line.decode(errors="replace").rstrip("\r\n")
    if wants_json():
        click.echo(json.dumps({"line": text}))
    else:
        say(text)
