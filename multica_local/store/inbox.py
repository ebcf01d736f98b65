"""Reads and writes the inbox's items."""

from multica_local.model.enums import InboxKind
from multica_local.model.events import (
    InboxItemAdded,
    InboxUpdated,
)
from multica_local.model.ids import INBOX
from multica_local.model.records import InboxItem, Issue
from multica_local.store.database import Database
from multica_local.store.tasks import ASKED_AGENT

NO_OPEN_QUESTION = (
    "NOT EXISTS (SELECT 1 FROM questions WHERE issue_id = inbox.issue_id AND is_open AND inbox_id = inbox.id)"
)


def add(
    db: Database,
    kind: InboxKind,
    title: str,
    body: str,
    issue_id: str | None = None,
    task_id: int | None = None,
    autopilot: str | None = None,
) -> int:
    """Adds an item, which takes the place of an earlier item with the same news. Gives its id."""
    db.execute(
        "UPDATE inbox SET archived = 1 WHERE NOT archived AND issue_id IS ? AND kind = ? AND title = ? AND body = ?"
        f" AND {NO_OPEN_QUESTION}",
        (issue_id, kind, title, body),
    )
    about = {"issue_id": issue_id, "task_id": task_id, "autopilot": autopilot}
    item_id = db.insert("inbox", kind=kind, title=title, body=body, created_at=db.now, **about)
    db.announce(InboxItemAdded(item_id, issue_id, task_id))
    return item_id


def add_about(db: Database, kind: InboxKind, issue: Issue, body: str, task_id: int | None = None) -> int:
    return add(db, kind, f"{issue.id} {issue.title}", body, issue.id, task_id)


def get(db: Database, item_id: int) -> InboxItem:
    item = db.one(InboxItem, "inbox WHERE id = ?", item_id)
    if item is None:
        raise INBOX.missing(str(item_id))
    return item


def open_failures(db: Database) -> list[InboxItem]:
    return db.all(InboxItem, "inbox WHERE NOT archived AND kind = ? ORDER BY id", InboxKind.TASK_FAILED)


def has_open(db: Database, issue_id: str, kind: InboxKind) -> bool:
    return bool(db.value("SELECT 1 FROM inbox WHERE issue_id = ? AND kind = ? AND NOT archived", issue_id, kind))


def count_unread(db: Database) -> int:
    return int(db.value("SELECT count(*) FROM inbox WHERE archived = 0 AND read = 0"))


def mark(db: Database, item_id: int | None, archived: bool) -> int:
    """Marks one item, or all, as read, and perhaps as archived too."""
    key = {"archived": False} if item_id is None else {"id": item_id}
    db.announce(InboxUpdated())
    return db.update("inbox", key, read=True, **({"archived": True} if archived else {}))


def archive_issue(db: Database, issue_id: str, agent: str | None = None, kind: InboxKind | None = None) -> None:
    """Archives an issue's items: all, those about this agent's tasks, or those of this kind. Open questions stay."""
    sql = f"""UPDATE inbox SET archived = 1 WHERE issue_id = ? AND NOT archived AND kind = coalesce(?, kind)
        AND (? IS NULL OR ? = (SELECT {ASKED_AGENT} FROM tasks WHERE id = task_id)) AND {NO_OPEN_QUESTION}"""
    if db.execute(sql, (issue_id, kind, agent, agent)).rowcount:
        db.announce(InboxUpdated(issue_id))


def archive_titled(db: Database, kind: InboxKind, title: str) -> None:
    """Archives the items with this title that are about no issue."""
    sql = "UPDATE inbox SET archived = 1 WHERE NOT archived AND issue_id IS NULL AND kind = ? AND title = ?"
    if db.execute(sql, (kind, title)).rowcount:
        db.announce(InboxUpdated())


def set_autopilot(db: Database, autopilot: str, issue_id: str, task_id: int) -> bool:
    """Names the autopilot on a task's item, if the task has one."""
    return bool(db.update("inbox", {"issue_id": issue_id, "task_id": task_id}, autopilot=autopilot))


def unnotified(db: Database, since: float) -> list[InboxItem]:
    return db.all(
        InboxItem, "inbox WHERE id > (SELECT notified_id FROM runtime) AND created_at >= ? ORDER BY id", since
    )


def set_notified(db: Database, item_id: int) -> None:
    db.execute("UPDATE runtime SET notified_id = max(notified_id, ?)", (item_id,))


def page(db: Database, archived: bool, only_unread: bool, limit: int, offset: int) -> tuple[list[InboxItem], int]:
    return db.page(
        InboxItem, "inbox", {"archived = ?": archived, "read = ?": False if only_unread else None}, limit, offset
    )
