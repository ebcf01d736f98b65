"""Merges its target or its pull request into a worktree, and gives the agent any conflict or failure from that."""

import json
from typing import NamedTuple

from multica_local.git import conflicts, history, leftovers, remotes
from multica_local.git.checkout import Checkout
from multica_local.git.command import Git, shown
from multica_local.model.enums import LeasePurpose
from multica_local.model.errors import Conflict
from multica_local.model.merge_queue import QueuedMerge
from multica_local.model.records import Task
from multica_local.model.text import clip
from multica_local.model.workspaces import Workspace, Worktree
from multica_local.store import github, workspaces
from multica_local.store import merge_queue as stored
from multica_local.work import check_results, github_items, merge_queue, pull_requests, transactions, worktree_records
from multica_local.work.context import Context
from multica_local.workspaces import merge_target
from multica_local.workspaces.kept_files import keep_leftovers
from multica_local.workspaces.prepare import check_out
from multica_local.workspaces.saving import extras_of, save, show_conflicts
from multica_local.workspaces.worktrees import checkout_of, held_and_saved, measure


class Synced(NamedTuple):
    news: str
    task: Task | None = None  # that is to resolve a conflict


class _Incoming(NamedTuple):
    """What a merge of the target gives in a worktree."""

    target: str
    commit: str | None = None  # None if the worktree has it already, or has a conflict from before
    tree: str = ""
    marked: tuple[str, ...] = ()
    unmarked: tuple[conflicts.Unmarked, ...] = ()
    details: str = ""

    @property
    def has_conflicts(self) -> bool:
        return bool(self.marked or self.unmarked)

    @property
    def request(self) -> str:
        """What the agent is asked to do, once this is in its worktree."""
        if not self.has_conflicts:
            return (
                f"That was tried in a copy. Your own worktree now has all that is on `{self.target}`, so you can see "
                "the same there. Mend it there, and keep what the other changes do."
            )
        paths = [*map(shown, self.marked)], [*map(shown, conflicts.paths_of(self.unmarked))]
        return worktree_records.request_to_resolve(self.target, *paths, self.details)


async def sync(ctx: Context, workspace: Workspace) -> Synced:
    """Brings a worktree up to date with its pull request, and then its target. A conflict goes to the assignee."""
    name, news = workspace.issue_id, []
    async with held_and_saved(ctx, workspace, LeasePurpose.RESOLVE) as (checkout, worktree):
        if entry := stored.of_workspace(ctx.db, workspace.id):
            raise merge_queue.already_queued(entry)
        if taken := await _take_in(ctx, checkout, worktree, by_person=True):
            if taken.task:
                return taken
            news, worktree = [taken.news], worktree_records.idle_open_worktree(ctx, workspace)
        incoming = await _incoming(ctx, checkout, worktree)
        if incoming.has_conflicts:
            task = await _ask_agent_to_resolve(ctx, checkout, worktree, incoming)
            news.append(f"{name} conflicts with `{incoming.target}`, so {task.agent} is to resolve that.")
            return Synced(" ".join(news), task)
        if incoming.commit is None:
            return Synced(" ".join([*news, f"{name} is up to date with `{incoming.target}` already."]))
        await _bring_in(ctx, checkout, worktree, incoming)
        news.append(f"`{incoming.target}` was merged into the worktree of {name}, which is now up to date.")
        await transactions.commit(ctx, worktree_records.note, worktree, news[-1])
        return Synced(" ".join(news))


async def take_in(ctx: Context, workspace: Workspace) -> None:
    """Merges the commits that others have pushed to its pull request. A conflict goes to the assignee."""
    async with held_and_saved(ctx, workspace, LeasePurpose.RESOLVE) as (checkout, worktree):
        await _take_in(ctx, checkout, worktree, by_person=False)


async def resolve(ctx: Context, workspace: Workspace) -> Task:
    """Starts the conflicting merge in the worktree, so that the agent only has to edit files, and queues the agent."""
    worktree_records.refuse_unpicked(ctx, workspace.id)
    worktree_records.resolver(ctx, workspace.issue_id)
    async with held_and_saved(ctx, workspace, LeasePurpose.RESOLVE) as (checkout, worktree):
        incoming = await _incoming(ctx, checkout, worktree)
        if not incoming.has_conflicts:
            cause = f"{workspace.issue_id} has no conflict with {incoming.target}."
            raise Conflict(cause, hint="It can be merged as it is.")
        return await _ask_agent_to_resolve(ctx, checkout, worktree, incoming)


async def send_back(ctx: Context, entry: QueuedMerge) -> None:
    """Gives the agent what the merge queue has turned down, with the target merged in, so that it sees the same."""
    worktree_records.resolver(ctx, entry.issue_id)
    workspace = workspaces.get(ctx.db, entry.workspace_id)
    async with held_and_saved(ctx, workspace, LeasePurpose.RESOLVE) as (checkout, worktree):
        incoming = await _incoming(ctx, checkout, worktree)
        await _bring_in(ctx, checkout, worktree, incoming)
        await transactions.record(ctx, merge_queue.send_back, entry.id, worktree, incoming.request)


async def finish_sync(ctx: Context, git: Git, worktree: Worktree) -> None:
    """Notes the merge that a crash cut short, if its files had reached the worktree."""
    if worktree.merging:
        await (await checkout_of(ctx, git, worktree)).note_merge(*worktree.merging.split())


