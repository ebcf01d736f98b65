"""The pages that list chats and show one."""

from typing import NamedTuple

from starlette.responses import Response

from multica_local.model.reasons import Reason
from multica_local.model.records import Comment
from multica_local.model.text import clip
from multica_local.server.api import chats as api
from multica_local.server.pages.rendering import Rows, fitting, page
from multica_local.server.pages.tasks import window
from multica_local.server.routing import Call, Routes
from multica_local.server.views.tasks import TaskView, task_view
from multica_local.store import page_reads, tasks
from multica_local.work.context import Context

route = Routes()
CHATS, MESSAGES = 50, 40
TEXTS, PARTIAL_ANSWER = 50, 10_000  # of a turn that gave no answer: its last texts, and their characters


class UnansweredTurn(NamedTuple):
    """A turn that was stopped or that failed, with what the agent had said by then."""

    task: TaskView
    text: str


@route("GET", "/chats")
async def chat_list(call: Call, query: Rows) -> Response:
    found = await api.list_chats(call, api.ChatFilter(limit=CHATS, offset=query.offset))
    return page(call, "chats", query=query, found=found, size=CHATS)


@route("GET", "/chats/{chat_id}")
async def chat_page(call: Call, chat_id: str, query: Rows) -> Response:
    ctx, chat = call.ctx, await api.get_chat(call, chat_id)
    said, total = page_reads.latest_comments(ctx.db, chat.id, MESSAGES, query.offset)
    unanswered = _unanswered(ctx, chat.id, said)
    sizes = (len(row.content) + sum(len(turn.text) for turn in unanswered.get(row.id, ())) for row in said)
    said = fitting(said, sizes)
    turn = next(iter(tasks.active_of_issue(ctx.db, chat.id)), None)
    return page(
        call,
        "chat",
        chat=chat,
        query=query,
        said=api.message_views(ctx, said[::-1]),
        pages=(total, len(said)),
        unanswered=unanswered,
        turn=task_view(ctx, turn) if turn else None,
        window=window(ctx, turn.id) if turn else None,
    )


def _unanswered(ctx: Context, chat_id: str, said: list[Comment]) -> dict[int, list[UnansweredTurn]]:
    """Finds the turns that gave no answer, by the message that each follows. `said` is newest first."""
    found: dict[int, list[UnansweredTurn]] = {}
    rows = page_reads.unanswered_turns(ctx.db, chat_id, said[-1].id, said[0].id, MESSAGES) if said else []
    for message_id, task_id in reversed(rows):
        task = tasks.get(ctx.db, task_id)
        if task.failure_reason is not Reason.AGENT_BLOCKED:  # its answer is a message
            text = clip("\n\n".join(reversed(page_reads.latest_texts(ctx.db, task_id, TEXTS))), PARTIAL_ANSWER)
            found.setdefault(message_id, []).append(UnansweredTurn(task_view(ctx, task), text))
    return found
