"""Clearing old transcripts, and handing their space back to the disk."""

from multica_local.model.words import MessageType
from multica_local.store.database import Database

CLEARED = "This transcript was cleared by `multica-local gc`."
ROWS_AT_ONCE = 2000
PAGES_AT_ONCE = 500


def finished_before(db: Database, moment: float, after_id: int, limit: int) -> list[int]:
    """Tasks that still have their transcript."""
    sql = """SELECT id FROM tasks WHERE id > ? AND completed_at <= ? AND id NOT IN (SELECT task_id FROM holds)
        AND EXISTS (SELECT 1 FROM messages WHERE task_id = id AND content IS NOT ?) ORDER BY id LIMIT ?"""
    return [row[0] for row in db.execute(sql, (after_id, moment, CLEARED, limit))]


def next_rows(db: Database, task_id: int, after_seq: int) -> tuple[int, int] | None:
    """Of the next few messages: the last one's number, and the bytes of their text."""
    size = " + ".join(f"coalesce(length(CAST({column} AS BLOB)), 0)" for column in ("content", "input", "output"))
    rows = f"SELECT seq, {size} AS size FROM messages WHERE task_id = ? AND seq > ? ORDER BY seq LIMIT ?"
    last, total = db.execute(f"SELECT max(seq), sum(size) FROM ({rows})", (task_id, after_seq, ROWS_AT_ONCE)).fetchone()
    return None if last is None else (last, total)


def clear(db: Database, task_id: int, through_seq: int) -> None:
    """A note takes the place of the last row removed."""
    db.execute("DELETE FROM messages WHERE task_id = ? AND seq <= ?", (task_id, through_seq))
    db.insert(
        "messages", task_id=task_id, seq=through_seq, type=MessageType.ERROR, clipped=0, at=db.now, content=CLEARED
    )


def release_pages(db: Database) -> bool:
    """True if there may be more."""
    before = db.value("PRAGMA freelist_count")
    for _ in range(min(before, PAGES_AT_ONCE)):
        db.execute("PRAGMA incremental_vacuum(1)")  # Python takes one step of it, however many are asked for
    return bool(0 < db.value("PRAGMA freelist_count") < before)


def empty_log(db: Database) -> None:
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