async def _incoming(ctx: Context, checkout: Checkout, worktree: Worktree) -> _Incoming:
    repository = checkout.repository
    target, tip, *_ = await merge_target.find(ctx, repository, worktree)
    if earlier := await _unresolved(checkout, worktree, target):
        return earlier
    theirs = (await merge_target.trial(ctx, repository, worktree, tip)).theirs
    return await _merged(checkout, worktree, target, tip, theirs)


async def _unresolved(checkout: Checkout, worktree: Worktree, target: str) -> _Incoming | None:
    marked = await conflicts.with_markers(checkout.repository.git, worktree.head, json.loads(worktree.conflicts))
    unmarked = conflicts.decode(worktree.unmarked)
    return _Incoming(target, marked=(*marked,), unmarked=(*unmarked,)) if marked or unmarked else None


async def _merged(checkout: Checkout, worktree: Worktree, target: str, tip: str, theirs: str) -> _Incoming:
    repository = checkout.repository
    merged = await repository.merge(
        await repository.label(worktree.branch, worktree.head), await repository.label(target, theirs)
    )
    is_same = not merged.conflicts and merged.tree == await repository.tree_of(worktree.head)
    if is_same and await repository.contains(worktree.head, tip):  # a target that was reset is contained, too
        return _Incoming(target)
    marked, unmarked = await conflicts.of_merge(repository.git, merged, theirs)
    return _Incoming(target, theirs, merged.tree, (*marked,), (*unmarked,), clip(merged.details, 4000))


async def _take_in(ctx: Context, checkout: Checkout, worktree: Worktree, by_person: bool) -> Synced | None:
    """Merges its pull request's branch. None if that brings nothing, or an earlier conflict is in the way."""
    repository, name = checkout.repository, worktree.issue_id
    if (row := github.if_followed(ctx.db, worktree.workspace_id)) is None:
        return None
    is_all_fixes = github_items.has_only_fixes(ctx, name, worktree.workspace_id)
    remote = await remotes.ask(repository, row.remote)
    tip, source = remote.branches.get(worktree.branch), f"{remote.name}/{worktree.branch}"
    if tip is None or (tip == row.shared_commit and not by_person):
        return None
    if await history.was_replaced(repository, worktree.folder, tip):
        return None  # they are our own, and were rewritten here
    await remotes.fetch(repository, remote, worktree.branch)
    incoming = await _unresolved(checkout, worktree, source)
    if not await repository.contains(worktree.head, tip):
        if incoming:
            return None
        if not (by_person or await repository.contains(tip, row.shared_commit)):
            fix = f"To merge it all the same, use Sync on its page, or `multica-local issue sync {name}`."
            raise Conflict(f"Somebody has rewritten `{source}`, so its commits were not taken in.", hint=fix)
        incoming = await _merged(checkout, worktree, source, tip, tip)
        if incoming.has_conflicts:
            worktree_records.resolver(ctx, name)
        await _bring_in(ctx, checkout, worktree, incoming)
    elif tip == row.shared_commit:
        return None
    tree = await repository.tree_of(tip)

    def record(ctx: Context) -> Synced | None:
        pull_requests.share(ctx, worktree, tip, tree)
        if incoming and incoming.has_conflicts:
            task = worktree_records.ask_assignee(ctx, worktree, incoming.request, by_person)
            pull_requests.update(ctx, worktree, fix_chain=task.chain if is_all_fixes else None)
            return Synced(f"{name} conflicts with `{source}`, so {task.agent} is to resolve that.", task)
        if incoming:
            news = f"The new commits of its pull request were merged into {name}."
            worktree_records.note(ctx, worktree, news)
            return Synced(news)
        return None

    return await transactions.commit(ctx, record)


async def _ask_agent_to_resolve(ctx: Context, checkout: Checkout, worktree: Worktree, incoming: _Incoming) -> Task:
    worktree_records.refuse_unpicked(ctx, worktree.workspace_id)
    worktree_records.resolver(ctx, worktree.issue_id)
    await _bring_in(ctx, checkout, worktree, incoming)
    return await transactions.commit(ctx, worktree_records.ask_assignee, worktree, incoming.request)


async def _bring_in(ctx: Context, checkout: Checkout, worktree: Worktree, incoming: _Incoming) -> None:
    """Writes the merged files to the worktree, and commits them unless they conflict."""
    if incoming.commit is None:
        return
    await check_out(ctx, checkout, worktree)
    in_the_way = await leftovers.in_the_way(checkout, await extras_of(ctx, checkout, worktree), incoming.tree)
    await keep_leftovers(ctx, checkout, worktree, only=in_the_way)
    values = {"conflicts": json.dumps(incoming.marked), "unmarked": conflicts.encode(incoming.unmarked)}
    worktree = await transactions.commit(
        ctx, worktree_records.update, worktree, merging=f"{incoming.commit} {incoming.tree}", **values
    )
    await checkout.start_merge(incoming.commit, incoming.tree)
    await transactions.record(ctx, check_results.outdate, worktree.workspace_id)
    if incoming.has_conflicts:
        await show_conflicts(ctx, checkout, worktree)
    else:
        message = f"Merge {incoming.target} into {worktree.issue_id}"
        await measure(ctx, checkout, await save(ctx, checkout, worktree, message=message))
