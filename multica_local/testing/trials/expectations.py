"""What may be expected of a trial, and what came of each expectation."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

from multica_local.model.durations import Duration
from multica_local.model.enums import (
    CheckResult,
    DevStatus,
    FiringStatus,
    InboxKind,
    IssueStatus,
    PlanState,
    Priority,
    TaskStatus,
    Trigger,
    WorkspaceKind,
    WorktreeState,
)
from multica_local.model.reasons import Reason
from multica_local.model.validation import Schema
from multica_local.model.verdicts import VerdictResult

Text = Annotated[str, Meta(min_length=1)]  # an empty one would be found in anything
Texts = tuple[Text, ...]
Verdict = Literal["passed", "failed", "not_checked"]


class Sent(Schema, frozen=True, omit_defaults=True):
    """What a run's model is given."""

    prompt: Texts = ()  # in what we write: instructions, the issue, comments
    squad: Texts = ()  # members on a leader's roster
    skills: Texts = ()
    mcp: Texts = ()  # SERVER, or SERVER/TOOL
    images: Texts = ()  # names of attachments that it is given as images
    text: Texts = ()  # anywhere in its requests: the project's own instructions, a call's result


class ExpectedRun(Schema, frozen=True, omit_defaults=True, kw_only=True):
    agent: str
    status: TaskStatus | None = None  # `failed` if there is a reason, else `completed`
    reason: Reason | None = None
    stands_in_for: str | None = None
    attempt: int | None = None
    trigger: Trigger | None = None
    issue: str | None = None
    plans: bool | None = None
    reviews: bool | None = None
    resumed: bool | None = None
    undone: bool | Literal["partly"] | None = None
    answer: Text | None = None
    results: Texts = ()  # in what its tool calls gave back
    steered: Texts | UnsetType = UNSET  # the messages that its tool took, in order
    denied: Texts | UnsetType = UNSET
    sent: Sent = Sent()
    not_sent: Sent = Sent()


class ExpectedWorkspace(Schema, frozen=True, omit_defaults=True, kw_only=True):
    kind: WorkspaceKind | None = None
    state: WorktreeState | None = None
    current: bool | None = None
    picked: bool | None = None
    task: str | None = None  # the last that worked in it
    check: CheckResult | None = None
    verdict: VerdictResult | None = None
    findings: int | None = None  # of that verdict
    dev: DevStatus | None = None
    dev_output: Text | None = None
    changed: Texts | UnsetType = UNSET  # the paths in its diff
    changed_since_review: Texts | UnsetType = UNSET  # those in which something is new since the last review
    commits: Texts | UnsetType = UNSET  # the subjects of those that a merge would bring, oldest first
    behind: int | None = None  # how many of its target's commits it lacks
    conflicts: Texts | UnsetType = UNSET  # the files in which a merge would conflict
    overlaps: Texts | UnsetType = UNSET  # the issues that change the same files


class ExpectedIssue(Schema, frozen=True, omit_defaults=True, kw_only=True):
    status: IssueStatus | None = None
    title: str | None = None
    assignee: str | None = None
    priority: Priority | None = None
    labels: Texts | UnsetType = UNSET
    waiting_for: Texts | UnsetType = UNSET
    plan: PlanState | None = None
    candidates: Texts | UnsetType = UNSET  # best first, each as its agent or its last task
    questions: Texts | UnsetType = UNSET  # in the words or options of each open question or plan
    attachments: Texts | UnsetType = UNSET  # the names of its own and its comments', oldest first
    comments: Texts | UnsetType = UNSET
    undelivered: Texts | UnsetType = UNSET  # the comments that wait to steer a run
    workspaces: tuple[ExpectedWorkspace, ...] | UnsetType = UNSET


class ExpectedFile(Schema, frozen=True, omit_defaults=True):
    equals: str | None = None
    lacks: Text | None = None

    def __post_init__(self) -> None:
        if self.equals is None and self.lacks is None:
            raise ValueError("this table expects nothing. Give it `equals` or `lacks`.")


class ExpectedAgent(Schema, frozen=True, omit_defaults=True):
    held: bool | None = None  # by a usage limit, or by its `window_percent`
    resets_in: Duration | None = None  # when that ends, from now and to the nearest two minutes
    windows: dict[str, float] | UnsetType = UNSET  # the percent that is used of each


class ExpectedResults(Schema, frozen=True, omit_defaults=True):
    """An agent's results in an eval. Each is a list of cases, in the suite's order and once for each such run."""

    solved: Texts | UnsetType = UNSET
    failed: Texts | UnsetType = UNSET
    left_out: Texts | UnsetType = UNSET

    def __post_init__(self) -> None:
        if self.solved is self.failed is self.left_out is UNSET:
            raise ValueError("this table expects nothing. Give it `solved`, `failed` or `left_out`.")


class Expect(Schema, frozen=True, omit_defaults=True):
    runs: tuple[ExpectedRun, ...] | UnsetType = UNSET
    issues: dict[str, ExpectedIssue] = field(default_factory=dict)
    files: dict[str, Text | bool | ExpectedFile] = field(default_factory=dict)
    firings: dict[str, tuple[FiringStatus, ...]] = field(default_factory=dict)
    agents: dict[str, ExpectedAgent] = field(default_factory=dict)
    cases: dict[str, Texts] = field(default_factory=dict)  # by suite: each case's title, in any order
    evals: dict[str, dict[str, ExpectedResults]] = field(default_factory=dict)  # by suite, then by agent
    inbox: tuple[InboxKind, ...] | UnsetType = UNSET


class Finding(Struct, frozen=True):
    verdict: Verdict
    place: str
    detail: str = ""

    def __str__(self) -> str:
        if self.verdict == "failed":
            return "\n  ".join([self.place, *self.detail.splitlines()])
        return f"{self.place}: {self.detail}"


def compared(place: str, holds: object, expected: str, actual: str, cause: str = "") -> Finding:
    if holds:
        return Finding("passed", place)
    lines = {"expected": expected, "actual": actual, "cause": cause}
    shown = (f"{label + ':':10}{text}".replace("\n", "\n" + " " * 10) for label, text in lines.items() if text)
    return Finding("failed", place, "\n".join(shown))


def same(place: str, expected: object, actual: object, cause: str = "") -> Finding:
    return compared(place, expected == actual, _shown(expected), _shown(actual), cause)


def contains(place: str, expected: str, actual: str | None, cause: str = "") -> Finding:
    return compared(place, expected in (actual or ""), f"text with {expected!r}", excerpt(actual), cause)


def excerpt(text: str | None) -> str:
    return "nothing" if text is None else repr(text if len(text) <= 400 else f"{text[:250]} ... {text[-150:]}")


def _shown(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "none"
    return "none" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
