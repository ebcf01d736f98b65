"""Many issues from one file, all or nothing."""

from collections.abc import Sequence
from typing import NamedTuple

from multica_local.model.errors import Invalid
from multica_local.model.imports import Draft
from multica_local.model.labels import parse_labels
from multica_local.model.records import Issue
from multica_local.model.validation import convert
from multica_local.store import github
from multica_local.store import issues as stored
from multica_local.work import github_items, issue_creation
from multica_local.work.context import Context
from multica_local.work.labels import change_labels
from multica_local.work.requests import Import, IssueChange, NewIssue


class Imported(NamedTuple):
    issue: Issue
    left_out: list[str]  # around it
    existed: bool


def import_issues(ctx: Context, request: Import, drafts: Sequence[Draft]) -> list[Imported]:
    """Creates the issues. One that was imported from GitHub before only gets the labels and comments that it lacks.

    An item with sub-issues is not started: its assignee wakes when they are through.
    """
    existed: list[bool] = []
    parents = {draft.parent for draft in drafts}
    created: list[Issue] = []
    previous: dict[int | None, list[str]] = {None: []}  # what the next item under each parent follows
    shared = {"assignee": request.assignee, "priority": request.priority, "status": request.status}
    place = {"directory": request.directory, "project": request.project}
    for index, draft in enumerate(drafts):
        fields: dict[str, object] = {
            "title": draft.title,
            "description": draft.description,
            "labels": [*parse_labels(request.labels).values(), *draft.labels],
            **shared,
            "start": index not in parents,
        }
        fields |= place if draft.parent is None else {"parent": created[draft.parent].id}
        if request.in_order and index not in parents:
            fields["after"] = previous[draft.parent]
        known = github.imported_as(ctx.db, draft.source) if draft.source else None
        existed.append(known is not None)
        try:
            new = convert(fields, NewIssue)
            created.append(
                stored.get(ctx.db, known)
                if known
                else stored.update(ctx.db, issue_creation.create(ctx, new), imported=True)
            )
            if known:
                change_labels(ctx, created[-1], IssueChange(add_labels=new.labels))
        except Invalid as problem:
            place_named = f"{draft.place}: " if problem.field in ("title", "description", "labels") else ""
            raise Invalid(f"{place_named}{problem.cause} Nothing was imported.", hint=problem.hint) from None
        if draft.source:
            if not known:
                github.set_source(ctx.db, created[-1].id, draft.source)
            github_items.add_imported(ctx, created[-1], draft.comments)
        previous[index], previous[draft.parent] = previous[draft.parent], [created[-1].id]
    return [*map(Imported, created, (draft.left_out for draft in drafts), existed)]
