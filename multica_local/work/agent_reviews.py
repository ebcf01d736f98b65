"""Sends finished work to its reviewer, and from there to its author, the merge queue or the person.

A review is a task. Its issue stays in progress meanwhile, so successors and the inbox wait for it.
"""

import msgspec

from multica_local.model.enums import CheckResult, InboxKind, IssueKind, IssueStatus, TaskStatus, Trigger
from multica_local.model.ids import TASK
from multica_local.model.merge_queue import MergeOptions
from multica_local.model.reasons import ADVICE
from multica_local.model.records import Comment, Issue, Task
from multica_local.model.text import clip, count, fenced
from multica_local.model.verdicts import Decision, SentTo, VerdictResult
from multica_local.store import changesets, comments, inbox, issues, questions, tasks
from multica_local.store import verdicts as stored
from multica_local.store.merge_queue import of_workspace as queued_merge
from multica_local.store.workspaces import get as get_workspace
from multica_local.work import auto_merge, merge_queue, person_reviews, verdict_records, workspaces
from multica_local.work.changesets import details_of
from multica_local.work.context import Context
from multica_local.work.directories import project_of
from multica_local.work.issue_status import ask_for_review, is_busy, set_status
from multica_local.work.queueing import Cause, add_task, enqueue
from multica_local.work.requests import NewVerdict
from multica_local.work.start_conditions import reviewer_of, terms_now

MOST_RETURNS = 2
UNDER_REVIEW = (IssueStatus.IN_PROGRESS, IssueStatus.IN_REVIEW)


def request(ctx: Context, issue: Issue, workspace_id: int, cause: Cause) -> str | None:
    """Queues the issue's reviewer, if this work is finished, has passed any check, and has no verdict that stands.

    If a review is due and cannot be had, it says so on the issue, and gives that news.
    """
    name = reviewer_of(ctx, issue)
    if name is None or (author := _finished_run(ctx, issue, workspace_id)) is None:
        return None
    if why := details_of(ctx, author).unrecorded:
        news = f"the changes of {TASK.show(author.id)} could not be recorded. {why} A comment starts another run."
        return _tell_unreviewed(ctx, issue, author, news)
    if not _has_work_to_review(ctx, issue, author):
        return None
    last = verdict_records.on_present_tree(ctx, workspace_id)
    # Work that came back unchanged is read again, since its author may have given a reason.
    stands = last and last.result is not VerdictResult.NO_VERDICT and last.sent_to is not SentTo.AUTHOR
    if last and stands and last.reviewer == name:
        return None
    if name not in ctx.config.agents:
        return _tell_unreviewed(ctx, issue, author, f"{name} is not in {ctx.settings.path}.")
    terms, workspace = terms_now(issue, by_name=True), get_workspace(ctx.db, workspace_id)
    add_task(ctx, issue, workspace, name, Trigger.REVIEW, terms, chain=cause.chain, reviews=True, fresh=True)
    return None


def conclude(ctx: Context, issue: Issue, review: Task) -> None:
    """Posts the verdict of a review that has ended for good, and sends the work on."""
    if reviewer_of(ctx, issue) not in (None, review.asked_agent):  # another was appointed while it ran
        request(ctx, issue, review.workspace_id, Cause.of(review))
        if not is_idle(ctx, issue, review.workspace_id):
            return
    begun, is_wanted = stored.of_task(ctx.db, review.id), _is_wanted(ctx, issue, review.workspace_id)
    submitted = begun.submitted if begun and review.status is TaskStatus.COMPLETED else None
    new = msgspec.json.decode(submitted, type=NewVerdict) if submitted else None
    if review.dispatched_at or (is_wanted and is_idle(ctx, issue, review.workspace_id)):
        comment = _post(ctx, issue, review, new) if new else _post_lack(ctx, issue, review)
        if is_wanted and new and new.verdict is Decision.REQUEST_CHANGES and _send_back(ctx, issue, review, comment):
            return
    if is_busy(ctx, issue) or issues.has_open_child(ctx.db, issue.id):  # whatever ends last moves it on
        return
    if issue.candidates or not is_wanted:
        _pass_to_person(ctx, issue, review, "")
    elif new is None:
        _pass_to_person(ctx, issue, review, f"{review.agent} gave no verdict, so it is not approved.")
    elif new.verdict is Decision.APPROVE:
        _pass_to_person(ctx, issue, review, _act_on_approval(ctx, issue, review))
    else:
        findings = f", with {count(len(new.comments), 'open finding')}" if new.comments else ""
        _pass_to_person(ctx, issue, review, f"{review.agent} still asks for changes{findings}.")


def act_on_pick(ctx: Context, issue_id: str) -> None:
    """Under `auto_merge`, queues the merge of a picked candidate that was approved before the pick."""
    issue = issues.get(ctx.db, issue_id)
    if issue.candidates or issue.status is not IssueStatus.IN_REVIEW or not auto_merge.is_on(ctx, issue):
        return
    verdict = verdict_records.on_present_tree(ctx, issue.workspace_id)
    if verdict and verdict.result is VerdictResult.APPROVED and not (verdict.sent_to or is_busy(ctx, issue)):
        review = tasks.get(ctx.db, verdict.task_id)
        _pass_to_person(ctx, issue, review, _act_on_approval(ctx, issue, review))


def is_idle(ctx: Context, issue: Issue, workspace_id: int) -> bool:
    """Whether no task is to come in this workspace, and no question waits there."""
    has_task = any(task.workspace_id == workspace_id for task in tasks.active_of_issue(ctx.db, issue.id))
    return not (has_task or questions.open_on(ctx.db, issue.id, workspace_id=workspace_id))


