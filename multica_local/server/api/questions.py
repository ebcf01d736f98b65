"""Routes for an agent's questions and plans, and a person's answers."""

from typing import Annotated

from multica_local.model.questions import QuestionView
from multica_local.model.validation import Schema, about
from multica_local.server.routing import Call, Routes
from multica_local.server.views.comments import PostedComment, posted_view
from multica_local.work import plans, questions, transactions
from multica_local.work.requests import NewQuestion, RowId

route = Routes()


class Answer(Schema, frozen=True):
    content: str


class Approval(Schema, frozen=True):
    plan: Annotated[RowId | None, about("The id of the plan that was read. A newer one is a 409.")] = None


@route("POST", "/api/issues/{issue_id}/ask", 201, runs=True)
async def ask_question(call: Call, issue_id: str, body: NewQuestion) -> QuestionView:
    """Ask the person, from a run on this issue. The run should then end; the answer resumes its session."""
    return (await call.commit_as_caller(questions.ask, issue_id, body)).view()


@route("POST", "/api/questions/{question_id}/answer", 201)
async def answer_question(call: Call, question_id: int, body: Answer) -> PostedComment:
    """Answer one open question, or ask for another plan, with a comment that wakes only its agent."""
    comment, task = await transactions.commit(call.ctx, questions.answer, question_id, body.content)
    return posted_view(call.ctx, comment, [task])


@route("POST", "/api/issues/{issue_id}/approve", 201)
async def approve_plan(call: Call, issue_id: str, body: Approval) -> PostedComment:
    """Approve an issue's plan. Its agent goes on, with its usual permissions."""
    comment, task = await transactions.commit(call.ctx, plans.approve, issue_id, body.plan)
    return posted_view(call.ctx, comment, [task])
