"""Decides which of a run's files an undo or a redo restores, and why it leaves the others."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from anyio.to_thread import run_sync

from multica_local.git import restore
from multica_local.git.checkout_write import blocked, folders_above
from multica_local.git.command import shown
from multica_local.git.restore import Found, Restore, Version
from multica_local.git.scratch_repository import LINK, ScratchRepository
from multica_local.model.diffs import Mark, Obstacle
from multica_local.model.text import first_few
from multica_local.model.undo import MARK_NOTES, REASON_NOTES, FileAction, LeaveReason, PartialUndo, PlannedFile
from multica_local.model.workspaces import Changeset
from multica_local.workspaces.diffs import not_in_diff
from multica_local.workspaces.run_changes import ChangedFile, RunChanges, changes_of


class Plan(NamedTuple):
    changes: RunChanges
    restores: dict[str, Restore]  # the files to write or remove
    found: dict[str, Found]
    as_wanted: list[str]  # those that need no write
    left: dict[str, LeaveReason]
    remains: dict[str, list[str]]  # added files, each with the lost ones that it may hold
    undone_before: set[str]
    undone_after: set[str]

    @property
    def is_all_undone(self) -> bool:
        """Whether afterwards nothing is left for an undo that names no path."""
        rest = self.changes.files.keys() - self.undone_after
        return bool(self.undone_after) and all(
            _reason_to_leave(self.changes.files[path], path in self.remains, named=False)
            or self.left.get(path) in (LeaveReason.IN_THE_WAY, LeaveReason.IGNORED_AND_EDITED)
            for path in rest
        )

    def listing(self) -> list[PlannedFile]:
        return [self._planned(path) for path in sorted([*self.restores, *self.as_wanted, *self.left])]

    def _planned(self, path: str) -> PlannedFile:
        marks = file.marks if (file := self.changes.files.get(path)) else []
        if reason := self.left.get(path):
            lost = first_few([*map(shown, self.remains.get(path, ()))], 3)
            return PlannedFile(shown(path), FileAction.LEAVE, reason, marks, REASON_NOTES[reason].format(lost=lost))
        if path not in self.restores:
            action = FileAction.NONE
        elif self.restores[path].wanted is None:
            action = FileAction.REMOVE
        else:
            action = FileAction.REPLACE if path in self.found else FileAction.CREATE
        note = "; ".join(MARK_NOTES[mark] for mark in marks if mark in MARK_NOTES)
        return PlannedFile(shown(path), action, None, marks, note or None)


async def plan(scratch: ScratchRepository, changeset: Changeset, undo: bool, paths: Sequence[str] | None) -> Plan:
    """Works out an undo, or else a redo, of these files and folders, or of all. It writes nothing in the checkout."""
    top = Path(changeset.checkout or "")
    changes = await _with_permission_changes(scratch, top, await changes_of(scratch, changeset))
    files, undone = changes.files, _undone(changeset, changes)
    others = dict.fromkeys(changes.not_shown, LeaveReason.NO_COPY)
    others |= dict.fromkeys(changes.apart, LeaveReason.NOT_THE_RUNS)
    chosen, named = _chosen([*files, *others], paths, top)
    remains = await run_sync(_possible_remains, changes, top)
    left, restores = {path: others[path] for path in chosen if undo and path not in files}, {}
    for path in (path for path in files if path in chosen and (path in undone) != undo):
        if undo and (reason := _reason_to_leave(files[path], path in remains, path in named)):
            left[path] = reason
        else:
            old, new, _ = files[path]
            restores[path] = Restore(new, old) if undo else Restore(old, new)

    found = await restore.survey(scratch, top, restores)
    as_wanted = [path for path in restores if restore.is_as_wanted(found.get(path), restores[path])]
    for path in as_wanted:
        del restores[path]
    for path, reason in (await run_sync(_obstructed, top, restores, found, files.keys())).items():
        is_routine = reason is LeaveReason.EDITED_SINCE and changes.is_ignored(path)
        left[path] = LeaveReason.IGNORED_AND_EDITED if is_routine else reason
    restores = {path: each for path, each in restores.items() if path not in left}
    done = {*restores, *as_wanted}
    return Plan(
        changes=changes,
        restores=restores,
        found=found,
        as_wanted=as_wanted,
        left=left,
        remains=remains,
        undone_before=undone,
        undone_after=undone | done if undo else undone - done,
    )


async def _with_permission_changes(scratch: ScratchRepository, top: Path, changes: RunChanges) -> RunChanges:
    """Adds the files of which only the permissions changed. No tree has those, so they keep the content they have."""
    paths = [
        path for path, why in changes.not_shown.items() if why is Obstacle.PERMISSIONS and path in changes.permissions
    ]
    for path, found in (await restore.survey(scratch, top, paths) if paths else {}).items():
        if found.entry and found.entry.mode != LINK:
            before, after = changes.permissions[path]
            changes.files[path] = ChangedFile(Version(found.entry, before), Version(found.entry, after), [])
    return changes


def _undone(changeset: Changeset, changes: RunChanges) -> set[str]:
    if partial := PartialUndo.decode(changeset.partial_undo):
        return set(partial.paths)
    return {path for path, file in changes.files.items() if changeset.undone and _is_kept(file)}


def _chosen(every: Sequence[str], paths: Sequence[str] | None, top: Path) -> tuple[set[str], set[str]]:
    """Gives the files that these paths cover, and those of them that are named, and not only in a named folder."""
    if paths is None:
        return set(every), set()
    by_name = {shown(path).removesuffix("/"): path for path in every}
    by_folder: dict[str, list[str]] = {}
    for name, path in by_name.items():
        for folder in PurePosixPath(name).parents:
            by_folder.setdefault(str(folder), []).append(path)
    names = set()
    for typed in paths:
        name = os.path.normpath(os.path.relpath(typed, top) if os.path.isabs(typed) else typed)
        if name not in by_folder and name not in by_name:
            raise not_in_diff("paths", typed)
        names.add(name)
    named = {by_name[name] for name in names & by_name.keys()}
    return named.union(*(by_folder.get(name, ()) for name in names)), named


def _is_kept(file: ChangedFile) -> bool:
    return all(side is None or side.is_kept for side in (file.old, file.new))


def _reason_to_leave(file: ChangedFile, may_be_remains: bool, named: bool) -> LeaveReason | None:
    if not _is_kept(file):
        return LeaveReason.NO_COPY
    if may_be_remains:
        return LeaveReason.POSSIBLE_REMAINS
    return LeaveReason.AFTER_HEARTBEAT if Mark.AFTER_HEARTBEAT in file.marks and not named else None


def _possible_remains(changes: RunChanges, top: Path) -> dict[str, list[str]]:
    """Finds the added files that may hold what the run took from a file that cannot be restored.

    If that file is gone, or is now small enough to keep, any of them may. If it was only changed, a namesake may.
    """
    gone, changed = list[str](), list[str]()
    for path, (old, new, _) in changes.files.items():
        if old and old.entry.is_stand_in:
            (changed if new and not new.is_kept else gone).append(path)
    for path, obstacle in changes.not_shown.items():
        if obstacle is not Obstacle.PERMISSIONS and not (path in changes.files and _is_kept(changes.files[path])):
            (changed if os.path.lexists(top / path) else gone).append(path)
    stems = {path: PurePosixPath(path).stem for path in changed}
    kept = {old.entry.id for old, _, _ in changes.files.values() if old}  # a renamed file holds nothing else
    added = (path for path, (old, new, _) in changes.files.items() if not old and new and new.entry.id not in kept)
    found = {path: gone or [lost for lost in stems if stems[lost] in os.path.basename(path)] for path in added}
    return {path: lost for path, lost in found.items() if lost}


def _obstructed(
    top: Path, restores: dict[str, Restore], found: dict[str, Found], of_the_run: Collection[str]
) -> dict[str, LeaveReason]:
    """Finds the files that have been edited, or whose place is taken by someone's file or by one of the run's."""
    edited = {path for path, each in restores.items() if not restore.is_as_expected(found.get(path), each)}
    going = {path: found[path].stamp for path in restores if path in found and path not in edited}
    new = [path for path, each in restores.items() if each.wanted and path not in found and path not in edited]
    staying = {path for path in of_the_run if path not in restores}
    above_staying, reasons = folders_above(staying), dict.fromkeys(edited, LeaveReason.EDITED_SINCE)
    for path in blocked(top, new, going):
        is_the_runs = path in above_staying or not staying.isdisjoint(folders_above([path]))
        reasons[path] = LeaveReason.IN_THE_WAY if is_the_runs else LeaveReason.EDITED_SINCE
    return reasons
