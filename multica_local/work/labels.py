"""Changes an issue's labels."""

from msgspec import UNSET

from multica_local.model.errors import Invalid
from multica_local.model.labels import MOST, parse_labels
from multica_local.model.records import Issue
from multica_local.store import issues, labels
from multica_local.work.context import Context
from multica_local.work.requests import IssueChange


def change_labels(ctx: Context, issue: Issue, change: IssueChange) -> None:
    """Applies `labels`, then `add_labels`, then `remove_labels`."""
    before = labels.of_issue(ctx.db, issue.id)
    wanted = before if change.labels is UNSET else parse_labels(change.labels)
    wanted = parse_labels(change.add_labels, "add_labels") | wanted
    for folded in parse_labels(change.remove_labels, "remove_labels"):
        wanted.pop(folded, None)
    if len(wanted) > MOST:
        raise Invalid.at("labels", f"an issue has at most {MOST}.", hint="Leave some out.")
    if wanted != before:
        labels.replace(ctx.db, issue.id, wanted)
        issues.update(ctx.db, issue)
