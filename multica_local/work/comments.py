"""Comments, and whom they wake."""

import re

from multica_local.model.errors import Invalid
from multica_local.model.ids import ISSUE
from multica_local.model.records import Comment, Task
from multica_local.model.words import AuthorType, Trigger
from multica_local.store import comments, issues
from multica_local.work.context import Context
from multica_local.work.queueing import wake_assignee
from multica_local.work.requests import NewComment

NOTE = re.compile(r"\s*/note\b", re.IGNORECASE)


def add(ctx: Context, issue_id: int, new: NewComment, by: Task | None = None) -> tuple[Comment, list[Task]]:
    """The comment, and the tasks that will deliver it."""
    issue = issues.get(ctx.db, issue_id)
    if not new.content.strip():
        raise Invalid("content: it is empty. Write the comment's text.")
    if new.parent_id is not None:
        parent = comments.find(ctx.db, new.parent_id)
        if parent is None or parent.issue_id != issue.id:
            raise Invalid(f"parent_id: {ISSUE.show(issue.id)} has no comment {new.parent_id}. Reply to one it has.")
    if by:
        return comments.add(ctx.db, issue.id, AuthorType.AGENT, by.agent, new.content, by.id, new.parent_id), []
    comment = comments.add(ctx.db, issue.id, AuthorType.PERSON, "user", new.content, parent_id=new.parent_id)
    task = None if NOTE.match(new.content) else wake_assignee(ctx, issue, Trigger.COMMENT, None, [comment.id])
    return comment, [task] if task else []
