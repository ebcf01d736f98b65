"""What an undo or a redo does with each file, and what is stored of one that took only some."""

import json
from enum import auto

from msgspec import Struct, convert, to_builtins

from multica_local.model.diffs import Diffstat, Mark, Trees
from multica_local.model.enums import LenientEnum


class FileAction(LenientEnum):
    REPLACE = auto()
    REMOVE = auto()
    CREATE = auto()
    NONE = auto()  # it is as wanted already
    LEAVE = auto()


class LeaveReason(LenientEnum):
    NO_COPY = auto()
    POSSIBLE_REMAINS = auto()
    NOT_THE_RUNS = auto()
    AFTER_HEARTBEAT = auto()
    EDITED_SINCE = auto()
    IGNORED_AND_EDITED = auto()  # which stops no undo, since programs rewrite such files all the time
    IN_THE_WAY = auto()


REASON_NOTES = {
    LeaveReason.NO_COPY: "no copy of it was kept, or it is a repository",
    LeaveReason.POSSIBLE_REMAINS: "it may be all that remains of {lost}, which cannot be restored",
    LeaveReason.NOT_THE_RUNS: "its change is not the run's",
    LeaveReason.AFTER_HEARTBEAT: "it changed after the server last saw the run, so it is undone only by name",
    LeaveReason.EDITED_SINCE: "it has been edited since",
    LeaveReason.IGNORED_AND_EDITED: "git ignores it, and it has changed since",
    LeaveReason.IN_THE_WAY: "a file that stays is in its way",
}
MARK_NOTES = {
    Mark.NOT_NAMED: "none of the agent's edits named it, so the change may be yours",
    Mark.AFTER_HEARTBEAT: "it changed after the server last saw the run",
}


class PlannedFile(Struct):
    path: str  # from the top of the repository
    action: FileAction
    reason: LeaveReason | None  # why it is left
    marks: list[Mark]
    note: str | None  # the reason, or else the marks, in words
    kept: str | None = None  # where the file that was replaced or removed is now


class Restoration(Struct, kw_only=True):
    files: list[PlannedFile]
    restored: list[str]  # in a dry run, those that would be
    left: list[str]
    kept: str | None  # the folder with all that was replaced or removed
    news: str  # what happened, and how to get the files back
    dry_run: bool
    refusal: str | None  # why a dry run would not go ahead


class PartialUndo(Struct):
    paths: list[str]  # those that are undone
    trees: Trees  # of the others
    diffstat: Diffstat

    def encode(self) -> str:
        return json.dumps(to_builtins(self))  # msgspec's own JSON refuses a name that is not UTF-8

    @classmethod
    def decode(cls, text: str | None) -> "PartialUndo | None":
        return convert(json.loads(text), cls) if text else None
