"""The closed vocabularies, and the one table of task transitions."""

from enum import StrEnum, auto
from typing import Self


class LenientEnum(StrEnum):
    """An enum that also accepts a member as people type it: `In Review`, `in-review`."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        typed = str(value).strip().upper().replace("-", "_").replace(" ", "_")
        return cls.__members__.get(typed)


class ProviderName(LenientEnum):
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


class Permissions(LenientEnum):
    READ_ONLY = auto()
    WORKSPACE = auto()
    FULL = auto()


class OnLimit(LenientEnum):
    FAIL = auto()
    WAIT = auto()


class Grouping(LenientEnum):
    DAY = auto()
    AGENT = auto()
    PROJECT = auto()


class Mode(LenientEnum):
    IN_PLACE = auto()
    WORKTREE = auto()


class IssueKind(LenientEnum):
    """A chat, a `run_only` firing and an eval's case need a workspace and sessions too, so they are `issues` rows."""

    ISSUE = auto()
    CHAT = auto()
    AUTOPILOT = auto()
    CASE = auto()  # one repeat of one, for one agent


class PlanState(LenientEnum):
    """How it stands with an issue that plans first."""

    WANTED = auto()  # its runs only read
    APPROVED = auto()


class WorkspaceKind(LenientEnum):
    IN_PLACE = auto()  # the user's own directory
    MANAGED = auto()  # a folder of ours, for an issue with no directory
    WORKTREE = auto()


class DevStatus(LenientEnum):
    STOPPED = auto()
    STARTING = auto()  # it listens on no port yet
    RUNNING = auto()
    FAILED = auto()


class WorktreeState(LenientEnum):
    OPEN = auto()
    MERGED = auto()
    DISCARDED = auto()
    REVERTED = auto()


class Preparation(LenientEnum):
    """How far a worktree's folder has been prepared."""

    UNMADE = auto()
    CHECKED_OUT = auto()  # and no `setup` has passed in it
    SETTING_UP = auto()  # `copy` and `setup` are writing in it, or a crash has cut them short
    READY = auto()


class CheckResult(LenientEnum):
    PASSED = auto()
    FAILED = auto()
    OUTDATED = auto()  # it ran on another tree than the one that is there now
    UNVERIFIED = auto()  # it passed, and its tree was not compared with the files for this answer


class Removal(LenientEnum):
    """How it stands with the folder and branch of a closed worktree, until they are gone."""

    DUE = auto()
    FAILED = auto()  # `up`, `gc` and `issue discard` try again


class LeasePurpose(LenientEnum):
    UNDO = auto()
    REDO = auto()
    MERGE = auto()
    RESOLVE = auto()
    DROP = auto()
    DISCARD = auto()
    PUSH = auto()
    TAKEOVER = auto()


class DiffSide(LenientEnum):
    OLD = auto()
    NEW = auto()


class IssueStatus(LenientEnum):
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
DORMANT = CLOSED | {IssueStatus.BACKLOG}  # runs only what is asked for after it came to this status


class Priority(LenientEnum):
    URGENT = auto()
    HIGH = auto()
    MEDIUM = auto()
    LOW = auto()
    NONE = auto()


PRIORITIES = tuple(Priority)
"""A task's `rank` is an index into this, so a lower rank runs first."""
CASE_RANK = len(PRIORITIES)  # below all other work


class Trigger(LenientEnum):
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
    REVIEW = auto()
    EVAL = auto()


class AutopilotMode(LenientEnum):
    CREATE_ISSUE = auto()
    RUN_ONLY = auto()


class OnMissedTick(LenientEnum):
    FIRE = auto()
    SKIP = auto()


class FiringSource(LenientEnum):
    MANUAL = auto()
    CRON = auto()
    WATCH = auto()
    WEBHOOK = auto()


class FiringStatus(LenientEnum):
    WAITING = auto()
    RUNNING = auto()
    COMPLETED = auto()
    FAILED = auto()
    SKIPPED = auto()


class InboxKind(LenientEnum):
    REVIEW = auto()
    QUESTION = auto()
    PLAN = auto()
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
    PULL_REQUEST = auto()
    GITHUB_PROBLEM = auto()


class AuthorType(LenientEnum):
    PERSON = auto()
    AGENT = auto()
    SYSTEM = auto()


class MessageType(LenientEnum):
    TEXT = auto()
    THINKING = auto()
    TOOL_USE = auto()
    TOOL_RESULT = auto()
    STEER = auto()  # the person's message, where the tool took it
    ERROR = auto()


class TaskStatus(LenientEnum):
    DEFERRED = auto()
    QUEUED = auto()
    WAITING_LOCAL_DIRECTORY = auto()
    DISPATCHED = auto()
    RUNNING = auto()
    COMPLETED = auto()
    FAILED = auto()
    CANCELLED = auto()


TRANSITIONS = {
    TaskStatus.DEFERRED: {TaskStatus.QUEUED, TaskStatus.CANCELLED},
    TaskStatus.QUEUED: {
        TaskStatus.DEFERRED,
        TaskStatus.WAITING_LOCAL_DIRECTORY,
        TaskStatus.DISPATCHED,
        TaskStatus.FAILED,
        TaskStatus.CANCELLED,
    },
    TaskStatus.WAITING_LOCAL_DIRECTORY: {
        TaskStatus.DEFERRED,
        TaskStatus.QUEUED,
        TaskStatus.DISPATCHED,
        TaskStatus.CANCELLED,
    },
    TaskStatus.DISPATCHED: {TaskStatus.RUNNING, TaskStatus.FAILED, TaskStatus.CANCELLED},
    TaskStatus.RUNNING: {TaskStatus.COMPLETED, TaskStatus.FAILED, TaskStatus.CANCELLED},
}
ACTIVE = frozenset(TRANSITIONS)
UNSTARTED = ACTIVE - {TaskStatus.DISPATCHED, TaskStatus.RUNNING}
