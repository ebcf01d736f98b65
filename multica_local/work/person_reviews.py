"""What a person's review records, and whom it wakes."""

from multica_local.model.diffs import Trees
from multica_local.model.enums import DiffSide, Trigger
from multica_local.model.errors import Invalid
from multica_local.model.records import Comment, Issue, Task
from multica_local.model.text import fenced
from multica_local.store import changesets, comments, issues, reviews, tasks
from multica_local.work import workspaces
from multica_local.work.attachments import attach
from multica_local.work.changesets import diff_id_of
from multica_local.work.context import Context
from multica_local.work.queueing import Cause, enqueue
from multica_local.work.requests import LineComment, NewReview, ViewedFiles
from multica_local.work.start_conditions import terms_now


def add(ctx: Context, issue_id: str, review: NewReview) -> tuple[Comment, list[Task]]:
    """Posts a review as one comment, whose follow-up works in the workspace that was reviewed.

    An `@` in it mentions nobody, since a review is full of code.
    """
    refuse_unfit(review.comments)
    parts = [*filter(None, [(review.summary or "").strip()]), *map(in_words, review.comments)]
    if not (parts or review.attachments):
        raise Invalid("The review is empty.", hint="Give a `summary`, or `comments` on lines.")
    workspace = workspaces.chosen(ctx, issue_id, review.task)
    workspaces.refuse_if_passed_over(ctx, issues.get(ctx.db, issue_id), workspace)
    if workspaces.can_serve(ctx, workspace, issues.get(ctx.db, issue_id)):
        workspaces.make_current(ctx, issue_id, workspace.id)
    issue, content = issues.get(ctx.db, issue_id), "\n\n".join(["Review of your changes:", *parts])
    own = workspace.id if workspace.candidate else None
    comment = comments.add_from_person(ctx.db, issue.id, content, candidate_id=own)
    attach(ctx, review.attachments, issue.id, comment.id, None)
    place_on_lines(ctx, comment, workspace.id, review.comments)
    note_reviewed(ctx, workspace.id, review.diff)
    name, terms = recipient(ctx, issue, workspace.id), terms_now(issue, by_name=not issue.assignee)
    task = enqueue(ctx, issue, name, Trigger.COMMENT, Cause.of(None), [comment.id], terms)
    return comment, [task] if task else []


def refuse_unfit(remarks: tuple[LineComment, ...]) -> None:
    for index, remark in enumerate(remarks):
        if not remark.text.strip():
            raise Invalid.at(f"comments[{index}].text", "it is empty.", hint="Write the comment, or leave it out.")
        if remark.last_line < remark.line:
            raise Invalid.at(f"comments[{index}].end_line", "it is before `line`.", hint="Give the first as `line`.")


def recipient(ctx: Context, issue: Issue, workspace_id: int) -> str | None:
    """Who gets a review: the assignee or, with none, the agent that last worked in the workspace."""
    if issue.candidates:
        return next(
            (each.candidate for each in workspaces.open_candidates(ctx, issue) if each.id == workspace_id), None
        )
    if issue.assignee:
        return issue.assignee
    author = tasks.last_author(ctx.db, issue.id, workspace_id)
    return author.asked_agent if author and author.asked_agent in ctx.config.agents else None


def place_on_lines(ctx: Context, comment: Comment, workspace_id: int, remarks: tuple[LineComment, ...]) -> None:
    """Stores the parts of a comment that are about lines, so that a diff shows them there."""
    trees = _present_trees(ctx, workspace_id)
    for remark in remarks:
        reviews.add_line_comment(
            ctx.db,
            comment_id=comment.id,
            workspace_id=workspace_id,
            tree=remark.tree or (trees and trees.on(remark.side)),
            path=remark.path,
            side=remark.side,
            line=remark.line,
            end_line=remark.last_line,
            text=remark.text.strip(),
        )


def note_reviewed(ctx: Context, workspace_id: int, diff_id: str | None) -> None:
    """Makes the workspace's diff the one that "since my last review" starts from, unless the person saw another."""
    if diff_id in (None, diff_id_of(changesets.of_workspace(ctx.db, workspace_id))):
        reviews.set_reviewed(ctx.db, workspace_id, _present_trees(ctx, workspace_id))


def set_viewed(ctx: Context, issue_id: str, marks: ViewedFiles) -> None:
    reviews.set_viewed(ctx.db, issues.get(ctx.db, issue_id).id, marks.files, marks.viewed)


def _present_trees(ctx: Context, workspace_id: int) -> Trees | None:
    changeset = changesets.of_workspace(ctx.db, workspace_id)
    return changeset.trees if changeset else None


def in_words(remark: LineComment) -> str:
    side = " as it was before your changes" if remark.side is DiffSide.OLD else ""
    path = remark.path.replace("\n", r"\n").replace("`", r"\x60")
    lines = f"{remark.line}-{remark.last_line}" if remark.last_line > remark.line else remark.line
    quoted = [fenced(remark.code)] if remark.code else []
    return "\n\n".join([f"`{path}:{lines}`{side}", *quoted, remark.text.strip()])
