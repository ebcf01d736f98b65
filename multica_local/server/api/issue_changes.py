"""Routes that change several issues at once, and that tell what a change would set off."""

from collections.abc import Callable
from typing import Annotated

from msgspec import Struct

from multica_local.model.errors import Problem
from multica_local.model.records import Issue
from multica_local.model.validation import about
from multica_local.server.routing import Call, Routes
from multica_local.server.views.issues import IssueView, issue_views
from multica_local.work import issue_creation, issue_updates, transactions
from multica_local.work.context import Context
from multica_local.work.effects import Effect, in_words, with_effects
from multica_local.work.requests import ChangeOfSeveral, NewIssue

route = Routes()


class Effects(Struct):
    effects: list[Effect]
    summary: Annotated[str, about("The effects, for a person.")]


class Updated(Effects):
    issues: list[IssueView]


class Preview(Effects):
    refusal: Annotated[str | None, about("Why the change would be refused.")] = None


@route("POST", "/api/issues/update")
async def update_issues(call: Call, body: ChangeOfSeveral) -> Updated:
    """Make one change to several issues: all of them, or none."""
    changed, effects = await transactions.commit(
        call.ctx, with_effects, lambda ctx: issue_updates.update_several(ctx, body)
    )
    return Updated(effects, in_words(effects), issue_views(call.ctx, changed))


@route("POST", "/api/issues/update/preview")
async def preview_update(call: Call, body: ChangeOfSeveral) -> Preview:
    """Tell whom a change would start, and what it would call off. Nothing is changed."""
    return await _preview(call, lambda ctx: issue_updates.update_several(ctx, body))


@route("POST", "/api/issues/preview")
async def preview_issue(call: Call, body: NewIssue) -> Preview:
    """Tell whom a new issue would start. Nothing is created."""
    return await _preview(call, lambda ctx: [issue_creation.create(ctx, body)])


async def _preview(call: Call, change: Callable[[Context], list[Issue]]) -> Preview:
    try:
        _, effects = await transactions.dry_run(call.ctx, with_effects, change)
    except Problem as problem:
        return Preview([], "", problem.to_json()["error"])
    return Preview(effects, in_words(effects))
