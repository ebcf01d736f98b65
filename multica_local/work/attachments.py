"""Attachments. A file is uploaded first, and then named by the issue, comment or message that takes it."""

import secrets
import shutil
from collections.abc import Sequence

from anyio.to_thread import run_sync

from multica_local.config.atomic_files import advice_for, replacing
from multica_local.model.attachments import MOST_ON_ISSUE, Attachment, media_type_of, shown_name, stored_name
from multica_local.model.enums import IssueKind
from multica_local.model.errors import Forbidden, Invalid, NotFound, Unavailable
from multica_local.model.records import Task
from multica_local.store import attachments, comments, issues
from multica_local.work import transactions
from multica_local.work.context import Context


async def upload(ctx: Context, name: str, content: bytes, by: Task | None) -> Attachment:
    """Stores a file. It is on the disk before its row, so that no row names a missing one."""
    name, media_type = shown_name(name), await run_sync(media_type_of, content)
    path = ctx.home.attachments / secrets.token_hex(8) / stored_name(name, media_type)

    def write() -> None:
        path.parent.mkdir(parents=True)
        with replacing(path) as draft:
            draft.write_bytes(content)

    def add(ctx: Context) -> Attachment:
        file = str(path.relative_to(ctx.home.attachments))
        return get(ctx, attachments.add(ctx.db, name, media_type, len(content), file, by.id if by else None), by)

    try:
        await run_sync(write)
    except OSError as error:
        shutil.rmtree(path.parent, ignore_errors=True)
        raise Unavailable(f"Cannot store {name}: {error.strerror}.", hint=advice_for(error)) from None
    return await transactions.commit(ctx, add)


def get(ctx: Context, attachment_id: int, by: Task | None) -> Attachment:
    """Finds an attachment. A run may have those on issues, those in its own chat, and its own uploads."""
    found = attachments.find(ctx.db, attachment_id)
    if found is None:
        raise NotFound(f"There is no attachment {attachment_id}.", hint="Upload the file again.")
    is_public = found.issue_id and issues.kind_of(ctx.db, found.issue_id) is IssueKind.ISSUE
    if by and not (is_public or found.issue_id == by.issue_id or found.task_id == by.id):
        raise Forbidden(f"Attachment {attachment_id} is on no issue, and is not this run's.", hint="Name another.")
    if not is_shown(ctx, found, by):
        raise Forbidden(f"Attachment {attachment_id} is another candidate's.", hint="Name another.")
    return found


def is_shown(ctx: Context, attachment: Attachment, by: Task | None) -> bool:
    """Whether the caller is shown a file. A run is not, unless it is shown the file's comment."""
    return not (by and attachment.comment_id) or comments.is_shown(ctx.db, attachment.comment_id, by.workspace_id)


def attach(ctx: Context, ids: Sequence[int], issue_id: str, comment_id: int | None, by: Task | None) -> None:
    """Puts files on an issue or its comment. One that is attached already stays there too."""
    if ids and len(attachments.of_issue(ctx.db, issue_id)) + len(set(ids)) > MOST_ON_ISSUE:
        cause = f"{issue_id} would have over {MOST_ON_ISSUE}."
        raise Invalid.at("attachments", cause, hint="Remove some, or put them in one archive.")
    for attachment_id in dict.fromkeys(ids):
        try:
            found = get(ctx, attachment_id, by)
        except NotFound as problem:
            raise Invalid.at("attachments", problem.cause, hint=problem.hint) from None
        facts = (found.name, found.media_type, found.size, found.file, by.id if by else None)
        attachments.place(ctx.db, attachments.add(ctx.db, *facts) if found.issue_id else found.id, issue_id, comment_id)


async def remove(ctx: Context, attachment_id: int) -> None:
    """Removes an attachment, and its file at once unless another has that too: it may be a secret."""

    def delete(ctx: Context) -> Attachment:
        found = get(ctx, attachment_id, None)
        attachments.delete(ctx.db, found.id)
        if found.issue_id and (issue := issues.find(ctx.db, found.issue_id)):
            issues.update(ctx.db, issue)
        return found

    removed = await transactions.commit(ctx, delete)
    if removed.file not in attachments.files(ctx.db):
        shutil.rmtree((ctx.home.attachments / removed.file).parent, ignore_errors=True)
