"""What a person asks of mining, and what it tells them."""

from datetime import date
from enum import StrEnum, auto
from typing import Annotated

from msgspec import Meta, Struct

from multica_local.model.durations import Duration
from multica_local.model.eval_suites import MOST_CASES, ProjectName, Revision, TestCommand, TestGlobs
from multica_local.model.validation import Schema, about

SuitePath = Annotated[str, Meta(pattern=r"^/[^\x00]*$", max_length=4096), about("The suite's file, as a full path.")]


class MiningRequest(Schema, frozen=True, kw_only=True):
    path: SuitePath
    project: Annotated[ProjectName | None, about("A new suite needs it. This and the next four are kept in it.")] = None
    test: Annotated[TestCommand | None, about("A new suite needs it.")] = None
    test_files: TestGlobs | None = None
    test_support: TestGlobs | None = None
    timeout: Duration | None = None
    branch: Annotated[Revision, about("Whose history is read.")] = "HEAD"
    since: Annotated[date | None, about("Only commits from this day on.")] = None
    max_commits: Annotated[int, Meta(ge=1, le=100_000), about("Only this many, the newest.")] = 2000
    max_files: Annotated[int, Meta(ge=1, le=10**9), about("The most that a change may touch, besides tests.")] = 20
    max_lines: Annotated[int, Meta(ge=1, le=10**9), about("The most that it may add and delete in those.")] = 1000
    max_cases: Annotated[int, Meta(ge=1, le=MOST_CASES), about("Stop once the suite has this many.")] = MOST_CASES
    jobs: Annotated[Annotated[int, Meta(ge=1, le=256)] | None, about("Commits tested at once. [one a core]")] = None
    again: Annotated[bool, about("Test anew the commits that were dropped earlier.")] = False


class Dropped(StrEnum):
    NO_TESTS = auto()
    NO_CODE = auto()
    NO_PARENT = auto()
    TOO_LARGE = auto()
    OVERLAPS = auto()
    DELETED = auto()
    PASSES_BEFORE = auto()
    FAILS_AFTER = auto()
    FLAKY = auto()
    SETUP_FAILS = auto()
    ERROR = auto()


WHY = {
    Dropped.NO_TESTS: "It changes no test.",
    Dropped.NO_CODE: "It changes only tests.",
    Dropped.NO_PARENT: "No commit comes before it.",
    Dropped.TOO_LARGE: "It is too large.",
    Dropped.OVERLAPS: "Another case, or candidate, has the same change.",
    Dropped.DELETED: "You deleted its case.",
    Dropped.PASSES_BEFORE: "Its tests pass before the change.",
    Dropped.FAILS_AFTER: "Its tests fail after the change.",
    Dropped.FLAKY: "The tests do not give the same result each time.",
    Dropped.SETUP_FAILS: "The project's `setup` fails.",
    Dropped.ERROR: "It could not be tested.",
}


class Finding(Struct, frozen=True, kw_only=True, tag="finding"):
    """What became of one commit."""

    commit: str
    title: str
    case: str | None = None  # its id, if it is kept
    flags: tuple[str, ...] = ()
    dropped: Dropped | None = None
    reason: str = ""
    output: str = ""  # the end of what the command printed, if it is dropped for failing
    tested: bool = False  # just now


class MiningPlan(Struct, frozen=True, tag="plan"):
    commits: int
    to_test: int
    jobs: int


class MiningResult(Struct, frozen=True, tag="result"):
    path: str
    cases: int  # all that the suite has now
    added: int
    untested: int  # candidates that are left for the next time
    findings: list[Finding]


Progress = MiningPlan | Finding | MiningResult
