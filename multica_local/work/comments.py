"""Comments, and whom they wake."""

import re

from multica_local.model.enums import AuthorType, InboxKind, IssueKind, Trigger
from multica_local.model.errors import Forbidden, Invalid
from multica_local.model.mentions import mentions
from multica_local.model.records import Comment, Issue, Task, Terms
from multica_local.store import comments, issues, questions, tasks
from multica_local.work import steering
from multica_local.work.attachments import attach
from multica_local.work.context import Context
from multica_local.work.queueing import Cause, enqueue
from multica_local.work.requests import NewComment
from multica_local.work.start_conditions import is_lead, terms_now
from multica_local.work.workspaces import open_candidates

NOTE = re.compile(r"\s*/note\b", re.IGNORECASE)


def add(ctx: Context, issue_id: str, new: NewComment, by: Task | None = None) -> tuple[Comment, list[Task]]:
    """Posts a comment. Gives it, and the tasks that will deliver it."""
    issue = issues.get(ctx.db, issue_id)
    if (new.now or new.stop) and by:
        raise Forbidden("Only a person steers a run.", hint="Post an ordinary comment.")
    if not (new.content.strip() or new.attachments):
        raise Invalid.at("content", "it is empty.", hint="Write the comment's text.")
    parent = None if new.parent_id is None else comments.find(ctx.db, new.parent_id)
    if new.parent_id is not None and (parent is None or parent.issue_id != issue.id):
        raise Invalid.at("parent_id", f"{issue.id} has no comment {new.parent_id}.", hint="Reply to one it has.")
    if by:
        comment = comments.add_from_run(ctx.db, issue.id, new.content, by, new.parent_id)
    else:
        comment = comments.add_from_person(ctx.db, issue.id, new.content, parent_id=new.parent_id)
    attach(ctx, new.attachments, issue.id, comment.id, by)
    if (new.now or new.stop) and (running := steering.running_for(ctx, issue, comment, parent)):
        return steering.direct_at(ctx, running, comment, new.stop), [running]
    if NOTE.match(new.content):
        return comment, []
    named = mentions(new.content, ctx.config.assignees)
    if issue.candidates:
        return comment, [] if by else _enqueue_candidates(ctx, issue, named, comment)
    if by:
        return comment, _enqueue_all(ctx, issue, named, Trigger.MENTION, by, comment)
    replied_to = [name] if parent and (name := _answerable(ctx, parent)) in ctx.config.agents else []
    askers = [question.agent for question in questions.open_on(ctx.db, issue.id, kind=InboxKind.QUESTION)]
    if set(replied_to) & set(askers):  # the others' questions stay open
        askers = replied_to
    if named or replied_to:
        queued = _enqueue_all(
            ctx, issue, named or replied_to, Trigger.MENTION if named else Trigger.COMMENT, None, comment
        )
    else:
        askers += (plan.agent for plan in questions.open_on(ctx.db, issue.id, kind=InboxKind.PLAN))
        names = [issue.assignee] if issue.assignee and not askers else []
        queued = _enqueue_all(ctx, issue, names, Trigger.COMMENT, None, comment, by_name=False)
    for agent in (agent for agent in askers if all(task.agent != agent for task in queued)):
        queued += _enqueue_all(ctx, issue, [agent], Trigger.COMMENT, None, comment, not is_lead(ctx, issue, agent))
    return comment, queued


def _enqueue_candidates(ctx: Context, issue: Issue, named: list[str], comment: Comment) -> list[Task]:
    """Wakes the candidate that a person replies to, or else those that are named, or else all."""
    cause, every = Cause.of(None), open_candidates(ctx, issue)
    if comment.candidate_id:
        meant = [each for each in every if each.id == comment.candidate_id]
    else:
        meant = [each for each in every if not named or each.candidate in named]
    queued = (enqueue(ctx, issue, None, Trigger.COMMENT, cause, [comment.id], candidate=each) for each in meant)
    return [task for task in queued if task]


def _answerable(ctx: Context, comment: Comment) -> str:
    """The agent that a reply to the comment is for: its author, or the agent for which that stood in.

    A reply to a review is for whoever does the work.
    """
    if comment.author_type is not AuthorType.AGENT or not comments.is_shown(ctx.db, comment.id, 0):  # or passed over
        return ""
    if comment.task_id is None:
        return comment.author
    task = tasks.get(ctx.db, comment.task_id)
    return "" if task.reviews else task.asked_agent


def post_answer(ctx: Context, issue: Issue, task: Task, in_reply_to: int | None) -> None:
    """Posts a run's answer. It often speaks of other agents, so only a mention that starts a line wakes one."""
    answer = (task.output or "").strip()
    said = comments.by_task(ctx.db, issue.id, task.id, after=task.last_comment_id) if answer else ()
    if answer and all(comment.content.split() != answer.split() for comment in said):
        comment = comments.add_from_run(ctx.db, issue.id, answer, task, in_reply_to)
        if issue.kind is not IssueKind.CHAT and not (NOTE.match(answer) or issue.candidates):
            named = mentions(answer, ctx.config.assignees, starting_a_line=True)
            _enqueue_all(ctx, issue, named, Trigger.MENTION, task, comment)


def _enqueue_all(
    ctx: Context,
    issue: Issue,
    names: list[str],
    trigger: Trigger,
    by: Task | None,
    comment: Comment,
    by_name: bool = True,
) -> list[Task]:
    cause, terms = Cause.of(by), terms_now(issue, by_name)
    if by and by.issue_id == issue.id:  # a run that outlasts the closing of its issue starts nothing more there
        terms = Terms(None, by.despite_status)
    queued = {}
    for name in (name for name in names if not by or ctx.config.lead(name)[0] not in (by.agent, by.asked_agent)):
        if task := enqueue(ctx, issues.get(ctx.db, issue.id), name, trigger, cause, [comment.id], terms):
            queued[task.id] = task
    return list(queued.values())
