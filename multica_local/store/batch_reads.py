"""What a list shows beside its rows. Each function is one query for all of them."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.json import encode

from multica_local.model.reasons import Reason
from multica_local.model.records import Issue, Task
from multica_local.model.workspaces import Changeset
from multica_local.store.changesets import WHOLE_ISSUE
from multica_local.store.database import Database

GIVEN = "(SELECT value AS given FROM json_each(?))"


def given(values: Sequence[int | str]) -> str:
    """The parameter of `GIVEN`."""
    return encode(values).decode()


def issues(db: Database, ids: Sequence[int]) -> list[Issue]:
    """In the order given."""
    found = {issue.id: issue for issue in db.all(Issue, f"{GIVEN} CROSS JOIN issues ON id = given", given(ids))}
    return [found[each] for each in ids]


def predecessors(db: Database, issue_ids: Sequence[int]) -> dict[int, list[int]]:
    return _grouped(db, f"SELECT given, after_id FROM {GIVEN} CROSS JOIN dependencies ON issue_id = given", issue_ids)


def costs(db: Database, issue_ids: Sequence[int]) -> dict[int, float | None]:
    sql = f"SELECT given, (SELECT sum(cost_usd) FROM tasks WHERE issue_id = given) FROM {GIVEN}"
    return dict(db.execute(sql, (given(issue_ids),)))


def failure_reasons(db: Database, task_ids: Sequence[int]) -> dict[int, tuple[Reason, str | None]]:
    """Gives each failed task's reason and error."""
    sql = f"SELECT id, failure_reason, error FROM {GIVEN} CROSS JOIN tasks ON id = given WHERE failure_reason NOT NULL"
    return {task_id: (Reason(reason), error) for task_id, reason, error in db.execute(sql, (given(task_ids),))}


def issue_reviews(db: Database, issue_ids: Sequence[int]) -> dict[int, Changeset]:
    source = f"{GIVEN} CROSS JOIN reviews ON issue_id = given AND task_id = {WHOLE_ISSUE}"
    return {review.issue_id: review for review in db.all(Changeset, source, given(issue_ids))} if issue_ids else {}


def telling_tasks(db: Database, issue_ids: Sequence[int]) -> list[Task]:
    """The one that says how each issue stands: running, else waiting, else the last if that failed."""
    order = "completed_at IS NOT NULL, dispatched_at IS NULL AND completed_at IS NULL, id DESC"
    best = f"SELECT id FROM tasks WHERE issue_id = given ORDER BY {order} LIMIT 1"
    source = f"{GIVEN} CROSS JOIN tasks ON id = ({best}) WHERE status NOT IN ('completed', 'cancelled')"
    return db.all(Task, source, given(issue_ids))


def task_reviews(db: Database, task_ids: Sequence[int]) -> dict[int, Changeset]:
    source = (
        f"{GIVEN} CROSS JOIN reviews ON task_id = given AND issue_id = (SELECT issue_id FROM tasks WHERE id = given)"
    )
    return {review.task_id: review for review in db.all(Changeset, source, given(task_ids))}


def comment_ids(db: Database, task_ids: Sequence[int]) -> dict[int, list[int]]:
    return _grouped(db, f"SELECT given, comment_id FROM {GIVEN} CROSS JOIN task_comments ON task_id = given", task_ids)


def _grouped(db: Database, sql: str, ids: Sequence[int]) -> dict[int, list[int]]:
    found = defaultdict(list)
    for key, value in sorted(db.execute(sql, (given(ids),))):
        found[key].append(value)
    return found
