"""Addresses on GitHub, what is read from there, and the rows of the pull requests that are followed."""

import re
from enum import auto
from typing import NamedTuple

from msgspec import Struct

from multica_local.model.enums import DiffSide, LenientEnum
from multica_local.model.records import Row

ADDRESS = re.compile(
    r"https?://(?:www\.)?(\w[\w.-]*)/(\w[\w-]*/(?!\.+/)[\w.-]+)/(issues|pull)/(\d{1,10})(?:[/?#]\S*)?", re.ASCII
)
LONGEST_BODY = 60_000  # GitHub takes 65,536 characters


class Address(NamedTuple):
    host: str
    repository: str  # owner/name, in lower case
    is_pull: bool
    number: int

    @classmethod
    def parse(cls, url: str) -> "Address | None":
        found = ADDRESS.fullmatch(url.strip())
        return cls(found[1].lower(), found[2].lower(), found[3] == "pull", int(found[4])) if found else None

    @property
    def url(self) -> str:
        return f"https://{self.host}/{self.repository}/{'pull' if self.is_pull else 'issues'}/{self.number}"


class PullState(LenientEnum):
    OPEN = auto()
    CLOSED = auto()
    MERGED = auto()


class ChecksState(LenientEnum):
    RUNNING = auto()
    PASSED = auto()
    FAILED = auto()
    INCOMPLETE = auto()  # none failed, but one was cancelled or waits for a person


class ItemKind(LenientEnum):
    CHECK = auto()
    COMMENT = auto()


class ItemState(LenientEnum):
    WAITING = auto()  # it goes with the next follow-up
    HELD = auto()  # until the person asks
    SENT = auto()


class Feedback(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A comment or a failed check, as it was when we first read it."""

    key: str  # the same each time that it is read
    kind: ItemKind
    author: str  # a login, or the check's name
    text: str  # the comment, or the end of the log
    url: str | None = None
    held_because: str | None = None
    path: str | None = None
    side: DiffSide = DiffSide.NEW
    line: int | None = None
    end_line: int | None = None
    commit: str | None = None  # that the lines' numbers are about
    code: str | None = None  # those lines, as the end of a diff's hunk

    @property
    def place(self) -> str | None:
        lines = f":{self.line}" + (f"-{self.end_line}" if self.end_line != self.line else "") if self.line else ""
        return self.path and self.path + lines


class GitHubItem(Row, frozen=True):
    id: int
    issue_id: str
    workspace_id: int | None  # of its pull request; None for an imported issue's comment
    state: ItemState
    created_at: float
    feedback: str  # an encoded `Feedback`


class PullRequest(Row, frozen=True, kw_only=True):
    """What we know of a worktree's pull request. Its address is the worktree's `pull_request`."""

    workspace_id: int
    remote: str  # that has its branch
    shared_commit: str  # the last one that we pushed, or took in
    shared_tree: str
    poll_at: float
    state: PullState = PullState.OPEN
    checks: ChecksState | None = None
    tries: int = 0  # follow-ups on failed checks, since they last passed or the person asked for one
    fix_chain: int | None = None  # of the follow-up whose work `auto_push` may push
    failures: int = 0  # polls in a row
    problem_code: str | None = None
    problem: str | None = None

    @property
    def failed_tries(self) -> int:
        """Its `tries`, or 0 while its checks pass. A pass does not clear `tries`: a slow check may yet fail."""
        return 0 if self.checks is ChecksState.PASSED else self.tries
