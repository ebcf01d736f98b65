"""What a commit tells its listeners. A class's tag is the event's `type` in the API's stream."""

from msgspec import Struct

from multica_local.model.enums import DevStatus, FiringStatus, IssueStatus, LeasePurpose, TaskStatus
from multica_local.model.merge_queue import MergeState


class Event(Struct, frozen=True, tag_field="type", omit_defaults=True, gc=False):
    pass


class IssueChanged(Event, frozen=True, tag="issue"):
    issue_id: str
    status: IssueStatus


class IssueDeleted(Event, frozen=True, tag="issue_deleted"):
    issue_id: str


class CommentAdded(Event, frozen=True, tag="comment"):
    issue_id: str
    comment_id: int
    task_id: int | None = None


class CommentDelivered(Event, frozen=True, tag="comment_delivered"):
    """A running tool has taken a comment that steers it."""

    issue_id: str
    comment_id: int
    task_id: int


class TaskMoved(Event, frozen=True, tag="task"):
    """A task was created, or has a new status."""

    issue_id: str
    task_id: int
    status: TaskStatus


class TaskUpdated(Event, frozen=True, tag="task_updated"):
    """Anything about a task has changed but its status."""

    issue_id: str
    task_id: int
    status: TaskStatus


class MessagesAdded(Event, frozen=True, tag="messages"):
    issue_id: str
    task_id: int
    first: int
    last: int


class LeaseChanged(Event, frozen=True, tag="lease"):
    issue_id: str
    task_id: int | None = None
    status: LeasePurpose | None = None  # None once it is released


class DevServerChanged(Event, frozen=True, tag="dev"):
    issue_id: str
    workspace_id: int
    status: DevStatus | None = None  # None if it has only printed more


class MergeMoved(Event, frozen=True, tag="merge"):
    """An entry of the merge queue was added, or has changed."""

    issue_id: str
    merge_id: int
    status: MergeState


class PullRequestChanged(Event, frozen=True, tag="pull_request"):
    issue_id: str
    workspace_id: int


class CooldownChanged(Event, frozen=True, tag="limit"):
    task_id: int
    status: str  # held, lifted, or window


class RuntimeChanged(Event, frozen=True, tag="runtime"):
    status: str  # paused or online


class ConfigChanged(Event, frozen=True, tag="config"):
    pass


class SkillsChanged(Event, frozen=True, tag="skills"):
    pass


class SignInsChanged(Event, frozen=True, tag="sign_ins"):
    pass


class DigestSeen(Event, frozen=True, tag="looked"):
    pass


class InboxItemAdded(Event, frozen=True, tag="inbox"):
    inbox_id: int
    issue_id: str | None = None
    task_id: int | None = None


class InboxUpdated(Event, frozen=True, tag="inbox_updated"):
    issue_id: str | None = None


class AutopilotChanged(Event, frozen=True, tag="autopilot"):
    autopilot: str


class FiringMoved(Event, frozen=True, tag="autopilot_run"):
    autopilot: str
    autopilot_run_id: int
    status: FiringStatus


class EvalChanged(Event, frozen=True, tag="eval"):
    """A suite's run has started or ended, or one of its results has changed."""

    suite_id: int


AnyEvent = (
    IssueChanged
    | IssueDeleted
    | CommentAdded
    | CommentDelivered
    | TaskMoved
    | TaskUpdated
    | MessagesAdded
    | LeaseChanged
    | DevServerChanged
    | MergeMoved
    | PullRequestChanged
    | CooldownChanged
    | RuntimeChanged
    | ConfigChanged
    | SkillsChanged
    | SignInsChanged
    | DigestSeen
    | InboxItemAdded
    | InboxUpdated
    | AutopilotChanged
    | FiringMoved
    | EvalChanged
)
