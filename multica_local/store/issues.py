"""Issues, chats and `run_only` firings."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from multica_local.model.enums import IssueKind, IssueStatus, Priority
from multica_local.model.events import IssueChanged, IssueDeleted
from multica_local.model.ids import ID_FORMATS
from multica_local.model.records import Issue
from multica_local.store.batch_reads import json_list
from multica_local.store.database import Database

PENDING = "pending_chain IS NOT NULL AND status NOT IN ('backlog', 'done', 'cancelled')"
LABELLED = """SELECT number FROM labels CROSS JOIN issues ON id = issue_id
    WHERE kind = 'issue' AND folded IN (SELECT value FROM json_each(?))"""
NUMBERS = "SELECT number FROM json_each(?) CROSS JOIN issues ON issues.id = value"  # which the indexes have


class Filter(NamedTuple):
    kind: IssueKind = IssueKind.ISSUE
    status: IssueStatus | None = None
    assignee: str | None = None
    priority: Priority | None = None
    project: str | None = None
    directory: str | None = None
    parent_id: str | None = None
    pending: bool = False  # only those whose start waits for a predecessor
    labels: tuple[str, ...] = ()  # only those that have all of these, which are given without case
    among: tuple[str, ...] = ()  # only those with one of these ids

    def conditions(self) -> dict[str, object]:
        """Each with its value, which is None if it does not apply."""
        return {
            f"kind = '{self.kind}' AND ?": True,  # spelt out, so that SQLite can use the indexes of one kind
            "status = ?": self.status,
            "assignee = ?": self.assignee,
            "priority = ?": self.priority,
            "project = ? COLLATE NOCASE": self.project,
            "directory = ?": self.directory,
            "parent_id = ?": self.parent_id,
            f"{PENDING} AND ?": self.pending or None,
            f"number IN ({LABELLED} GROUP BY issue_id HAVING count(*) = {len(self.labels)})": _json(self.labels),
            f"number IN ({NUMBERS})": _json(self.among),
        }


def _json(values: tuple[str, ...]) -> str | None:
    return json_list(values) if values else None


def find(db: Database, issue_id: str) -> Issue | None:
    return db.one(Issue, "issues WHERE id = ?", issue_id)


def get(db: Database, issue_id: str, kind: IssueKind = IssueKind.ISSUE) -> Issue:
    """The row, of any kind. `kind` is what an error calls it."""
    issue = find(db, issue_id)
    if issue is None:
        raise ID_FORMATS[kind].missing(issue_id)
    return issue


def kind_of(db: Database, issue_id: str) -> IssueKind:
    """The kind of the row with this id. A row that is gone was an issue, since no other kind is deleted."""
    return IssueKind(db.value("SELECT kind FROM issues WHERE id = ?", issue_id) or IssueKind.ISSUE)


def page(db: Database, wanted: Filter, limit: int, offset: int) -> tuple[list[Issue], int]:
    return db.page(Issue, "issues", wanted.conditions(), limit, offset, age="number")


def last_changed(db: Database, wanted: Filter, limit: int) -> tuple[list[Issue], int]:
    """Gives those that were changed last, and how many pass the filter in all."""
    return db.page(Issue, "issues", wanted.conditions(), limit, 0, age="updated_at DESC, number")


def every(db: Database, at_once: int) -> Iterator[list[Issue]]:
    return db.batches(Issue, "issues WHERE kind = 'issue'", "number", at_once)


def children(db: Database, issue_id: str) -> list[Issue]:
    return db.all(Issue, "issues WHERE parent_id = ? ORDER BY number", issue_id)


def with_ancestors(db: Database, issue: Issue) -> Iterator[Issue]:
    """The issue, then its parent, and so on up."""
    yield issue
    while issue.parent_id:
        yield (issue := get(db, issue.parent_id))


def whose_runs_commented(db: Database, issue_id: str) -> list[Issue]:
    """The issues, chats and firings whose runs have written a comment on this issue."""
    written = "comments JOIN tasks ON tasks.id = task_id WHERE comments.issue_id = ? AND author_type = 'agent'"
    return db.all(Issue, f"issues WHERE id IN (SELECT tasks.issue_id FROM {written})", issue_id)


def waiting_descendants(db: Database, issue_id: str) -> list[str]:
    """An issue's sub-issues at any depth that have an unstarted task, or a start that waits for a predecessor."""
    sql = """WITH RECURSIVE below (id, number, pending_chain) AS (
        SELECT id, number, pending_chain FROM issues WHERE parent_id = ?
        UNION ALL SELECT issues.id, issues.number, issues.pending_chain FROM below JOIN issues ON parent_id = below.id
    ) SELECT id FROM below WHERE pending_chain IS NOT NULL
        OR EXISTS (SELECT 1 FROM tasks WHERE issue_id = below.id AND dispatched_at IS NULL AND completed_at IS NULL)
    ORDER BY number"""
    return [row[0] for row in db.execute(sql, (issue_id,))]


def count_pending(db: Database) -> int:
    return int(db.value(f"SELECT count(*) FROM issues INDEXED BY issues_pending WHERE {PENDING}"))


def pending(db: Database, limit: int, offset: int) -> list[Issue]:
    """The issues whose start waits for a predecessor, oldest first."""
    source = f"issues INDEXED BY issues_pending WHERE {PENDING} ORDER BY kind, number LIMIT ? OFFSET ?"
    return db.all(Issue, source, limit, offset)


def has_open_child(db: Database, issue_id: str) -> bool:
    sql = """SELECT 1 FROM issues WHERE parent_id = ? AND status NOT IN ('done', 'cancelled')
        AND (status != 'in_review' OR candidates != '') LIMIT 1"""
    return bool(db.value(sql, issue_id))


def any_assigned_to(db: Database, assignee: str) -> bool:
    return bool(db.value("SELECT 1 FROM issues WHERE assignee = ? LIMIT 1", assignee))


def open_for(db: Database, assignee: str) -> list[str]:
    """The first few of an assignee's open issues."""
    sql = """SELECT id FROM issues WHERE kind = 'issue' AND assignee = ? AND status NOT IN ('done', 'cancelled')
        ORDER BY number LIMIT 5"""
    return [row[0] for row in db.execute(sql, (assignee,))]


def next_number(db: Database, kind: IssueKind) -> int:
    """Takes a number that is never given out again, since tasks, folders and links outlive a deleted issue."""
    sql = "INSERT INTO issue_numbers VALUES (?, 1) ON CONFLICT DO UPDATE SET last = last + 1"
    db.execute(sql, (kind,))
    return int(db.value("SELECT last FROM issue_numbers WHERE kind = ?", kind))


def add(db: Database, **values: Any) -> Issue:
    values |= {"created_at": db.now, "updated_at": db.now}
    db.insert("issues", **values)
    return announce(db, Issue(**values))


def update(db: Database, issue: Issue, **values: Any) -> Issue:
    db.update("issues", {"id": issue.id}, **values, updated_at=db.now)
    return announce(db, replace(issue, **values, updated_at=db.now))


def delete(db: Database, issue: Issue) -> None:
    db.execute("DELETE FROM issues WHERE id = ?", (issue.id,))
    db.announce(IssueDeleted(issue.id))


def announce(db: Database, issue: Issue) -> Issue:
    if issue.kind is IssueKind.ISSUE:
        db.announce(IssueChanged(issue.id, issue.status))
    return issue
