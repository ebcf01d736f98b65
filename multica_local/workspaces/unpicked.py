"""Discards the worktrees of the candidates that were not picked, once their issue is closed."""

import logging

from multica_local.model.enums import CLOSED
from multica_local.model.errors import Problem
from multica_local.model.events import AnyEvent, IssueChanged, LeaseChanged, TaskMoved, TaskUpdated
from multica_local.model.workspaces import Worktree
from multica_local.store import candidates, tasks, workspaces
from multica_local.work import leases
from multica_local.work.context import Context
from multica_local.workspaces import remove

log = logging.getLogger(__name__)


async def discard_unpicked(ctx: Context) -> None:
    """Discards each as soon as nothing works in it. One that cannot be is left for a person, or the next start."""
    failed = set[int]()

    def due() -> list[Worktree]:
        return [each for each in candidates.left_on_closed_issues(ctx.db) if each.workspace_id not in failed]

    while not ctx.events.closed:
        left = due()
        if free := next((each for each in left if _is_free(ctx, each)), None):
            try:
                await remove.discard(ctx, free.issue_id, workspaces.get(ctx.db, free.workspace_id))
            except (Problem, OSError) as problem:
                failed.add(free.workspace_id)
                log.warning("The worktree %s stays: %s", free.folder, problem)
            continue
        releases = (TaskMoved, TaskUpdated, LeaseChanged) if left else ()
        with ctx.events.listening(IssueChanged, *releases, only=_may_free_one) as changed:
            await changed.wait()


def _may_free_one(event: AnyEvent) -> bool:
    return not isinstance(event, IssueChanged) or event.status in CLOSED


def _is_free(ctx: Context, worktree: Worktree) -> bool:
    is_at_work = any(
        it.workspace_id == worktree.workspace_id for it in tasks.active_of_issue(ctx.db, worktree.issue_id)
    )
    return not (is_at_work or leases.is_folder_held(ctx, worktree.folder))
