"""An issue's kind becomes a column, and its id the text that people see. Workspaces become rows. Events become JSON.

SQLite cannot change a column's type, so each table that names an issue is built anew. The search indexes stay as
they are: they go by an issue's number, which was its id.
"""

from sqlite_utils import Database

RANGE = 10**15  # a chat's id was its number less twice this, and a `run_only` firing's less four times
REBUILT = "issues dependencies comments tasks sessions worktrees leases inbox autopilot_runs events"
UNSPACED = "'*[\u0e00-\u0e7f\u3040-\u9fff]*'"


def apply(db: Database) -> None:
    on_tasks = db.execute(
        "SELECT sql FROM sqlite_schema WHERE tbl_name = 'tasks' AND type != 'table' AND name != 'one_unstarted_task'"
    ).fetchall()
    sequences = db.execute("SELECT name, seq FROM sqlite_sequence WHERE name NOT IN ('issues', 'chat')").fetchall()
    _find_workspaces(db)
    _copy_issues(db)
    _copy_tasks(db)
    _copy_changes(db)
    _copy_inbox_firings_and_events(db)
    for table in ("holds", "reviews", "spare_folders", "places"):
        db.execute(f"DROP TABLE {table}")
    for table in REBUILT.split():
        db.executescript(f"DROP TABLE {table}; ALTER TABLE new_{table} RENAME TO {table};")
    db.execute("DELETE FROM sqlite_sequence")
    db.conn.executemany("INSERT INTO sqlite_sequence VALUES (?, ?)", sequences)
    db.executescript("""
    ALTER TABLE limit_holds RENAME TO cooldowns;
    ALTER TABLE runtime ADD upgraded INTEGER NOT NULL DEFAULT 1;
    """)
    for (sql,) in on_tasks:
        db.execute(sql)
    _add_indexes(db)
    _add_search_triggers(db)


def _kind(old_id: str) -> str:
    return f"CASE WHEN {old_id} >= 0 THEN 'issue' WHEN {old_id} >= {-2 * RANGE} THEN 'chat' ELSE 'autopilot' END"


def _number(old_id: str) -> str:
    return f"(({old_id} + {4 * RANGE}) % {RANGE})"


def _id(old_id: str) -> str:
    return f"(CASE {_kind(old_id)} WHEN 'issue' THEN 'MUL-' WHEN 'chat' THEN 'C-' ELSE 'A-' END || {_number(old_id)})"


def _find_workspaces(db: Database) -> None:
    """Makes a workspace of each place that an issue, a task or a worktree names. `places` says who named which."""
    last_part = "substr(work_dir, length(rtrim(work_dir, replace(work_dir, '/', ''))) + 1)"
    db.executescript(f"""
    CREATE TABLE places (owner TEXT, key, issue_id INTEGER, kind TEXT, name TEXT, workspace_id INTEGER);
    INSERT INTO places SELECT 'task', id, issue_id,
        CASE WHEN worktree IS NOT NULL THEN 'worktree' WHEN managed THEN 'managed' ELSE 'in_place' END,
        coalesce(worktree, iif(managed, {last_part}, work_dir)), NULL FROM tasks ORDER BY id;
    INSERT INTO places SELECT 'worktree', name, issue_id, 'worktree', name, NULL FROM worktrees;
    INSERT INTO places SELECT 'issue', id, id,
        CASE WHEN directory IS NULL THEN 'managed' ELSE mode END,
        iif(directory IS NOT NULL AND mode = 'in_place', directory, coalesce(workspace, {_id("id")})), NULL FROM issues;
    CREATE INDEX places_by_name ON places (issue_id, kind, name);
    CREATE INDEX places_by_owner ON places (owner, key);
    -- A worktree that was closed and made again was renamed with a ~. It is older than the one that has its name.
    UPDATE places SET workspace_id = ranked.id FROM (
        SELECT issue_id, kind, name,
            row_number() OVER (ORDER BY kind != 'worktree' OR name NOT GLOB '*~*', min(rowid)) AS id
        FROM places GROUP BY issue_id, kind, name
    ) AS ranked WHERE (places.issue_id, places.kind, places.name) = (ranked.issue_id, ranked.kind, ranked.name);

    CREATE TABLE workspaces (
        id INTEGER PRIMARY KEY,
        issue_id TEXT NOT NULL,
        kind TEXT NOT NULL,
        directory TEXT,
        folder TEXT,
        tool_homes TEXT NOT NULL,
        CHECK ((folder IS NULL) = (kind = 'in_place'))
    ) STRICT;
    INSERT INTO workspaces SELECT workspace_id, {_id("issue_id")}, kind,
        CASE kind WHEN 'in_place' THEN name WHEN 'worktree' THEN coalesce(
            -- The issue may since have moved to another repository.
            (SELECT directory FROM issues LEFT JOIN worktrees ON worktrees.name = places.name
                WHERE id = places.issue_id AND mode = 'worktree'
                    AND (checkout IS NULL OR instr(directory || '/', checkout || '/') = 1)),
            (SELECT checkout FROM worktrees WHERE worktrees.name = places.name)
        ) END,
        iif(kind = 'in_place', NULL, name), {_id("issue_id")}
    FROM places GROUP BY workspace_id;
    """)


