"""Reads a stored diff back: all of it, one commit of it, or what is new since it was last reviewed.

Viewed marks, comments on lines and reviews name the content that they are about. They are compared with the diff here,
so nothing has to update them when the work changes.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import asdict, replace

from multica_local.git import diffs
from multica_local.git.command import shown
from multica_local.git.generated_files import generated
from multica_local.git.interdiff import interdiff
from multica_local.git.layout import layout_at, top_of
from multica_local.git.scratch_repository import Changes, ScratchRepository
from multica_local.git.snapshots import is_taken
from multica_local.model.diffs import (
    ChangesApart,
    Details,
    Diff,
    Diffstat,
    FileDiff,
    NotShown,
    Trees,
)
from multica_local.model.enums import WorkspaceKind
from multica_local.model.errors import NotFound, quote
from multica_local.model.history import Commit, History
from multica_local.model.ids import TASK
from multica_local.model.records import Task
from multica_local.model.text import first_few
from multica_local.model.tool_settings import is_tool_setting
from multica_local.model.undo import PartialUndo
from multica_local.model.workspaces import Changeset, Workspace
from multica_local.store import changesets, reviews, tool_settings, workspaces
from multica_local.work.changesets import diff_id_of
from multica_local.work.context import Context
from multica_local.workspaces import line_comments
from multica_local.workspaces.diffs import not_in_diff, objects_of, opened, snapshot_of, trees_of, with_late_diffs

ONLY_IN_GIT = "Only a run in a git repository has one."
NOT_STORED = (
    "could not be stored yet, as happens when the home's disk is full. "
    "The snapshot is kept, and each look at the diff tries again."
)


@dataclass(frozen=True)
class Wanted:
    """Which part of a diff to read, and how much of that."""

    path: str | None = None
    ignore_whitespace: bool = False
    since_review: bool = False
    commit: str | None = None
    offset: int = 0  # how many files to skip
    lines: bool = True  # False only lists the files
    first: int | None = None  # only so many files, and no totals, so that git need not read the others


class IssueDiff(Diff, kw_only=True):
    id: str | None = None  # a merge that is given this goes ahead only if the diff is still the same
    commits: tuple[Commit, ...] = ()  # those that a merge of its worktree would bring, oldest first
    must_squash: bool = False  # they land as one, to leave out commits that they build on
    since_review: bool = False  # it has only what is new since the last review


async def of_task(ctx: Context, task: Task, wanted: Wanted) -> Diff:
    name, changeset = TASK.show(task.id), changesets.of_task(ctx.db, task.id)
    if changeset and changeset.diffstat:
        return _with_undo(await _read(ctx, changeset, wanted, name, []), changeset, name)
    if task.completed_at is None:
        return Diff(None, [], f"There is no diff yet: {name} is {task.status}.")
    if not task.started_at:
        return Diff(None, [], f"There is no diff: {name} never started.")
    return Diff(None, [], f"There is no diff. {_why_none(ctx, task)}")


def _why_none(ctx: Context, task: Task) -> str:
    """Says why a run that has ended has no diff."""
    if is_taken(snapshot_of(ctx.home, task.id)):
        return f"It {NOT_STORED}"
    changeset = changesets.of_task(ctx.db, task.id)
    if failure := changeset and Details.decode(changeset.details).failure:
        return failure
    kind = workspaces.get(ctx.db, task.workspace_id).kind
    in_git = kind is WorkspaceKind.WORKTREE or (kind is WorkspaceKind.IN_PLACE and top_of(Path(task.work_dir)))
    return "None could be taken, as its transcript says." if in_git else ONLY_IN_GIT


async def of_workspace(ctx: Context, workspace: Workspace, wanted: Wanted, notes: Sequence[str]) -> IssueDiff:
    changeset = changesets.of_workspace(ctx.db, workspace.id)
    late = [TASK.show(task.id) for task in with_late_diffs(ctx) if task.workspace_id == workspace.id]
    if late and workspace.kind is WorkspaceKind.IN_PLACE:
        notes = [f"The diff of {first_few(late)} {NOT_STORED}", *notes]
        if not (changeset and changeset.diffstat):
            return IssueDiff(diffstat=None, files=[], note=" ".join(notes))
    if changeset and changeset.diffstat:
        listed = History.of(changeset)
        return IssueDiff(
            **asdict(await _read(ctx, changeset, wanted, workspace.issue_id, notes)),
            id=diff_id_of(changeset),
            commits=listed.commits,
            must_squash=listed.must_squash,
            since_review=wanted.since_review and reviews.reviewed(ctx.db, workspace.id) is not None,
        )
    runs = changesets.of_runs_in_place(ctx.db, workspace.issue_id)
    failure = Details.decode(runs[-1].details).failure if runs and runs[-1].workspace_id == workspace.id else None
    cause = "There is no diff. " + (failure or f"{ONLY_IN_GIT} No such run of {workspace.issue_id} has ended here.")
    return IssueDiff(diffstat=None, files=[], note=" ".join([cause, *notes]))


async def _read(ctx: Context, changeset: Changeset, wanted: Wanted, name: str, notes: Sequence[str]) -> Diff:
    details, found, path = Details.decode(changeset.details), Diff(changeset.diffstat, [], None), wanted.path
    trees = whole = changeset.trees and trees_of(ctx, changeset)
    groups = details.apart if objects_of(ctx.home, changeset.issue_id).is_dir() else []
    nothing = f"{name} changed no file{' that can be shown' if details.not_shown else ''}."
    if wanted.commit:
        trees, nothing = await _of_commit(ctx, changeset, wanted.commit), "This commit changed no file."
    elif wanted.since_review and (reviewed := reviews.reviewed(ctx.db, changeset.workspace_id)):
        trees, nothing = await _since(ctx, changeset, reviewed), "Nothing has changed since your last review."
    elif wanted.since_review:
        notes = ["You have not reviewed it yet, so this is all of it.", *notes]
    named = (NotShown(shown(each), reason) for each, reason in sorted(details.not_shown.items()))
    found.not_shown, found.trees = [each for each in named if path in (None, each.path)], trees
    if some := trees or (groups[0].trees if groups else None):
        async with opened(ctx, changeset.issue_id, some.before) as scratch:
            found.files = await diffs.listing(scratch, trees, counted=not wanted.first) if trees else []
            if whole and trees != whole and not wanted.commit:
                await _take_change_ids(scratch, found.files, whole)
            await _complete(ctx, scratch, changeset, found, wanted)
            for group in groups:
                if files := _at(path, await diffs.listing(scratch, group.trees))[: diffs.MOST_FILES]:
                    await diffs.add_lines(scratch, files * wanted.lines, path is not None, wanted.ignore_whitespace)
                    found.apart.append(ChangesApart(group.origin, files))
    else:
        found.diffstat = Diffstat()
        _set_apart_tool_settings(ctx, changeset, found)
    marks = {shown(each): marks for each, marks in details.marks.items()}
    for file in found.files if marks else ():
        file.marks = sorted({mark for each in file.names for mark in marks.get(each, ())})
    if trees and path is not None and not (found.files or found.apart or found.not_shown):
        raise not_in_diff("path", path)
    found.note = " ".join(filter(None, [None if trees else nothing, *notes, found.note])) or None
    return found


async def _complete(ctx: Context, scratch: ScratchRepository, changeset: Changeset, diff: Diff, wanted: Wanted) -> None:
    """Cuts a listing down to the files that are wanted, and adds all that is known of those."""
    # In place, the work could have written the attributes, and so have its own files folded.
    is_doubtful = not changeset.base and any(file.path.endswith(".gitattributes") for file in diff.files)
    diff.diffstat, diff.files = None if wanted.first else diffs.total_of(diff.files), _at(wanted.path, diff.files)
    _set_apart_tool_settings(ctx, changeset, diff)
    total, end = len(diff.files), wanted.offset + (wanted.first or diffs.MOST_FILES)
    diff.files = diff.files[wanted.offset : end]
    if wanted.lines and total > end:
        diff.note = f"Only the first {end:,} of {total:,} files are listed. Ask for another by its path."
    if wanted.first and diff.files:
        counted = await diffs.counted(scratch, [(diffs.pair_in(f), f.old_path, f.path) for f in diff.files])
        diff.files = [replace(new, change_id=old.change_id) for old, new in zip(diff.files, counted, strict=True)]
    paths = [file.path for file in diff.files if not file.path.endswith(".gitattributes")]
    made = await generated(scratch, paths, None if is_doubtful else changeset.checkout) - {*diff.tool_settings}
    viewed = reviews.viewed(ctx.db, changeset.issue_id)
    for file in diff.files:
        file.generated, file.viewed = file.path in made, file.change_id in viewed
    if wanted.lines:
        await diffs.add_lines(scratch, diff.files, wanted.path is not None, wanted.ignore_whitespace)
        await line_comments.attach(ctx, scratch, changeset.workspace_id, diff.files)


def _at(path: str | None, files: list[FileDiff]) -> list[FileDiff]:
    return files if path is None else [file for file in files if path in file.names]


async def _take_change_ids(scratch: ScratchRepository, files: Sequence[FileDiff], whole: Trees) -> None:
    """Makes a mark on what is new in a file a mark on its whole change, since the rest of that was reviewed."""
    ids = {file.path: file.change_id for file in await diffs.listing(scratch, whole, counted=False)}
    for file in files:
        file.change_id = ids.get(file.path, file.change_id)


async def _since(ctx: Context, changeset: Changeset, reviewed: Trees) -> Trees | None:
    if reviewed == changeset.trees:
        return None
    async with opened(ctx, changeset.issue_id, reviewed.before, *_objects_of_repository(changeset)) as scratch:
        if not await scratch.has(reviewed.after):  # the home's diffs were removed since, so all of it is new
            return changeset.trees
        base = changeset.base if changeset.base and await scratch.has(changeset.base) else None
        return await _kept(ctx, scratch, changeset, await interdiff(scratch, reviewed, changeset.trees, base))


async def _of_commit(ctx: Context, changeset: Changeset, typed: str) -> Trees | None:
    """Gives what one of the listed commits changed. For a merge, that is all that it brought."""
    named = [commit.id for commit in History.of(changeset).commits if commit.id.startswith(typed)]
    if len(named) != 1:
        cause = f"commit: {quote(typed)} does not name one of this diff's commits."
        raise NotFound(cause, "commit", hint="The whole diff lists them.")
    async with opened(ctx, changeset.issue_id, named[0], *_objects_of_repository(changeset)) as scratch:
        if not await scratch.has(named[0]):
            raise NotFound(f"commit: the repository no longer has {typed}.", "commit", hint="Read the whole diff.")
        parent = f"{named[0]}^" if await scratch.has(f"{named[0]}^") else await scratch.tree({})
        return await _kept(ctx, scratch, changeset, await scratch.without_huge(await scratch.changes(parent, named[0])))


def _objects_of_repository(changeset: Changeset) -> list[Path]:
    layout = layout_at(changeset.checkout) if changeset.checkout and changeset.base else None
    return [layout.common / "objects"] if layout else []


async def _kept(ctx: Context, scratch: ScratchRepository, changeset: Changeset, changes: Changes) -> Trees | None:
    """Stores the files of a diff that was just worked out, since a page comes back for their lines."""
    if not changes:
        return None
    trees = await scratch.trees(changes)
    await scratch.keep(trees, objects_of(ctx.home, changeset.issue_id))
    return trees


def _set_apart_tool_settings(ctx: Context, changeset: Changeset, diff: Diff) -> None:
    """Names the changed settings, also those that git ignores, and moves them to the top."""
    names = [name for file in diff.files for name in file.names]
    names += (each.path for each in diff.not_shown)
    for change in tool_settings.changes(ctx.db):
        is_its = change.issue_id == changeset.issue_id and changeset.task_id in (None, change.task_id)
        if is_its and changeset.checkout and Path(change.path).is_relative_to(changeset.checkout):
            names.append(os.path.relpath(change.path, changeset.checkout))
    diff.tool_settings = sorted(set(filter(is_tool_setting, names)))
    if diff.tool_settings:
        diff.files.sort(key=lambda file: {*file.names}.isdisjoint(diff.tool_settings))


def _with_undo(diff: Diff, run: Changeset, name: str) -> Diff:
    """Marks the files of a run's diff that are undone, and says so in its note."""
    partial = PartialUndo.decode(run.partial_undo)
    paths = [*map(shown, partial.paths)] if partial else []
    if paths or run.undone:
        note = f"{name} is partly undone: {first_few(paths)}." if paths else f"{name} is undone."
        diff.note, undone = " ".join(filter(None, [note, diff.note])), set(paths)
        for file in diff.files:
            file.undone = not paths or undone.issuperset(file.names)
    return diff
