"""Where a new worktree starts from, and which branch it is to go into."""

import json

from multica_local.git.repository import Repository, branch_of, commit_named
from multica_local.model.enums import WorktreeState
from multica_local.model.errors import Conflict
from multica_local.model.records import Issue
from multica_local.model.workspaces import Worktree
from multica_local.store import dependencies, issues
from multica_local.work import worktrees
from multica_local.work.context import Context


async def plan(ctx: Context, repository: Repository, issue: Issue, name: str) -> Worktree:
    top = str(repository.layout.top)
    target, start = await branch_of(repository.git), await commit_named(repository.git, "HEAD")
    if start is None:
        raise Conflict(f"{top} has no commit yet, and a worktree starts from one. Commit, or work in place.")
    parent = issues.get(ctx.db, issue.parent_id) if issue.parent_id else None
    outer = worktrees.open_worktree(ctx, parent) if parent else None
    found = (worktrees.worktree_of(ctx, other) for other in dependencies.predecessors(ctx.db, issue.id))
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
    base, conflicts = await _join(repository, starts, f"Start {name}")
    branch = wanted = worktrees.branch_for(name, issue.title)
    number = 1
    while await repository.tip(branch):
        branch = f"{wanted}-{(number := number + 1)}"
    builds_on = " ".join(dict.fromkeys(word for other in sources for word in (*other.builds_on.split(), other.name)))
    return Worktree(name, issue.id, top, branch, target, base, base, builds_on, conflicts=json.dumps(conflicts))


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
