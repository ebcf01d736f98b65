"""Which tree each result of a check is about, and which trees have passed."""

from multica_local.model.workspaces import Changeset
from multica_local.store.database import Database

OF_ISSUE = "workspace_id IN (SELECT id FROM workspaces WHERE issue_id = ?)"


def folders_with_current_results(db: Database) -> dict[str, int]:
    """Each folder whose files were a result's tree at the last look, with a workspace there. Newest first."""
    sql = """SELECT checked_in, max(workspace_id) FROM changesets
        WHERE checked_in IS NOT NULL AND outdated = 0 GROUP BY 1 ORDER BY 2 DESC"""
    return dict(db.execute(sql).fetchall())


def folders_of_issue(db: Database, issue_id: str) -> dict[str, int]:
    """Each folder in which an issue's work was checked, with its workspace."""
    sql = f"""SELECT checked_in, workspace_id FROM changesets
        WHERE {OF_ISSUE} AND task_id IS NULL AND checked_in IS NOT NULL"""
    return dict(db.execute(sql, (issue_id,)).fetchall())


def wrongly_marked(db: Database, folder: str, tree: str | None) -> list[Changeset]:
    """The results that are marked wrongly, if this is the folder's tree."""
    return [
        *db.all(Changeset, "changesets WHERE outdated = 0 AND checked_in = ? AND checked_tree IS NOT ?", folder, tree),
        *db.all(Changeset, "changesets WHERE outdated = 1 AND checked_in = ? AND checked_tree = ?", folder, tree),
    ]


def current_in_folder(db: Database, folder: str) -> list[Changeset]:
    return db.all(Changeset, "changesets WHERE outdated = 0 AND checked_in = ?", folder)


def current_in_workspace(db: Database, issue_id: str, workspace_id: int) -> list[Changeset]:
    """The results of a workspace and of its runs that are not marked as out of date."""
    current = "workspace_id = ? AND coalesce(check_result, checked_in) IS NOT NULL AND NOT outdated"
    of_runs = f"changesets WHERE task_id IN (SELECT id FROM tasks WHERE issue_id = ?) AND {current}"
    return [
        *db.all(Changeset, f"changesets WHERE task_id IS NULL AND {current}", workspace_id),
        *db.all(Changeset, of_runs, issue_id, workspace_id),
    ]


def forget_folder(db: Database, folder: str) -> None:
    db.execute("UPDATE changesets SET checked_in = NULL WHERE outdated IN (0, 1) AND checked_in = ?", (folder,))


def passed(db: Database, checkout: str, command: str, tree: str) -> str | None:
    """The tree that passed when the check was given this one: the same, or what the check made of it."""
    sql = "SELECT max(result) FROM passed_checks WHERE checkout = ? AND command = ? AND tree = ?"
    found: str | None = db.value(sql, checkout, command, tree)
    return found


def set_passed(db: Database, checkout: str, command: str, tree: str, result: str) -> None:
    rows = [(checkout, command, each, result, db.now) for each in {tree, result}]
    for row in rows:
        db.execute("INSERT OR REPLACE INTO passed_checks VALUES (?, ?, ?, ?, ?)", row)


def set_failed(db: Database, checkout: str, command: str, tree: str) -> None:
    sql = "DELETE FROM passed_checks WHERE checkout = ? AND command = ? AND result = ?"
    db.execute(sql, (checkout, command, tree))


def forget_passes(db: Database, before: float) -> None:
    db.execute("DELETE FROM passed_checks WHERE passed_at <= ?", (before,))
