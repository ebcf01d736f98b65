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
    """Creates the issues. An item with sub-issues is not started: its assignee wakes when they are through."""
    parents = {draft.parent for draft in drafts}
    imported: list[Imported] = []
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
        fields |= place if draft.parent is None else {"parent": imported[draft.parent].issue.id}
        if request.in_order and index not in parents:
            fields["after"] = previous[draft.parent]
        try:
            imported.append(_import_one(ctx, draft, convert(fields, NewIssue)))
        except Invalid as problem:
            place_named = f"{draft.place}: " if problem.field in ("title", "description", "labels") else ""
            raise Invalid(f"{place_named}{problem.cause} Nothing was imported.", hint=problem.hint) from None
        previous[index], previous[draft.parent] = previous[draft.parent], [imported[-1].issue.id]
    return imported


def _import_one(ctx: Context, draft: Draft, new: NewIssue) -> Imported:
    """Creates an issue. One that was imported from GitHub before only gets the labels and comments that it lacks."""
    if known := draft.source and github.imported_as(ctx.db, draft.source):
        issue = stored.get(ctx.db, known)
        change_labels(ctx, issue, IssueChange(add_labels=new.labels))
    else:
        issue = stored.update(ctx.db, issue_creation.create(ctx, new), imported=True)
        if draft.source:
            github.set_source(ctx.db, issue.id, draft.source)
    if draft.source:
        github_items.add_imported(ctx, issue, draft.comments)
    return Imported(issue, draft.left_out, existed=bool(known))