def _workspace_of(owner: str, key: str) -> str:
    return f"(SELECT workspace_id FROM places WHERE owner = '{owner}' AND key = +{key})"


def _copy_issues(db: Database) -> None:
    db.executescript(f"""
    CREATE TABLE new_issues (
        id TEXT NOT NULL PRIMARY KEY,
        kind TEXT NOT NULL,
        number INTEGER NOT NULL,
        title TEXT NOT NULL,
        status TEXT NOT NULL,
        priority TEXT NOT NULL,
        assignee TEXT,
        directory TEXT,
        project TEXT,
        workspace_id INTEGER NOT NULL REFERENCES workspaces,
        mode TEXT NOT NULL,
        parent_id TEXT REFERENCES issues ON DELETE SET NULL,
        start_at REAL,
        autopilot_run_id INTEGER,
        pending_chain INTEGER,
        pending_by INTEGER,
        moved_by_run INTEGER NOT NULL DEFAULT 0,
        created_at REAL NOT NULL,
        updated_at REAL NOT NULL,
        description TEXT NOT NULL
    ) STRICT;
    INSERT INTO new_issues SELECT {_id("id")}, {_kind("id")}, {_number("id")}, title, status, priority, assignee,
        directory, project, {_workspace_of("issue", "issues.id")}, mode, {_id("parent_id")}, start_at, autopilot_run_id,
        awaiting_chain, awaiting_by, moved_by_run, created_at, updated_at, description
    FROM issues ORDER BY created_at;

    CREATE TABLE issue_numbers (kind TEXT PRIMARY KEY, last INTEGER NOT NULL) STRICT, WITHOUT ROWID;
    INSERT INTO issue_numbers SELECT kind, max(number) FROM (
        SELECT kind, number FROM new_issues WHERE kind != 'autopilot'
        UNION ALL SELECT rtrim(name, 's'), seq FROM sqlite_sequence WHERE name IN ('issues', 'chat')
    ) GROUP BY kind;

    CREATE TABLE new_dependencies (
        issue_id TEXT NOT NULL REFERENCES issues ON DELETE CASCADE,
        after_id TEXT NOT NULL REFERENCES issues ON DELETE CASCADE,
        met INTEGER NOT NULL,  -- it was ready when the assignee started, and so holds it no more
        PRIMARY KEY (issue_id, after_id)
    ) STRICT, WITHOUT ROWID;
    INSERT INTO new_dependencies SELECT {_id("issue_id")}, {_id("after_id")}, EXISTS (
        SELECT 1 FROM tasks JOIN issues ON issues.id = tasks.issue_id
        WHERE tasks.issue_id = dependencies.issue_id AND dispatched_at IS NOT NULL AND assignee IN (agent, squad)
    ) FROM dependencies;

    CREATE TABLE new_comments (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        issue_id TEXT NOT NULL REFERENCES issues ON DELETE CASCADE,
        parent_id INTEGER,
        author_type TEXT NOT NULL,
        author TEXT NOT NULL,
        task_id INTEGER REFERENCES tasks,
        created_at REAL NOT NULL,
        content TEXT NOT NULL
    ) STRICT;
    INSERT INTO new_comments
    SELECT id, {_id("issue_id")}, parent_id, author_type, author, task_id, created_at, content FROM comments;
    """)


