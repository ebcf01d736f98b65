"""Where a new worktree starts from, and which branch it is to go into."""

import json

from multica_local.git.repository import Repository, branch_of, commit_named
from multica_local.model.enums import WorktreeState
from multica_local.model.errors import Conflict
from multica_local.model.records import Issue
from multica_local.model.workspaces import Workspace, Worktree
from multica_local.store import dependencies, issues, workspaces
from multica_local.work.context import Context
from multica_local.work.workspaces import open_worktree
from multica_local.work.worktree_records import branch_for


async def plan(ctx: Context, repository: Repository, issue: Issue, workspace: Workspace) -> Worktree:
    """The row of the workspace's worktree. It builds on the issue's predecessors and its parent, or else on HEAD."""
    assert workspace.folder
    top = str(repository.layout.top)
    target, start = await branch_of(repository.git), await commit_named(repository.git, "HEAD")
    if start is None:
        raise Conflict(f"{top} has no commit yet, and a worktree starts from one.", hint="Commit, or work in place.")
    outer = open_worktree(ctx, issues.get(ctx.db, issue.parent_id).workspace_id) if issue.parent_id else None
    found = (workspaces.worktree(ctx.db, other.workspace_id) for other in dependencies.predecessors(ctx.db, issue.id))
    earlier = [other for other in found if other and other.checkout == top]
    unmerged = [other for other in earlier if other.state is WorktreeState.OPEN]
    sources = list(unmerged)
    if outer and outer.checkout == top:
        target = outer.branch
        sources.append(outer)
    elif earlier and await repository.tip(earlier[0].target):
        target = earlier[0].target
    starts = [await repository.tip(other.branch) or other.head for other in unmerged]
    if not unmerged or len(unmerged) < len(earlier):
        starts.insert(0, await repository.tip(target) or start)
    base, conflicts = await _join(repository, starts, f"Start {workspace.folder}")
    branch = wanted = branch_for(workspace.folder, issue.title)
    number = 1
    while await repository.tip(branch):
        branch = f"{wanted}-{(number := number + 1)}"
    builds_on = dict.fromkeys(key for other in sources for key in (*other.builds_on.split(), str(other.workspace_id)))
    place = (workspace.id, issue.id, workspace.folder, top, branch, target)
    return Worktree(*place, base=base, head=base, builds_on=" ".join(builds_on), conflicts=json.dumps(conflicts))


async def _join(repository: Repository, commits: list[str], message: str) -> tuple[str, list[str]]:
    """One commit that holds them all, and the files that have conflict markers in it."""
    joined, conflicts = commits[0], list[str]()
    for commit in commits[1:]:
        if await repository.contains(commit, joined):
            joined = commit
        elif not await repository.contains(joined, commit):
            merged = await repository.merge(joined, commit)
            joined = await repository.commit(merged.tree, [joined, commit], message)
            conflicts += merged.conflicts
    return joined, conflicts
