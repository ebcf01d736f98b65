"""A worktree on the disk: holding it with its work saved, and measuring what it holds."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from multica_local.git import dev_output, leftovers
from multica_local.git.checkout import Checkout
from multica_local.git.command import Git, shown
from multica_local.git.layout import layout_at
from multica_local.git.repository import Repository
from multica_local.git.scratch_repository import Changes
from multica_local.model.enums import LeasePurpose
from multica_local.model.errors import Conflict
from multica_local.model.history import History
from multica_local.model.text import first_few
from multica_local.model.workspaces import Workspace, Worktree
from multica_local.store import changesets, workspaces
from multica_local.work import leases, transactions, worktree_records
from multica_local.work.changesets import StoredDiff, save_history, save_workspace_diff
from multica_local.work.context import Context
from multica_local.work.directories import own_lock
from multica_local.work.workspaces import open_worktree
from multica_local.workspaces import diff_reading, diffs, history
from multica_local.workspaces.diff_reading import IssueDiff, Wanted
from multica_local.workspaces.git_access import leased, reading, scratch_folder, scratch_repository
from multica_local.workspaces.own_folder import refuse_if_replaced
from multica_local.workspaces.saving import extras_of, save


async def checkout_of(ctx: Context, git: Git, worktree: Worktree) -> Checkout:
    layout, name = layout_at(worktree.checkout), worktree.issue_id
    if layout is None:
        raise Conflict(
            f"{worktree.checkout} is no longer a git repository.",
            hint=f"If it has moved, say where: Edit on its page, or `multica-local issue update {name} --dir DIR`. "
            f"If it is gone: Discard on its Changes page, or `multica-local issue discard {name}`.",
        )
    refuse_if_replaced(ctx.home, worktree)
    checkout = Checkout(await Repository.open(git, layout), ctx.home.work / worktree.folder, worktree.branch)
    checkout.reconnect()
    return checkout


@asynccontextmanager
async def held_and_saved(
    ctx: Context, workspace: Workspace, purpose: LeasePurpose
) -> AsyncIterator[tuple[Checkout, Worktree]]:
    """Leases a workspace's open worktree for the block, with all its work committed and measured."""
    lock = own_lock(ctx.home, worktree_records.idle_open_worktree(ctx, workspace).folder)
    async with leased(ctx, purpose, workspace.issue_id, lock) as git:
        worktree = worktree_records.idle_open_worktree(ctx, workspace)  # it may have waited for another lease
        checkout = await checkout_of(ctx, git, worktree)
        worktree = await save(ctx, checkout, worktree)
        await measure(ctx, checkout, worktree)
        yield checkout, worktree


async def measure(
    ctx: Context,
    checkout: Checkout,
    worktree: Worktree,
    unsaved: bool = False,
    stored: tuple[Changes, StoredDiff] | None = None,
) -> None:
    """Stores the worktree's diff: all that a merge would bring, with its commits.

    `stored` has changes whose files the issue has just kept. After a first run, the worktree's are mostly the same.
    """

    def record(ctx: Context, operation: Callable[..., None], *values: object) -> None:
        if not (unsaved and _has_moved_on(ctx, worktree)):
            operation(ctx, worktree.workspace_id, *values)

    repository = checkout.repository
    head = await repository.tip(worktree.branch) or worktree.head
    base, listed = await history.to_land(ctx, repository, worktree, head)
    known = changesets.of_workspace(ctx.db, worktree.workspace_id)
    if known and known.diffstat and known.history != listed.encode():
        await transactions.record(ctx, record, save_history, listed)
    objects = [repository.layout.common / "objects"]
    async with scratch_repository(ctx.home, repository.unplaced, base, objects) as scratch:
        if unsaved and worktree.is_accounted_for and checkout.layout():
            tree = await checkout.tree(await extras_of(ctx, checkout, worktree), scratch.folder)
        else:
            tree = await repository.tree_of(head)
        made_from = f"{base} {tree}"
        is_same = known and (known.checkout, known.made_from) == (worktree.checkout, made_from)
        if known and is_same and diffs.has_its_files(ctx, known):
            return
        changes = await scratch.changes(base, tree)
        if stored and stored[0] == changes:
            diff = stored[1]._replace(checkout=worktree.checkout)
        else:
            changes = await scratch.without_huge(changes)
            diff = await diffs.store(ctx, scratch, worktree.issue_id, worktree.checkout, changes)
    if not (unsaved and known and diffs.stored_diff(known) == diff):  # a look need not wait for a locked database
        await transactions.record(ctx, record, save_workspace_diff, diff, made_from, listed)