def _copy_tasks(db: Database) -> None:
    """Whom a waiting task was for was not stored. Only those that an assignment caused can now be called off."""
    assigned = "trigger IN ('assignment', 'dependency', 'sub_issue', 'autopilot')"
    same = """id, agent, trigger, status, rank, attempt, max_attempts, parent_task_id, chain, squad, delegator_id,
        fresh, expires, blocked_issue, project, work_dir, lock, due_at, session_id, last_comment_id, created_at,
        queued_at, offline_seconds, dispatched_at, started_at, completed_at, input_tokens, output_tokens,
        cache_read_tokens, cache_write_tokens, cost_usd, failure_reason, resets_at, history, denied, error, output"""
    db.executescript(f"""
    CREATE TABLE new_tasks (
        id INTEGER PRIMARY KEY,
        issue_id TEXT NOT NULL,
        issue_kind TEXT NOT NULL,
        workspace_id INTEGER NOT NULL REFERENCES workspaces,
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
        for_assignee TEXT,
        despite_status TEXT,
        fresh INTEGER NOT NULL,
        expires INTEGER NOT NULL,
        blocked_issue INTEGER NOT NULL DEFAULT 0,
        project TEXT,
        work_dir TEXT NOT NULL,
        lock TEXT NOT NULL,
        retry_at REAL,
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
    INSERT INTO new_tasks (issue_id, issue_kind, workspace_id, for_assignee, despite_status, retry_at, {same})
    SELECT {_id("issue_id")}, {_kind("issue_id")}, {_workspace_of("task", "tasks.id")},
        iif({assigned}, coalesce(squad, agent), NULL),
        (SELECT status FROM issues WHERE id = issue_id
            AND status IN ('backlog', 'done', 'cancelled') AND NOT {assigned}),
        iif(parent_task_id, nullif(due_at, (SELECT start_at FROM issues WHERE id = issue_id)), NULL),
        {same}
    FROM tasks;

    CREATE TABLE run_locks (
        task_id INTEGER PRIMARY KEY REFERENCES tasks,
        issue_id TEXT NOT NULL,
        workspace_id INTEGER NOT NULL REFERENCES workspaces,
        agent TEXT NOT NULL,
        lock TEXT NOT NULL,
        mark INTEGER NOT NULL,
        temp_dir TEXT NOT NULL,
        placeholders TEXT
    ) STRICT;
    INSERT INTO run_locks
    SELECT task_id, {_id("issue_id")}, {_workspace_of("task", "task_id")}, agent, lock, mark, scratch, litter
    FROM holds;

    CREATE TABLE new_sessions (
        workspace_id INTEGER NOT NULL REFERENCES workspaces,
        agent TEXT NOT NULL,
        id TEXT NOT NULL,
        provider TEXT NOT NULL,
        work_dir TEXT NOT NULL,
        last_task_id INTEGER NOT NULL REFERENCES tasks,
        usable INTEGER NOT NULL,
        seen_comment_id INTEGER NOT NULL,
        seen_brief TEXT,
        usage_total TEXT,
        PRIMARY KEY (workspace_id, agent, id)
    ) STRICT, WITHOUT ROWID;
    INSERT INTO new_sessions SELECT {_workspace_of("task", "last_task_id")}, agent, id, provider, work_dir,
        last_task_id, usable, seen_comment_id, seen_brief, usage_total FROM sessions;
    """)


