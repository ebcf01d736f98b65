from collections.abc import Iterable

from multica_local.model.records import Issue
from multica_local.store.database import Database


def predecessors(db: Database, issue_id: int) -> list[Issue]:
    return db.all(Issue, "dependencies JOIN issues ON id = after_id WHERE issue_id = ? ORDER BY after_id", issue_id)


def dependants(db: Database, issue_id: int) -> list[Issue]:
    return db.all(Issue, "dependencies JOIN issues ON id = issue_id WHERE after_id = ? ORDER BY issue_id", issue_id)


def replace(db: Database, issue_id: int, after_ids: Iterable[int]) -> None:
    db.execute("DELETE FROM dependencies WHERE issue_id = ?", (issue_id,))
    db.execute_many("INSERT INTO dependencies VALUES (?, ?)", [(issue_id, after_id) for after_id in after_ids])


def way_back(db: Database, issue_id: int) -> int | None:
    """The first step of a cycle through this issue. An issue waits for its predecessors and its sub-issues."""
    step: int | None = db.value(
        """WITH RECURSIVE awaited (id, first) AS (
            SELECT ?, NULL
            UNION SELECT after_id, coalesce(first, after_id) FROM awaited JOIN dependencies ON issue_id = awaited.id
            UNION SELECT issues.id, coalesce(first, issues.id) FROM awaited JOIN issues ON parent_id = awaited.id
        ) SELECT first FROM awaited WHERE id = ? AND first IS NOT NULL LIMIT 1""",
        issue_id,
        issue_id,
    )
    return step
