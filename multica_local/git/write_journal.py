"""The file in the home that says what a write to a checkout is doing, for the next start to settle after a crash."""

import json
import stat
from pathlib import Path
from typing import NamedTuple

import msgspec

from multica_local.config.atomic_files import replace_file


class Stamp(NamedTuple):
    """What tells one state of a file from another. A rename does not change it."""

    mode: int
    inode: int
    size: int
    modified_ns: int


FOLDER = Stamp(stat.S_IFDIR, 0, 0, 0)


class Step(msgspec.Struct, array_like=True):
    path: str
    old: Stamp | None
    new: Stamp | None
    stage: int = 0
    permissions: int | None = None  # of a new folder


class FastForward(msgspec.Struct, tag=True):
    """A merge. It has happened once the branch has moved."""

    issue_id: str
    branch: str
    old: str
    new: str


class Undo(msgspec.Struct, tag=True):
    """An undo or a redo. It has happened once the database says so."""

    issue_id: str
    task_id: int
    undo: bool
    paths: list[str] | None
    state_before: str


Purpose = FastForward | Undo


class Journal(msgspec.Struct):
    purpose: Purpose
    top: str
    kept: str
    stages: list[str]
    steps: list[Step] = []
    emptied: list[str] = []

    @staticmethod
    def read(file: Path) -> "Journal":
        return msgspec.convert(json.loads(file.read_text()), Journal)

    def write(self, file: Path) -> None:
        replace_file(file, json.dumps(msgspec.to_builtins(self)))  # `json` can hold a name that is not UTF-8
