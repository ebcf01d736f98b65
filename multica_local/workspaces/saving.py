"""Puts a worktree's work on its branch, less what is not work and less the markers of resolved conflicts."""

import json
from pathlib import Path

import anyio

from multica_local.git import conflicts, dev_output, history
from multica_local.git.checkout import Checkout, Draft
from multica_local.git.command import shown
from multica_local.git.conflicts import Unmarked
from multica_local.git.index import Edits
from multica_local.git.repository import path_of
from multica_local.git.untracked_files import AS_MADE, Extras
from multica_local.model.enums import WorktreeState
from multica_local.model.text import first_few
from multica_local.model.workspaces import Worktree
from multica_local.store import issues, workspaces
from multica_local.work import transactions, worktree_records
from multica_local.work.context import Context
from multica_local.workspaces.git_access import scratch_folder
from multica_local.workspaces.history import target_tip


async def save(
    ctx: Context,
    checkout: Checkout,
    worktree: Worktree,
    may_write: anyio.Event | None = None,
    edits: Edits | None = None,
    message: str | None = None,
) -> Worktree:
    """Puts all its work on its branch. The caller holds its lock.

    Until `may_write` is set, it changes no file, index or ref, so that the run's diff can be read meanwhile.
    `edits` are those that are being looked for, for that diff. The commit's `message` is by default the issue's title.
    """
    worktree = workspaces.worktree(ctx.db, worktree.workspace_id) or worktree
    repository = checkout.repository
    async with scratch_folder(ctx.home) as scratch:
        if worktree.is_accounted_for and checkout.folder.exists():
            draft, stages = await _draft(ctx, checkout, worktree, scratch, may_write, edits, message)
        elif tip := await repository.tip(worktree.branch):
            draft, stages = Draft(commit=tip, tip=tip, has_moved=tip != worktree.head), []
        else:
            return worktree
        was_rewritten = draft.has_moved and not await repository.contains(draft.commit, worktree.head)
        worktree = await _note_conflicts(ctx, checkout, worktree, draft, stages, was_rewritten)
        cleaned = await _clear_markers(checkout, worktree, draft.commit, scratch)
        values = {} if cleaned is None else {"conflicts": "[]", "base": cleaned.get(worktree.base, worktree.base)}
        draft = draft._replace(commit=(cleaned or {}).get(draft.commit, draft.commit))
        if may_write:
            await may_write.wait()
        kept = None
        if was_rewritten or worktree.head in (cleaned or {}):
            kept = await history.keep_replaced(repository, worktree.folder, worktree.head)
        await checkout.adopt(draft)
    if draft.commit == worktree.head and not values:
        return worktree

    def record(ctx: Context) -> Worktree:
        if kept and was_rewritten:
            message = f"The history of `{worktree.branch}` was rewritten. Its old tip is kept as `{kept}`."
            worktree_records.note(ctx, worktree, message)
        if draft.removed:
            names = first_few([*map(shown, draft.removed)])
            message = f"Files from `copy`, `setup` or the check were taken out of the branch's commits: {names}."
            worktree_records.note(ctx, worktree, message)
        landing = None if worktree.state is WorktreeState.OPEN else worktree.landing  # a revert needs a merged one's
        return worktree_records.update(ctx, worktree, head=draft.commit, landing=landing, **values)

    return await transactions.record(ctx, record)


async def extras_of(ctx: Context, checkout: Checkout, worktree: Worktree) -> Extras:
    """The files of `copy`, `setup`, the check and dev servers, less the copied ones that the user has committed."""
    extras, repository = workspaces.extras(ctx.db, worktree), checkout.repository
    target = await repository.tip(worktree.target) if extras else None
    theirs = await repository.files_of(target) if target else set()
    extras = {path: stamp for path, stamp in extras.items() if stamp is not None or path not in theirs}
    if any(stamp is not None for stamp in extras.values()):
        committed = theirs if worktree.head == target else theirs | await repository.files_of(worktree.head)
        extras |= dict.fromkeys(await checkout.as_made(extras, committed), AS_MADE)
    return extras | dict.fromkeys(await dev_output.files_in(checkout) if worktree.had_dev_server else (), AS_MADE)