def _copy_changes(db: Database) -> None:
    """An issue's diff, in the row with task 0, goes to the workspace of the last run that added to it."""
    last_run = "(SELECT max(task_id) FROM reviews AS runs WHERE runs.issue_id = reviews.issue_id)"
    db.executescript(f"""
    CREATE TABLE changesets (
        issue_id TEXT NOT NULL,
        workspace_id INTEGER NOT NULL REFERENCES workspaces,
        task_id INTEGER UNIQUE REFERENCES tasks,
        checkout TEXT,
        before TEXT,
        after TEXT,
        files INTEGER,
        added INTEGER NOT NULL DEFAULT 0,
        removed INTEGER NOT NULL DEFAULT 0,
        check_result TEXT,
        undone INTEGER NOT NULL DEFAULT 0,
        made_from TEXT
    ) STRICT;
    INSERT INTO changesets SELECT * FROM (
        SELECT {_id("issue_id")}, coalesce(
            {_workspace_of("task", f"coalesce(nullif(reviews.task_id, 0), {last_run})")},
            {_workspace_of("issue", "reviews.issue_id")}
        ) AS found, nullif(task_id, 0), checkout, before, after, files, added, removed, verdict, undone, made_from
        FROM reviews
    ) WHERE found IS NOT NULL;

    CREATE TABLE new_worktrees (
        workspace_id INTEGER PRIMARY KEY REFERENCES workspaces,
        checkout TEXT NOT NULL,
        branch TEXT NOT NULL,
        target TEXT,
        base TEXT NOT NULL,
        head TEXT NOT NULL,
        builds_on TEXT NOT NULL,
        state TEXT NOT NULL,
        preparation TEXT NOT NULL,
        conflicts TEXT NOT NULL,
        landing TEXT,
        pull_request TEXT,
        extras TEXT NOT NULL DEFAULT '{{}}'
    ) STRICT;
    INSERT INTO new_worktrees SELECT {_workspace_of("worktree", "worktrees.name")}, checkout, branch, target, base,
        head, builds_on, state, replace(readiness, 'furnishing', 'setting_up'), conflicts, landing, pull_request, extras
    FROM worktrees;

    CREATE TABLE new_leases (
        mark INTEGER PRIMARY KEY,
        purpose TEXT NOT NULL,
        issue_id TEXT NOT NULL,
        task_id INTEGER REFERENCES tasks,
        lock TEXT NOT NULL,
        attached INTEGER NOT NULL
    ) STRICT;
    INSERT INTO new_leases SELECT mark, purpose, {_id("issue_id")}, task_id, lock, attached FROM leases;
    """)
    ids = dict(db.execute("SELECT key, workspace_id FROM places WHERE owner = 'worktree'").fetchall())
    for own, names in db.execute("SELECT workspace_id, builds_on FROM new_worktrees WHERE builds_on != ''").fetchall():
        others = " ".join(str(ids[name]) for name in names.split() if name in ids)
        db.execute("UPDATE new_worktrees SET builds_on = ? WHERE workspace_id = ?", (others, own))


def _copy_inbox_firings_and_events(db: Database) -> None:
    db.executescript(f"""
    CREATE TABLE new_inbox (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        kind TEXT NOT NULL,
        issue_id TEXT REFERENCES issues ON DELETE CASCADE,
        task_id INTEGER REFERENCES tasks,
        autopilot TEXT,
        read INTEGER NOT NULL DEFAULT 0,
        archived INTEGER NOT NULL DEFAULT 0,
        title TEXT NOT NULL,
        body TEXT NOT NULL,
        created_at REAL NOT NULL
    ) STRICT;
    INSERT INTO new_inbox
    SELECT id, kind, {_id("issue_id")}, task_id, autopilot, read, archived, title, body, created_at FROM inbox;

    CREATE TABLE new_autopilot_runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        autopilot TEXT NOT NULL,
        source TEXT NOT NULL,
        status TEXT NOT NULL,
        issue_id TEXT,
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
    INSERT INTO new_autopilot_runs SELECT id, autopilot, source, status, {_id("issue_id")}, task_id, scheduled_at, key,
        created_at, completed_at, failure_reason, detail, paths, payload FROM autopilot_runs;

    CREATE TABLE new_events (id INTEGER PRIMARY KEY, at REAL NOT NULL, data TEXT NOT NULL) STRICT;
    -- The patch leaves out the nulls. With no `last`, `first` was the id of a comment, an inbox item or a firing.
    INSERT INTO new_events SELECT id, at, json_patch('{{}}', json_object(
        'type', kind, 'issue_id', {_id("issue_id")}, 'task_id', task_id, 'status', status, 'autopilot', name,
        iif(first IS NOT NULL AND last IS NULL, kind || '_id', 'first'), first, 'last', last
    )) FROM events;
    """)


