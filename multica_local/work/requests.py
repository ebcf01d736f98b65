"""The typed bodies of requests: a new issue, a change to one, a comment, a review, a chat or an import."""

from datetime import datetime
from typing import Annotated

from msgspec import UNSET, Meta, UnsetType

from multica_local.model.attachments import MOST_AT_ONCE
from multica_local.model.enums import DiffSide, IssueStatus, Mode, Priority
from multica_local.model.validation import Schema, about
from multica_local.model.verdicts import Decision

MOST_CHANGED_AT_ONCE = 500
MOST_CANDIDATES = 8
Title = Annotated[str, Meta(max_length=500)]
Name = Annotated[str, Meta(max_length=200)]
PathText = Annotated[str, Meta(max_length=4096)]
Directory = Annotated[PathText, about("An absolute path, or one that starts with ~/.")]
Time = Annotated[datetime, Meta(tz=True)]
After = Name | Annotated[list[Name], Meta(max_length=100)]
Labels = Annotated[
    Annotated[str, Meta(max_length=10_000)] | Annotated[list[Name], Meta(max_length=100)],
    about("A list, or one text with commas between them. Case is ignored."),
]
Candidates = Annotated[
    Annotated[str, Meta(max_length=10_000)] | Annotated[list[Name], Meta(max_length=100)] | None,
    about("Agents that each do it, for a person to pick one: a list, or one text with commas."),
]
RowId = Annotated[int, Meta(ge=0, le=10**15)]
LineNumber = Annotated[int, Meta(ge=1, le=10**9)]
ObjectId = Annotated[str, Meta(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$", max_length=64)]
DiffId = Annotated[Name | None, about("The `id` of the diff that was reviewed.")]
FilePath = Annotated[str, Meta(min_length=1, max_length=4096)]
Attachments = Annotated[
    tuple[RowId, ...], Meta(max_length=MOST_AT_ONCE), about("The ids of files that are uploaded or attached.")
]
Now = Annotated[bool, about("If the agent is running, it gets this at its next step, in the same task.")]
Stop = Annotated[bool, about("The running agent gets this at once, and its open command is cut.")]
WorkspaceChoice = Annotated[
    Name | RowId | None,
    about("Chooses the workspace in which this task worked. By default, the current one."),
]


class NewIssue(Schema, frozen=True, kw_only=True):
    title: Title
    description: str | None = None
    assignee: Name | None = None
    candidates: Candidates = None
    priority: Priority = Priority.NONE
    status: IssueStatus = IssueStatus.TODO
    directory: Directory | None = None
    project: Name | None = None
    mode: Mode | None = None
    parent: Name | None = None
    after: After | None = None
    start_at: Time | None = None
    plan: Annotated[
        bool | None,
        about("Its runs only read until a person approves a plan. By default, as its project says."),
    ] = None
    reviewer: Annotated[Name | None, about("The agent that reviews it, in place of its project's.")] = None
    start: Annotated[bool, about("False assigns the issue without queueing a task.")] = True
    labels: Labels | None = None
    attachments: Attachments = ()
    typed_by_person: Annotated[
        bool,
        about("The text is the person's own, so a `/command` that starts it runs."),
    ] = False


class IssueChange(Schema, frozen=True, kw_only=True):
    title: Title | UnsetType = UNSET
    description: str | UnsetType | None = UNSET
    assignee: Name | UnsetType | None = UNSET
    priority: Priority | UnsetType = UNSET
    status: IssueStatus | UnsetType = UNSET
    directory: Directory | UnsetType | None = UNSET
    project: Name | UnsetType | None = UNSET
    mode: Mode | UnsetType | None = UNSET
    parent: Name | UnsetType | None = UNSET
    after: After | UnsetType | None = UNSET
    start_at: Time | UnsetType | None = UNSET
    plan: Annotated[bool | UnsetType, about("True asks for a new plan. False does without one.")] = UNSET
    reviewer: Name | UnsetType | None = UNSET
    start: Annotated[
        bool | UnsetType,
        about("False queues nothing. True queues even for an unchanged assignee."),
    ] = UNSET
    labels: Labels | UnsetType | None = UNSET
    add_labels: Labels | None = None
    remove_labels: Labels | None = None


class ChangeOfSeveral(IssueChange, frozen=True, kw_only=True):
    ids: Annotated[list[Name], Meta(min_length=1, max_length=MOST_CHANGED_AT_ONCE)]


class NewSteer(Schema, frozen=True):
    content: str = ""
    attachments: Attachments = ()
    stop: Stop = False


class NewComment(Schema, frozen=True):
    content: str = ""
    parent_id: RowId | None = None
    attachments: Attachments = ()
    now: Now = False
    stop: Stop = False


class LineComment(Schema, frozen=True, kw_only=True):
    path: FilePath
    line: LineNumber
    text: str
    side: DiffSide = DiffSide.NEW
    code: Annotated[str, Meta(max_length=4000), about("The lines themselves, to quote to the agent.")] | None = None
    end_line: Annotated[LineNumber | None, about("The last line, for a range.")] = None
    tree: Annotated[ObjectId | None, about("Of a diff's `trees`. By default, the workspace's.")] = None

    @property
    def last_line(self) -> int:
        return self.end_line or self.line


class NewReview(Schema, frozen=True):
    comments: Annotated[tuple[LineComment, ...], Meta(max_length=500)] = ()
    summary: str | None = None
    attachments: Attachments = ()
    task: WorkspaceChoice = None
    diff: DiffId = None


class NewVerdict(Schema, frozen=True):
    verdict: Decision
    summary: Annotated[str, Meta(max_length=20_000), about("Your reasons, in a few sentences.")] = ""
    comments: Annotated[tuple[LineComment, ...], Meta(max_length=100), about("Your findings, on lines.")] = ()


class ViewedFiles(Schema, frozen=True):
    files: Annotated[list[Name], Meta(min_length=1, max_length=3000), about("The `change_id` of each.")]
    viewed: bool = True


class NewQuestion(Schema, frozen=True):
    question: Annotated[str, Meta(max_length=4000)]
    options: Annotated[
        tuple[Name, ...], Meta(max_length=10), about("Answers that the person can choose with a click.")
    ] = ()


class NewChat(Schema, frozen=True):
    agent: Name | None = None
    directory: Directory | None = None
    project: Name | None = None


class Import(Schema, frozen=True, kw_only=True):
    text: Annotated[str, about("A checklist, the JSON of `gh issue list`, or a GitHub issue's address.")]
    assignee: Name | None = None
    priority: Priority = Priority.NONE
    status: IssueStatus = IssueStatus.TODO
    directory: Directory | None = None
    project: Name | None = None
    in_order: Annotated[bool, about("Each starts after the one before it.")] = False
    dry_run: bool = False
    labels: Labels | None = None


class OfWorkspace(Schema, frozen=True):
    task: WorkspaceChoice = None
