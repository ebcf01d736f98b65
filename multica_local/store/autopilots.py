"""Each autopilot's state and history."""

from math import inf
from typing import Any

from msgspec.structs import replace

from multica_local.model.enums import FiringSource, FiringStatus
from multica_local.model.events import (
    AutopilotChanged,
    FiringMoved,
)
from multica_local.model.records import AutopilotState, Firing, Task
from multica_local.store.batch_reads import JSON_LIST, json_list
from multica_local.store.database import Database

RUNS = "autopilot_runs WHERE autopilot = ?"
# The firings of the autopilot that now has the name. An earlier one's count while it runs, since it holds up the next.
CURRENT = """runs.autopilot = {0} AND runs.id > coalesce((SELECT min(history_after, coalesce(
    (SELECT id - 1 FROM autopilot_runs WHERE autopilot = {0} AND status = 'running'), history_after
)) FROM autopilots WHERE name = {0}), 0)"""
HISTORY = f"autopilot_runs AS runs WHERE {CURRENT} AND status != 'waiting' ORDER BY id DESC"
OWN_TASKS = """CROSS JOIN issues ON issues.id = tasks.issue_id CROSS JOIN autopilot_runs AS runs
    ON runs.id = autopilot_run_id CROSS JOIN workspaces ON workspaces.id = tasks.workspace_id
    WHERE autopilot = ? AND workspaces.kind != 'worktree'"""
FILE_CLOCK_LAG = 0.01  # the system stamps files with a coarser clock than ours


def state(db: Database, name: str) -> AutopilotState:
    return db.one(AutopilotState, "autopilots WHERE name = ?", name) or AutopilotState(name)


def states(db: Database) -> dict[str, AutopilotState]:
    return {row.name: row for row in db.all(AutopilotState, "autopilots")}


def update(db: Database, name: str, **values: Any) -> None:
    db.execute("INSERT OR IGNORE INTO autopilots (name) VALUES (?)", (name,))
    db.update("autopilots", {"name": name}, **values)
    db.announce(AutopilotChanged(name))


def get_run(db: Database, run_id: int) -> Firing:
    (run,) = db.all(Firing, "autopilot_runs WHERE id = ?", run_id)
    return run


def first(db: Database, name: str, status: FiringStatus) -> Firing | None:
    return db.one(Firing, f"{RUNS} AND status = ? ORDER BY id", name, status)


def count(db: Database, name: str, status: FiringStatus) -> int:
    return int(db.value(f"SELECT count(*) FROM {RUNS} AND status = ?", name, status))


def history(db: Database, name: str, limit: int, offset: int) -> list[Firing]:
    """An autopilot's firings, newest first, less those that are still pending."""
    return db.all(Firing, f"{HISTORY.format('?1')} LIMIT ?2 OFFSET ?3", name, limit, offset)


def end_history(db: Database, name: str) -> int:
    """Frees the keys of an autopilot's firings, and gives the id of its last."""
    db.execute("UPDATE autopilot_runs SET key = NULL WHERE autopilot = ? AND key IS NOT NULL", (name,))
    return db.value(f"SELECT max(id) FROM {RUNS}", name) or 0


def waiting(db: Database, name: str, limit: int) -> list[Firing]:
    return db.all(Firing, f"{RUNS} AND status = 'waiting' ORDER BY id LIMIT ?", name, limit)


def waiting_counts(db: Database, names: list[str]) -> dict[str, int]:
    counted = "SELECT count(*) FROM autopilot_runs WHERE autopilot = listed AND status = 'waiting'"
    return dict(db.execute(f"SELECT listed, ({counted}) FROM {JSON_LIST}", (json_list(names),)))


def last_statuses(db: Database, names: list[str]) -> dict[str, str | None]:
    last = f"SELECT status FROM {HISTORY.format('listed')} LIMIT 1"
    return dict(db.execute(f"SELECT listed, ({last}) FROM {JSON_LIST}", (json_list(names),)))


def with_key(db: Database, name: str, key: str) -> Firing | None:
    return db.one(Firing, f"{RUNS} AND key = ?", name, key)


def add_run(db: Database, name: str, **values: object) -> Firing:
    run = get_run(
        db, db.insert("autopilot_runs", autopilot=name, status=FiringStatus.WAITING, created_at=db.now, **values)
    )
    db.announce(FiringMoved(name, run.id, run.status))
    return run


def move(db: Database, run: Firing, status: FiringStatus, **values: Any) -> Firing:
    values |= {"status": status, "completed_at": None if status is FiringStatus.RUNNING else db.now}
    may_come_again = status is FiringStatus.SKIPPED and run.source is FiringSource.WEBHOOK
    unused = {"key": None} if may_come_again else {}
    db.update("autopilot_runs", {"id": run.id}, **values, **unused, payload=None)
    db.announce(FiringMoved(run.autopilot, run.id, status))
    return replace(run, **values)


def payload(db: Database, run: Firing) -> str | None:
    text: str | None = db.value("SELECT payload FROM autopilot_runs WHERE id = ?", run.id)
    return text