def _add_indexes(db: Database) -> None:
    db.executescript("""
    CREATE UNIQUE INDEX issues_by_number ON issues (kind, number);
    CREATE INDEX issues_by_status ON issues (kind, status, number, assignee, priority, project);
    CREATE INDEX issues_by_parent ON issues (parent_id, kind, number) WHERE parent_id IS NOT NULL;
    CREATE INDEX issues_by_run ON issues (autopilot_run_id) WHERE autopilot_run_id IS NOT NULL;
    CREATE INDEX issues_pending ON issues (kind, number, status) WHERE pending_chain IS NOT NULL;
    CREATE INDEX dependants ON dependencies (after_id);
    CREATE INDEX comments_by_issue ON comments (issue_id);
    CREATE INDEX workspaces_by_issue ON workspaces (issue_id);
    CREATE UNIQUE INDEX changeset_of_workspace ON changesets (workspace_id) WHERE task_id IS NULL;
    CREATE UNIQUE INDEX one_unstarted_task ON tasks (workspace_id, agent)
        WHERE dispatched_at IS NULL AND completed_at IS NULL;
    CREATE TRIGGER one_holder BEFORE INSERT ON run_locks
        WHEN EXISTS (
            SELECT 1 FROM run_locks
            WHERE instr(lock, new.lock) = 1 OR instr(new.lock, lock) = 1
                OR (workspace_id = new.workspace_id AND agent = new.agent)
        )
        BEGIN SELECT RAISE(ABORT, 'one run per directory, and per workspace and agent'); END;
    CREATE INDEX inbox_by_issue ON inbox (issue_id, archived);
    CREATE INDEX inbox_by_state ON inbox (archived, id, read);
    CREATE INDEX runs_by_autopilot ON autopilot_runs (autopilot);
    CREATE INDEX runs_by_status ON autopilot_runs (autopilot, status);
    CREATE UNIQUE INDEX never_overlaps ON autopilot_runs (autopilot) WHERE status = 'running';
    -- A cron tick's key is its time, and a delivery's the one that its sender gave.
    CREATE UNIQUE INDEX fires_once ON autopilot_runs (autopilot, key) WHERE key IS NOT NULL;
    """)


def _add_search_triggers(db: Database) -> None:
    """Keeps the search indexes in step with the rows of kind `issue`, and their comments."""
    db.executescript("""
    -- A cascade would come after the issue is gone, and a comment's trigger needs its number.
    CREATE TRIGGER comments_go_first BEFORE DELETE ON issues BEGIN DELETE FROM comments WHERE issue_id = old.id; END;
    """)
    of_comment = "(SELECT number FROM issues WHERE id = {row}.issue_id AND kind = 'issue')"
    _index(db, "issues", ["title", "description"], "iif({row}.kind = 'issue', {row}.number, NULL)", low_half="0")
    _index(db, "comments", ["content"], of_comment, low_half="{row}.id")


def _index(db: Database, table: str, columns: list[str], number: str, low_half: str) -> None:
    names, cells = ", ".join(columns), [f"{{row}}.{column}" for column in columns]
    rowid, values = f"{number} << 32 | {low_half}", ", ".join(cells)
    text = " || ".join(f"{cell} || '  '" for cell in cells)  # so that a trigram starts at every character
    unspaced = f"{text} WHERE {text} GLOB {UNSPACED}"
    add = f"""INSERT INTO {table}_text (rowid, {names}) VALUES ({rowid}, {values});
        INSERT INTO unspaced_text (rowid, text) SELECT {rowid}, {unspaced};""".format(row="new")
    drop = f"""INSERT INTO {table}_text ({table}_text, rowid, {names}) VALUES ('delete', {rowid}, {values});
        INSERT INTO unspaced_text (unspaced_text, rowid, text) SELECT 'delete', {rowid}, {unspaced};"""
    drop, is_new, was = drop.format(row="old"), number.format(row="new"), number.format(row="old")
    db.executescript(f"""
    CREATE TRIGGER {table}_indexed AFTER INSERT ON {table} WHEN {is_new} BEGIN {add} END;
    CREATE TRIGGER {table}_unindexed AFTER DELETE ON {table} WHEN {was} BEGIN {drop} END;
    CREATE TRIGGER {table}_reindexed AFTER UPDATE OF {names} ON {table} WHEN {was} BEGIN {drop} {add} END;
    """)
