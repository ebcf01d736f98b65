"""Routes for chats and their messages."""

from datetime import datetime

from msgspec import Struct

from multica_local.model.enums import AuthorType, IssueKind
from multica_local.model.ids import TASK
from multica_local.model.questions import QuestionView
from multica_local.model.records import Comment, Issue
from multica_local.model.times import as_datetime
from multica_local.model.validation import Schema
from multica_local.server.list_queries import Page, Span
from multica_local.server.routing import Call, Routes
from multica_local.server.views.attachments import AttachmentView
from multica_local.server.views.comments import comment_views
from multica_local.server.views.tasks import TaskView, task_view
from multica_local.store import comments, issues, questions, tasks
from multica_local.work import chats, transactions
from multica_local.work.context import Context
from multica_local.work.requests import Attachments, Name, NewChat, Now, Stop

route = Routes()


class ChatView(Struct, kw_only=True):
    id: str
    agent: str | None
    title: str
    directory: str | None
    active_task_id: str | None
    questions: list[QuestionView]  # any message answers them
    created_at: datetime
    updated_at: datetime


class ChatList(Struct):
    chats: list[ChatView]
    total: int


class ChatFilter(Page, frozen=True):
    agent: Name | None = None


class ChatMessage(Struct, kw_only=True):
    id: int
    author: str
    author_type: AuthorType
    task_id: str | None
    content: str
    attachments: list[AttachmentView]
    created_at: datetime
    waiting: bool
    delivered_to: str | None


class NewMessage(Schema, frozen=True):
    content: str = ""
    attachments: Attachments = ()
    now: Now = False
    stop: Stop = False


class Sent(Struct):
    message: ChatMessage
    task: TaskView


@route("POST", "/api/chats", 201)
async def create_chat(call: Call, body: NewChat) -> ChatView:
    """Start a conversation with an agent."""
    return _view(call.ctx, await transactions.commit(call.ctx, chats.create, body))


@route("GET", "/api/chats")
async def list_chats(call: Call, query: ChatFilter) -> ChatList:
    """List chats, newest first."""
    agent = call.ctx.config.agent_name(query.agent) if query.agent else None
    found, total = issues.page(call.ctx.db, issues.Filter(IssueKind.CHAT, assignee=agent), query.limit, query.offset)
    return ChatList([_view(call.ctx, chat) for chat in found], total)


@route("GET", "/api/chats/{chat_id}")
async def get_chat(call: Call, chat_id: str) -> ChatView:
    """Read a chat."""
    return _view(call.ctx, issues.get(call.ctx.db, chat_id, IssueKind.CHAT))


@route("GET", "/api/chats/{chat_id}/messages")
async def list_chat_messages(call: Call, chat_id: str, query: Span) -> list[ChatMessage]:
    """List a chat's messages, oldest first."""
    chat = issues.get(call.ctx.db, chat_id, IssueKind.CHAT)
    return message_views(call.ctx, comments.of_issue(call.ctx.db, chat.id, query.limit or -1, query.offset))


@route("POST", "/api/chats/{chat_id}/messages", 201)
async def send_chat_message(call: Call, chat_id: str, body: NewMessage) -> Sent:
    """Send a message. The task's transcript is the answer as it comes."""
    message, task = await transactions.commit(
        call.ctx, chats.send, chat_id, body.content, body.attachments, body.now, body.stop
    )
    return Sent(message_views(call.ctx, [message])[0], task_view(call.ctx, tasks.get(call.ctx.db, task.id)))


def _view(ctx: Context, chat: Issue) -> ChatView:
    return ChatView(
        id=chat.id,
        agent=chat.assignee,
        title=chat.title,
        directory=chat.directory,
        active_task_id=next((TASK.show(task.id) for task in tasks.active_of_issue(ctx.db, chat.id)), None),
        questions=[question.view() for question in questions.open_on(ctx.db, chat.id)],
        created_at=as_datetime(chat.created_at),
        updated_at=as_datetime(chat.updated_at),
    )


def message_views(ctx: Context, rows: list[Comment]) -> list[ChatMessage]:
    fields = ChatMessage.__struct_fields__
    return [ChatMessage(**{field: getattr(view, field) for field in fields}) for view in comment_views(ctx, rows)]
