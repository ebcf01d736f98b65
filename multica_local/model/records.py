"""The rows. A record's fields are its table's columns; times are seconds since the epoch."""

from typing import NamedTuple

from msgspec import UNSET, Struct, UnsetType

from multica_local.model.enums import (
    AuthorType,
    FiringSource,
    FiringStatus,
    InboxKind,
    IssueKind,
    IssueStatus,
    MessageType,
    Mode,
    PlanState,
    Priority,
    TaskStatus,
    Trigger,
)
from multica_local.model.reasons import Reason


class Row(Struct, array_like=True, frozen=True, gc=False):
    pass


class Issue(Row, frozen=True):
    id: str  # such as MUL-1: its kind's prefix, and its number
    kind: IssueKind
    number: int
    title: str
    description: str
    status: IssueStatus
    priority: Priority
    assignee: str | None
    directory: str | None
    project: str | None
    workspace_id: int  # the current one, in which new tasks work
    parent_id: str | None
    start_at: float | None
    autopilot_run_id: int | None
    created_at: float
    updated_at: float
    plan: PlanState | None = None
    pending_chain: int | None = None  # set while its start waits for predecessors: the chain that asked for it
    pending_by: int | None = None  # the run that asked for that
    moved_by_run: bool = False  # to its present status
    mode: Mode = Mode.IN_PLACE
    typed_by_person: bool = False  # so a `/command` that starts its text may run
    candidates: str = ""  # their agents, with spaces between, until one is picked
    reviewer: str | None = None  # in place of its project's
    imported: bool = False  # it, or the issue whose run created it

    @property
    def message_trigger(self) -> Trigger:
        """The trigger of a task that a person's message here starts."""
        return Trigger.CHAT if self.kind is IssueKind.CHAT else Trigger.COMMENT


class Comment(Row, frozen=True):
    id: int
    issue_id: str
    parent_id: int | None
    author_type: AuthorType
    author: str
    task_id: int | None
    created_at: float
    content: str
    steers: str | None = None  # the agent that is to get it during a run
    stops: bool = False  # it cuts that run's open command
    delivered_to: int | None = None  # the task whose tool took it
    candidate_id: int | None = None  # the one candidate that it is from or for

    @property
    def is_waiting(self) -> bool:
        return self.steers is not None and self.delivered_to is None


class Terms(NamedTuple):
    """What a task was queued under. If its issue no longer agrees, the task is called off."""

    for_assignee: str | None  # None if its agent was asked for by name
    despite_status: IssueStatus | None  # the closed or backlog status that its issue had when it was asked for


class Task(Row, frozen=True):
    id: int
    issue_id: str
    issue_kind: IssueKind  # copied, since a task outlives a deleted issue
    workspace_id: int
    agent: str
    trigger: Trigger
    status: TaskStatus
    rank: int
    attempt: int
    max_attempts: int
    parent_task_id: int | None
    chain: int  # shared by all the tasks that follow from one action
    squad: str | None  # that it leads
    delegator_id: int | None  # the leader's task that asked for it
    for_assignee: str | None  # these two are its `terms`
    despite_status: IssueStatus | None
    fresh: bool  # must not resume a session
    expires: bool
    blocked_issue: bool
    plans: bool  # its issue wanted a plan when it was claimed, so it only reads
    reviews: bool  # it only reads the others' work, and gives a verdict
    project: str | None  # that its usage counts under: a name, else the directory of its issue
    work_dir: str
    lock: str
    retry_at: float | None  # the end of a retry's delay
    due_at: float | None  # while it is deferred: the later of that and its issue's start time
    session_id: str | None
    last_comment_id: int  # the newest comment that this run is given
    created_at: float
    dispatched_at: float | None
    started_at: float | None
    completed_at: float | None
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cost_usd: float | None
    failure_reason: Reason | None
    resets_at: float | None
    history: str  # a line for each status that it has had, with the time
    denied: str | None  # JSON
    error: str | None
    output: str | None
    stands_in_for: str | None  # the agent that was asked for, if a usage limit gave the task to this one
    kept_place: int | None  # the `place` of the task whose usage limit it waits out
    reserves_directory: bool  # until it starts, since it goes on from half-done work in the user's own files

    @property
    def usage(self) -> "Usage":
        tokens = (self.input_tokens, self.output_tokens, self.cache_read_tokens, self.cache_write_tokens)
        return Usage(*tokens, self.cost_usd)

    @property
    def admits_stand_in(self) -> bool:
        """Whether a fallback may run it. A verdict is its reviewer's own, and a case measures its own agent."""
        return not (self.reviews or self.is_case)

    @property
    def is_case(self) -> bool:
        """Whether it works on a case of an eval."""
        return self.issue_kind is IssueKind.CASE

    @property
    def asked_agent(self) -> str:
        """The agent whose work this is, even if a fallback does it."""
        return self.stands_in_for or self.agent

    @property
    def place(self) -> int:
        """Orders the tasks of one rank. Work that met a usage limit keeps its place."""
        return self.kept_place or self.id

    @property
    def terms(self) -> Terms:
        return Terms(self.for_assignee, self.despite_status)

    @property
    def steps(self) -> list[tuple[TaskStatus, float]]:
        return [(TaskStatus(status), float(at)) for status, at in map(str.split, self.history.splitlines())]


