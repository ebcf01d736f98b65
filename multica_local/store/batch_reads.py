"""What a list shows beside its rows. Each function is one query for all of them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec.json import encode

from multica_local.model.enums import IssueKind
from multica_local.model.reasons import Reason
from multica_local.model.records import Issue, Task
from multica_local.model.workspaces import Changeset
from multica_local.store.database import Database

GIVEN = "(SELECT value AS given FROM json_each(?))"


def given(values: Sequence[int | str]) -> str:
    """The parameter of `GIVEN`."""
    return encode(values).decode()


def issues(db: Database, ids: Sequence[str]) -> list[Issue]:
    """These issues, in the order given."""
    found = {issue.id: issue for issue in db.all(Issue, f"{GIVEN} CROSS JOIN issues ON id = given", given(ids))}
    return [found[each] for each in ids]


def kinds_and_workspaces(db: Database, issue_ids: Sequence[str]) -> dict[str, tuple[IssueKind, int]]:
    sql = f"SELECT id, kind, workspace_id FROM {GIVEN} CROSS JOIN issues ON id = given"
    return {row[0]: (IssueKind(row[1]), row[2]) for row in db.execute(sql, (given(issue_ids),))}


def predecessors(db: Database, issue_ids: Sequence[str]) -> dict[str, list[str]]:
    source = f"{GIVEN} CROSS JOIN dependencies ON issue_id = given CROSS JOIN issues ON id = after_id"
    return _grouped(db, f"SELECT given, after_id FROM {source} ORDER BY number", issue_ids)


def costs(db: Database, issue_ids: Sequence[str]) -> dict[str, float | None]:
    sql = f"SELECT given, (SELECT sum(cost_usd) FROM tasks WHERE issue_id = given) FROM {GIVEN}"
    return dict(db.execute(sql, (given(issue_ids),)))


def failure_reasons(db: Database, task_ids: Sequence[int]) -> dict[int, tuple[Reason, str | None]]:
    """The reason and the error of each task that has failed."""
    source = f"{GIVEN} CROSS JOIN tasks ON id = given WHERE failure_reason IS NOT NULL"
    rows = db.execute(f"SELECT id, failure_reason, error FROM {source}", (given(task_ids),))
    return {task_id: (Reason(reason), error) for task_id, reason, error in rows}


def workspace_changesets(db: Database, workspace_ids: Sequence[int]) -> dict[int, Changeset]:
    source = f"{GIVEN} CROSS JOIN changesets ON workspace_id = given AND task_id IS NULL"
    return {row.workspace_id: row for row in db.all(Changeset, source, given(workspace_ids))} if workspace_ids else {}


def worktrees_among(db: Database, workspace_ids: Sequence[int]) -> set[int]:
    sql = f"SELECT id FROM {GIVEN} CROSS JOIN workspaces ON id = given WHERE kind = 'worktree'"
    return {row[0] for row in db.execute(sql, (given(workspace_ids),))}


def card_tasks(db: Database, issue_ids: Sequence[str]) -> list[Task]:
    """The task that says how each issue stands: running, else waiting, else the last if that failed."""
    order = "completed_at IS NOT NULL, dispatched_at IS NULL AND completed_at IS NULL, id DESC"
    best = f"SELECT id FROM tasks WHERE issue_id = given ORDER BY {order} LIMIT 1"
    source = f"{GIVEN} CROSS JOIN tasks ON id = ({best}) WHERE status NOT IN ('completed', 'cancelled')"
    return db.all(Task, source, given(issue_ids))


def task_changesets(db: Database, task_ids: Sequence[int]) -> dict[int | None, Changeset]:
    rows = db.all(Changeset, f"{GIVEN} CROSS JOIN changesets ON task_id = given", given(task_ids))
    return {row.task_id: row for row in rows}


def comment_ids(db: Database, task_ids: Sequence[int]) -> dict[int, list[int]]:
    return _grouped(db, f"SELECT given, comment_id FROM {GIVEN} CROSS JOIN task_comments ON task_id = given", task_ids)


def _grouped(db: Database, sql: str, ids: Sequence[int | str]) -> dict[Any, list[Any]]:
    found = defaultdict(list)
    for key, value in db.execute(sql, (given(ids),)):
        found[key].append(value)
    return found
