"""Undoes a run that worked in place, or some of its files, and redoes it."""

import os
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec.structs import replace

from multica_local.git import restore
from multica_local.git.checkout_write import CheckoutWrite, folders_above
from multica_local.git.command import Git, shown
from multica_local.git.layout import layout_at
from multica_local.git.scratch_repository import Pair, ScratchRepository
from multica_local.git.write_journal import Undo
from multica_local.model.diffs import Details
from multica_local.model.enums import LeasePurpose, WorkspaceKind
from multica_local.model.errors import Conflict, EditedSince
from multica_local.model.ids import TASK
from multica_local.model.records import Task
from multica_local.model.text import count, first_few
from multica_local.model.undo import FileAction, LeaveReason, PartialUndo, Restoration
from multica_local.model.workspaces import Changeset
from multica_local.store import changesets as stored
from multica_local.store import workspaces
from multica_local.work import changesets, transactions
from multica_local.work.changesets import StoredDiff
from multica_local.work.context import Context
from multica_local.work.permissions import refuse_case
from multica_local.workspaces import checkout_writes, diff_reading, diffs, snapshots, undo_plan
from multica_local.workspaces.diff_reading import Wanted
from multica_local.workspaces.git_access import leased, reading, scratch_repository
from multica_local.workspaces.undo_plan import Plan


async def preview(ctx: Context, task: Task, undo: bool, paths: Sequence[str] | None) -> Restoration:
    """Says what `set_undone` would do, and changes nothing."""
    await snapshots.store_late_diffs(ctx)
    changeset = await _to_restore(ctx, task, undo)
    async with reading(ctx) as git, _scratch(ctx, git, changeset) as scratch:
        plan = await undo_plan.plan(scratch, changeset, undo, paths)
    refusal, report = _refusal(task, plan, undo, paths), _report(task, plan, undo, kept=None)
    news = "Nothing would be restored." if refusal else f"{count(len(report.restored), 'file')} would be restored."
    restored = [] if refusal else report.restored
    return replace(report, restored=restored, news=news, dry_run=True, refusal=refusal and str(refusal))


async def set_undone(ctx: Context, task: Task, undo: bool, paths: Sequence[str] | None) -> Restoration:
    """Undoes, or else redoes, a run's changes to these files and folders, or to all."""
    await snapshots.store_late_diffs(ctx)
    await _to_restore(ctx, task, undo)
    async with leased(ctx, LeasePurpose.UNDO if undo else LeasePurpose.REDO, task.issue_id, task.lock, task.id) as git:
        return await carry_out(ctx, git, task, undo, paths)


async def carry_out(ctx: Context, git: Git, task: Task, undo: bool, paths: Sequence[str] | None) -> Restoration:
    """Restores the files and records it, or does neither. The caller holds a lease."""
    changeset = await _to_restore(ctx, task, undo)
    top = Path(changeset.checkout or "")
    async with _scratch(ctx, git, changeset) as scratch:
        plan = await undo_plan.plan(scratch, changeset, undo, paths)
        if refusal := _refusal(task, plan, undo, paths):
            raise refusal
        if plan.undone_after == plan.undone_before:
            return _report(task, plan, undo, kept=None)
        purpose = Undo(task.issue_id, task.id, undo, list(paths) if paths else None, changeset.undo_state)
        async with checkout_writes.undoing(ctx, top, purpose) as write:
            partial = await _partial(ctx, scratch, changeset, plan)
            after = replace(changeset, undone=plan.is_all_undone, partial_undo=partial and partial.encode())
            whole = await _sum_with(ctx, git, after)
            await restore.stage(scratch, write, plan.restores, plan.found)
            await run_sync(_swap, write, plan, undo, Path(task.work_dir))
            report = _report(task, plan, undo, write.kept if write.kept.exists() else None)
            await transactions.commit(ctx, changesets.set_undone, task, after, whole, _comment(task, report, undo))
    return report


def _scratch(ctx: Context, git: Git, changeset: Changeset) -> AbstractAsyncContextManager[ScratchRepository]:
    if trees := changeset.trees or Details.decode(changeset.details).ignored:
        return scratch_repository(ctx.home, git, trees.before, [diffs.stored_objects(ctx, changeset)])
    checkout = layout_at(changeset.checkout or "")
    return scratch_repository(ctx.home, git, "0" * (checkout.id_length() if checkout else 40), [])


def _swap(write: CheckoutWrite, plan: Plan, undo: bool, directory: Path) -> None:
    """Writes the plan. A folder that this empties goes too, unless it was there at the time that is being restored."""
    sides = {path[:-1]: pair[0 if undo else 1] for path, pair in plan.changes.permissions.items() if path[-1] == "/"}
    folders = {folder: permissions for folder, permissions in sides.items() if permissions is not None}
    above = folders_above(path for path, each in plan.restores.items() if each.wanted is None)
    emptied = [folder for folder in above - folders.keys() if directory in (write.top / folder).parents]
    write.plan({path: plan.found[path].stamp for path in plan.restores if path in plan.found}, emptied, folders)
    write.keep_replaced()
    write.swap()


