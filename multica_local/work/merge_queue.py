"""Puts work in the merge queue, and sends it back to its agent. What is queued is the work as it was last shown."""

from multica_local.model.errors import Conflict
from multica_local.model.history import History
from multica_local.model.merge_queue import DiffChanged, MergeOptions, MergeState, QueuedMerge
from multica_local.model.workspaces import Workspace, Worktree
from multica_local.store import changesets, merge_queue
from multica_local.work import merge_entries, worktree_records
from multica_local.work.context import Context


def add(ctx: Context, workspace: Workspace, options: MergeOptions, as_shown: bool = True) -> QueuedMerge:
    """Queues a worktree's stored diff for its target. Asking twice for the same keeps its place.

    Without `as_shown`, it is what the worktree holds when its turn comes.
    """
    worktree_records.idle_open_worktree(ctx, workspace)
    shown = _shown(ctx, workspace.id) if as_shown else {}
    if entry := merge_queue.of_workspace(ctx.db, workspace.id):
        is_same = (entry.squash, entry.no_check) == (options.squash, options.no_check)
        if is_same and not entry.attended and shown.get("tree", entry.tree) == entry.tree:
            return merge_queue.update(ctx.db, entry.id, automatic=options.automatic) if entry.automatic else entry
        raise already_queued(entry)
    return merge_queue.add(ctx.db, workspace_id=workspace.id, state=MergeState.WAITING, **options._asdict(), **shown)


def already_queued(entry: QueuedMerge) -> Conflict:
    fix = f"Take it out on the Queue page, or with `multica-local issue merge {entry.issue_id} --cancel`."
    return Conflict(f"{entry.issue_id} is in the merge queue already.", hint=fix)


def cancel(ctx: Context, issue_id: str) -> list[QueuedMerge]:
    """Takes an issue out of the queue for a person."""
    if withdrawn := merge_entries.withdraw(ctx, issue_id, "you took it out"):
        return withdrawn
    fix = f"If it has landed, use Revert on its Changes page, or `multica-local issue revert {issue_id}`."
    raise Conflict(f"{issue_id} does not wait in the merge queue.", hint=fix)


def pin(ctx: Context, entry: QueuedMerge) -> None:
    """Makes the worktree's stored diff the one that the entry stands for."""
    merge_queue.update(ctx.db, entry.id, **_shown(ctx, entry.workspace_id))


def refuse_unless_as_shown(ctx: Context, entry: QueuedMerge) -> None:
    """Raises if the stored diff has other files or more commits. It has fewer once a predecessor has landed."""
    now = _shown(ctx, entry.workspace_id)
    if now["tree"] != entry.tree or not {*(now["commits"] or "").split()} <= {*entry.commits.split()}:
        raise DiffChanged(entry.issue_id, "merged")


def send_back(ctx: Context, entry_id: int, worktree: Worktree, request: str) -> None:
    """Ends an entry that conflicts or fails, and asks its agent to mend that."""
    entry = merge_queue.get(ctx.db, entry_id)
    if entry.state is MergeState.RETURNING:
        merge_entries.end(ctx, entry_id, MergeState.SENT_BACK, hint=None)
        worktree_records.ask_assignee(ctx, worktree, f"{entry.report}\n\n{request}", by_person=False)


def _shown(ctx: Context, workspace_id: int) -> dict[str, str | None]:
    known = changesets.of_workspace(ctx.db, workspace_id)
    return {"tree": known.measured_tree if known else None, "commits": " ".join(History.of(known).ids_of_others)}
