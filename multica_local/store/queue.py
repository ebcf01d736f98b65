"""Reads of the unstarted tasks. Each steps through an index, so none grows with the length of the queue."""

from collections.abc import Iterator, Sequence

from multica_local.model import locks
from multica_local.model.records import Task
from multica_local.store.database import Database

NOT_BEHIND_ITS_OWN_RUN = (
    "NOT EXISTS (SELECT 1 FROM run_locks WHERE workspace_id = tasks.workspace_id AND agent = tasks.agent)"
)
ADMITTED = "NOT (? AND (reviews OR issue_kind = 'case'))"  # for a stand-in, as in `Task.admits_stand_in`
PLACE = "coalesce(kept_place, id)"
QUEUED = "tasks INDEXED BY tasks_queued WHERE status = 'queued'"
WAITING = "tasks INDEXED BY tasks_waiting WHERE status = 'waiting_local_directory'"
DEFERRED = "tasks INDEXED BY tasks_deferred WHERE status = 'deferred'"


def has_work_and_room(db: Database, slots: int) -> bool:
    return bool(
        db.value(
            f"""SELECT NOT paused AND (SELECT count(*) FROM run_locks) < ?
                AND (EXISTS (SELECT 1 FROM {QUEUED}) OR EXISTS (SELECT 1 FROM {WAITING})) FROM runtime""",
            slots,
        )
    )


def queued(db: Database, agent: str, for_stand_in: bool) -> Iterator[Task]:
    """An agent's queued tasks in claiming order. The caller moves each task on before it asks for the next."""
    source = f"{QUEUED} AND agent = ? AND {ADMITTED} AND {NOT_BEHIND_ITS_OWN_RUN} ORDER BY rank, {PLACE}"
    while task := db.one(Task, source, agent, for_stand_in):
        yield task


def first_waiters(db: Database, agent: str, for_stand_in: bool, held: Sequence[str]) -> Iterator[Task]:
    """The best waiter for each directory that is not inside a held one.

    Those inside can neither run nor hold anything back that the hold does not.
    """
    source = f"""{WAITING} AND agent = ? AND {ADMITTED} AND lock >= ? AND {NOT_BEHIND_ITS_OWN_RUN}
        ORDER BY lock, rank, {PLACE}"""
    start = ""
    while task := db.one(Task, source, agent, for_stand_in, start):
        if holder := next((lock for lock in held if task.lock.startswith(lock)), None):
            start = locks.past(holder)
        else:
            yield task
            start = task.lock + "\x01"


def waiter_ahead(db: Database, task: Task, agent: str) -> Task | None:
    """A waiter of this agent that outranks the task and conflicts with it."""
    above = locks.ancestors(task.lock)
    ahead = f"{WAITING} AND agent = ? AND (rank, {PLACE}) < (?, ?) AND {NOT_BEHIND_ITS_OWN_RUN}"
    values = (agent, task.rank, task.place)
    return db.one(Task, f"{ahead} AND lock IN ({', '.join('?' * len(above))})", *values, *above) or db.one(
        Task, f"{ahead} AND lock > ? AND lock < ?", *values, task.lock, locks.past(task.lock)
    )


def reserving(db: Database) -> list[Task]:
    unstarted = "dispatched_at IS NULL AND completed_at IS NULL"
    return db.all(Task, f"tasks INDEXED BY tasks_reserving WHERE reserves_directory AND {unstarted}")


def due(db: Database, now: float) -> list[Task]:
    return db.all(Task, f"{DEFERRED} AND due_at <= ? ORDER BY due_at", now)


def delayed_past(db: Database, moment: float) -> list[Task]:
    """The retries whose delay ends after this moment."""
    return db.all(Task, f"{DEFERRED} AND due_at > ? AND retry_at > ?", moment, moment)


def next_due_at(db: Database) -> float | None:
    due_at: float | None = db.value(f"SELECT min(due_at) FROM {DEFERRED}")
    return due_at


def count_offline(db: Database, since: float) -> None:
    db.execute(
        f"""UPDATE tasks SET offline_seconds = offline_seconds + max(0, :now - max(:since, queued_at))
        WHERE status = 'queued' AND expires AND {NOT_BEHIND_ITS_OWN_RUN}""",
        {"now": db.now, "since": since},
    )


def offline_at_least(db: Database, seconds: float) -> list[Task]:
    return db.all(Task, "tasks WHERE status = 'queued' AND expires AND offline_seconds >= ? ORDER BY id", seconds)


def longest_offline(db: Database) -> float:
    return db.value("SELECT max(offline_seconds) FROM tasks WHERE status = 'queued' AND expires") or 0.0


def issues_with_unstarted_tasks(db: Database) -> list[str]:
    sql = "SELECT DISTINCT issue_id FROM tasks WHERE dispatched_at IS NULL AND completed_at IS NULL"
    return [row[0] for row in db.execute(sql)]