async def _partial(ctx: Context, scratch: ScratchRepository, changeset: Changeset, plan: Plan) -> PartialUndo | None:
    """Stores the diff of the files that will not be undone, unless that is all of them or none."""
    rest = {
        path: Pair(file.old and file.old.entry, file.new and file.new.entry)
        for path, file in plan.changes.files.items()
        if path not in plan.undone_after
    }
    if not rest or not plan.undone_after:
        return None
    rest |= dict.fromkeys(filter(plan.changes.is_ignored, rest), Pair(None, None))  # no diff may show those
    diff = await diffs.store(ctx, scratch, changeset.issue_id, changeset.checkout or "", rest)
    assert diff.trees
    return PartialUndo(sorted(plan.undone_after), diff.trees, diff.diffstat)


async def _sum_with(ctx: Context, git: Git, run: Changeset) -> StoredDiff:
    """Adds up the issue's runs in this one's checkout, with this one as it will be."""
    runs = [run if each.task_id == run.task_id else each for each in stored.of_runs_in_place(ctx.db, run.issue_id)]
    steps = [step for each in runs if (step := diffs.still_in_effect(each))]
    return await diffs.sum_of(ctx, git, run.issue_id, run.checkout or "", steps)


def _refusal(task: Task, plan: Plan, undo: bool, paths: Sequence[str] | None) -> Conflict | None:
    """Gives the reason not to go ahead. An edited file stops a whole undo, but a redo only if it has no other."""
    name, does_nothing = TASK.show(task.id), plan.undone_after == plan.undone_before
    edited = sorted(shown(path) for path, reason in plan.left.items() if reason is LeaveReason.EDITED_SINCE)
    if edited and (undo or does_nothing):
        fix = "Undo the later runs first, put your edits aside, or choose the other files: tick them, or use --path."
        cause = f"Nothing was restored, because these have changed since: {first_few(edited)}."
        return EditedSince(cause, hint=fix if undo else "Put your edits aside, and try again.")
    if does_nothing and (not plan.left or (undo and plan.undone_before and not paths)):
        return _done_already(f"That part of {name}" if paths else name, name, undo)
    return None


def _done_already(what: str, name: str, undo: bool) -> Conflict:
    fix = f"The button on its page or `multica-local task {'redo' if undo else 'undo'} {name}` does the opposite."
    return Conflict(f"{what} is {'undone already' if undo else 'not undone'}.", hint=fix)


def _report(task: Task, plan: Plan, undo: bool, kept: Path | None) -> Restoration:
    files = plan.listing()
    for file in files:
        if kept and file.action in (FileAction.REPLACE, FileAction.REMOVE):
            file.kept = str(kept / file.path)
    restored = [file.path for file in files if not file.reason]
    news = f"Restored {count(len(restored), 'file')}."
    if kept:
        news += f" Each file that was replaced or removed is in {kept}, under its own path."
    if restored:
        opposite = f"multica-local task {'redo' if undo else 'undo'} {TASK.show(task.id)}"
        news += f" To reverse that: `{opposite}`, with `--path PATH` for one file."
    left = [file.path for file in files if file.reason]
    return Restoration(
        files=files,
        restored=restored,
        left=left,
        kept=str(kept) if kept else None,
        news=news,
        dry_run=False,
        refusal=None,
    )


def _comment(task: Task, report: Restoration, undo: bool) -> str:
    """Words what was done, for the agent's next run and for the user to find the kept files by."""
    did = f"The user {'undid' if undo else 'brought back'} the changes of {TASK.show(task.id)}"
    news = f"{did} to {first_few(report.restored)}."
    news += f" These were left as they are: {first_few(report.left)}." if report.left else ""
    return news + (f" The files that this replaced are in {report.kept}." if report.kept else "")


async def _to_restore(ctx: Context, task: Task, undo: bool) -> Changeset:
    refuse_case(task)
    name, changeset = TASK.show(task.id), stored.of_task(ctx.db, task.id)
    if task.completed_at is None:
        raise Conflict(f"{name} is {task.status}.", hint="Wait for it to end, or cancel it.")
    if workspaces.get(ctx.db, task.workspace_id).kind is WorkspaceKind.WORKTREE:
        fix = f"Discard on its page or `multica-local issue discard {task.issue_id} --task {name}` drops that work."
        raise Conflict(f"{name} ran in a worktree, so your files are as they were.", hint=fix)
    if changeset is None or changeset.diffstat is None:
        raise Conflict(f"Nothing of {name} can be restored. {(await diff_reading.of_task(ctx, task, Wanted())).note}")
    if not changeset.has_restorable_files:
        raise Conflict(f"There is nothing to restore. {(await diff_reading.of_task(ctx, task, Wanted())).note}")
    if changeset.undone == undo and not changeset.partial_undo:
        raise _done_already(name, name, undo)
    if not os.path.isdir(task.work_dir):
        raise Conflict(f"{task.work_dir} is gone.", hint="Put it back, and try again.")
    return changeset
