"""The pages that list chats and show one."""

from starlette.responses import Response

from multica_local.server.api import chats as api
from multica_local.server.pages.rendering import Rows, fitting, page
from multica_local.server.pages.tasks import window
from multica_local.server.routing import Call, Routes
from multica_local.server.views import task_view
from multica_local.store import page_reads, tasks

route = Routes()
CHATS, MESSAGES = 50, 40


@route("GET", "/chats")
async def chat_list(call: Call, query: Rows) -> Response:
    found = await api.list_chats(call, api.ChatFilter(limit=CHATS, offset=query.offset))
    return page(call, "chats", query=query, found=found, size=CHATS)


@route("GET", "/chats/{chat_id}")
async def chat_page(call: Call, chat_id: str, query: Rows) -> Response:
    ctx, chat = call.ctx, await api.get_chat(call, chat_id)
    said, total = page_reads.latest_comments(ctx.db, chat_id, MESSAGES, query.offset)
    said = fitting(said, (len(message.content) for message in said))
    turn = next(iter(tasks.active_of_issue(ctx.db, chat_id) or page_reads.latest_tasks(ctx.db, chat_id, 1, 0)[0]), None)
    return page(
        call,
        "chat",
        chat=chat,
        query=query,
        said=[api.message_view(row) for row in reversed(said)],
        pages=(total, len(said)),
        turn=task_view(ctx, turn) if turn else None,
        window=window(ctx, turn.id) if turn and not turn.completed_at else None,
    )
