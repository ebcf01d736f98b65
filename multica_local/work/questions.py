"""A run asks a person and ends. The answer is a comment, which resumes its session.

A plan and a blocked run's words are questions too. An issue with an open one is not idle, so it stays out of review.
"""

from multica_local.model.enums import AuthorType, InboxKind, IssueKind, IssueStatus
from multica_local.model.errors import Conflict, Forbidden, Invalid
from multica_local.model.ids import QUESTION
from multica_local.model.questions import Question
from multica_local.model.records import Comment, Issue, Task
from multica_local.store import comments, issues, questions
from multica_local.work.context import Context
from multica_local.work.issue_status import is_idle_in_progress, set_status
from multica_local.work.permissions import refuse_reviewer
from multica_local.work.queueing import Cause, enqueue
from multica_local.work.requests import NewQuestion
from multica_local.work.start_conditions import terms_for, why_unwanted


def ask(ctx: Context, issue_id: str | None, new: NewQuestion, by: Task | None = None) -> Question:
    """Puts a run's question to the person, in place of any earlier one of its agent. By default on its own issue."""
    if by is None or issue_id not in (None, by.issue_id):
        raise Forbidden("Only a run asks, and only on its own issue.", hint="Write a comment instead.")
    refuse_reviewer(by)
    issue, text = issues.get(ctx.db, by.issue_id), new.question.strip()
    options = list(dict.fromkeys(" ".join(option.split()) for option in new.options))
    if not text:
        raise Invalid.at("question", "it is empty.", hint="Write the question.")
    if "" in options:
        raise Invalid.at("options", "one is empty.", hint="Write it, or leave it out.")
    if issue.kind is IssueKind.AUTOPILOT:
        raise Conflict("Nobody can answer a `run_only` autopilot.", hint="Create an issue that holds the question.")
    if why_unwanted(ctx, issue, by.asked_agent, by.terms):
        raise Conflict(f"{issue.id} was closed, set aside or reassigned.", hint="Finish, and say what is left open.")
    for earlier in questions.open_for(ctx.db, by):
        if (earlier.task_id, earlier.text, earlier.view().options) == (by.id, text, options):
            return earlier
    if issue.status is IssueStatus.IN_REVIEW and ctx.config.works_on(by.asked_agent, issue.assignee):
        issue = set_status(ctx, issue, IssueStatus.IN_PROGRESS, by)
    content = "\n\n".join(filter(None, (text, "\n".join(f"- {option}" for option in options))))
    comment = comments.add_from_run(ctx.db, issue.id, content, by)
    return questions.add(ctx.db, InboxKind.QUESTION, issue, by, text, comment.id, options)


def answer(ctx: Context, question_id: int, content: str) -> tuple[Comment, Task | None]:
    """Answers one question. It wakes only the agent that asked, since that agent wrote the options, with any `@`."""
    question = questions.find(ctx.db, question_id)
    if question is None:
        raise QUESTION.missing(str(question_id))
    if not question.is_open:
        cause = f"That {'plan' if question.kind is InboxKind.PLAN else 'question'} of {question.author} waits no more."
        raise Conflict(cause, hint=f"It was answered, replaced or withdrawn: see {question.issue_id}.")
    if not content.strip():
        raise Invalid.at("content", "it is empty.", hint="Write the answer.")
    issue = issues.get(ctx.db, question.issue_id)
    comment = comments.add_from_person(ctx.db, issue.id, content, parent_id=question.comment_id)
    terms = terms_for(ctx, issue, question.agent)
    return comment, enqueue(ctx, issue, question.agent, issue.message_trigger, Cause.of(None), [comment.id], terms)


def show_why_blocked(ctx: Context, issue: Issue, task: Task, otherwise: str) -> None:
    """Puts a blocked run's last comment to the person as a question, together with its final answer."""
    said = comments.by_task(ctx.db, issue.id, task.id, after=task.last_comment_id)
    last = [comment for comment in said if comment.author_type is AuthorType.AGENT][-2 if task.output else -1 :]
    text = "\n\n".join(comment.content for comment in last) or otherwise
    questions.add(ctx.db, InboxKind.AGENT_BLOCKED, issue, task, text, last[-1].id if last else None)


def withdraw(ctx: Context, issue_id: str, unwanted: list[Question]) -> None:
    """Closes questions with no answer. An issue that was in progress only for their sake goes back to `todo`."""
    if not unwanted:
        return
    questions.close(ctx.db, unwanted)
    issue = issues.get(ctx.db, issue_id)
    if issue.moved_by_run and is_idle_in_progress(ctx, issue) and not issues.has_open_child(ctx.db, issue.id):
        set_status(ctx, issue, IssueStatus.TODO, None)