def _is_wanted(ctx: Context, issue: Issue, workspace_id: int) -> bool:
    return issue.status in UNDER_REVIEW and workspace_id in workspaces.in_use(ctx, issue)


def _finished_run(ctx: Context, issue: Issue, workspace_id: int) -> Task | None:
    """The author's last run, if the work in this workspace is finished with it, and still wanted."""
    author = tasks.last_author(ctx.db, issue.id, workspace_id)
    if (
        issue.kind is not IssueKind.ISSUE
        or not (author and author.status is TaskStatus.COMPLETED and not author.plans)
        or not (_is_wanted(ctx, issue, workspace_id) and is_idle(ctx, issue, workspace_id))
        or issues.has_open_child(ctx.db, issue.id)
        or not workspaces.can_serve(ctx, get_workspace(ctx.db, workspace_id), issue)
    ):
        return None
    return author


def _has_work_to_review(ctx: Context, issue: Issue, author: Task) -> bool:
    project = project_of(ctx.config, issue.project, issue.directory)
    whole, own = changesets.of_workspace(ctx.db, author.workspace_id), changesets.of_task(ctx.db, author.id)
    if project and project.check and not (whole and whole.check_result is CheckResult.PASSED):
        return False
    has_no_diff = not (own and own.diffstat)  # as outside git, where the reviewer reads the files
    return has_no_diff or bool(whole and whole.files)


def _tell_unreviewed(ctx: Context, issue: Issue, author: Task, why: str) -> str:
    news = f"It has not been reviewed: {why}"
    comments.add_system(ctx.db, issue.id, news, author.id)
    return news


def _post(ctx: Context, issue: Issue, review: Task, new: NewVerdict) -> Comment:
    """Posts a verdict as one comment. An `@` in it mentions nobody."""
    approves = new.verdict is Decision.APPROVE
    parts = ["**Approved.**" if approves else "**Changes requested.**", new.summary.strip()]
    content = "\n\n".join(filter(None, [*parts, *map(person_reviews.in_words, new.comments)]))
    comment = comments.add_from_run(ctx.db, issue.id, content, review)
    person_reviews.place_on_lines(ctx, comment, review.workspace_id, new.comments)
    result = VerdictResult.APPROVED if approves else VerdictResult.CHANGES_REQUESTED
    stored.save(ctx.db, review, result=result, submitted=None, findings=len(new.comments), comment_id=comment.id)
    issues.announce(ctx.db, issue)
    return comment


def _post_lack(ctx: Context, issue: Issue, review: Task) -> Comment:
    reason, said = review.failure_reason, review.error or review.output
    ending = f"ended as `{reason}`. {ADVICE[reason]}" if reason else "ended without one."
    notice = f"{review.agent} gave no verdict, so the work is not approved. {TASK.show(review.id)} {ending}"
    comment = comments.add_system(
        ctx.db, issue.id, f"{notice}\n\n{fenced(clip(said, 2000))}" if said else notice, review.id
    )
    stored.save(ctx.db, review, result=VerdictResult.NO_VERDICT, submitted=None, comment_id=comment.id)
    issues.announce(ctx.db, issue)
    return comment


def _send_back(ctx: Context, issue: Issue, review: Task, findings: Comment) -> bool:
    if stored.count_sent(ctx.db, review, SentTo.AUTHOR) >= MOST_RETURNS:
        return False
    author = person_reviews.recipient(ctx, issue, review.workspace_id)
    terms = terms_now(issue, by_name=not issue.assignee)
    if not enqueue(ctx, issue, author, Trigger.COMMENT, Cause.of(review), [findings.id], terms):
        return False
    stored.save(ctx.db, review, sent_to=SentTo.AUTHOR)
    return True


def _act_on_approval(ctx: Context, issue: Issue, review: Task) -> str | None:
    """Puts the work in the merge queue if it may go there, and otherwise gives the message for the person."""
    verdict = verdict_records.on_present_tree(ctx, review.workspace_id)
    if verdict is None or verdict.task_id != review.id:
        return f"{review.agent} approved it, but its files have changed since it was finished."
    if not auto_merge.is_on(ctx, issue):
        return f"{review.agent} approved it."
    if why := auto_merge.why_not(ctx, issue, review, verdict):
        notice = f"It is not merged by itself, because {why}."
        comments.add_system(ctx.db, issue.id, notice)
        return f"{review.agent} approved it. {notice}"
    if not queued_merge(ctx.db, review.workspace_id):
        merge_queue.add(ctx, workspaces.current(ctx, issue), MergeOptions(automatic=True))
    stored.save(ctx.db, review, sent_to=SentTo.MERGE_QUEUE)
    comments.add_system(ctx.db, issue.id, "It is approved, so `auto_merge` has put it in the merge queue.")
    return None


def _pass_to_person(ctx: Context, issue: Issue, review: Task, message: str | None) -> None:
    """Moves an idle issue on. The inbox gets the `message` with the author's summary, or nothing for None."""
    author = tasks.last_author(ctx.db, issue.id, review.workspace_id if issue.candidates else issue.workspace_id)
    notice = None if message is None else f"Ready for review. {message}".strip()
    if issue.status is IssueStatus.IN_PROGRESS:
        is_finished = author and author.status is TaskStatus.COMPLETED and not author.plans
        is_finished = is_finished or workspaces.has_finished_candidate(ctx, issue)
        set_status(ctx, issue, IssueStatus.IN_REVIEW if is_finished else IssueStatus.TODO, author, notice)
    elif issue.status is IssueStatus.IN_REVIEW and author:
        inbox.archive_issue(ctx.db, issue.id, kind=InboxKind.REVIEW)
        if notice:
            ask_for_review(ctx, issue, author, notice)
