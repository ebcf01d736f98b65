"""Comments, and whom they wake."""

import re

from multica_local.model.enums import AuthorType, Trigger
from multica_local.model.errors import Invalid
from multica_local.model.ids import CHAT, ISSUE
from multica_local.model.mentions import mentions
from multica_local.model.records import Comment, Issue, Task
from multica_local.store import comments, issues
from multica_local.work.context import Context
from multica_local.work.queueing import Cause, wake
from multica_local.work.requests import NewComment

NOTE = re.compile(r"\s*/note\b", re.IGNORECASE)


def add(ctx: Context, issue_id: int, new: NewComment, by: Task | None = None) -> tuple[Comment, list[Task]]:
    """The comment, and the tasks that will deliver it."""
    issue = issues.get(ctx.db, issue_id)
    if not new.content.strip():
        raise Invalid.at("content", "it is empty. Write the comment's text.")
    parent = None if new.parent_id is None else comments.find(ctx.db, new.parent_id)
    if new.parent_id is not None and (parent is None or parent.issue_id != issue.id):
        raise Invalid.at("parent_id", f"{ISSUE.show(issue.id)} has no comment {new.parent_id}. Reply to one it has.")
    if by:
        comment = comments.add(ctx.db, issue.id, AuthorType.AGENT, by.agent, new.content, by.id, new.parent_id)
    else:
        comment = comments.add(ctx.db, issue.id, AuthorType.PERSON, "user", new.content, parent_id=new.parent_id)
    if NOTE.match(new.content):
        return comment, []
    if (named := mentions(new.content, ctx.config.assignees)) or by:
        return comment, _wake_all(ctx, issue, named, Trigger.MENTION, by, comment)
    replied_to = parent and parent.author_type is AuthorType.AGENT and parent.author in ctx.config.agents
    name = parent.author if parent and replied_to else issue.assignee
    return comment, _wake_all(ctx, issue, [name] if name else [], Trigger.COMMENT, None, comment)


def post_answer(ctx: Context, issue: Issue, task: Task, in_reply_to: int | None) -> None:
    """An answer often speaks of other agents, so only a mention that starts a line wakes one."""
    answer = (task.output or "").strip()
    said = comments.by_task(ctx.db, issue.id, task.id, after=task.last_comment_id) if answer else ()
    if answer and all(comment.content.split() != answer.split() for comment in said):
        comment = comments.add(ctx.db, issue.id, AuthorType.AGENT, task.agent, answer, task.id, in_reply_to)
        if not CHAT.owns(issue.id) and not NOTE.match(answer):
            named = mentions(answer, ctx.config.assignees, starting_a_line=True)
            _wake_all(ctx, issue, named, Trigger.MENTION, task, comment)


def _wake_all(
    ctx: Context, issue: Issue, names: list[str], trigger: Trigger, by: Task | None, comment: Comment
) -> list[Task]:
    cause = Cause.of(by)
    others = (name for name in names if not by or ctx.config.lead(name)[0] != by.agent)
    woken = filter(None, (wake(ctx, issue, name, trigger, cause, [comment.id]) for name in others))
    return list({task.id: task for task in woken}.values())