async def show_conflicts(ctx: Context, checkout: Checkout, worktree: Worktree) -> None:
    """Makes the conflicts that have no markers unmerged in a folder whose files were just written."""
    if unmarked := conflicts.decode(worktree.unmarked):
        unmarked = await conflicts.put_in_index(await checkout.git(), unmarked, checkout.stamp)
        await transactions.record(ctx, worktree_records.update, worktree, unmarked=conflicts.encode(unmarked))


async def _draft(
    ctx: Context,
    checkout: Checkout,
    worktree: Worktree,
    scratch: Path,
    may_write: anyio.Event | None,
    edits: Edits | None,
    message: str | None,
) -> tuple[Draft, list[str]]:
    """Gives a commit of the folder, and the unmerged entries of its index. A rebase that was left open is aborted."""
    repository, issue = checkout.repository, issues.find(ctx.db, worktree.issue_id)
    message = message or (f"{issue.title} ({issue.id})" if issue else worktree.issue_id)
    checkout.clear_locks()
    extras = await extras_of(ctx, checkout, worktree)
    if half := await checkout.half_rebased(extras, message, scratch):
        if may_write:
            await may_write.wait()
        kept = await history.keep_replaced(repository, worktree.folder, half)
        await (await checkout.git()).run("rebase", "--abort")
        message = (
            f"A rebase was left half done in the worktree, so it was aborted. How far it came is kept as `{kept}`."
        )
        await transactions.record(ctx, worktree_records.note, worktree, message)
    draft = await checkout.draft(extras, worktree.head, worktree.target, message, scratch, edits)
    return draft, await checkout.unmerged()


async def _note_conflicts(
    ctx: Context, checkout: Checkout, worktree: Worktree, draft: Draft, stages: list[str], was_rewritten: bool
) -> Worktree:
    """Records the conflicts that the draft still has, and its new ones, before the index that shows them is gone."""
    git, known = checkout.repository.git, conflicts.decode(worktree.unmarked)
    marked = {*json.loads(worktree.conflicts), *map(path_of, stages)}
    if draft.has_moved:
        settled = [worktree.head, await target_tip(checkout.repository, worktree)]
        marked |= await conflicts.committed_by_a_run(git, draft.commit, settled, was_rewritten)
    unmarked: list[Unmarked] = await conflicts.unresolved(checkout.repository, known, draft.commit)
    if draft.index_file and (unmarked or stages):
        own, ours = await checkout.git(), {line for conflict in known for line in conflict.stages}
        unmarked = await conflicts.untouched(own, unmarked, stages, checkout.stamp)
        unmarked += await conflicts.of_index(git, [s for s in stages if s not in ours], draft.commit, draft.merging)
        unmarked = await conflicts.put_in_index(
            own.with_variables(GIT_INDEX_FILE=draft.index_file), unmarked, checkout.stamp
        )
    values = {"conflicts": json.dumps(sorted(marked)), "unmarked": conflicts.encode(unmarked)}
    if all(getattr(worktree, key) == value for key, value in values.items()):
        return worktree
    return await transactions.record(ctx, worktree_records.update, worktree, **values)


async def _clear_markers(checkout: Checkout, worktree: Worktree, commit: str, scratch: Path) -> dict[str, str] | None:
    """Takes resolved conflicts' markers out of the earlier commits. Gives the new ids by the old, or else None."""
    git = checkout.repository.git.with_variables(GIT_INDEX_FILE=scratch / "spare")
    paths = json.loads(worktree.conflicts)
    if not paths or await conflicts.with_markers(git, commit, paths):
        return None
    return await conflicts.without_markers(git, paths, commit, [await target_tip(checkout.repository, worktree)])
