"""Tells how each worktree that awaits a decision stands with its target, and with the others.

A request only compares the stamps of the targets' refs. Git runs in the background, once for each worktree whose work
or target has moved.
"""

import json
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

import anyio
from msgspec import Struct

from multica_local.git import conflicts
from multica_local.git.command import shown
from multica_local.git.layout import layout_at
from multica_local.git.repository import HEADS, Repository
from multica_local.git.scratch_repository import quoted
from multica_local.model.errors import Problem
from multica_local.model.workspaces import Worktree
from multica_local.store import issues, workspaces
from multica_local.wakeup import Wakeup
from multica_local.work import transactions
from multica_local.work.context import Context
from multica_local.workspaces import merge_target
from multica_local.workspaces.git_access import reading, scratch_folder

MOST_WORKTREES, MOST_NAMED = 200, 20

log = logging.getLogger(__name__)


class Standing(Struct):
    behind: int  # the target's commits that it lacks
    conflicts: list[str]  # the first files in which a merge would conflict
    overlaps: list[str]  # the issues that wait for the same target, and change a file that it changes
    current: bool  # false while it is being worked out anew, since the target has moved


class _Subject(NamedTuple):
    """All that a comparison depends on."""

    worktree: Worktree
    target_stamp: object


class _Comparison(NamedTuple):
    behind: int
    conflicts: list[str]
    paths: frozenset[str]


class _Cache:
    def __init__(self) -> None:
        self.wanted: dict[int, _Subject] = {}  # by workspace, with the most urgent first
        self.known: dict[int, tuple[_Subject, _Comparison | None]] = {}
        self.asked, self.answered = Wakeup(), Wakeup()
        self.is_served = False

    def stale(self) -> list[_Subject]:
        return [subject for key, subject in self.wanted.items() if self.known.get(key, (None,))[0] != subject]


_caches = WeakKeyDictionary[Context, _Cache]()


def standing_of(ctx: Context, worktree: Worktree) -> Standing | None:
    """What is known since the last `look`. None for one that is closed, is being worked on, or has no target."""
    cache = _cache(ctx)
    subject, found = cache.known.get(worktree.workspace_id, (None, None))
    if not (subject and found) or (subject.worktree.head, subject.worktree.state) != (worktree.head, worktree.state):
        return None
    overlaps = [
        other.worktree.issue_id
        for _, (other, theirs) in sorted(cache.known.items())
        if theirs and _could_conflict(worktree, other.worktree) and not found.paths.isdisjoint(theirs.paths)
    ]
    is_current = cache.wanted.get(worktree.workspace_id) == subject
    return Standing(found.behind, found.conflicts, [*dict.fromkeys(overlaps)], is_current)


async def look(ctx: Context, issue_id: str | None, wait: float) -> None:
    """Has whatever is out of date compared anew, and waits up to `wait` seconds: for one issue, or else for all."""
    cache, undecided = _cache(ctx), workspaces.undecided_worktrees(ctx.db, MOST_WORKTREES)
    stamps = {place: _stamp_of(*place) for place in {(each.checkout, each.target or "") for each in undecided}}
    undecided.sort(key=lambda each: each.issue_id != issue_id)
    cache.wanted = {each.workspace_id: _Subject(each, stamps[each.checkout, each.target or ""]) for each in undecided}
    cache.known = {key: known for key, known in cache.known.items() if key in cache.wanted}
    if not (cache.is_served and cache.stale()):
        return
    cache.asked.set()
    with anyio.move_on_after(wait):
        while wait and any(issue_id in (None, subject.worktree.issue_id) for subject in cache.stale()):
            cache.answered.clear()
            await cache.answered.wait()


async def compare_when_asked(ctx: Context) -> None:
    """Compares what a request has found out of date, and then tells the open pages of what they must show anew."""
    cache = _cache(ctx)
    cache.is_served = True
    while True:
        await cache.asked.wait()
        cache.asked.clear()
        before = {key: _badges(ctx, subject.worktree) for key, subject in cache.wanted.items()}
        while stale := cache.stale():
            cache.known[stale[0].worktree.workspace_id] = (stale[0], await _compare(ctx, stale[0].worktree))
            cache.answered.set()
        worktrees = [subject.worktree for subject in cache.wanted.values()]
        if changed := {each.issue_id for each in worktrees if _badges(ctx, each) != before.get(each.workspace_id)}:
            await transactions.record(ctx, _announce, changed)


def _cache(ctx: Context) -> _Cache:
    return _caches.get(ctx) or _caches.setdefault(ctx, _Cache())


def _badges(ctx: Context, worktree: Worktree) -> object:
    found = standing_of(ctx, worktree)
    facts = found and (found.behind, found.conflicts, found.overlaps)
    return facts if facts and any(facts) else None


def _could_conflict(one: Worktree, other: Worktree) -> bool:
    """Whether two issues go to the same target, and neither holds the other's work."""
    is_built_on = str(one.workspace_id) in other.builds_on.split() or str(other.workspace_id) in one.builds_on.split()
    same_target = (one.checkout, one.target) == (other.checkout, other.target)
    return same_target and one.issue_id != other.issue_id and not is_built_on


def _stamp_of(checkout: str, branch: str) -> object:
    """Changes whenever the branch moves. Git replaces the file that holds a ref: its own, or the list of all."""
    layout = layout_at(checkout)
    names = (HEADS + branch, "packed-refs", "reftable/tables.list")
    return layout and [_file_stamp(layout.common / name) for name in names]


def _file_stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns


async def _compare(ctx: Context, worktree: Worktree) -> _Comparison | None:
    """Compares a worktree with its target, and neither writes nor fetches. None if the target is gone."""
    if not (layout := layout_at(worktree.checkout)):
        return None
    try:
        async with reading(ctx) as git, scratch_folder(ctx.home) as scratch:
            git = git.with_variables(
                GIT_OBJECT_DIRECTORY=scratch, GIT_ALTERNATE_OBJECT_DIRECTORIES=quoted(layout.common / "objects")
            )
            git = git.with_variables(GIT_ALLOW_PROTOCOL="none")  # or a partial clone would download files for a list
            repository = await Repository.open(git, layout)
            if not (tip := await repository.tip(worktree.target)):
                return None
            head, git = worktree.head, repository.git
            open_ones = [*json.loads(worktree.conflicts), *conflicts.paths_of(conflicts.decode(worktree.unmarked))]
            behind, fork, new_ones = 0, tip, list[str]()
            if tip != worktree.base:
                behind = int(await git.line("rev-list", "--count", f"{head}..{tip}", "--"))
                fork = await repository.fork_point(tip, head) or worktree.base
                new_ones = (await merge_target.trial(ctx, repository, worktree, tip)).merged.conflicts
            paths = await git.fields("diff-tree", "-r", "-z", "--name-only", "--no-renames", fork, head)
            return _Comparison(behind, [*map(shown, sorted({*open_ones, *new_ones})[:MOST_NAMED])], frozenset(paths))
    except (Problem, OSError) as problem:
        log.info("%s cannot be compared with its target: %s", worktree.issue_id, problem)
        return None


def _announce(ctx: Context, issue_ids: Iterable[str]) -> None:
    for issue_id in issue_ids:
        if issue := issues.find(ctx.db, issue_id):
            issues.announce(ctx.db, issue)
