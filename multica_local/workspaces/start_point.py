"""Where a new worktree starts from, and which branch it is to go into."""

import json
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from multica_local.git import conflicts
from multica_local.git.command import joined
from multica_local.git.repository import Repository, branch_of, commit_named
from multica_local.git.scratch_repository import SUBMODULE
from multica_local.model.enums import WorktreeState
from multica_local.model.errors import Conflict
from multica_local.model.records import Issue
from multica_local.model.workspaces import Workspace, Worktree
from multica_local.store import dependencies, issues, workspaces
from multica_local.work.context import Context
from multica_local.work.workspaces import open_worktree
from multica_local.work.worktree_records import branch_for


class Start(NamedTuple):
    branch: str
    commit: str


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
    starts = [Start(other.branch, await repository.tip(other.branch) or other.head) for other in unmerged]
    if not unmerged or len(unmerged) < len(earlier):
        starts.insert(0, Start(target or "HEAD", await repository.tip(target) or start))
    base, marked, unmarked = await _join(repository, starts, f"Start {workspace.folder}")
    for other in unmerged:  # their open conflicts come with their work
        marked += json.loads(other.conflicts)
        unmarked += conflicts.decode(other.unmarked)
    await _refuse_missing_folder(repository, base, issue, Path(workspace.directory or top))
    branch = await _free_branch(repository, branch_for(workspace.folder, issue.title))
    builds_on = dict.fromkeys(key for other in sources for key in (*other.builds_on.split(), str(other.workspace_id)))
    place = (workspace.id, issue.id, workspace.folder, top, branch, target)
    return Worktree(
        *place,
        base=base,
        head=base,
        builds_on=" ".join(builds_on),
        conflicts=json.dumps(sorted(set(marked))),
        unmarked=conflicts.encode(unmarked),
    )


async def _join(
    repository: Repository, starts: list[Start], message: str
) -> tuple[str, list[str], list[conflicts.Unmarked]]:
    """Joins commits into one. Gives it, the files that have conflict markers, and its other conflicts."""
    ours, marked, unmarked = starts[0], list[str](), list[conflicts.Unmarked]()
    for theirs in starts[1:]:
        if await repository.contains(theirs.commit, ours.commit):
            ours = theirs
        elif not await repository.contains(ours.commit, theirs.commit):
            merged = await repository.merge(await repository.label(*ours), await repository.label(*theirs))
            ours = ours._replace(commit=await repository.commit(merged.tree, [ours.commit, theirs.commit], message))
            found = await conflicts.of_merge(repository.git, merged, theirs.commit)
            marked, unmarked = marked + found[0], unmarked + found[1]
    return ours.commit, marked, unmarked


async def _refuse_missing_folder(repository: Repository, base: str, issue: Issue, directory: Path) -> None:
    """Raises unless the commit has the issue's folder. Its agent would otherwise find an empty one."""
    git, top = repository.git, repository.layout.top
    inner = directory.relative_to(top)
    if not inner.parts or (await git.attempt("cat-file", "-t", f"{base}:{inner}")).output == b"tree\n":
        return
    listed = await git.fields("ls-files", "-z", "--stage", "--", f":(literal){inner.parts[0]}")
    modes = {Path(line.partition("\t")[2]): line.split()[0] for line in listed}
    if any(modes.get(folder) == SUBMODULE for folder in (inner, *inner.parents)):
        cause, fix = "it is in a submodule that is not checked out", "Run `git submodule update --init`"
    elif (await git.attempt("cat-file", "-e", f"HEAD:{inner}")).code == 0:
        cause, fix = "the work that the issue builds on does not have it", "Give the issue another folder"
    elif any(path.is_relative_to(inner) for path in modes):
        cause, fix = "its files are staged, but not committed", "Commit them"
    elif (await git.attempt("check-ignore", "-z", "--stdin", stdin=joined([f"./{inner}/"]))).code == 0:
        cause, fix = "git ignores it", "Give the issue a committed folder"
    else:
        cause, fix = "it is untracked, with no committed file", "Commit a file in it"
    raise Conflict(
        f"A worktree of {top} cannot hold {inner}, because {cause}.",
        hint=f"{fix}, or work in place: Edit on its page, or `multica-local issue update {issue.id} --in-place`. "
        "Then retry.",
    )


async def _free_branch(repository: Repository, wanted: str) -> str:
    """A name that clashes with no branch or tag, nor with a remote's. No ref can be a folder of another."""
    prefix, taken = wanted.partition("/")[0], set[str]()
    places = (f"refs/{kind}/{prefix}*{below}" for kind in ("heads", "tags", "remotes/*") for below in ("", "/**"))
    for ref in (await repository.git.line("for-each-ref", "--ignore-case", "--format=%(refname)", *places)).split():
        taken.add(ref.split("/", 3 if ref.startswith("refs/remotes/") else 2)[-1].casefold())
    if any(wanted.casefold().startswith(f"{name}/") for name in taken):
        wanted = wanted.replace("/", "-")
    names = chain([wanted], (f"{wanted}-{number}" for number in count(2)))
    return next(name for name in names if not any(f"{other}/".startswith(f"{name.casefold()}/") for other in taken))