def _has_moved_on(ctx: Context, worktree: Worktree) -> bool:
    """Whether it was saved, merged or closed since this row was read. A look holds no lease, so that can happen."""
    now = workspaces.worktree(ctx.db, worktree.workspace_id)
    return now is None or (now.state, now.head, now.landing) != (worktree.state, worktree.head, worktree.landing)


async def present_tree(ctx: Context, checkout: Checkout, worktree: Worktree) -> str:
    """Gives the id of the tree that `save` would commit now, and stores nothing."""
    if worktree.is_accounted_for and checkout.folder.exists():
        async with scratch_folder(ctx.home) as scratch:
            (scratch / "objects").mkdir()
            return await checkout.tree(await extras_of(ctx, checkout, worktree), scratch)
    return await checkout.repository.tree_of(await checkout.repository.tip(worktree.branch) or worktree.head)


async def left_out(checkout: Checkout) -> str:
    """A sentence on what its diff, merge and push lack, if anything."""
    folders = first_few([*map(shown, await checkout.other_repositories())])
    return folders and f"The work inside the other repositories in {checkout.folder} is left out: {folders}."


async def workspace_diff(ctx: Context, workspace: Workspace, wanted: Wanted) -> IssueDiff:
    """A workspace's diff. A worktree's has what a person has edited there, since a merge would bring that too."""
    notes = []
    if worktree := open_worktree(ctx, workspace.id):
        notes = [*filter(None, await measure_as_it_is(ctx, worktree))]
        if hooks := History.of(changesets.of_workspace(ctx.db, workspace.id)).hooks:
            notes.append(f"The commits that multica-local made did not run the repository's hooks: {first_few(hooks)}.")
    return await diff_reading.of_workspace(ctx, workspace, wanted, notes)


async def measure_as_it_is(ctx: Context, worktree: Worktree) -> list[str]:
    """Brings the stored diff up to date if it can. Gives notes on what the diff lacks, and on what it builds on."""
    if leases.is_folder_held(ctx, worktree.folder):
        return ["Work is under way, and this is how it stood before."]
    try:
        async with reading(ctx) as git:
            checkout = await checkout_of(ctx, git, worktree)
            await measure(ctx, checkout, worktree, unsaved=True)
            on_its_base = await history.notes_on_its_base(ctx, checkout.repository, worktree)
            return [await left_out(checkout), await _note_on_outputs(ctx, checkout, worktree), *on_its_base]
    except Conflict as problem:
        if not open_worktree(ctx, worktree.workspace_id):  # it was closed and removed meanwhile
            return []
        return [f"This is how it stood after its last run. {problem}"]


async def _note_on_outputs(ctx: Context, checkout: Checkout, worktree: Worktree) -> str:
    outputs = await leftovers.taken_for_output(checkout, await extras_of(ctx, checkout, worktree))
    served = dict.fromkeys(await dev_output.files_in(checkout) if worktree.had_dev_server else ())
    notes = []
    if names := first_few([shown(path) for path in outputs if path not in served]):
        notes.append(f"These were written while `setup` or the check ran, so they are left out: {names}.")
        notes.append("To merge one, edit or `touch` it in the worktree.")
    if names := first_few([*map(shown, served)]):
        notes.append(f"The dev server made these, so they are left out: {names}. To merge one, `git add` it there.")
    return " ".join(notes)