class RunLock(Row, frozen=True):
    """A run's slot and directory, from before its first process until after its last."""

    task_id: int
    issue_id: str
    workspace_id: int
    agent: str
    lock: str
    mark: int  # carried by each of its processes
    temp_dir: str  # its TMPDIR
    placeholders: str | None  # JSON


class Session(Row, frozen=True):
    workspace_id: int
    agent: str
    id: str
    provider: str
    work_dir: str
    last_task_id: int
    usable: bool
    seen_comment_id: int
    seen_brief: str | None  # a digest of the issue's text and the agent's instructions
    usage_total: str | None  # JSON, for a tool that counts per session


class InboxItem(Row, frozen=True):
    id: int
    kind: InboxKind
    issue_id: str | None
    task_id: int | None
    autopilot: str | None
    title: str
    body: str
    read: bool
    archived: bool
    created_at: float


class AutopilotState(Row, frozen=True):
    name: str
    paused: bool = False
    failures: int = 0  # in a row
    schedule: str | None = None  # the cron line and zone that `next_tick_at` follows
    next_tick_at: float | None = None
    watching: str | None = None  # the folder and globs that its recorded files belong to
    reviewed_run_id: int = 0  # the last run whose own changes have been told apart
    follow_ups: int = 0  # in a row
    problem: str | None = None
    salt: str = ""  # of its webhook's address
    history_after: int = 0  # the last firing of an earlier autopilot with this name


class Firing(Row, frozen=True):
    id: int
    autopilot: str
    source: FiringSource
    status: FiringStatus
    issue_id: str | None
    task_id: int | None
    failure_reason: str | None  # or the cause of a skip
    detail: str | None
    scheduled_at: float | None
    paths: str | None  # JSON: the changes that fired it
    event: str | None  # a delivery's, such as `issues.opened`
    created_at: float
    completed_at: float | None


class Message(Struct, gc=False):
    """One entry of a transcript."""

    type: MessageType
    content: str | None = None
    tool: str | None = None
    call_id: str | None = None
    input: object = None
    output: str | None = None
    failed: bool = False  # a call's result, if the tool says so


class StoredMessage(Row, frozen=True):
    seq: int
    type: MessageType
    tool: str | None
    call_id: str | None
    clipped: bool
    failed: bool
    at: float
    content: str | None
    input: str | None  # JSON
    output: str | None


class Usage(Struct, frozen=True):
    input_tokens: int = 0  # leaves out the cached ones
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None

    @property
    def counted_tokens(self) -> int:
        """The tokens that a budget counts. Reads from the cache are many and cheap, and would drown the rest."""
        return self.input_tokens + self.output_tokens + self.cache_write_tokens

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            sum(costs) if costs else None,
        )

    def since(self, earlier: "Usage") -> "Usage":
        """This session total, less an earlier one. A total that shrank has started over."""
        grown = (
            self.input_tokens - earlier.input_tokens,
            self.output_tokens - earlier.output_tokens,
            self.cache_read_tokens - earlier.cache_read_tokens,
            self.cache_write_tokens - earlier.cache_write_tokens,
        )
        if min(grown) < 0:
            return self
        return Usage(*grown, None if self.cost_usd is None else self.cost_usd - (earlier.cost_usd or 0))


class Placeholders(Struct, frozen=True):
    """Paths that are absent before a run, and are removed after it."""

    if_empty: tuple[str, ...] = ()  # a sandbox's placeholders
    always: tuple[str, ...] = ()  # files that a sandbox cannot keep a run from creating
    shared: tuple[str, ...] = ()  # placeholders that other runs in the same repository use too
    repository: str | None = None
    links: tuple[tuple[str, str], ...] = ()  # guarded names that are links, with the targets to put back


class Denial(Struct, frozen=True):
    """A tool call that the agent's permissions refused."""

    tool: str
    input: object = None
    fix: str | UnsetType = UNSET  # the setting that would allow it


class Outcome(Struct, frozen=True):
    """How a run ended. With no reason, it completed."""

    reason: Reason | None = None
    error: str | None = None
    output: str | None = None
    resets_at: float | None = None
    limited_model: str | None = None  # if that limit is on one model: its name, or "" for the run's own


class RunFailed(Exception):
    """Ends a run with this reason, from any of its stages."""

    def __init__(self, reason: Reason, error: str) -> None:
        super().__init__(error)
        self.outcome = Outcome(reason, error)
