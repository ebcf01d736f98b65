"""Many issues from one file, all or nothing."""

from multica_local.model import imports
from multica_local.model.errors import Invalid
from multica_local.model.labels import parse_labels
from multica_local.model.records import Issue
from multica_local.model.validation import convert
from multica_local.work import issues
from multica_local.work.context import Context
from multica_local.work.requests import Import, NewIssue


def import_issues(ctx: Context, request: Import) -> list[tuple[Issue, list[str]]]:
    """Creates the issues, and returns each with what was left out around it.

    An item with sub-issues is not started: its assignee wakes when they are through.
    """
    drafts = imports.parse(request.text)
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
        try:
            created.append(issues.create(ctx, convert(fields, NewIssue)))
        except Invalid as problem:
            place_named = f"{draft.place}: " if problem.field in ("title", "description", "labels") else ""
            raise Invalid(f"{place_named}{problem.cause} Nothing was imported.", hint=problem.hint) from None
        previous[index], previous[draft.parent] = previous[draft.parent], [created[-1].id]
    return [(issue, draft.left_out) for issue, draft in zip(created, drafts, strict=True)]
