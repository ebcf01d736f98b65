"""The closed vocabularies, and the one table of task transitions."""

from enum import StrEnum, auto
from typing import Self


class Word(StrEnum):
    """Also accepts a member as people type it: `In Review`, `in-review`."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        typed = str(value).strip().upper().replace("-", "_").replace(" ", "_")
        return cls.__members__.get(typed)


class ProviderName(Word):
    """Each is a module of `multica_local.providers.tools`."""

    CLAUDE = auto()
    CODEX = auto()
    GEMINI = auto()
    OPENCODE = auto()
    COPILOT = auto()
    PI = auto()
    HERMES = auto()
    KIMI = auto()
    OPENCLAW = auto()
    CURSOR = auto()
    KIRO = auto()
    ANTIGRAVITY = auto()
    ACP = auto()
    COMMAND = auto()
    SCRIPTED = auto()


class Permissions(Word):
    READ_ONLY = auto()
    WORKSPACE = auto()
    FULL = auto()


class OnLimit(Word):
    FAIL = auto()
    WAIT = auto()


class Grouping(Word):
    DAY = auto()
    AGENT = auto()
    PROJECT = auto()


class Mode(Word):
    IN_PLACE = auto()
    WORKTREE = auto()


class WorktreeState(Word):
    OPEN = auto()
    MERGED = auto()
    DISCARDED = auto()


class Readiness(Word):
    """Of a worktree's folder."""

    UNMADE = auto()
    CHECKED_OUT = auto()  # and no `setup` has passed in it
    FURNISHING = auto()  # `copy` and `setup` are writing in it, or a crash has cut them short
    READY = auto()


class Check(Word):
    PASSED = auto()
    FAILED = auto()


class Purpose(Word):
    """Of a lease."""

    UNDO = auto()
    REDO = auto()
    MERGE = auto()
    RESOLVE = auto()
    DISCARD = auto()
    PUSH = auto()
    TAKEOVER = auto()


class Side(Word):
    """Of a diff."""

    OLD = auto()
    NEW = auto()


class IssueStatus(Word):
    BACKLOG = auto()
    TODO = auto()
    IN_PROGRESS = auto()
    IN_REVIEW = auto()
    DONE = auto()
    BLOCKED = auto()
    CANCELLED = auto()


CLOSED = frozenset({IssueStatus.DONE, IssueStatus.CANCELLED})
SETTLED = CLOSED | {IssueStatus.IN_REVIEW}  # no longer holds its parent open
READY = SETTLED - {IssueStatus.CANCELLED}  # lets its dependants start
DORMANT = CLOSED | {IssueStatus.BACKLOG}  # is woken only by a comment


class Priority(Word):
    URGENT = auto()
    HIGH = auto()
    MEDIUM = auto()
    LOW = auto()
    NONE = auto()


PRIORITIES = tuple(Priority)
"""A task's `rank` is an index into this, so a lower rank runs first."""


class Trigger(Word):
    ASSIGNMENT = auto()
    COMMENT = auto()
    MENTION = auto()
    SUB_ISSUE = auto()
    DELEGATION = auto()
    DEPENDENCY = auto()
    CHAT = auto()
    AUTOPILOT = auto()
    RERUN = auto()
    RETRY = auto()
    AUTO_RETRY = auto()


class AutopilotMode(Word):
    CREATE_ISSUE = auto()
    RUN_ONLY = auto()


class Missed(Word):
    FIRE = auto()
    SKIP = auto()


class Source(Word):
    MANUAL = auto()
    CRON = auto()
    WATCH = auto()
    WEBHOOK = auto()


class RunStatus(Word):
    """Of an autopilot's firing."""

    WAITING = auto()
    RUNNING = auto()
    COMPLETED = auto()
    FAILED = auto()
    SKIPPED = auto()


class Notice(Word):
    """The kinds of inbox item."""

    REVIEW = auto()
    TASK_FAILED = auto()
    AGENT_BLOCKED = auto()
    DEPENDENCY_BLOCKED = auto()
    STALLED = auto()
    CHAIN_LIMIT = auto()
    USAGE_LIMIT = auto()
    BUDGET = auto()
    AUTOPILOT_FAILED = auto()
    AUTOPILOT_PAUSED = auto()
    WATCH = auto()


class AuthorType(Word):
    PERSON = auto()
    AGENT = auto()
    SYSTEM = auto()


class MessageType(Word):
    TEXT = auto()
    THINKING = auto()
    TOOL_USE = auto()
    TOOL_RESULT = auto()
    ERROR = auto()


class Status(Word):
    """Of a task."""

    DEFERRED = auto()
    QUEUED = auto()
    WAITING_LOCAL_DIRECTORY = auto()
    DISPATCHED = auto()
    RUNNING = auto()
    COMPLETED = auto()
    FAILED = auto()
    CANCELLED = auto()


TRANSITIONS = {
    Status.DEFERRED: {Status.QUEUED, Status.CANCELLED},
    Status.QUEUED: {
        Status.DEFERRED,
        Status.WAITING_LOCAL_DIRECTORY,
        Status.DISPATCHED,
        Status.FAILED,
        Status.CANCELLED,
    },
    Status.WAITING_LOCAL_DIRECTORY: {Status.DEFERRED, Status.QUEUED, Status.DISPATCHED, Status.CANCELLED},
    Status.DISPATCHED: {Status.RUNNING, Status.FAILED, Status.CANCELLED},
    Status.RUNNING: {Status.COMPLETED, Status.FAILED, Status.CANCELLED},
}
ACTIVE = frozenset(TRANSITIONS)
UNSTARTED = ACTIVE - {Status.DISPATCHED, Status.RUNNING}
