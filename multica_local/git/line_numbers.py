"""Finds where some lines of one version of a file are in another."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from multica_local.git.scratch_repository import ScratchRepository

HEADER = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


class Edit(NamedTuple):
    old: range
    new: range


async def edits(scratch: ScratchRepository, old: str, new: str) -> list[Edit] | None:
    """Lists the lines that differ between two blobs, in order. None if git cannot read one of them."""
    if old == new:
        return []
    flags = ("--no-ext-diff", "--no-textconv", "--no-color", "--unified=0", "--inter-hunk-context=0")
    found = await scratch.git.attempt("diff", *flags, old, new, "--")
    if found.code:
        return None
    return [Edit(_lines(*header[:2]), _lines(*header[2:])) for header in HEADER.findall(found.output)]


def follow(line: int, changed: Sequence[Edit]) -> int:
    """Gives a line's new number. One that was replaced gets a number in what replaced it, or else the one before."""
    shift = 0
    for old, new in changed:
        if line in old:
            return max(1, min(new.start + line - old.start, new.stop - 1))
        if line >= old.stop:
            shift = new.stop - old.stop
    return line + shift


def touches(changed: Sequence[Edit], first: int, last: int) -> bool:
    """Tells whether one of these lines was changed, or another was put between them."""
    return any(old.start <= last and old.stop > first for old, _ in changed)


def _lines(start: bytes, length: bytes) -> range:
    count = int(length or 1)
    first = int(start) + (count == 0)  # git names an empty range by the line before it
    return range(first, first + count)
