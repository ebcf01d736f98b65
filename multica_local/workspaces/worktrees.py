"""A worktree on the disk: committing its work to its branch, and measuring what it holds."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager

from multica_local.git.checkout import Checkout
from multica_local.git.command import Git, shown
from multica_local.git.layout import layout_at
from multica_local.git.repository import Repository
from multica_local.git.untracked_files import Extras
from multica_local.model.enums import LeasePurpose, WorktreeState
from multica_local.model.errors import Conflict
from multica_local.model.text import first_few
from multica_local.model.workspaces import Workspace, Worktree
from multica_local.store import changesets, issues, workspaces
from multica_local.work import leases, transactions, worktree_records
from multica_local.work.changesets import save_workspace_diff
from multica_local.work.context import Context
from multica_local.work.directories import own_lock
from multica_local.work.workspaces import open_worktree
from multica_local.workspaces import diffs
from multica_local.workspaces.git_access import leased, reading, scratch_folder, scratch_repository


async def checkout_of(ctx: Context, git: Git, worktree: Worktree) -> Checkout:
    layout, name = layout_at(worktree.checkout), worktree.issue_id
    if layout is None:
        raise Conflict(
            f"{worktree.checkout} is no longer a git repository.",
            hint=f"If it has moved, say where: `multica-local issue update {name} --dir DIR`. "
            f"If it is gone: `multica-local issue discard {name}`.",
        )
    checkout = Checkout(await Repository.open(git, layout), ctx.home.work / worktree.folder, worktree.branch)
    checkout.reconnect()
    return checkout


async def save(ctx: Context, checkout: Checkout, worktree: Worktree) -> Worktree:
    """Puts all its work on its branch. The caller holds its lock."""
    if worktree.is_accounted_for and checkout.folder.exists():
        issue = issues.find(ctx.db, worktree.issue_id)
        message = f"{issue.title} ({issue.id})" if issue else worktree.issue_id
        if unmerged := await checkout.unmerged():
            conflicts = json.dumps(sorted({*json.loads(worktree.conflicts), *unmerged}))
            worktree = await transactions.record(ctx, worktree_records.update, worktree, conflicts=conflicts)
        extras, target = await extras_of(ctx, checkout, worktree), await checkout.repository.tip(worktree.target)
        async with scratch_folder(ctx.home) as scratch:
            head = await checkout.save(extras, worktree.head, target, message, scratch)
    else:
        head = await checkout.repository.tip(worktree.branch) or worktree.head
    if head == worktree.head:
        return worktree
    return await transactions.record(ctx, worktree_records.update, worktree, head=head, landing=None)


@asynccontextmanager
async def held_and_saved(
    ctx: Context, workspace: Workspace, purpose: LeasePurpose
) -> AsyncIterator[tuple[Checkout, Worktree]]:
    """Leases a workspace's open worktree for the block, with all its work committed and measured."""
    lock = own_lock(ctx.home, worktree_records.to_review(ctx, workspace).folder)
    async with leased(ctx, purpose, workspace.issue_id, lock) as git:
        worktree = worktree_records.to_review(ctx, workspace)  # it may have waited for another lease
        checkout = await checkout_of(ctx, git, worktree)
        worktree = await save(ctx, checkout, worktree)
        await measure(ctx, checkout, worktree)
        yield checkout, worktree


async def extras_of(ctx: Context, checkout: Checkout, worktree: Worktree) -> Extras:
    """The files that `copy` and `setup` brought, less the copied ones that the user has committed since."""
    extras, repository = workspaces.extras(ctx.db, worktree), checkout.repository
    target = await repository.tip(worktree.target) if None in extras.values() else None
    theirs = await repository.files_of(target) if target else set()
    return {path: stamp for path, stamp in extras.items() if stamp is not None or path not in theirs}


async def measure(ctx: Context, checkout: Checkout, worktree: Worktree, unsaved: bool = False) -> None:
    """Stores the worktree's diff: from where it started, or from the last of its target that it has taken in."""
    repository = checkout.repository
    head = await repository.tip(worktree.branch) or worktree.head
    base = await _base_of(repository, worktree, head)
    known = changesets.of_workspace(ctx.db, worktree.workspace_id)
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
        changes = await scratch.without_huge(await scratch.changes(base, tree))
        diff = await diffs.store(ctx, scratch, worktree.issue_id, worktree.checkout, changes)
    if not (unsaved and known and diffs.stored_diff(known) == diff):  # a look need not wait for a locked database
        await transactions.record(ctx, save_workspace_diff, worktree.workspace_id, diff, made_from)


async def left_out(checkout: Checkout) -> str:
    """A sentence on what its diff, merge and push lack, if anything."""
    folders = first_few([*map(shown, await checkout.other_repositories())])
    return folders and f"The work inside the other repositories in {checkout.folder} is left out: {folders}."


async def workspace_diff(ctx: Context, workspace: Workspace, path: str | None) -> diffs.IssueDiff:
    """A workspace's diff. A worktree's has what a person has edited there, since a merge would bring that too."""
    notes = []
    if worktree := open_worktree(ctx, workspace.id):
        notes = [*filter(None, [await _measure_as_it_is(ctx, worktree)]), *_notes_on_its_base(ctx, worktree)]
    return await diffs.of_workspace(ctx, workspace, path, notes)


async def _measure_as_it_is(ctx: Context, worktree: Worktree) -> str:
    """Brings the stored diff up to date if it can. Gives a note on what the diff lacks."""
    if leases.is_held(ctx, own_lock(ctx.home, worktree.folder)):
        return "Work is under way, and this is how it stood before."
    try:
        async with reading(ctx) as git:
            checkout = await checkout_of(ctx, git, worktree)
            await measure(ctx, checkout, worktree, unsaved=True)
            return await left_out(checkout)
    except Conflict as problem:
        return f"This is how it stood after its last run. {problem}"


def _notes_on_its_base(ctx: Context, worktree: Worktree) -> Iterator[str]:
    for other in worktree_records.built_on(ctx, worktree):
        if other.state is WorktreeState.OPEN and other.branch != worktree.target:
            yield f"It builds on {other.issue_id}, which is not merged. A merge brings that work too."
        elif other.state is WorktreeState.DISCARDED:
            yield f"It builds on {other.issue_id}, which was discarded. A merge leaves that work out."


async def _base_of(repository: Repository, worktree: Worktree, head: str) -> str:
    base = await repository.last_graft(worktree.base, head) or worktree.base
    target = await repository.tip(worktree.target)
    fork = await repository.fork_point(target, head) if target and target != base else None
    return fork if fork and fork not in (head, base) and not await repository.contains(base, fork) else base
