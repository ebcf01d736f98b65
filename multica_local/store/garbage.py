"""The queries of `gc`: what is still in use, clearing transcripts, and handing space back to the disk."""

from multica_local.model.enums import MessageType
from multica_local.store.batch_reads import JSON_LIST, json_list
from multica_local.store.database import Database

CLEARED = "This transcript was cleared by `multica-local gc`."
ROWS_AT_ONCE = 2000
PAGES_AT_ONCE = 500


def places_in_use(db: Database, since: float) -> list[tuple[str, str]]:
    """The issue and the user's directory, or else ours, of each task that is recent, active or held."""
    sql = """SELECT DISTINCT tasks.issue_id, coalesce(directory, work_dir) FROM tasks
        JOIN workspaces ON workspaces.id = workspace_id WHERE completed_at IS NULL OR completed_at > ?
        OR tasks.id IN (SELECT task_id FROM run_locks UNION SELECT task_id FROM leases)"""
    return db.execute(sql, (since,)).fetchall()


def open_issues(db: Database) -> list[str]:
    """The issues and chats that may yet resume a session."""
    sql = "SELECT id FROM issues WHERE kind IN ('issue', 'chat') AND status NOT IN ('done', 'cancelled')"
    return [row[0] for row in db.execute(sql)]


def finished_before(db: Database, moment: float, after_id: int, limit: int) -> list[tuple[int, int]]:
    """Tasks, each with how many messages it has to clear."""
    last = "SELECT seq FROM messages WHERE task_id = id AND (seq > 1 OR content IS NOT ?) ORDER BY seq DESC LIMIT 1"
    sql = f"""SELECT id, coalesce(({last}), 0) FROM tasks
        WHERE id > ? AND completed_at <= ? AND id NOT IN (SELECT task_id FROM run_locks) ORDER BY id LIMIT ?"""
    return db.execute(sql, (CLEARED, after_id, moment, limit)).fetchall()


def transcript_size(db: Database, task_ids: list[int], after_seq: int) -> int:
    """The bytes of text in the next few messages of each."""
    size = " + ".join(f"total(length(CAST({column} AS BLOB)))" for column in ("content", "input", "output"))
    sql = f"SELECT {size} FROM messages WHERE task_id IN {JSON_LIST} AND seq > ? AND seq <= ?"
    return int(db.value(sql, json_list(task_ids), after_seq, after_seq + ROWS_AT_ONCE))


def clear_transcripts(db: Database, task_ids: list[int], after_seq: int) -> None:
    """Deletes the messages after this one. A note takes the place of a whole transcript."""
    db.execute(f"DELETE FROM messages WHERE task_id IN {JSON_LIST} AND seq > ?", (json_list(task_ids), after_seq))
    for task_id in () if after_seq else task_ids:
        db.insert(
            "messages", task_id=task_id, seq=1, type=MessageType.ERROR, clipped=0, failed=0, at=db.now, content=CLEARED
        )


def release_pages(db: Database) -> bool:
    """Hands some free pages back to the disk. True if there may be more."""
    before = db.value("PRAGMA freelist_count")
    for _ in range(min(before, PAGES_AT_ONCE)):
        db.execute("PRAGMA incremental_vacuum(1)")  # Python takes one step of it, however many are asked for
    return bool(0 < db.value("PRAGMA freelist_count") < before)
