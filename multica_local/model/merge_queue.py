"""An entry of the merge queue, and the states that it goes through."""

from enum import auto
from typing import NamedTuple

from multica_local.model.enums import LenientEnum
from multica_local.model.errors import Conflict, Problem
from multica_local.model.records import Row
from multica_local.model.text import fenced


class MergeState(LenientEnum):
    WAITING = auto()
    CHECKING = auto()
    LANDING = auto()  # the target is being moved, so it is too late to withdraw it
    RETURNING = auto()  # it conflicts or fails, and is about to go back to its agent
    MERGED = auto()
    SENT_BACK = auto()
    REFUSED = auto()
    WITHDRAWN = auto()


class MergeOptions(NamedTuple):
    squash: bool = False
    no_check: bool = False
    attended: bool = False  # one request waits for it. A refusal is only that request's answer, and a restart drops it
    automatic: bool = False  # `auto_merge` asked for it, and no person


class QueuedMerge(Row, frozen=True):
    id: int
    workspace_id: int
    issue_id: str  # these four are its worktree's
    folder: str
    checkout: str
    target: str | None
    state: MergeState
    squash: bool
    no_check: bool
    attended: bool
    automatic: bool
    tree: str | None  # the work as it was shown. None until its turn, if that was to come at once
    commits: str  # the ids of the commits that were shown, other than ours
    news: str | None  # how it ended, or what it waits for
    output: str | None  # of the command that failed
    hint: str | None
    code: str | None  # these two are the refusal's
    http_status: int | None
    queued_at: float
    ended_at: float | None

    @property
    def lane(self) -> tuple[str, bool]:
        """The entries of one lane land in order. Those that skip the check need not wait for the others' checks."""
        return self.checkout, self.no_check

    @property
    def report(self) -> str:
        """Its news as Markdown."""
        return "\n\n".join(filter(None, [self.news, self.output and fenced(self.output)]))

    @property
    def refusal(self) -> Problem:
        """Why it was not merged, as an answer."""
        problem = Problem("\n".join(filter(None, [self.news, self.output])), hint=self.hint)
        problem.code, problem.status = self.code or Conflict.code, self.http_status or Conflict.status
        problem.field = "diff" if self.code == DiffChanged.code else None
        return problem


class DiffChanged(Conflict):
    code = "diff_changed"

    def __init__(self, issue_id: str, done: str) -> None:
        cause = f"Nothing was {done}: {issue_id} has changed since you saw its diff."
        super().__init__(cause, "diff", hint="Look at it again.")


class CheckFailed(Conflict):
    code = "check_failed"

    def __init__(self, summary: str, output: str) -> None:
        fix = "Have the failure mended and try again, or go ahead without the check: `--no-check`."
        super().__init__(f"{summary}\n{output}", hint=fix)
        self.summary, self.output = summary, output


class TargetFails(CheckFailed):
    """The check fails on the target by itself, so no change is to blame."""
