"""Takes files out of an issue's change, with no agent. What they held is kept."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from multica_local.git import diffs as git_diffs
from multica_local.git import history, history_filter
from multica_local.git.checkout import Checkout
from multica_local.git.command import Git, shown
from multica_local.git.repository import Repository
from multica_local.git.scratch_repository import Changes, ScratchRepository
from multica_local.git.write_journal import FastForward
from multica_local.model.enums import LeasePurpose, WorkspaceKind
from multica_local.model.errors import Conflict
from multica_local.model.text import first_few
from multica_local.model.workspaces import Workspace, Worktree
from multica_local.store import changesets, github, tasks
from multica_local.work import check_results, transactions, worktree_records
from multica_local.work.context import Context
from multica_local.workspaces import checkout_writes, diffs, undo
from multica_local.workspaces.git_access import scratch_repository
from multica_local.workspaces.history import target_tip
from multica_local.workspaces.kept_files import keep_copies
from multica_local.workspaces.worktrees import held_and_saved, measure


async def drop(ctx: Context, workspace: Workspace, paths: Sequence[str], diff_id: str | None) -> str:
    """Puts these files back as they were before the work, and says what it did. A rename goes back as a whole."""
    if workspace.kind is not WorkspaceKind.WORKTREE:
        return await _undo_in_place(ctx, workspace, paths, diff_id)
    async with held_and_saved(ctx, workspace, LeasePurpose.DROP) as (checkout, worktree):
        diffs.refuse_if_changed(ctx, workspace, diff_id, "taken out")
        names = await _with_renames(ctx, workspace, paths)
        commit, dropped = await _commit_without(ctx, checkout, worktree, names)
        kept = await keep_copies(ctx, worktree, [*dropped])
        if layout := checkout.layout():
            move = FastForward(worktree.issue_id, worktree.branch, worktree.head, commit)
            await checkout_writes.advance(ctx, checkout.repository, layout, move)
        else:
            await checkout.repository.set_branch(worktree.branch, commit, worktree.head)
        news = f"Taken out of the change: {first_few(sorted(names))}."
        news += f" What was replaced is in {kept}." if kept else ""
        commit = await _rewrite_without(ctx, checkout.repository, worktree, commit, names)
        news += " The commits that were pushed stay as they are." if worktree.pull_request else ""
        await measure(ctx, checkout, await transactions.record(ctx, _record, worktree, commit, news))
        return news


def _record(ctx: Context, worktree: Worktree, commit: str, news: str) -> Worktree:
    check_results.outdate(ctx, worktree.workspace_id)
    worktree_records.note(ctx, worktree, news)
    return worktree_records.update(ctx, worktree, head=commit)


async def _with_renames(ctx: Context, workspace: Workspace, paths: Sequence[str]) -> set[str]:
    """Gives these paths, each with its other name if it was renamed. Raises for one that is not in the diff."""
    changeset, files = changesets.of_workspace(ctx.db, workspace.id), []
    if changeset and changeset.trees:
        async with diffs.opened(ctx, workspace.issue_id, diffs.trees_of(ctx, changeset).before) as scratch:
            files = await git_diffs.listing(scratch, changeset.trees, counted=False)
    names = {name: file.names for file in files for name in file.names}
    for path in paths:
        if path not in names:
            raise diffs.not_in_diff("paths", path)
    return {name for path in paths for name in names[path]}


async def _commit_without(ctx: Context, checkout: Checkout, worktree: Worktree, names: set[str]) -> tuple[str, Changes]:
    repository, changeset = checkout.repository, changesets.of_workspace(ctx.db, worktree.workspace_id)
    assert changeset
    assert changeset.base
    async with _with_spare_index(ctx, repository, worktree.head) as (scratch, git):
        changes = await scratch.changes(changeset.base, worktree.head)
        dropped = {path: pair for path, pair in changes.items() if shown(path) in names}
        await git.run("read-tree", worktree.head)
        await scratch.put(git, {path: pair.old for path, pair in dropped.items()})
        tree = await git.line("write-tree")
        await _refuse_if_more_goes(scratch, worktree.head, tree, dropped)
    return await repository.commit(tree, [worktree.head], f"Take out {first_few(sorted(names))}"), dropped


async def _rewrite_without(ctx: Context, repository: Repository, worktree: Worktree, tip: str, names: set[str]) -> str:
    """Takes the files' changes out of the branch's own unpushed commits, which a merge or a push would publish.

    It gives the branch's new tip, which has the same files as this one.
    """
    others = worktree_records.built_on(ctx, worktree)
    starts = [await target_tip(repository, worktree), worktree.base]
    starts += [other.head for other in others if await repository.fork_point(other.head, tip)]
    followed = github.pull_request(ctx.db, worktree.workspace_id)
    settled = [*starts, "--remotes", *([followed.shared_commit] if followed else [])]
    async with _with_spare_index(ctx, repository, tip) as (scratch, git):
        edits: dict[str, history_filter.Edits] = {}
        for commit in await history_filter.since(git, tip, settled):
            start = (await git.attempt("merge-base", commit, *starts)).output.decode().strip() or worktree.base
            changes = await scratch.changes(start, commit) if commit != tip else {}
            edits[commit] = {
                path: f"{old.mode} {old.id}" if old else ""
                for path, (old, _) in changes.items()
                if shown(path) in names
            }
        rewritten = (await history_filter.rewrite(git, edits)).get(tip, tip)
    if rewritten != tip:
        # Work that builds on the old commits is told by this to leave them out.
        await history.keep_replaced(repository, worktree.folder, tip)
        await repository.set_branch(worktree.branch, rewritten, tip)
    return rewritten


@asynccontextmanager
async def _with_spare_index(
    ctx: Context, repository: Repository, an_id: str
) -> AsyncIterator[tuple[ScratchRepository, Git]]:
    """Gives a scratch repository that reads this one, and this one's git with an index that is thrown away."""
    async with scratch_repository(
        ctx.home, repository.unplaced, an_id, [repository.layout.common / "objects"]
    ) as scratch:
        git = repository.git.with_variables(GIT_INDEX_FILE=scratch.folder / "index")
        yield scratch, git.with_settings({"core.splitIndex": "false"})


async def _refuse_if_more_goes(scratch: ScratchRepository, head: str, tree: str, dropped: Changes) -> None:
    """Raises if a file that comes back would push out a folder of the same name, or the other way round."""
    if others := sorted((await scratch.changes(head, tree)).keys() - dropped.keys()):
        cause = f"Nothing was taken out, because {first_few([*map(shown, others)])} would have to go too."
        raise Conflict(cause, hint="Take them out together.")


async def _undo_in_place(ctx: Context, workspace: Workspace, paths: Sequence[str], diff_id: str | None) -> str:
    """Undoes each run's change to the files, the newest first."""
    worktree_records.refuse_if_active(ctx, workspace.issue_id)
    diffs.refuse_if_changed(ctx, workspace, diff_id, "taken out")
    names, news = await _with_renames(ctx, workspace, paths), []
    whole = changesets.of_workspace(ctx.db, workspace.id)
    for task_id, run in reversed(diffs.not_undone(ctx, workspace.issue_id).items()):
        if run.trees and whole and run.checkout == whole.checkout:
            async with diffs.opened(ctx, workspace.issue_id, run.trees.before) as scratch:
                its_own = sorted(names.intersection(map(shown, await scratch.changes(*run.trees))))
            if its_own:
                news.append((await undo.set_undone(ctx, tasks.get(ctx.db, task_id), True, its_own)).news)
    return " ".join(news)
