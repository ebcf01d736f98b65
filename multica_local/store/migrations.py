"""The schema. Once a migration is released, it never changes: add another."""

from sqlite_utils import Database, Migrations

migrations = Migrations("multica_local")


@migrations()
def m001_issues_and_tasks(db: Database) -> None:
    db.executescript("""
    -- AUTOINCREMENT, because tasks, holds and links in comments outlive a deleted issue.
    CREATE TABLE issues (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        title TEXT NOT NULL,
        status TEXT NOT NULL,
        priority TEXT NOT NULL,
        assignee TEXT,
        directory TEXT,
        project TEXT,
        workspace TEXT,
        mode TEXT NOT NULL DEFAULT 'in_place',
        parent_id INTEGER REFERENCES issues ON DELETE SET NULL,
        start_at REAL,
        autopilot_run_id INTEGER,
        awaiting_chain INTEGER,
        awaiting_by INTEGER,
        moved_by_run INTEGER NOT NULL DEFAULT 0,
        created_at REAL NOT NULL,
        updated_at REAL NOT NULL,
        description TEXT NOT NULL
    ) STRICT;
    CREATE INDEX issues_by_status ON issues (status, id, assignee, priority, project);
    CREATE INDEX issues_by_parent ON issues (parent_id) WHERE parent_id IS NOT NULL;
    CREATE INDEX issues_by_run ON issues (autopilot_run_id) WHERE autopilot_run_id IS NOT NULL;

    CREATE TABLE dependencies (
        issue_id INTEGER NOT NULL REFERENCES issues ON DELETE CASCADE,
        after_id INTEGER NOT NULL REFERENCES issues ON DELETE CASCADE,
        PRIMARY KEY (issue_id, after_id)
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX dependants ON dependencies (after_id);

    CREATE TABLE comments (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        issue_id INTEGER NOT NULL REFERENCES issues ON DELETE CASCADE,
        parent_id INTEGER,
        author_type TEXT NOT NULL,
        author TEXT NOT NULL,
        task_id INTEGER REFERENCES tasks,
        created_at REAL NOT NULL,
        content TEXT NOT NULL
    ) STRICT;
    CREATE INDEX comments_by_issue ON comments (issue_id);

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

    CREATE TABLE task_history (
        task_id INTEGER NOT NULL REFERENCES tasks,
        step INTEGER NOT NULL,
        status TEXT NOT NULL,
        at REAL NOT NULL,
        PRIMARY KEY (task_id, step)
    ) STRICT, WITHOUT ROWID;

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

    CREATE TABLE leases (
        mark INTEGER PRIMARY KEY,
        purpose TEXT NOT NULL,
        issue_id INTEGER NOT NULL,
        task_id INTEGER REFERENCES tasks,
        lock TEXT NOT NULL,
        attached INTEGER NOT NULL
    ) STRICT;

    -- The row with task 0 is the whole issue's.
    CREATE TABLE reviews (
        issue_id INTEGER NOT NULL,
        task_id INTEGER NOT NULL,
        checkout TEXT,
        before TEXT,
        after TEXT,
        files INTEGER,
        added INTEGER NOT NULL DEFAULT 0,
        removed INTEGER NOT NULL DEFAULT 0,
        verdict TEXT,
        undone INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (issue_id, task_id)
    ) STRICT, WITHOUT ROWID;

    CREATE TABLE worktrees (
        name TEXT PRIMARY KEY,
        issue_id INTEGER NOT NULL,
        checkout TEXT NOT NULL,
        branch TEXT NOT NULL,
        target TEXT,
        base TEXT NOT NULL,
        head TEXT NOT NULL,
        builds_on TEXT NOT NULL,
        state TEXT NOT NULL,
        ready INTEGER NOT NULL,
        conflicts TEXT NOT NULL,
        landing TEXT,
        pull_request TEXT,
        extras TEXT NOT NULL DEFAULT '{}'
    ) STRICT;
    CREATE INDEX worktrees_by_issue ON worktrees (issue_id);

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

    CREATE TABLE inbox (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        kind TEXT NOT NULL,
        issue_id INTEGER REFERENCES issues ON DELETE CASCADE,
        task_id INTEGER REFERENCES tasks,
        autopilot TEXT,
        read INTEGER NOT NULL DEFAULT 0,
        archived INTEGER NOT NULL DEFAULT 0,
        title TEXT NOT NULL,
        body TEXT NOT NULL,
        created_at REAL NOT NULL
    ) STRICT;
    CREATE INDEX inbox_by_issue ON inbox (issue_id, archived);
    CREATE INDEX inbox_by_state ON inbox (archived, id, read);

    CREATE TABLE autopilots (
        name TEXT PRIMARY KEY,
        paused INTEGER NOT NULL DEFAULT 0,
        failures INTEGER NOT NULL DEFAULT 0,
        schedule TEXT,
        next_tick_at REAL,
        watching TEXT,
        reviewed_run_id INTEGER NOT NULL DEFAULT 0,
        follow_ups INTEGER NOT NULL DEFAULT 0,
        problem TEXT,
        salt TEXT NOT NULL DEFAULT ''
    ) STRICT, WITHOUT ROWID;

    CREATE TABLE autopilot_runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        autopilot TEXT NOT NULL,
        source TEXT NOT NULL,
        status TEXT NOT NULL,
        issue_id INTEGER,
        task_id INTEGER REFERENCES tasks,
        scheduled_at REAL,
        key TEXT,
        created_at REAL NOT NULL,
        completed_at REAL,
        failure_reason TEXT,
        detail TEXT,
        paths TEXT,
        payload TEXT
    ) STRICT;
    CREATE INDEX runs_by_autopilot ON autopilot_runs (autopilot);
    CREATE INDEX runs_by_status ON autopilot_runs (autopilot, status);
    CREATE UNIQUE INDEX never_overlaps ON autopilot_runs (autopilot) WHERE status = 'running';
    -- A cron tick's key is its time, and a delivery's the one that its sender gave.
    CREATE UNIQUE INDEX fires_once ON autopilot_runs (autopilot, key) WHERE key IS NOT NULL;

    CREATE TABLE watched_files (
        autopilot TEXT NOT NULL,
        path TEXT NOT NULL,
        stamp TEXT NOT NULL,
        digest BLOB NOT NULL,
        news INTEGER NOT NULL,
        PRIMARY KEY (autopilot, path)
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX watched_news ON watched_files (autopilot, news) WHERE news > 0;

    CREATE TABLE errands (mark INTEGER PRIMARY KEY) STRICT;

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


@migrations()
def m002_search(db: Database) -> None:
    """With triggers of our own: those of `enable_fts` would index an issue again at each change of its status.

    The high half of a rowid is the issue's id, so that a search needs no join and can look at a range of issues.
    """
    for table, columns, issue, low_half in (
        ("issues", ["title", "description"], "id", "0"),
        ("comments", ["content"], "issue_id", "{row}.id"),
    ):
        names = ", ".join(columns)
        values = ", ".join([f"{{row}}.{issue} << 32 | {low_half}", *(f"{{row}}.{column}" for column in columns)])
        add = f"INSERT INTO {table}_text (rowid, {names}) VALUES ({values.format(row='new')});"
        drop = f"INSERT INTO {table}_text ({table}_text, rowid, {names}) VALUES ('delete', {values.format(row='old')});"
        db.executescript(f"""
        CREATE VIRTUAL TABLE {table}_text USING fts5(
            {names}, content = '', tokenize = 'unicode61 remove_diacritics 2'
        );
        CREATE TRIGGER {table}_indexed AFTER INSERT ON {table} WHEN new.{issue} > 0 BEGIN {add} END;
        CREATE TRIGGER {table}_unindexed AFTER DELETE ON {table} WHEN old.{issue} > 0 BEGIN {drop} END;
        CREATE TRIGGER {table}_reindexed AFTER UPDATE OF {names} ON {table} WHEN old.{issue} > 0 BEGIN {drop} {add} END;
        """)


@migrations()
def m003_usage(db: Database) -> None:
    """Finished tasks, summed by day as they end, so that a report does not grow with their number."""
    sums = {
        "tasks": "1",
        "runs": "{row}.started_at IS NOT NULL",
        "runs_with_cost": "{row}.cost_usd IS NOT NULL",
        "cost_usd": "coalesce({row}.cost_usd, 0)",
        "run_seconds": "coalesce(max(0, {row}.completed_at - {row}.started_at), 0)",
        **{f"{kind}_tokens": f"{{row}}.{kind}_tokens" for kind in ("input", "output", "cache_read", "cache_write")},
    }

    def add(row: str, sign: str) -> str:
        return f"""INSERT INTO usage_days SELECT
            date(coalesce({row}.dispatched_at, {row}.completed_at), 'unixepoch', 'localtime'), {row}.agent,
            coalesce({row}.project, iif({row}.managed, '', {row}.work_dir)), {row}.status,
            coalesce({row}.failure_reason, ''), {", ".join(f"{sign}({term.format(row=row)})" for term in sums.values())}
        WHERE {row}.completed_at IS NOT NULL
        ON CONFLICT DO UPDATE SET {", ".join(f"{name} = {name} + excluded.{name}" for name in sums)};"""

    db.executescript(f"""
    CREATE TABLE usage_days (
        day TEXT NOT NULL, agent TEXT NOT NULL, project TEXT NOT NULL, status TEXT NOT NULL, reason TEXT NOT NULL,
        {", ".join(f"{name} REAL NOT NULL" for name in sums)},
        PRIMARY KEY (day, agent, project, status, reason)
    ) STRICT, WITHOUT ROWID;
    -- Usage may still arrive for a task that was cancelled.
    CREATE TRIGGER usage_counted AFTER UPDATE OF completed_at, cost_usd, input_tokens, output_tokens ON tasks
        WHEN new.completed_at IS NOT NULL BEGIN {add("old", "-")} {add("new", "+")} END;
    """)
