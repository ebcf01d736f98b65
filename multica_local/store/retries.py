from multica_local.model.records import Task
from multica_local.store.database import Database
from multica_local.store.queue import DEFERRED


def delayed_past(db: Database, moment: float) -> list[Task]:
    """The retries that wait out a delay, and not a start time that a person chose."""
    chosen = "SELECT start_at FROM issues WHERE issues.id = issue_id"
    return db.all(Task, f"{DEFERRED} AND due_at > ? AND parent_task_id AND due_at IS NOT ({chosen})", moment)
