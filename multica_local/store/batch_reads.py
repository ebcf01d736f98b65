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
from multica_local.store.tasks import ASKED_AGENT

JSON_LIST = "(SELECT value AS listed FROM json_each(?))"


def json_list(values: Sequence[int | str]) -> str:
    """The parameter of `JSON_LIST`."""
    return encode(values).decode()


def issues(db: Database, ids: Sequence[str]) -> list[Issue]:
    """These issues, in the order given."""
    found = {
        issue.id: issue for issue in db.all(Issue, f"{JSON_LIST} CROSS JOIN issues ON id = listed", json_list(ids))
    }
    return [found[each] for each in ids]


def kinds_and_workspaces(db: Database, issue_ids: Sequence[str]) -> dict[str, tuple[IssueKind, int]]:
    sql = f"SELECT id, kind, workspace_id FROM {JSON_LIST} CROSS JOIN issues ON id = listed"
    return {row[0]: (IssueKind(row[1]), row[2]) for row in db.execute(sql, (json_list(issue_ids),))}


def predecessors(db: Database, issue_ids: Sequence[str]) -> dict[str, list[str]]:
    source = f"{JSON_LIST} CROSS JOIN dependencies ON issue_id = listed CROSS JOIN issues ON id = after_id"
    return _grouped(db, f"SELECT listed, after_id FROM {source} ORDER BY number", issue_ids)


def labels(db: Database, issue_ids: Sequence[str]) -> dict[str, list[str]]:
    sql = f"SELECT listed, name FROM {JSON_LIST} CROSS JOIN labels ON issue_id = listed ORDER BY folded"
    return _grouped(db, sql, issue_ids)


def worth_retrying(db: Database, task_ids: Sequence[int]) -> set[int]:
    """Finds the ended tasks whose issue or chat is still open, and whose work no later task has taken up."""
    sql = f"""SELECT ended.id FROM {JSON_LIST} CROSS JOIN tasks AS ended ON ended.id = listed
        CROSS JOIN issues ON issues.id = ended.issue_id CROSS JOIN workspaces ON workspaces.id = ended.workspace_id
        WHERE issues.kind IN ('issue', 'chat')
        AND (issues.status NOT IN ('done', 'cancelled') OR issues.status = despite_status)
        AND (candidate IS NULL OR picked OR candidates != '')
        AND NOT EXISTS (SELECT 1 FROM tasks WHERE issue_id = ended.issue_id AND id > ended.id
            AND (candidates = '' OR workspace_id = ended.workspace_id)
            AND ({ASKED_AGENT} = coalesce(ended.stands_in_for, ended.agent)
                OR (status = 'completed' AND for_assignee IS NOT NULL)))"""
    return {row[0] for row in db.execute(sql, (json_list(task_ids),))} if task_ids else set()


def successors(db: Database, task_ids: Sequence[int]) -> dict[int, int]:
    """The next task, not counting cancelled ones, that goes on with each of these tasks' work."""
    sql = f"""SELECT ended.id, min(later.id) FROM {JSON_LIST} CROSS JOIN tasks AS ended ON ended.id = listed
        CROSS JOIN tasks AS later ON later.issue_id = ended.issue_id AND later.id > ended.id
        WHERE later.workspace_id = ended.workspace_id AND later.status != 'cancelled'
        AND coalesce(later.stands_in_for, later.agent) = coalesce(ended.stands_in_for, ended.agent) GROUP BY ended.id"""
    return dict(db.execute(sql, (json_list(task_ids),)).fetchall()) if task_ids else {}


def costs(db: Database, issue_ids: Sequence[str]) -> dict[str, tuple[float | None, int]]:
    """Each issue's known cost, and the number of its runs that reported none."""
    sql = f"""SELECT issue_id, sum(cost_usd), count(*) FILTER (WHERE started_at IS NOT NULL AND cost_usd IS NULL)
        FROM tasks WHERE issue_id IN (SELECT listed FROM {JSON_LIST}) GROUP BY issue_id"""
    return {issue_id: (known, without) for issue_id, known, without in db.execute(sql, (json_list(issue_ids),))}


def failure_reasons(db: Database, task_ids: Sequence[int]) -> dict[int, tuple[Reason, str | None]]:
    """The reason and the error of each task that has failed."""
    source = f"{JSON_LIST} CROSS JOIN tasks ON id = listed WHERE failure_reason IS NOT NULL"
    rows = db.execute(f"SELECT id, failure_reason, error FROM {source}", (json_list(task_ids),))
    return {task_id: (Reason(reason), error) for task_id, reason, error in rows}


def workspace_changesets(db: Database, workspace_ids: Sequence[int]) -> dict[int, Changeset]:
    source = f"{JSON_LIST} CROSS JOIN changesets ON workspace_id = listed AND task_id IS NULL"
    return (
        {row.workspace_id: row for row in db.all(Changeset, source, json_list(workspace_ids))} if workspace_ids else {}
    )


def worktrees_among(db: Database, workspace_ids: Sequence[int]) -> set[int]:
    sql = f"SELECT id FROM {JSON_LIST} CROSS JOIN workspaces ON id = listed WHERE kind = 'worktree'"
    return {row[0] for row in db.execute(sql, (json_list(workspace_ids),))}


def card_tasks(db: Database, issue_ids: Sequence[str]) -> list[Task]:
    """The task that says how each issue stands: running, else waiting, else the last if that failed."""
    order = "completed_at IS NOT NULL, dispatched_at IS NULL AND completed_at IS NULL, id DESC"
    best = f"SELECT id FROM tasks WHERE issue_id = listed ORDER BY {order} LIMIT 1"
    source = f"{JSON_LIST} CROSS JOIN tasks ON id = ({best}) WHERE status NOT IN ('completed', 'cancelled')"
    return db.all(Task, source, json_list(issue_ids))


def task_changesets(db: Database, task_ids: Sequence[int]) -> dict[int | None, Changeset]:
    rows = db.all(Changeset, f"{JSON_LIST} CROSS JOIN changesets ON task_id = listed", json_list(task_ids))
    return {row.task_id: row for row in rows}


def comment_ids(db: Database, task_ids: Sequence[int]) -> dict[int, list[int]]:
    return _grouped(
        db, f"SELECT listed, comment_id FROM {JSON_LIST} CROSS JOIN task_comments ON task_id = listed", task_ids
    )


def _grouped(db: Database, sql: str, ids: Sequence[int | str]) -> dict[Any, list[Any]]:
    found = defaultdict(list)
    for key, value in db.execute(sql, (json_list(ids),)):
        found[key].append(value)
    return found
