"""What a diff's page fetches as it is read: the lines of some files, more context, and images.

Each names the contents that it wants, so it fits the list that the page shows, whatever has changed since.
"""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import PurePosixPath
from typing import Annotated

from anyio.to_thread import run_sync
from msgspec import Meta
from starlette.responses import Response

from multica_local.git import diffs as git_diffs
from multica_local.git.scratch_repository import Entry, Pair, ScratchRepository
from multica_local.model.diffs import FileDiff
from multica_local.model.errors import NotFound
from multica_local.model.validation import Schema
from multica_local.server.pages import diff_rows
from multica_local.server.pages.diff_rows import Gap, Row
from multica_local.server.pages.rendering import HEADERS, render
from multica_local.server.routing import Call, Routes
from multica_local.store import workspaces
from multica_local.work.context import Context
from multica_local.work.requests import FilePath, LineNumber, ObjectId, RowId
from multica_local.workspaces import diffs, line_comments

route = Routes()
MOST_EXPANDED = 2000
IMAGES = {
    **{f".{kind}": f"image/{kind}" for kind in ("png", "jpeg", "gif", "webp", "avif", "bmp")},
    ".jpg": "image/jpeg",
    ".ico": "image/x-icon",
    ".svg": "image/svg+xml",
}
# An agent wrote the file, and an SVG can hold scripts. Opened by itself, it is a download, with no origin of ours.
IMAGE_HEADERS = HEADERS | {
    "content-security-policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    "content-disposition": "attachment",
}
Version = tuple[Annotated[str, Meta(pattern="^1[026]0[0-7]{3}$", max_length=6)], ObjectId]  # a mode, and an id


class ListedFile(Schema, frozen=True):
    path: FilePath
    old_path: FilePath | None = None
    old: Version | None = None
    new: Version | None = None


class Layout(Schema, frozen=True, kw_only=True):
    workspace: RowId
    split: bool = False


class SomeFiles(Layout, frozen=True, kw_only=True):
    files: Annotated[list[ListedFile], Meta(min_length=1, max_length=100)]
    ignore_whitespace: bool = False


class Expansion(Layout, frozen=True, kw_only=True):
    """A gap, and the lines of it to show."""

    path: FilePath
    blob: ObjectId
    first: LineNumber
    last: LineNumber | None = None
    shift: Annotated[int, Meta(ge=-(10**9), le=10**9)] = 0
    heading: str = ""
    start: LineNumber
    count: LineNumber


class Image(Schema, frozen=True):
    workspace: RowId
    path: FilePath
    blob: ObjectId


@route("POST", "/diff/lines", checks=False)
async def file_lines(call: Call, body: SomeFiles) -> Response:
    """Shows the lines of some files. It is a POST only because many names do not fit in an address."""
    named = [(Pair(*(side and Entry(*side) for side in (f.old, f.new))), f.old_path, f.path) for f in body.files]
    an_id = next((side.id for pair, _, _ in named for side in pair if side), "")
    async with opened(call.ctx, body.workspace, an_id) as scratch:
        files = await git_diffs.counted(scratch, named)
        shown = await laid_out(call.ctx, scratch, body.workspace, files, body.split, body.ignore_whitespace)
    return await run_sync(lambda: render(call.request, "diff_lines", shown=[*zip(files, shown, strict=True)]))


@route("GET", "/diff/context", checks=False)
async def more_context(call: Call, query: Expansion) -> Response:
    async with opened(call.ctx, query.workspace, query.blob) as scratch:
        content = await git_diffs.content(scratch, query.blob)

    def rendered() -> Response:
        from multica_local.server.pages.highlighting import Highlighter

        gap, last = Gap(query.first, query.last, query.shift, query.heading), query.start + query.count - 1
        parts = diff_rows.expand(
            gap, diff_rows.lines_of(content), query.start, min(last, query.start + MOST_EXPANDED - 1)
        )
        rows = diff_rows.rows(parts, query.path, (), query.split, Highlighter())
        return render(call.request, "diff_lines", shown=[(None, rows)])

    return await run_sync(rendered)


@route("GET", "/diff/image", checks=False)
async def image(call: Call, query: Image) -> Response:
    if not (kind := image_type(query.path)):
        raise NotFound("That file is no image.", "path", hint="Read it in the diff.")
    async with opened(call.ctx, query.workspace, query.blob) as scratch:
        return Response(await git_diffs.content(scratch, query.blob), media_type=kind, headers=IMAGE_HEADERS)


def image_type(path: str) -> str | None:
    return IMAGES.get(PurePosixPath(path).suffix.lower()) if "." in path else None


def opened(ctx: Context, workspace_id: int, an_id: str) -> AbstractAsyncContextManager[ScratchRepository]:
    if (workspace := workspaces.find(ctx.db, workspace_id)) is None:
        raise NotFound("There is no such workspace.", "workspace", hint="Reload the page.")
    return diffs.opened(ctx, workspace.issue_id, an_id)


async def laid_out(
    ctx: Context,
    scratch: ScratchRepository,
    workspace_id: int,
    files: Sequence[FileDiff],
    split: bool,
    ignore_whitespace: bool,
) -> list[list[Row | Gap]]:
    """Reads the lines of these files and the comments on them, and gives each file's rows."""
    await git_diffs.add_lines(scratch, files, len(files) == 1, ignore_whitespace)
    await line_comments.attach(ctx, scratch, workspace_id, files)
    commented = {file.new_id for file in files if file.comments and file.hunks and not file.submodule}
    contents = {blob: await git_diffs.content(scratch, blob) for blob in commented if blob}

    def lay_out() -> list[list[Row | Gap]]:
        from multica_local.server.pages.highlighting import Highlighter

        colours, found = Highlighter(), []
        for file in files:
            parts = diff_rows.with_gaps(file)
            if file.new_id in contents:
                parts = diff_rows.with_commented_lines(parts, file, diff_rows.lines_of(contents[file.new_id]))
            is_split = split and bool(file.old_id and file.new_id)  # or one side would be empty
            found.append(list(diff_rows.rows(parts, file.path, file.comments, is_split, colours)))
        return found

    return await run_sync(lay_out)
