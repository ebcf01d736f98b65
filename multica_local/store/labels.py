"""Issues' labels. A label exists for as long as an issue has it."""

from collections.abc import Mapping

from multica_local.store.database import Database


def of_issue(db: Database, issue_id: str) -> dict[str, str]:
    """Gives each label's name, by that name without case."""
    return dict(db.execute("SELECT folded, name FROM labels WHERE issue_id = ?", (issue_id,)))


def replace(db: Database, issue_id: str, labels: Mapping[str, str]) -> None:
    """Sets an issue's labels. One that another issue has keeps the spelling that it has there."""
    db.execute("DELETE FROM labels WHERE issue_id = ?", (issue_id,))
    for folded, name in labels.items():
        spelling = db.value("SELECT name FROM labels WHERE folded = ? LIMIT 1", folded) or name
        db.insert("labels", issue_id=issue_id, folded=folded, name=spelling)


def in_use(db: Database) -> dict[str, int]:
    """Counts the issues of each label, in the order of the alphabet."""
    return dict(db.execute("SELECT name, count(*) FROM labels GROUP BY folded, name ORDER BY folded, name"))
