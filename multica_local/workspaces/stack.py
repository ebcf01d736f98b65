"""A stack: the commits that several changes make of a target, each on the one before."""

from collections.abc import Container, Sequence
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

from multica_local.git.repository import Repository
from multica_local.model.errors import Problem
from multica_local.model.merge_queue import MergeState
from multica_local.model.workspaces import Worktree
from multica_local.work.context import Context
from multica_local.workspaces.merge_target import MergeTarget


class Candidate(NamedTuple):
    """What the target is to become by one change."""

    change: "Change"
    target: MergeTarget  # as the changes ahead of this one leave it
    commit: str  # that target's tip, if there is nothing to land
    tree: str
    message: str | None = None  # if it must be one commit on the tip


class Result(NamedTuple):
    """What the target is to become by a whole stack, with what the check changed."""

    commit: str
    tree: str
    note: str = ""  # for the issues, on how it was checked


class Change(Protocol):
    """A merge or a revert. The methods that take a `Context` are parts of an operation."""

    done: str  # as in "Nothing was merged"
    commit_column: str  # of the worktree, for the commit that is about to land
    worktree: Worktree

    @property
    def is_attended(self) -> bool:
        """Whether a request waits for it, and is answered with any failure."""

    def held(self) -> AbstractAsyncContextManager[Repository]:
        """Holds its worktree, and looks at the work anew. Raises if it can no longer land."""

    async def plan(self, target: MergeTarget, ahead: Sequence[Candidate]) -> Candidate: ...

    def advance_to(self, ctx: Context, state: MergeState) -> bool:
        """Notes how far it has come. False if it has been called off."""

    def columns_for(self, candidate: Candidate, result: Result) -> dict[str, str]:
        """Gives what else to store on the worktree before the branch moves, for recovery to conclude from."""

    def conclude(self, ctx: Context, result: Result) -> None:
        """Records that it has landed."""

    async def reject(self, problem: Problem) -> None: ...


def next_size(stack: Sequence[Candidate], failed: Container[str]) -> int:
    """How many of the stack to try next, given the trees that have failed. With 0, the first one is to blame.

    That is all of it, or else half of the shortest part that has failed. A half that passes lands, so what is left
    of that part is half as long either way.
    """
    for index, candidate in enumerate(stack):
        if candidate.tree in failed and candidate.commit != candidate.target.tip:
            return (index + 1) // 2
    return len(stack)
