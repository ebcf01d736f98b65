from typing import Any

from msgspec.structs import replace

from multica_local.model.ids import ISSUE, RANGE, Ids, kind_of, label
from multica_local.model.records import Issue
from multica_local.store.database import Change, Database


def find(db: Database, issue_id: int) -> Issue | None:
    return db.one(Issue, "issues WHERE id = ?", issue_id)


def get(db: Database, issue_id: int) -> Issue:
    issue = find(db, issue_id)
    if issue is None:
        raise kind_of(issue_id).missing(label(issue_id))
    return issue


def children(db: Database, issue_id: int) -> list[Issue]:
    return db.all(Issue, "issues WHERE parent_id = ? ORDER BY id", issue_id)


def has_open_child(db: Database, issue_id: int) -> bool:
    sql = "SELECT 1 FROM issues WHERE parent_id = ? AND status NOT IN ('in_review', 'done', 'cancelled') LIMIT 1"
    return bool(db.value(sql, issue_id))


def open_for(db: Database, assignee: str) -> list[int]:
    """The first few."""
    sql = "SELECT id FROM issues WHERE id > 0 AND assignee = ? AND status NOT IN ('done', 'cancelled') LIMIT 5"
    return [row[0] for row in db.execute(sql, (assignee,))]


def next_id(db: Database, kind: Ids) -> int:
    """A restore notes the numbers that were given out after its backup."""
    last = db.value("SELECT max(id) FROM issues WHERE id BETWEEN ? AND ?", kind.base, kind.base + RANGE) or kind.base
    spent = db.value("SELECT seq FROM sqlite_sequence WHERE name = ?", kind.noun) or 0
    return 1 + int(max(last, kind.base + spent))


def add(db: Database, row_id: int | None, **values: Any) -> Issue:
    values |= {"created_at": db.now, "updated_at": db.now}
    issue = Issue(db.insert("issues", id=row_id, **values), **values)
    _announce(db, issue)
    return issue


def update(db: Database, issue: Issue, **values: Any) -> Issue:
    db.update("issues", {"id": issue.id}, **values, updated_at=db.now)
    issue = replace(issue, **values, updated_at=db.now)
    _announce(db, issue)
    return issue


def delete(db: Database, issue: Issue) -> None:
    db.execute("DELETE FROM issues WHERE id = ?", (issue.id,))
    db.announce(Change("issue_deleted", issue.id))


def _announce(db: Database, issue: Issue) -> None:
    if ISSUE.owns(issue.id):
        db.announce(Change("issue", issue.id, status=issue.status))
