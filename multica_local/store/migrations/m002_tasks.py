"""Tasks, what their runs leave, and the state of the engine that runs them."""

from sqlite_utils import Database


def apply(db: Database) -> None:
    db.executescript("""
    CREATE TABLE tasks (
        id INTEGER PRIMARY KEY,
        issue_id INTEGER NOT NULL,
        agent TEXT NOT NULL,
        trigger TEXT NOT NULL,
        status TEXT NOT NULL,
        rank INTEGER NOT NULL,
        attempt INTEGER NOT NULL,
        max_attempts INTEGER NOT NULL,
        parent_task_id INTEGER REFERENCES tasks,
        chain INTEGER NOT NULL,
        squad TEXT,
        delegator_id INTEGER REFERENCES tasks,
        fresh INTEGER NOT NULL,
        expires INTEGER NOT NULL,
        blocked_issue INTEGER NOT NULL DEFAULT 0,
        project TEXT,
        work_dir TEXT NOT NULL,
        managed INTEGER NOT NULL,
        worktree TEXT,
        lock TEXT NOT NULL,
        due_at REAL,
        session_id TEXT,
        last_comment_id INTEGER NOT NULL DEFAULT 0,
        created_at REAL NOT NULL,
        queued_at REAL,
        offline_seconds REAL NOT NULL DEFAULT 0,
        dispatched_at REAL,
        started_at REAL,
        completed_at REAL,
        input_tokens INTEGER NOT NULL DEFAULT 0,
        output_tokens INTEGER NOT NULL DEFAULT 0,
        cache_read_tokens INTEGER NOT NULL DEFAULT 0,
        cache_write_tokens INTEGER NOT NULL DEFAULT 0,
        cost_usd REAL,
        failure_reason TEXT,
        resets_at REAL,
        history TEXT NOT NULL,
        denied TEXT,
        error TEXT,
        output TEXT,
        CHECK (attempt BETWEEN 1 AND max_attempts),
        CHECK (status != 'deferred' OR due_at IS NOT NULL),
        CHECK ((failure_reason IS NOT NULL) = (status = 'failed' OR status = 'cancelled')),
        CHECK ((completed_at IS NOT NULL) = (status = 'completed' OR failure_reason IS NOT NULL))
    ) STRICT;
    CREATE INDEX tasks_by_issue ON tasks (issue_id);
    CREATE INDEX tasks_by_status ON tasks (status);
    CREATE INDEX tasks_by_agent ON tasks (agent);
    CREATE INDEX tasks_by_end ON tasks (completed_at) WHERE completed_at IS NOT NULL AND dispatched_at IS NOT NULL;
    CREATE INDEX tasks_by_chain ON tasks (chain);
    CREATE INDEX tasks_deferred ON tasks (due_at) WHERE status = 'deferred';
    CREATE INDEX tasks_queued ON tasks (agent, rank) WHERE status = 'queued';
    CREATE INDEX tasks_waiting ON tasks (agent, lock, rank) WHERE status = 'waiting_local_directory';
    CREATE UNIQUE INDEX one_unstarted_task ON tasks (issue_id, agent)
        WHERE dispatched_at IS NULL AND completed_at IS NULL;
    CREATE TRIGGER outcome_is_final BEFORE UPDATE OF status, failure_reason, error, output, completed_at ON tasks
        WHEN old.completed_at IS NOT NULL
        BEGIN SELECT RAISE(ABORT, 'the outcome of a finished task never changes'); END;

    CREATE TABLE task_comments (
        task_id INTEGER NOT NULL REFERENCES tasks,
        comment_id INTEGER NOT NULL,
        PRIMARY KEY (task_id, comment_id)
    ) STRICT, WITHOUT ROWID;

    CREATE TABLE launches (
        task_id INTEGER PRIMARY KEY REFERENCES tasks,
        settings TEXT NOT NULL,
        command TEXT NOT NULL,
        prompt TEXT NOT NULL
    ) STRICT;

    CREATE TABLE messages (
        task_id INTEGER NOT NULL REFERENCES tasks,
        seq INTEGER NOT NULL,
        type TEXT NOT NULL,
        tool TEXT,
        call_id TEXT,
        clipped INTEGER NOT NULL,
        failed INTEGER NOT NULL,
        at REAL NOT NULL,
        content TEXT,
        input TEXT,
        output TEXT,
        PRIMARY KEY (task_id, seq)
    ) STRICT;

    CREATE TABLE holds (
        task_id INTEGER PRIMARY KEY REFERENCES tasks,
        issue_id INTEGER NOT NULL,
        agent TEXT NOT NULL,
        lock TEXT NOT NULL,
        mark INTEGER NOT NULL,
        scratch TEXT NOT NULL,
        litter TEXT
    ) STRICT;
    CREATE TRIGGER one_holder BEFORE INSERT ON holds
        WHEN EXISTS (
            SELECT 1 FROM holds
            WHERE instr(lock, new.lock) = 1 OR instr(new.lock, lock) = 1
                OR (issue_id = new.issue_id AND agent = new.agent)
        )
        BEGIN SELECT RAISE(ABORT, 'one run per directory, and per issue and agent'); END;

    CREATE TABLE spare_folders (path TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

    CREATE TABLE limit_holds (
        tool TEXT PRIMARY KEY,
        until REAL NOT NULL,
        task_id INTEGER NOT NULL REFERENCES tasks
    ) STRICT, WITHOUT ROWID;

    CREATE TABLE sessions (
        issue_id INTEGER NOT NULL REFERENCES issues ON DELETE CASCADE,
        agent TEXT NOT NULL,
        id TEXT NOT NULL,
        provider TEXT NOT NULL,
        work_dir TEXT NOT NULL,
        last_task_id INTEGER NOT NULL REFERENCES tasks,
        usable INTEGER NOT NULL,
        seen_comment_id INTEGER NOT NULL,
        seen_brief TEXT,
        usage_total TEXT,
        PRIMARY KEY (issue_id, agent, id)
    ) STRICT, WITHOUT ROWID;

    CREATE TABLE events (
        id INTEGER PRIMARY KEY,
        kind TEXT NOT NULL,
        issue_id INTEGER,
        task_id INTEGER,
        status TEXT,
        first INTEGER,
        last INTEGER,
        name TEXT,
        at REAL NOT NULL
    ) STRICT;

    CREATE TABLE runtime (
        id INTEGER PRIMARY KEY CHECK (id = 1),
        paused INTEGER NOT NULL,
        heartbeat_at REAL NOT NULL,
        notified_id INTEGER NOT NULL,
        looked_at REAL NOT NULL,
        looked_id INTEGER NOT NULL
    ) STRICT;
    INSERT INTO runtime VALUES (1, 0, 0, 0, 0, 0);
    """)
