"""Routes that upload, list, serve and remove attachments."""

from typing import Annotated

from msgspec import Meta
from starlette.responses import FileResponse, Response

from multica_local.model.attachments import LARGEST, UNKNOWN, Attachment, too_large
from multica_local.model.errors import NotFound, TooLarge, quote
from multica_local.model.validation import Schema, about
from multica_local.server.routing import Call, Routes, read_body
from multica_local.server.views.attachments import AttachmentView, attachment_view
from multica_local.store import attachments as stored
from multica_local.store import issues
from multica_local.work import attachments

route = Routes()
# Its type is never one that a browser runs. If one did, the file would have no scripts and not our origin.
HEADERS = {
    "content-security-policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


class Upload(Schema, frozen=True):
    name: Annotated[str, Meta(min_length=1, max_length=255), about("The file's name.")]


@route("POST", "/api/attachments", 201, runs=True)
async def upload_attachment(call: Call, query: Upload) -> AttachmentView:
    """Store the body as a file. Then name its id in the `attachments` of a new issue, comment, review or message."""
    try:
        content = await read_body(call.request, LARGEST)
    except TooLarge:
        raise too_large(query.name) from None
    name = call.run.redactor.text(query.name) if call.run else query.name
    return attachment_view(await attachments.upload(call.ctx, name, content, call.task))


@route("GET", "/api/issues/{issue_id}/attachments", runs=True)
async def list_attachments(call: Call, issue_id: str) -> list[AttachmentView]:
    """List the attachments of an issue and of its comments, oldest first."""
    every = stored.of_issue(call.ctx.db, issues.get(call.ctx.db, issue_id).id)
    return [attachment_view(row) for row in every if attachments.is_shown(call.ctx, row, call.task)]


@route("GET", "/api/attachments/{attachment_id}", runs=True)
async def get_attachment(call: Call, attachment_id: str) -> AttachmentView:
    """Read an attachment's name, type and size."""
    return attachment_view(_named(call, attachment_id))


@route("GET", "/api/attachments/{attachment_id}/content", runs=True)
async def download_attachment(call: Call, attachment_id: str) -> Response:
    """Read an attachment's bytes. A browser shows a PNG, JPEG, GIF, WebP or text, and saves anything else."""
    found = _named(call, attachment_id)
    if not (path := call.ctx.home.attachments / found.file).is_file():
        raise NotFound(f"{path} is gone.", hint="Restore it from a backup, or remove the attachment.")
    disposition = "attachment" if found.media_type == UNKNOWN else "inline"
    return FileResponse(path, 200, HEADERS, found.media_type, filename=found.name, content_disposition_type=disposition)


@route("DELETE", "/api/attachments/{attachment_id}", 204)
async def remove_attachment(call: Call, attachment_id: str) -> None:
    """Remove an attachment, and its file."""
    await attachments.remove(call.ctx, _named(call, attachment_id).id)


def _named(call: Call, typed: str) -> Attachment:
    if not (typed.isascii() and typed.isdigit() and len(typed) < 16):
        raise NotFound(f"There is no attachment {quote(typed)}.", hint="Its id is a number.")
    return attachments.get(call.ctx, int(typed), call.task)
