-- The present schema. `python -m tests.upkeep.make_format` writes it from the migrations.

CREATE TABLE "_sqlite_migrations" (
   "id" INTEGER PRIMARY KEY,
   "migration_set" TEXT,
   "name" TEXT,
   "applied_at" TEXT
);

CREATE TABLE attachments (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        issue_id TEXT REFERENCES issues ON DELETE CASCADE, -- NULL while it is only uploaded
        comment_id INTEGER, -- NULL if it is on the issue itself
        task_id INTEGER REFERENCES tasks, -- the run that attached it
        name TEXT NOT NULL,
        media_type TEXT NOT NULL, -- as its content shows
        size INTEGER NOT NULL,
        file TEXT NOT NULL, -- in the home's attachments/. Rows share one if it is attached again
        created_at REAL NOT NULL
    ) STRICT;

CREATE TABLE "autopilot_runs" (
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
    , event TEXT) STRICT;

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
    , history_after INTEGER NOT NULL DEFAULT 0) STRICT, WITHOUT ROWID;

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
    , details TEXT, partial_undo TEXT, checked_tree TEXT, checked_in TEXT, outdated INTEGER NOT NULL DEFAULT 0, history TEXT) STRICT;

CREATE TABLE "comments" (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        issue_id TEXT NOT NULL REFERENCES issues ON DELETE CASCADE,
        parent_id INTEGER,
        author_type TEXT NOT NULL,
        author TEXT NOT NULL,
        task_id INTEGER REFERENCES tasks,
        created_at REAL NOT NULL,
        content TEXT NOT NULL
    , steers TEXT, stops INTEGER NOT NULL DEFAULT 0, delivered_to INTEGER, candidate_id INTEGER) STRICT;

CREATE VIRTUAL TABLE comments_text USING fts5(content, content = '', columnsize = 0, tokenize = 'unicode61 remove_diacritics 2');

CREATE TABLE cooldowns (
        tool TEXT NOT NULL,
        account TEXT NOT NULL,
        model TEXT NOT NULL,
        cause TEXT NOT NULL,
        until REAL NOT NULL,
        task_id INTEGER NOT NULL REFERENCES tasks,
        PRIMARY KEY (tool, account, model, cause)
    ) STRICT, WITHOUT ROWID;

CREATE TABLE "dependencies" (
        issue_id TEXT NOT NULL REFERENCES issues ON DELETE CASCADE,
        after_id TEXT NOT NULL REFERENCES issues ON DELETE CASCADE,
        met INTEGER NOT NULL,  -- it was ready when the assignee started, and so holds it no more
        PRIMARY KEY (issue_id, after_id)
    ) STRICT, WITHOUT ROWID;

CREATE TABLE eval_agents (
        suite_id INTEGER NOT NULL REFERENCES eval_suites,
        agent TEXT NOT NULL,
        position INTEGER,
        settings_digest TEXT NOT NULL REFERENCES eval_settings,
        PRIMARY KEY (suite_id, agent)
    ) STRICT, WITHOUT ROWID;

CREATE TABLE eval_cases (
        digest TEXT PRIMARY KEY,
        statement TEXT NOT NULL,
        definition TEXT NOT NULL
    ) STRICT;

CREATE TABLE eval_results (
        issue_id TEXT NOT NULL PRIMARY KEY REFERENCES issues,
        case_digest TEXT NOT NULL REFERENCES eval_cases,
        settings_digest TEXT NOT NULL REFERENCES eval_settings,
        repeat INTEGER NOT NULL,
        suite_id INTEGER NOT NULL REFERENCES eval_suites,
        agent TEXT NOT NULL,
        state TEXT NOT NULL,
        task_id INTEGER REFERENCES tasks,
        reason TEXT,
        unconfined TEXT,
        cost_usd REAL,
        tokens INTEGER NOT NULL DEFAULT 0,
        seconds REAL NOT NULL DEFAULT 0,
        ended_at REAL,
        detail TEXT,
        UNIQUE (settings_digest, case_digest, repeat),
        CHECK ((ended_at IS NULL) = (state IN ('waiting', 'working', 'grading')))
    ) STRICT;

CREATE TABLE eval_settings (
        digest TEXT PRIMARY KEY,
        tool_version TEXT,
        settings TEXT NOT NULL
    ) STRICT;

