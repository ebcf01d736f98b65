"""Comments, and whom they wake."""

import re

from multica_local.model.enums import AuthorType, DiffSide, IssueKind, Trigger
from multica_local.model.errors import Invalid
from multica_local.model.mentions import mentions
from multica_local.model.records import Comment, Issue, Task, Terms
from multica_local.model.text import fenced
from multica_local.store import comments, issues
from multica_local.work import workspaces
from multica_local.work.context import Context
from multica_local.work.queueing import Cause, enqueue
from multica_local.work.requests import LineComment, NewComment, NewReview
from multica_local.work.start_conditions import terms_now

NOTE = re.compile(r"\s*/note\b", re.IGNORECASE)


def add(ctx: Context, issue_id: str, new: NewComment, by: Task | None = None) -> tuple[Comment, list[Task]]:
    """Posts a comment. Gives it, and the tasks that will deliver it."""
    issue = issues.get(ctx.db, issue_id)
    if not new.content.strip():
        raise Invalid.at("content", "it is empty.", hint="Write the comment's text.")
    parent = None if new.parent_id is None else comments.find(ctx.db, new.parent_id)
    if new.parent_id is not None and (parent is None or parent.issue_id != issue.id):
        raise Invalid.at("parent_id", f"{issue.id} has no comment {new.parent_id}.", hint="Reply to one it has.")
    if by:
        comment = comments.add(ctx.db, issue.id, AuthorType.AGENT, by.agent, new.content, by.id, new.parent_id)
    else:
        comment = comments.add(ctx.db, issue.id, AuthorType.PERSON, "user", new.content, parent_id=new.parent_id)
    if NOTE.match(new.content):
        return comment, []
    if (named := mentions(new.content, ctx.config.assignees)) or by:
        return comment, _enqueue_all(ctx, issue, named, Trigger.MENTION, by, comment)
    replied_to = parent and parent.author_type is AuthorType.AGENT and parent.author in ctx.config.agents
    name = parent.author if parent and replied_to else issue.assignee
    return comment, _enqueue_all(
        ctx, issue, [name] if name else [], Trigger.COMMENT, None, comment, by_name=bool(replied_to)
    )


def post_answer(ctx: Context, issue: Issue, task: Task, in_reply_to: int | None) -> None:
    """Posts a run's answer. It often speaks of other agents, so only a mention that starts a line wakes one."""
    answer = (task.output or "").strip()
    said = comments.by_task(ctx.db, issue.id, task.id, after=task.last_comment_id) if answer else ()
    if answer and all(comment.content.split() != answer.split() for comment in said):
        comment = comments.add(ctx.db, issue.id, AuthorType.AGENT, task.agent, answer, task.id, in_reply_to)
        if issue.kind is not IssueKind.CHAT and not NOTE.match(answer):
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
    for name in (name for name in names if not by or ctx.config.lead(name)[0] != by.agent):
        if task := enqueue(ctx, issues.get(ctx.db, issue.id), name, trigger, cause, [comment.id], terms):
            queued[task.id] = task
    return list(queued.values())


def add_review(ctx: Context, issue_id: str, review: NewReview) -> tuple[Comment, list[Task]]:
    """Posts a review as one comment, whose follow-up works in the workspace that was reviewed."""
    for index, remark in enumerate(review.comments):
        if not remark.text.strip():
            raise Invalid.at(f"comments[{index}].text", "it is empty.", hint="Write the comment, or leave it out.")
    parts = [*filter(None, [(review.summary or "").strip()]), *map(_line_comment, review.comments)]
    if not parts:
        raise Invalid("The review is empty.", hint="Give a `summary`, or `comments` on lines.")
    workspace = workspaces.chosen(ctx, issue_id, review.task)
    if workspaces.can_serve(ctx, workspace, issues.get(ctx.db, issue_id)):
        workspaces.make_current(ctx, issue_id, workspace.id)
    return add(ctx, issue_id, NewComment("\n\n".join(["Review of your changes:", *parts])))


def _line_comment(remark: LineComment) -> str:
    side = " as it was before your changes" if remark.side is DiffSide.OLD else ""
    path = remark.path.replace("\n", r"\n").replace("`", r"\x60")
    quoted = [fenced(remark.code)] if remark.code else []
    return "\n\n".join([f"`{path}:{remark.line}`{side}", *quoted, remark.text.strip()])