def has_active_task(db: Database, run_id: int) -> bool:
    return bool(
        db.value(
            """SELECT 1 FROM issues JOIN tasks ON tasks.issue_id = issues.id
            WHERE autopilot_run_id = ? AND completed_at IS NULL LIMIT 1""",
            run_id,
        )
    )


def tool_calls(db: Database, run_id: int) -> list[tuple[str | None, float, float]]:
    """Each tool call that the firing's tasks made: its input as JSON, and when it began and ended."""
    rows = db.execute(
        """SELECT task_id, type, call_id, input, at, tasks.completed_at
        FROM issues JOIN tasks ON tasks.issue_id = issues.id JOIN messages ON task_id = tasks.id
        WHERE autopilot_run_id = ? AND type IN ('tool_use', 'tool_result') ORDER BY task_id DESC, seq DESC""",
        (run_id,),
    )
    calls, ends = [], dict[tuple[int, str | None], float]()
    for task_id, kind, call_id, arguments, at, completed_at in rows:
        if kind == "tool_result":
            ends[task_id, call_id] = at
        else:
            calls.append((arguments, at, ends.pop((task_id, call_id), completed_at or inf)))
    return calls


def last_message_at(db: Database, run_id: int) -> float:
    """When the firing's tools last said something. Its check comes after that."""
    sql = """SELECT max(at) FROM issues JOIN tasks ON tasks.issue_id = issues.id JOIN messages ON task_id = tasks.id
        WHERE autopilot_run_id = ? AND type = 'text'"""
    return db.value(sql, run_id) or 0.0


def awaiting_review(db: Database, name: str) -> int:
    return int(
        db.value(
            f"""SELECT count(*) FROM issues JOIN autopilot_runs AS runs ON runs.id = autopilot_run_id
            WHERE issues.status = 'in_review' AND runs.issue_id = issues.id AND {CURRENT.format("?1")}""",
            name,
        )
    )


def was_at_work(db: Database, lock: str, moment: float) -> bool:
    """Whether any autopilot's task was running in, above or below this directory."""
    sql = """WITH ran AS (
        SELECT issue_id, lock, dispatched_at FROM tasks INDEXED BY tasks_by_end
            WHERE completed_at >= ?1 AND dispatched_at IS NOT NULL AND started_at IS NOT NULL
        UNION ALL SELECT issue_id, lock, dispatched_at FROM tasks WHERE status = 'running'
    ) SELECT 1 FROM ran CROSS JOIN issues ON issues.id = issue_id
    WHERE dispatched_at <= ?2 AND autopilot_run_id AND (instr(lock, ?3) = 1 OR instr(?3, lock) = 1)"""
    return bool(db.value(sql, moment, moment + FILE_CLOCK_LAG, lock))


def first_waiting(db: Database, name: str, only_by_hand: bool) -> Firing | None:
    return db.one(
        Firing, f"{RUNS} AND status = 'waiting' AND (source = 'manual' OR NOT ?) ORDER BY id", name, only_by_hand
    )


def has_waiting(db: Database, name: str, source: FiringSource) -> bool:
    return bool(db.value(f"SELECT 1 FROM {RUNS} AND status = 'waiting' AND source = ?", name, source))


def nth_last_time(db: Database, name: str, source: FiringSource, n: int) -> float:
    sql = f"SELECT created_at FROM {RUNS} AND source = ? ORDER BY id DESC LIMIT 1 OFFSET ?"
    return db.value(sql, name, source, n - 1) or 0.0


def ended_after(db: Database, name: str, run_id: int) -> list[Firing]:
    """The later firings that had a task, and have ended."""
    source = f"{RUNS} AND id > ? AND task_id IS NOT NULL AND completed_at IS NOT NULL ORDER BY id"
    return db.all(Firing, source, name, run_id)


def has_run_in_place(db: Database, name: str) -> bool:
    """Whether one of its tasks is running outside a worktree, even after its firing has ended, as for a follow-up."""
    sql = f"SELECT 1 FROM run_locks CROSS JOIN tasks ON tasks.id = run_locks.task_id {OWN_TASKS}"
    return bool(db.value(sql, name))


def later_work(db: Database, name: str, since: float) -> list[tuple[Firing, float, float]]:
    """The tasks on a firing's issues that outlasted it and have ended since: the firing, their start and their end."""
    sql = f"""SELECT runs.id, dispatched_at, tasks.completed_at FROM tasks {OWN_TASKS}
        AND tasks.completed_at >= ? AND dispatched_at IS NOT NULL AND tasks.completed_at > runs.completed_at"""
    return [(get_run(db, run), start - FILE_CLOCK_LAG, end) for run, start, end in db.execute(sql, (name, since))]


def last_task(db: Database, run_id: int) -> Task | None:
    """The task of the firing's issues that ended last."""
    issues = "SELECT id FROM issues WHERE autopilot_run_id = ?"
    return db.one(Task, f"tasks WHERE issue_id IN ({issues}) ORDER BY completed_at DESC, id DESC", run_id)
