"""What a run or an issue changed, as a person reads it."""

from enum import auto
from typing import NamedTuple

from msgspec import Struct

from multica_local.model.enums import LenientEnum


class Trees(NamedTuple):
    """Two git trees that hold only the changed files, so that a diff needs nothing else of its repository."""

    before: str
    after: str


class Diffstat(Struct, frozen=True):
    files: int = 0
    added: int = 0
    removed: int = 0


class FileChange(LenientEnum):
    ADDED = auto()
    DELETED = auto()
    MODIFIED = auto()
    RENAMED = auto()


class LineKind(LenientEnum):
    CONTEXT = auto()
    ADDED = auto()
    REMOVED = auto()


class Line(Struct, gc=False):
    kind: LineKind
    old: int | None
    new: int | None
    text: str
    no_newline: bool = False  # it ends the file without one


class Hunk(Struct):
    header: str
    lines: list[Line]


class FileDiff(Struct):
    path: str  # from the top of the repository
    old_path: str | None  # if it was renamed
    change: FileChange
    old_mode: str | None
    new_mode: str | None
    binary: bool
    link: bool
    submodule: bool
    too_large: bool  # its lines are left out
    added: int
    removed: int
    note: str | None  # why no lines are shown
    hunks: list[Hunk]


class Diff(Struct):
    diffstat: Diffstat | None
    files: list[FileDiff]
    note: str | None  # why there is no diff, or what it leaves out
