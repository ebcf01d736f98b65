"""What a run or an issue changed, as a person reads it."""

import json
from datetime import datetime
from enum import auto
from typing import NamedTuple

from msgspec import Struct, convert, to_builtins

from multica_local.model.enums import AuthorType, DiffSide, LenientEnum


class Trees(NamedTuple):
    """Two git trees that hold only the changed files, so that a diff needs nothing else of its repository."""

    before: str
    after: str

    def on(self, side: DiffSide) -> str:
        return self.before if side is DiffSide.OLD else self.after


class Diffstat(Struct, frozen=True):
    files: int = 0
    added: int = 0
    removed: int = 0


class Mark(LenientEnum):
    """A reason to doubt that a file's change is all the run's."""

    NOT_NAMED = auto()  # the tool reports its edits, and none of them named this file
    AFTER_HEARTBEAT = auto()  # it changed after the server last saw the run, so undo leaves it unless it is named
    EDITED_BETWEEN_RUNS = auto()  # in an issue's diff: someone else's edit could not be taken out of it


class Origin(LenientEnum):
    """Where changes that are not the run's came from."""

    BETWEEN_RUNS = auto()
    COMMITS = auto()  # those that were already on a remote, on another branch or in the stash


class Obstacle(LenientEnum):
    """Why a change cannot be shown."""

    IGNORED = auto()
    OUTSIDE_DIRECTORY = auto()
    OTHER_REPOSITORY = auto()
    PERMISSIONS = auto()


class Apart(Struct, frozen=True):
    """Changes that are not the run's."""

    origin: Origin
    trees: Trees


class Details(Struct, omit_defaults=True):
    """What is stored of a diff beside its trees. Paths start at the top of the repository."""

    # Before and after, of the regular files that changed, and of the folders that gained or lost one.
    permissions: dict[str, tuple[int | None, int | None]] = {}
    marks: dict[str, list[Mark]] = {}
    apart: list[Apart] = []
    not_shown: dict[str, Obstacle] = {}  # a folder's path ends in a slash
    ignored: Trees | None = None  # those of `not_shown` that undo can put back. They may hold secrets
    failure: str | None = None  # why a run has no diff
    unrecorded: str | None = None  # why a run's diff was not stored at its end, or its worktree not committed

    # msgspec's own JSON refuses a name that is not UTF-8.
    def encode(self) -> str | None:
        fields = to_builtins(self)
        return json.dumps(fields) if fields else None

    @classmethod
    def decode(cls, text: str | None) -> "Details":
        return convert(json.loads(text or "{}"), cls)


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


class PlacedComment(Struct, kw_only=True):
    """A comment on lines, with the numbers that those have in this diff."""

    comment_id: int
    author: str
    author_type: AuthorType
    side: DiffSide
    line: int
    end_line: int
    outdated: bool  # the lines are not as they were when it was written
    text: str
    created_at: datetime


class FileDiff(Struct, kw_only=True):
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
    marks: list[Mark]
    old_id: str | None  # of its content, in git
    new_id: str | None
    change_id: str  # of its path and both its versions; a viewed mark names this
    undone: bool = False  # in a run's diff
    generated: bool = False  # a lock file, or another that a program wrote
    viewed: bool = False
    comments: list[PlacedComment] = []

    @property
    def names(self) -> list[str]:
        return [self.old_path, self.path] if self.old_path else [self.path]


class ChangesApart(Struct):
    """Changes that are not the run's. They are not in the diffstat, and undo leaves them."""

    origin: Origin
    files: list[FileDiff]


class NotShown(Struct):
    """A file or folder that changed, and of which there is no earlier copy to compare or restore."""

    path: str
    reason: Obstacle


class Diff(Struct):
    diffstat: Diffstat | None
    files: list[FileDiff]
    note: str | None  # why there is no diff, or what it leaves out
    apart: list[ChangesApart] = []
    not_shown: list[NotShown] = []
    tool_settings: list[str] = []  # the changed files that tell an AI tool what it may do; they come first in `files`
    trees: Trees | None = None  # the two sides. A comment on a line may name the one that it is about
