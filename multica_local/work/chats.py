"""Chats, each one conversation with one agent. A chat's messages are comments, and its turns are tasks."""

from collections.abc import Sequence

from multica_local.model.enums import IssueKind, Mode, Priority, Trigger
from multica_local.model.errors import Invalid
from multica_local.model.records import Comment, Issue, Task
from multica_local.store import comments
from multica_local.store import issues as stored
from multica_local.work import issue_creation, issue_fields, steering
from multica_local.work.attachments import attach
from multica_local.work.context import Context
from multica_local.work.queueing import Cause, enqueue
from multica_local.work.requests import NewChat, NewIssue
from multica_local.work.retries import refuse_if_it_cannot_run

TITLE_LENGTH = 60


def create(ctx: Context, new: NewChat) -> Issue:
    agent = ctx.config.agent_name(new.agent) if new.agent else ctx.config.default_agent()
    place = issue_fields.checked_location(ctx.config, ctx.home, ctx.environ, new.directory, new.project)
    row = NewIssue(title=f"Chat with {agent}", assignee=agent, priority=Priority.MEDIUM)
    return issue_creation.add(ctx, row, place, Mode.IN_PLACE, IssueKind.CHAT)


def send(
    ctx: Context, chat_id: str, content: str, attachments: Sequence[int] = (), now: bool = False, stop: bool = False
) -> tuple[Comment, Task]:
    """Adds a message, and queues a turn. What is sent during a turn waits for the next one, unless it steers."""
    chat = stored.get(ctx.db, chat_id, IssueKind.CHAT)
    if not (content.strip() or attachments):
        raise Invalid.at("content", "it is empty.", hint="Write the message's text.")
    assert chat.assignee
    refuse_if_it_cannot_run(ctx, chat.assignee, chat.directory)
    title = "" if comments.last_id(ctx.db, chat.id) else " ".join(content[:1000].split())[:TITLE_LENGTH]
    chat = stored.update(ctx.db, chat, **({"title": title} if title else {}))
    message = comments.add_from_person(ctx.db, chat.id, content)
    attach(ctx, attachments, chat.id, message.id, None)
    if (now or stop) and (running := steering.running_for(ctx, chat, message)):
        return steering.direct_at(ctx, running, message, stop), running
    task = enqueue(ctx, chat, chat.assignee, Trigger.CHAT, Cause.of(None), [message.id])
    assert task
    return message, task


def attach_to_turn(ctx: Context, content: str, attachments: Sequence[int], by: Task) -> Comment:
    """Adds a message with files, from the agent whose turn this is."""
    message = comments.add_from_run(ctx.db, by.issue_id, content, by)
    attach(ctx, attachments, by.issue_id, message.id, by)
    return message
