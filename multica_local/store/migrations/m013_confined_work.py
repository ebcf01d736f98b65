"""Records where confined work has written, so that what it left there is not run with all the user's rights."""

from sqlite_utils import Database


def apply(db: Database) -> None:
    db.executescript("""
    ALTER TABLE workspaces ADD COLUMN confined INTEGER NOT NULL DEFAULT 0;
    -- Only these two tools could be confined, and a launch left out the default of `permissions`.
    UPDATE workspaces SET confined = 1 WHERE id IN (
        SELECT workspace_id FROM tasks JOIN launches ON task_id = tasks.id WHERE json_valid(launches.settings)
        AND json_extract(launches.settings, '$.agent.provider') IN ('claude', 'codex')
        AND coalesce(json_extract(launches.settings, '$.agent.permissions'), 'workspace') = 'workspace'
    );

    CREATE TABLE written_folders (path TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
    INSERT INTO written_folders SELECT DISTINCT directory FROM workspaces WHERE confined AND kind = 'in_place';
    """)