CREATE TABLE eval_suite_cases (
        suite_id INTEGER NOT NULL REFERENCES eval_suites,
        position INTEGER NOT NULL,
        digest TEXT NOT NULL REFERENCES eval_cases,
        name TEXT NOT NULL,
        flags TEXT NOT NULL,
        PRIMARY KEY (suite_id, position)
    ) STRICT, WITHOUT ROWID;

CREATE TABLE eval_suites (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        path TEXT NOT NULL UNIQUE,
        name TEXT NOT NULL,
        project TEXT NOT NULL,
        directory TEXT NOT NULL,
        state TEXT NOT NULL,
        stop_cause TEXT,
        repeats INTEGER NOT NULL,
        max_dollars REAL,
        spent_usd REAL NOT NULL,
        next_round INTEGER NOT NULL,
        started_at REAL NOT NULL,
        ended_at REAL
    ) STRICT;

CREATE TABLE "events" (id INTEGER PRIMARY KEY, at REAL NOT NULL, data TEXT NOT NULL) STRICT;

CREATE TABLE github_issues (
        issue_id TEXT NOT NULL PRIMARY KEY REFERENCES issues ON DELETE CASCADE,
        url TEXT NOT NULL UNIQUE
    ) STRICT, WITHOUT ROWID;

CREATE TABLE github_items (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        issue_id TEXT NOT NULL REFERENCES issues ON DELETE CASCADE,
        workspace_id INTEGER REFERENCES workspaces,
        key TEXT NOT NULL,
        state TEXT NOT NULL,
        created_at REAL NOT NULL,
        feedback TEXT NOT NULL,
        UNIQUE (issue_id, key)
    ) STRICT;

