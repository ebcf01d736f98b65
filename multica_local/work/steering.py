"""Comments that steer: the person's words for a task that is running. `runtime/run/steering.py` delivers them.

Such a comment is linked to its task, as one that woke it is. So a retry inherits it if no tool has taken it.
"""

from multica_local.model.enums import ACTIVE, UNSTARTED, AuthorType, IssueKind, TaskStatus
from multica_local.model.errors import Conflict, Invalid
from multica_local.model.ids import TASK
from multica_local.model.mentions import mentions
from multica_local.model.records import Comment, Issue, Task, Terms
from multica_local.store import candidates, comments, issues, questions, tasks, workspaces
from multica_local.work.attachments import attach
from multica_local.work.context import Context
from multica_local.work.permissions import refuse_case
from multica_local.work.queueing import Cause, enqueue, name_to_resume
from multica_local.work.requests import NewSteer
from multica_local.work.start_conditions import terms_now
from multica_local.work.workspaces import open_candidates, refuse_if_passed_over


def steer(ctx: Context, task_id: int, new: NewSteer) -> tuple[Comment, Task | None]:
    """Posts a message for a task. Gives it, and the task that will deliver it: a later one, if this one has ended."""
    task = tasks.get(ctx.db, task_id)
    refuse_case(task)
    issue, has_ended = issues.find(ctx.db, task.issue_id), task.status not in ACTIVE
    if issue is None or (has_ended and issue.kind is IssueKind.AUTOPILOT):
        raise Conflict(f"{TASK.show(task.id)} has ended, and has no issue to go on with.", hint="Create an issue.")
    if not (new.content.strip() or new.attachments):
        raise Invalid.at("content", "it is empty.", hint="Write the message's text.")
    refuse_if_passed_over(ctx, issue, workspaces.get(ctx.db, task.workspace_id))
    own = candidates.id_of_task(ctx.db, task.id)
    comment = comments.add_from_person(ctx.db, issue.id, new.content, candidate_id=own)
    attach(ctx, new.attachments, issue.id, comment.id, None)
    successors = (other for other in _running(ctx, issue, comment) if other.asked_agent == task.asked_agent)
    if target := next(successors, None) if has_ended else task:
        return direct_at(ctx, target, comment, new.stop), target
    comment = comments.make_steer(ctx.db, comment, task.asked_agent, new.stop)
    return comment, _follow_up(ctx, issue, task, [comment], terms_now(issue, by_name=True))


def running_for(ctx: Context, issue: Issue, comment: Comment, parent: Comment | None = None) -> Task | None:
    """Finds the running task that a comment is for: of the agent that it names or replies to, or else the only one."""
    named = [ctx.config.lead(name)[0] for name in mentions(comment.content, ctx.config.assignees)]
    if issue.kind is IssueKind.CHAT:
        named = []
    elif not named and parent and parent.author_type is AuthorType.AGENT:
        named = [parent.author]
    found = [task for task in _running(ctx, issue, comment) if not named or {task.agent, task.asked_agent} & {*named}]
    if len(found) > 1:
        running = ", ".join(f"{TASK.show(task.id)} of {task.agent}" for task in found)
        raise Conflict(f"Several tasks are running: {running}.", hint="Name one agent with @, or steer one task.")
    return found[0] if found else None


def direct_at(ctx: Context, task: Task, comment: Comment, stops: bool) -> Comment:
    """Makes a new comment one that steers this task. Like any comment, it answers the agent's open question."""
    questions.close(ctx.db, questions.open_for(ctx.db, task))
    tasks.link_comments(ctx.db, task.id, [comment.id])
    return comments.make_steer(ctx.db, comment, task.asked_agent, stops)


def mark_delivered(ctx: Context, task: Task, comment_id: int) -> None:
    comments.mark_delivered(ctx.db, task, comment_id)


def pass_on(ctx: Context, issue: Issue, ended: Task) -> None:
    """Queues a follow-up for the messages that came too late for a task, as an ordinary comment would have.

    Those of a cancelled task, or that a task was started with, wait for the agent's next run, whatever starts that.
    """
    late = [comment for comment in comments.waiting_for(ctx.db, ended.id) if comment.id > ended.last_comment_id]
    if late and ended.status is not TaskStatus.CANCELLED:
        _follow_up(ctx, issue, ended, late, ended.terms)


def _follow_up(ctx: Context, issue: Issue, ended: Task, waiting: list[Comment], terms: Terms) -> Task | None:
    own = workspaces.get(ctx.db, ended.workspace_id)
    if own.is_unpicked and own not in open_candidates(ctx, issue):
        return None
    author = issue.assignee if ended.reviews else name_to_resume(ctx, ended)
    ids = [comment.id for comment in waiting]
    return enqueue(
        ctx, issue, author, issue.message_trigger, Cause.of(None), ids, terms, own if own.is_unpicked else None
    )


def _running(ctx: Context, issue: Issue, comment: Comment) -> list[Task]:
    """The running tasks that the comment can be for. A reviewer could not act on it."""
    running = [task for task in tasks.active_of_issue(ctx.db, issue.id) if task.status not in UNSTARTED]
    return [
        task
        for task in running
        if not task.reviews and (not issue.candidates or comment.candidate_id in (None, task.workspace_id))
    ]
