"""What the routes that list rows share: paging, and filtering by name."""

from collections.abc import Callable
from typing import Annotated

from msgspec import Meta

from multica_local.model.validation import Schema
from multica_local.store.database import Database
from multica_local.work.context import Context
from multica_local.work.requests import RowId

Limit = Annotated[int, Meta(ge=1, le=10**9)]


class Page(Schema, frozen=True):
    limit: Limit = 100
    offset: RowId = 0


class Span(Schema, frozen=True):
    """The part of a list to give. With no limit, that is all of it."""

    limit: Limit | None = None
    offset: RowId = 0


def as_stored(ctx: Context, typed: str | None, is_stored: Callable[[Database, str], bool]) -> str | None:
    """Resolves an agent's or squad's name for a filter. It may be one that is no longer in the file."""
    return typed if typed is None or is_stored(ctx.db, typed) else ctx.config.assignee_name(typed)
