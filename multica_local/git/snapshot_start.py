"""The record of a checkout at a run's start."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct, convert, to_builtins
from msgspec.json import encode

from multica_local.git.incoming import Refs
from multica_local.git.layout import Layout
from multica_local.git.scratch_repository import Entry
from multica_local.git.stamps import FileStamp, Inventory, is_settled


class Start(Struct):
    """What was found before the run. The file that holds it is written last."""

    layout: tuple[str, str, str]  # the run may rewrite `.git`
    id_length: int
    scope: str  # the run's folder, with its slash; empty at the top
    skipped: list[str]  # our own folders, and git's
    at_ns: int  # by the file system's clock
    inventory: Inventory
    copies: dict[str, Entry | None]  # the files that the index does not hold as they were; None for a missing one
    nested: list[str]  # the untracked repositories
    has_unwatched: bool  # tracked files that git does not look at
    refs: Refs

    @classmethod
    def empty(cls, layout: Layout, directory: Path, skipped: Iterable[Path]) -> "Start":
        top, places = layout.top, (str(layout.top), str(layout.own), str(layout.common))
        scope = "" if directory == top else f"{directory.relative_to(top)}/"
        inside = [f"{path.relative_to(top)}/" for path in skipped if top in path.parents]
        return cls(places, layout.id_length(), scope, inside, 0, Inventory(), {}, [], False, Refs(None, None, {}, []))

    def settled_stamp(self, path: str) -> FileStamp | None:
        """Gives a file's stamp, unless it was so new that another write could have left it the same."""
        stamp = self.inventory.stamps.get(path)
        return stamp if stamp and is_settled(stamp, self.at_ns) else None


def write_start(path: Path, start: Start) -> None:
    draft = path.with_suffix(".draft")
    try:
        draft.write_bytes(encode(start))
    except UnicodeEncodeError:  # a name that is not UTF-8, which only the slower library takes
        draft.write_text(json.dumps(to_builtins(start)))
    os.utime(draft, (0, 0))  # until the run's end is noted there
    draft.replace(path)


def read_start(path: Path) -> Start | None:
    try:
        return convert(json.loads(path.read_bytes()), Start)
    except (FileNotFoundError, ValueError):  # a power cut can leave it empty
        return None
