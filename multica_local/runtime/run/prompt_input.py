"""Gathers what a run's prompt is written from."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from multica_local.config.schema import Agent, Config, Squad
from multica_local.model.enums import AuthorType, IssueKind
from multica_local.model.records import Comment, Issue, Session, Task
from multica_local.model.slash_commands import SlashCommand, slash_command
from multica_local.model.workspaces import Worktree
from multica_local.providers.registry import provider_of
from multica_local.runtime.run import handover
from multica_local.runtime.run.attached_files import AttachedFile
from multica_local.store import comments, github, issues, messages, questions, tasks, workspaces
from multica_local.store.database import Database
from multica_local.workspaces.diff_reading import IssueDiff
from multica_local.workspaces.project_commands import CommandResult

RUNS_RECALLED = 10


class PromptInput(Struct, frozen=True, kw_only=True):
    name: str
    agent: Agent
    issue_id: str
    title: str
    description: str
    parent_id: str | None = None
    comments: Sequence[Comment] = ()
    repeated: Collection[int] = ()  # the ids of those that the resumed session may have already
    earlier_runs: Sequence[tuple[Task, str | None]] = ()  # each with its last words
    resumed: Session | None = None
    others_runs: Sequence[handover.OthersRun] = ()
    skills: Mapping[str, Path] = {}
    skill_descriptions: Mapping[str, str] = {}
    kind: IssueKind = IssueKind.ISSUE
    assignee: str | None = None  # if that is somebody else
    squad: tuple[str, Squad] | None = None  # that it leads
    asked_by: Sequence[int] = ()  # the comments that woke it
    worktree: Worktree | None = None
    failed_check: CommandResult | None = None
    plans: bool = False
    is_candidate: bool = False  # and none is picked yet
    under_review: IssueDiff | None = None
    unfinished_work: Sequence[str] = ()  # notices on other issues' in its directory
    unanswered: bool = False  # a question of this agent's is still open
    run_count: int = 0  # of this agent on this issue, so far
    files: Sequence[AttachedFile] = ()
    typed_by_person: bool = False  # the issue's text
    from_github: bool = False  # the issue's text
    steered: bool = False  # the task's tool is launched again, for a person's message
    lost_result: str | None = None  # of the call after which it was stopped

    @property
    def slash_command(self) -> SlashCommand | None:
        """The command that the person's own text starts with, if this launch is the one that answers that text."""
        if self.failed_check or self.steered or self.under_review:
            return None
        asking = [it for it in self.comments if it.id in self.asked_by and not it.steers]
        if self.kind is IssueKind.CHAT:
            own = (it for it in asking if it.author_type is AuthorType.PERSON)
            return next(filter(None, (slash_command(it.content) for it in own)), None)
        starts_issue = self.typed_by_person and not (self.resumed or asking or self.assignee)
        return slash_command(self.description or self.title) if starts_issue else None

    @property
    def digest(self) -> str:
        brief = (
            self.title if self.kind is IssueKind.ISSUE else "",
            self.description,
            self.agent.instructions,
            repr(self.squad),
        )
        return hashlib.sha256("\0".join(brief).encode()).hexdigest()


def gather(
    db: Database,
    config: Config,
    task: Task,
    agent: Agent,
    resumed: Session | None,
    failed_check: CommandResult | None = None,
    steered: bool = False,
    given: Collection[int] = (),
) -> PromptInput:
    """Reads what a launch is told. `given` has the ids of the comments that went to this task's earlier launches."""
    issue: Issue = issues.get(db, task.issue_id)
    seen, session_id = (resumed.seen_comment_id, resumed.id) if resumed else (0, None)
    run_count = tasks.count_runs(db, task.issue_id, task.agent)
    recalls = run_count and not (task.fresh or (resumed and (failed_check or steered)))
    earlier = tasks.earlier_runs(db, task, 1 if resumed else RUNS_RECALLED, bool(resumed)) if recalls else []
    has_past = not task.fresh and (task.parent_task_id or task.last_comment_id)
    loses_result = steered and provider_of(agent.provider).loses_last_result
    unseen = comments.unseen(db, task, seen, session_id)
    return PromptInput(
        name=task.agent,
        agent=agent,
        issue_id=issue.id,
        title=issue.title,
        description=issue.description,
        parent_id=issue.parent_id,
        comments=unseen,
        repeated={*given, *comments.perhaps_given(db, task, seen)} if resumed and unseen else (),
        earlier_runs=[(run, messages.last_text(db, run.id)) for run in reversed(earlier)],
        resumed=resumed,
        others_runs=handover.others_runs(db, task, resumed) if has_past else (),
        kind=issue.kind,
        assignee=None if issue.assignee in (task.agent, task.asked_agent, task.squad) else issue.assignee,
        squad=(task.squad, config.squads[task.squad]) if task.squad in config.squads else None,
        asked_by=tasks.comment_ids(db, task.id) if unseen else (),
        worktree=workspaces.worktree(db, task.workspace_id),
        plans=task.plans,
        is_candidate=bool(issue.candidates),
        unanswered=bool(run_count and questions.open_for(db, task)),
        failed_check=None if steered and resumed else failed_check,
        steered=steered,
        lost_result=messages.closing_result(db, task.id) if loses_result else None,
        run_count=run_count,
        typed_by_person=issue.typed_by_person,
        from_github=github.source_of(db, issue.id) is not None,
    )