CREATE TABLE "inbox" (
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

CREATE TABLE issue_numbers (kind TEXT PRIMARY KEY, last INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE "issues" (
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
    , typed_by_person INTEGER NOT NULL DEFAULT 0, plan TEXT, candidates TEXT NOT NULL DEFAULT '', reviewer TEXT, imported INTEGER NOT NULL DEFAULT 0) STRICT;

CREATE VIRTUAL TABLE issues_text USING fts5(title, description, content = '', columnsize = 0, tokenize = 'unicode61 remove_diacritics 2');

CREATE TABLE labels (
        issue_id TEXT NOT NULL REFERENCES issues ON DELETE CASCADE,
        folded TEXT NOT NULL, -- the name without its case, by which labels are compared
        name TEXT NOT NULL,
        PRIMARY KEY (issue_id, folded)
    ) STRICT, WITHOUT ROWID;

CREATE TABLE launches (
        task_id INTEGER PRIMARY KEY REFERENCES tasks,
        settings TEXT NOT NULL,
        command TEXT NOT NULL,
        prompt TEXT NOT NULL
    ) STRICT;

CREATE TABLE "leases" (
        mark INTEGER PRIMARY KEY,
        purpose TEXT NOT NULL,
        issue_id TEXT NOT NULL,
        task_id INTEGER REFERENCES tasks,
        lock TEXT NOT NULL,
        attached INTEGER NOT NULL
    ) STRICT;

CREATE TABLE line_comments (
        id INTEGER PRIMARY KEY,
        comment_id INTEGER NOT NULL REFERENCES comments ON DELETE CASCADE,
        workspace_id INTEGER NOT NULL REFERENCES workspaces,
        tree TEXT, -- has the version of the file that the numbers are about
        path TEXT NOT NULL,
        side TEXT NOT NULL,
        line INTEGER NOT NULL,
        end_line INTEGER NOT NULL CHECK (end_line >= line),
        text TEXT NOT NULL
    ) STRICT;

CREATE TABLE merge_queue (
        id INTEGER PRIMARY KEY AUTOINCREMENT, -- the order in which they land
        workspace_id INTEGER NOT NULL REFERENCES workspaces,
        state TEXT NOT NULL,
        squash INTEGER NOT NULL,
        no_check INTEGER NOT NULL,
        attended INTEGER NOT NULL,
        tree TEXT,
        commits TEXT NOT NULL DEFAULT '',
        news TEXT,
        output TEXT,
        hint TEXT,
        code TEXT,
        http_status INTEGER,
        queued_at REAL NOT NULL,
        ended_at REAL, automatic INTEGER NOT NULL DEFAULT 0,
        CHECK ((ended_at IS NULL) = (state IN ('waiting', 'checking', 'landing', 'returning')))
    ) STRICT;

CREATE TABLE merge_workspaces (
        folder TEXT PRIMARY KEY,
        checkout TEXT NOT NULL,
        directory TEXT NOT NULL,
        target TEXT NOT NULL,
        used_at REAL NOT NULL,
        set_up_with TEXT,
        set_up_on TEXT,
        extras TEXT NOT NULL,
        failed_tree TEXT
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

CREATE TABLE passed_checks (
        checkout TEXT NOT NULL,
        command TEXT NOT NULL,
        tree TEXT NOT NULL,
        result TEXT NOT NULL,
        passed_at REAL NOT NULL,
        PRIMARY KEY (checkout, command, tree)
    ) STRICT, WITHOUT ROWID;

CREATE TABLE pull_requests (
        workspace_id INTEGER PRIMARY KEY REFERENCES workspaces,
        remote TEXT NOT NULL,
        shared_commit TEXT NOT NULL,
        shared_tree TEXT NOT NULL,
        poll_at REAL NOT NULL,
        state TEXT NOT NULL,
        checks TEXT,
        tries INTEGER NOT NULL,
        fix_chain INTEGER,
        failures INTEGER NOT NULL,
        problem_code TEXT,
        problem TEXT
    ) STRICT;

CREATE TABLE questions (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        kind TEXT NOT NULL,
        issue_id TEXT NOT NULL REFERENCES issues ON DELETE CASCADE,
        task_id INTEGER NOT NULL REFERENCES tasks,
        agent TEXT NOT NULL,
        comment_id INTEGER,
        inbox_id INTEGER NOT NULL,
        is_open INTEGER NOT NULL,
        options TEXT NOT NULL,
        text TEXT NOT NULL
    , candidate_id INTEGER, stand_in TEXT) STRICT;

CREATE TABLE reviewed_diffs (
        workspace_id INTEGER PRIMARY KEY REFERENCES workspaces,
        before TEXT NOT NULL,
        after TEXT NOT NULL
    ) STRICT;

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

CREATE TABLE runtime (
        id INTEGER PRIMARY KEY CHECK (id = 1),
        paused INTEGER NOT NULL,
        heartbeat_at REAL NOT NULL,
        notified_id INTEGER NOT NULL,
        looked_at REAL NOT NULL,
        looked_id INTEGER NOT NULL
    , upgraded INTEGER NOT NULL DEFAULT 1) STRICT;

CREATE TABLE "sessions" (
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

CREATE TABLE settings_changes (
    path TEXT NOT NULL,
    origin TEXT NOT NULL,
    written TEXT NOT NULL,
    approved BLOB,
    issue_id TEXT NOT NULL,
    task_id INTEGER NOT NULL,
    confined INTEGER NOT NULL,
    PRIMARY KEY (path, written)
) STRICT;

CREATE TABLE settings_watches (
    task_id INTEGER PRIMARY KEY REFERENCES run_locks (task_id) ON DELETE CASCADE,
    issue_id TEXT NOT NULL,
    directory TEXT NOT NULL,
    origin TEXT NOT NULL,
    confined INTEGER NOT NULL,
    files BLOB NOT NULL
) STRICT;

CREATE TABLE shared_diffs ( -- the stored diff that each commit of a pull request had
        workspace_id INTEGER NOT NULL REFERENCES workspaces,
        head TEXT NOT NULL,
        before TEXT NOT NULL,
        after TEXT NOT NULL,
        PRIMARY KEY (workspace_id, head)
    ) STRICT, WITHOUT ROWID;

CREATE TABLE sign_ins (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        digest TEXT NOT NULL UNIQUE, -- of its key, which is stored nowhere but in the browser
        issuer TEXT NOT NULL, -- stands for the home's token, so that a new one ends every sign-in
        host TEXT NOT NULL,
        device TEXT NOT NULL,
        created_at REAL NOT NULL,
        expires_at REAL NOT NULL
    ) STRICT;

CREATE TABLE task_comments (
        task_id INTEGER NOT NULL REFERENCES tasks,
        comment_id INTEGER NOT NULL,
        PRIMARY KEY (task_id, comment_id)
    ) STRICT, WITHOUT ROWID;

CREATE TABLE "tasks" (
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
        output TEXT, plans INTEGER NOT NULL DEFAULT 0, stands_in_for TEXT, kept_place INTEGER, reviews INTEGER NOT NULL DEFAULT 0, reserves_directory INTEGER NOT NULL DEFAULT 0,
        CHECK (attempt BETWEEN 1 AND max_attempts),
        CHECK (status != 'deferred' OR due_at IS NOT NULL),
        CHECK ((failure_reason IS NOT NULL) = (status = 'failed' OR status = 'cancelled')),
        CHECK ((completed_at IS NOT NULL) = (status = 'completed' OR failure_reason IS NOT NULL))
    ) STRICT;

CREATE VIRTUAL TABLE unspaced_text USING fts5(text, content = '', columnsize = 0, tokenize = 'trigram');

CREATE VIRTUAL TABLE unspaced_trigrams USING fts5vocab(unspaced_text, 'row');

CREATE TABLE usage_days (
        day TEXT NOT NULL,
        agent TEXT NOT NULL,
        project TEXT NOT NULL,
        runs INTEGER NOT NULL DEFAULT 0,
        completed INTEGER NOT NULL DEFAULT 0,
        failed INTEGER NOT NULL DEFAULT 0,
        cancelled INTEGER NOT NULL DEFAULT 0,
        run_seconds REAL NOT NULL DEFAULT 0,
        -- Not integers, whose sum could overflow on a tool's absurd count.
        input_tokens REAL NOT NULL,
        output_tokens REAL NOT NULL,
        cache_read_tokens REAL NOT NULL,
        cache_write_tokens REAL NOT NULL,
        cost_usd REAL NOT NULL,
        runs_with_cost INTEGER NOT NULL,
        failures TEXT,  -- JSON: how many, for each reason
        PRIMARY KEY (day, agent, project)
    ) STRICT, WITHOUT ROWID;

CREATE TABLE usage_windows (
        tool TEXT NOT NULL,
        account TEXT NOT NULL,
        name TEXT NOT NULL,
        model TEXT NOT NULL,
        percent REAL NOT NULL,
        resets_at REAL NOT NULL,
        seen_at REAL NOT NULL,
        task_id INTEGER NOT NULL REFERENCES tasks,
        PRIMARY KEY (tool, account, name, model)
    ) STRICT, WITHOUT ROWID;

CREATE TABLE verdicts (
        task_id INTEGER PRIMARY KEY REFERENCES tasks,
        workspace_id INTEGER NOT NULL REFERENCES workspaces,
        reviewer TEXT NOT NULL,
        tree TEXT,
        guarded_files TEXT NOT NULL DEFAULT '',
        submitted TEXT,
        result TEXT,
        findings INTEGER NOT NULL DEFAULT 0,
        comment_id INTEGER,
        sent_to TEXT
    ) STRICT;

CREATE TABLE viewed_files (
        issue_id TEXT NOT NULL REFERENCES issues ON DELETE CASCADE,
        change_id TEXT NOT NULL, -- a digest of the file's path, and of both its versions
        PRIMARY KEY (issue_id, change_id)
    ) STRICT, WITHOUT ROWID;

CREATE TABLE watched_files (
        autopilot TEXT NOT NULL,
        path TEXT NOT NULL,
        stamp TEXT NOT NULL,
        digest BLOB NOT NULL,
        news INTEGER NOT NULL,
        PRIMARY KEY (autopilot, path)
    ) STRICT, WITHOUT ROWID;

CREATE TABLE workspaces (
        id INTEGER PRIMARY KEY,
        issue_id TEXT NOT NULL,
        kind TEXT NOT NULL,
        directory TEXT,
        folder TEXT,
        tool_homes TEXT NOT NULL, confined INTEGER NOT NULL DEFAULT 0, candidate TEXT, picked INTEGER NOT NULL DEFAULT 0,
        CHECK ((folder IS NULL) = (kind = 'in_place'))
    ) STRICT;

CREATE TABLE "worktrees" (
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
        extras TEXT NOT NULL DEFAULT '{}'
    , landed_on TEXT, reverting TEXT, landing_note TEXT NOT NULL DEFAULT '', removal TEXT, unmarked TEXT NOT NULL DEFAULT '[]', merging TEXT, had_dev_server INTEGER NOT NULL DEFAULT 0) STRICT;

CREATE TABLE written_folders (path TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

CREATE UNIQUE INDEX "idx__sqlite_migrations_migration_set_name"
    ON "_sqlite_migrations" ("migration_set", "name");

CREATE INDEX attachments_comment ON attachments (comment_id) WHERE comment_id IS NOT NULL;

CREATE INDEX attachments_issue ON attachments (issue_id, comment_id);

CREATE UNIQUE INDEX fires_once ON autopilot_runs (autopilot, key) WHERE key IS NOT NULL;

CREATE UNIQUE INDEX never_overlaps ON autopilot_runs (autopilot) WHERE status = 'running';

CREATE INDEX runs_by_autopilot ON autopilot_runs (autopilot);

CREATE INDEX runs_by_status ON autopilot_runs (autopilot, status);

CREATE UNIQUE INDEX changeset_of_workspace ON changesets (workspace_id) WHERE task_id IS NULL;

CREATE INDEX changesets_by_check ON changesets (outdated, checked_in, checked_tree) WHERE checked_in IS NOT NULL;

CREATE INDEX comments_by_issue ON comments (issue_id);

CREATE TRIGGER comments_indexed AFTER INSERT ON comments WHEN (SELECT number FROM issues WHERE id = new.issue_id AND kind = 'issue') BEGIN INSERT INTO comments_text (rowid, content) VALUES ((SELECT number FROM issues WHERE id = new.issue_id AND kind = 'issue') << 32 | new.id, new.content);
        INSERT INTO unspaced_text (rowid, text) SELECT (SELECT number FROM issues WHERE id = new.issue_id AND kind = 'issue') << 32 | new.id, new.content || '  ' WHERE new.content || '  ' GLOB '*[฀-๿぀-鿿]*'; END;

CREATE TRIGGER comments_reindexed AFTER UPDATE OF content ON comments WHEN (SELECT number FROM issues WHERE id = old.issue_id AND kind = 'issue') BEGIN INSERT INTO comments_text (comments_text, rowid, content) VALUES ('delete', (SELECT number FROM issues WHERE id = old.issue_id AND kind = 'issue') << 32 | old.id, old.content);
        INSERT INTO unspaced_text (unspaced_text, rowid, text) SELECT 'delete', (SELECT number FROM issues WHERE id = old.issue_id AND kind = 'issue') << 32 | old.id, old.content || '  ' WHERE old.content || '  ' GLOB '*[฀-๿぀-鿿]*'; INSERT INTO comments_text (rowid, content) VALUES ((SELECT number FROM issues WHERE id = new.issue_id AND kind = 'issue') << 32 | new.id, new.content);
        INSERT INTO unspaced_text (rowid, text) SELECT (SELECT number FROM issues WHERE id = new.issue_id AND kind = 'issue') << 32 | new.id, new.content || '  ' WHERE new.content || '  ' GLOB '*[฀-๿぀-鿿]*'; END;

CREATE TRIGGER comments_unindexed AFTER DELETE ON comments WHEN (SELECT number FROM issues WHERE id = old.issue_id AND kind = 'issue') BEGIN INSERT INTO comments_text (comments_text, rowid, content) VALUES ('delete', (SELECT number FROM issues WHERE id = old.issue_id AND kind = 'issue') << 32 | old.id, old.content);
        INSERT INTO unspaced_text (unspaced_text, rowid, text) SELECT 'delete', (SELECT number FROM issues WHERE id = old.issue_id AND kind = 'issue') << 32 | old.id, old.content || '  ' WHERE old.content || '  ' GLOB '*[฀-๿぀-鿿]*'; END;

CREATE INDEX dependants ON dependencies (after_id);

CREATE INDEX eval_results_by_end ON eval_results (agent, ended_at);

CREATE INDEX eval_results_open ON eval_results (suite_id) WHERE ended_at IS NULL;

CREATE INDEX inbox_by_issue ON inbox (issue_id, archived);

CREATE INDEX inbox_by_state ON inbox (archived, id, read);

CREATE UNIQUE INDEX issues_by_number ON issues (kind, number);

CREATE INDEX issues_by_parent ON issues (parent_id, kind, number) WHERE parent_id IS NOT NULL;

CREATE INDEX issues_by_run ON issues (autopilot_run_id) WHERE autopilot_run_id IS NOT NULL;

CREATE INDEX issues_by_status ON issues (kind, status, number, assignee, priority, project);

CREATE INDEX issues_changed ON issues (status, updated_at, number) WHERE kind = 'issue';

CREATE INDEX issues_pending ON issues (kind, number, status) WHERE pending_chain IS NOT NULL;

CREATE TRIGGER comments_go_first BEFORE DELETE ON issues BEGIN DELETE FROM comments WHERE issue_id = old.id; END;

CREATE TRIGGER issues_indexed AFTER INSERT ON issues WHEN iif(new.kind = 'issue', new.number, NULL) BEGIN INSERT INTO issues_text (rowid, title, description) VALUES (iif(new.kind = 'issue', new.number, NULL) << 32 | 0, new.title, new.description);
        INSERT INTO unspaced_text (rowid, text) SELECT iif(new.kind = 'issue', new.number, NULL) << 32 | 0, new.title || '  ' || new.description || '  ' WHERE new.title || '  ' || new.description || '  ' GLOB '*[฀-๿぀-鿿]*'; END;

CREATE TRIGGER issues_reindexed AFTER UPDATE OF title, description ON issues WHEN iif(old.kind = 'issue', old.number, NULL) BEGIN INSERT INTO issues_text (issues_text, rowid, title, description) VALUES ('delete', iif(old.kind = 'issue', old.number, NULL) << 32 | 0, old.title, old.description);
        INSERT INTO unspaced_text (unspaced_text, rowid, text) SELECT 'delete', iif(old.kind = 'issue', old.number, NULL) << 32 | 0, old.title || '  ' || old.description || '  ' WHERE old.title || '  ' || old.description || '  ' GLOB '*[฀-๿぀-鿿]*'; INSERT INTO issues_text (rowid, title, description) VALUES (iif(new.kind = 'issue', new.number, NULL) << 32 | 0, new.title, new.description);
        INSERT INTO unspaced_text (rowid, text) SELECT iif(new.kind = 'issue', new.number, NULL) << 32 | 0, new.title || '  ' || new.description || '  ' WHERE new.title || '  ' || new.description || '  ' GLOB '*[฀-๿぀-鿿]*'; END;

CREATE TRIGGER issues_unindexed AFTER DELETE ON issues WHEN iif(old.kind = 'issue', old.number, NULL) BEGIN INSERT INTO issues_text (issues_text, rowid, title, description) VALUES ('delete', iif(old.kind = 'issue', old.number, NULL) << 32 | 0, old.title, old.description);
        INSERT INTO unspaced_text (unspaced_text, rowid, text) SELECT 'delete', iif(old.kind = 'issue', old.number, NULL) << 32 | 0, old.title || '  ' || old.description || '  ' WHERE old.title || '  ' || old.description || '  ' GLOB '*[฀-๿぀-鿿]*'; END;

CREATE INDEX labels_folded ON labels (folded, name);

CREATE INDEX line_comments_by_comment ON line_comments (comment_id);

CREATE INDEX line_comments_by_workspace ON line_comments (workspace_id);

CREATE UNIQUE INDEX merge_queue_active ON merge_queue (workspace_id) WHERE ended_at IS NULL;

CREATE INDEX merge_queue_ended ON merge_queue (ended_at) WHERE ended_at IS NOT NULL;

CREATE INDEX open_pull_requests ON pull_requests (poll_at) WHERE state = 'open';

CREATE UNIQUE INDEX one_open_question ON questions (issue_id, agent, coalesce(candidate_id, 0)) WHERE is_open;

CREATE INDEX questions_by_issue ON questions (issue_id, task_id);

CREATE TRIGGER one_holder BEFORE INSERT ON run_locks
        WHEN EXISTS (
            SELECT 1 FROM run_locks
            WHERE instr(lock, new.lock) = 1 OR instr(new.lock, lock) = 1
                OR (workspace_id = new.workspace_id AND agent = new.agent)
        )
        BEGIN SELECT RAISE(ABORT, 'one run per directory, and per workspace and agent'); END;

CREATE UNIQUE INDEX one_unstarted_task ON tasks (workspace_id, agent, reviews)
        WHERE dispatched_at IS NULL AND completed_at IS NULL;

CREATE INDEX tasks_by_agent ON tasks (agent);

CREATE INDEX tasks_by_chain ON tasks (chain);

CREATE INDEX tasks_by_end ON tasks (completed_at) WHERE completed_at IS NOT NULL AND dispatched_at IS NOT NULL;

CREATE INDEX tasks_by_issue ON tasks (issue_id);

CREATE INDEX tasks_by_status ON tasks (status);

CREATE INDEX tasks_deferred ON tasks (due_at) WHERE status = 'deferred';

CREATE INDEX tasks_of_cases ON tasks (id) WHERE issue_kind = 'case';

CREATE INDEX tasks_queued ON tasks (agent, rank, coalesce(kept_place, id)) WHERE status = 'queued';

CREATE INDEX tasks_reserving ON tasks (id)
        WHERE reserves_directory AND dispatched_at IS NULL AND completed_at IS NULL;

CREATE INDEX tasks_waiting ON tasks (agent, lock, rank, coalesce(kept_place, id))
        WHERE status = 'waiting_local_directory';

CREATE TRIGGER outcome_is_final BEFORE UPDATE OF status, failure_reason, error, output, completed_at ON tasks
        WHEN old.completed_at IS NOT NULL
        BEGIN SELECT RAISE(ABORT, 'the outcome of a finished task never changes'); END;

CREATE TRIGGER usage_arrived AFTER UPDATE OF cost_usd, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens ON tasks
    WHEN old.completed_at IS NOT NULL BEGIN
        INSERT INTO usage_days (day, agent, project, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_usd, runs_with_cost) VALUES (
            date(coalesce(new.dispatched_at, new.completed_at), 'unixepoch', 'localtime'), new.agent, coalesce(new.project, ''),
            new.input_tokens - old.input_tokens, new.output_tokens - old.output_tokens, new.cache_read_tokens - old.cache_read_tokens, new.cache_write_tokens - old.cache_write_tokens,
            coalesce(new.cost_usd, 0) - coalesce(old.cost_usd, 0), (old.cost_usd IS NULL) - (new.cost_usd IS NULL)
        ) ON CONFLICT DO UPDATE SET input_tokens = input_tokens + excluded.input_tokens, output_tokens = output_tokens + excluded.output_tokens, cache_read_tokens = cache_read_tokens + excluded.cache_read_tokens, cache_write_tokens = cache_write_tokens + excluded.cache_write_tokens, cost_usd = cost_usd + excluded.cost_usd, runs_with_cost = runs_with_cost + excluded.runs_with_cost;
    END;

CREATE TRIGGER usage_counted AFTER UPDATE OF completed_at ON tasks WHEN new.completed_at IS NOT NULL AND new.issue_kind != 'case' BEGIN
        INSERT INTO usage_days VALUES (
            date(coalesce(new.dispatched_at, new.completed_at), 'unixepoch', 'localtime'), new.agent, coalesce(new.project, ''),
            new.started_at IS NOT NULL, new.status = 'completed', new.status = 'failed', new.status = 'cancelled',
            coalesce(max(0, new.completed_at - new.started_at), 0),
            new.input_tokens, new.output_tokens, new.cache_read_tokens, new.cache_write_tokens, coalesce(new.cost_usd, 0), new.cost_usd IS NOT NULL,
            iif(new.status = 'failed', json_object(new.failure_reason, 1), NULL)
        ) ON CONFLICT DO UPDATE SET runs = runs + excluded.runs, completed = completed + excluded.completed, failed = failed + excluded.failed, cancelled = cancelled + excluded.cancelled, run_seconds = run_seconds + excluded.run_seconds, input_tokens = input_tokens + excluded.input_tokens, output_tokens = output_tokens + excluded.output_tokens, cache_read_tokens = cache_read_tokens + excluded.cache_read_tokens, cache_write_tokens = cache_write_tokens + excluded.cache_write_tokens, cost_usd = cost_usd + excluded.cost_usd, runs_with_cost = runs_with_cost + excluded.runs_with_cost, failures = iif(excluded.failed, json_patch(
            coalesce(failures, '{}'),
            json_object(new.failure_reason, 1 + coalesce(json_extract(failures, '$."' || new.failure_reason || '"'), 0))
        ), failures);
    END;

CREATE TRIGGER usage_of_case_counted AFTER UPDATE OF completed_at ON tasks
    WHEN new.completed_at IS NOT NULL AND new.issue_kind = 'case' BEGIN
        INSERT INTO usage_days (day, agent, project, runs, run_seconds, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_usd, runs_with_cost) VALUES (
            date(coalesce(new.dispatched_at, new.completed_at), 'unixepoch', 'localtime'),
            new.agent, coalesce(new.project, ''),
            new.started_at IS NOT NULL, coalesce(max(0, new.completed_at - new.started_at), 0),
            new.input_tokens, new.output_tokens, new.cache_read_tokens, new.cache_write_tokens,
            coalesce(new.cost_usd, 0), new.cost_usd IS NOT NULL
        ) ON CONFLICT DO UPDATE SET runs = runs + excluded.runs, run_seconds = run_seconds + excluded.run_seconds, input_tokens = input_tokens + excluded.input_tokens, output_tokens = output_tokens + excluded.output_tokens, cache_read_tokens = cache_read_tokens + excluded.cache_read_tokens, cache_write_tokens = cache_write_tokens + excluded.cache_write_tokens, cost_usd = cost_usd + excluded.cost_usd, runs_with_cost = runs_with_cost + excluded.runs_with_cost;
    END;

CREATE INDEX verdicts_by_workspace ON verdicts (workspace_id);

CREATE INDEX watched_news ON watched_files (autopilot, news) WHERE news > 0;

CREATE UNIQUE INDEX one_pick ON workspaces (issue_id) WHERE picked;

CREATE INDEX workspaces_by_issue ON workspaces (issue_id);

CREATE INDEX worktrees_open ON worktrees (workspace_id) WHERE state = 'open';

CREATE INDEX worktrees_to_remove ON worktrees (removal) WHERE removal IS NOT NULL;

INSERT INTO runtime VALUES (1, 0, 0.0, 0, 0.0, 0, 1);

INSERT INTO _sqlite_migrations (migration_set, name, applied_at) VALUES
    ('multica_local', 'm001_issues', datetime()),
    ('multica_local', 'm002_tasks', datetime()),
    ('multica_local', 'm003_review', datetime()),
    ('multica_local', 'm004_inbox', datetime()),
    ('multica_local', 'm005_autopilots', datetime()),
    ('multica_local', 'm006_search', datetime()),
    ('multica_local', 'm007_usage', datetime()),
    ('multica_local', 'm008_workspaces', datetime()),
    ('multica_local', 'm009_diff_details', datetime()),
    ('multica_local', 'm010_partial_undo', datetime()),
    ('multica_local', 'm011_merges', datetime()),
    ('multica_local', 'm012_history', datetime()),
    ('multica_local', 'm013_confined_work', datetime()),
    ('multica_local', 'm014_tool_settings', datetime()),
    ('multica_local', 'm015_labels', datetime()),
    ('multica_local', 'm016_delivery_events', datetime()),
    ('multica_local', 'm017_merge_queue', datetime()),
    ('multica_local', 'm018_reviews', datetime()),
    ('multica_local', 'm019_steering', datetime()),
    ('multica_local', 'm020_questions', datetime()),
    ('multica_local', 'm021_attachments', datetime()),
    ('multica_local', 'm022_autopilot_history', datetime()),
    ('multica_local', 'm023_usage_limits', datetime()),
    ('multica_local', 'm024_sign_ins', datetime()),
    ('multica_local', 'm025_candidates', datetime()),
    ('multica_local', 'm026_github', datetime()),
    ('multica_local', 'm027_retry_places', datetime()),
    ('multica_local', 'm028_verdicts', datetime()),
    ('multica_local', 'm029_evals', datetime()),
    ('multica_local', 'm030_reservations', datetime());
