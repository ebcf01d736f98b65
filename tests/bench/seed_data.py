"""Writes months of finished work straight into a database."""

import random
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from multica_local.store.database import Database
from tests.support.eval_results import store_eval

DAYS = 180
AGENTS = ("job", "builder", "reviewer")
REASONS = ("agent_error.provider_network", "idle_watchdog", "check_failed")


class Stock(NamedTuple):
    path: Path
    issues: int
    words: list[str]


def stock(path, issues, seed, tasks_each=10, messages_each=20):
    """Words are drawn as in real text: a few are everywhere, and most are rare."""
    Database(path).close()
    chance, now = random.Random(seed), time.time()
    words = ["the", "test", "fix", "parser", "retry", *(f"w{chance.getrandbits(24):x}" for _ in range(5000))]
    pool = chance.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=200_000)

    def text(length):
        start = int(chance.random() * (len(pool) - length))
        return " ".join(pool[start : start + length])

    def insert(table, **values):
        sql = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
        return db.execute(sql, tuple(values.values())).lastrowid

    def add_task(issue, workspace, agent, project, at):
        reason = chance.choice(REASONS) if chance.random() < 0.1 else None
        status, answer = "failed" if reason else "completed", text(40)
        task = insert(
            "tasks",
            issue_id=issue,
            issue_kind="issue",
            workspace_id=workspace,
            agent=agent,
            trigger="comment",
            status="running",
            history="".join(f"{word} {at}\n" for word in ("queued", "dispatched", "running", status)),
            rank=4,
            attempt=1,
            max_attempts=2,
            chain=chance.getrandbits(62),
            fresh=0,
            expires=1,
            project=project,
            work_dir=f"/code/{project}",
            lock=f"/code/{project}/",
            cost_usd=chance.random(),
            created_at=at,
            dispatched_at=at,
            started_at=at,
            input_tokens=chance.randrange(90_000),
        )
        ending = "UPDATE tasks SET status = ?, failure_reason = ?, completed_at = ?, output = ? WHERE id = ?"
        db.execute(ending, (status, reason, at + 50, answer, task))
        insert("launches", task_id=task, settings='{"agent": {"provider": "claude"}}', command="[]", prompt=answer)
        insert("comments", issue_id=issue, author_type="agent", author=agent, created_at=at, content=answer)
        db.executemany("INSERT INTO messages VALUES (?,?,?,?,?,0,0,?,?,?,?)", transcript(task, messages_each, at, text))
        return task

    with closing(sqlite3.connect(path)) as db, db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -200000")
        for number in range(issues):
            at, agent = now - 1000 - DAYS * 86400 * (1 - (number + 1) / issues), chance.choice(AGENTS)
            status = chance.choices(("done", "cancelled", "in_review", "backlog", "todo"), (70, 5, 10, 10, 5))[0]
            project = f"p{chance.randrange(8)}"
            issue, directory = f"MUL-{number + 1}", f"/code/{project}"
            workspace = insert("workspaces", issue_id=issue, kind="in_place", directory=directory, tool_homes=issue)
            insert(
                "issues",
                id=issue,
                kind="issue",
                number=number + 1,
                workspace_id=workspace,
                mode="in_place",
                title=text(7),
                description=text(80),
                status=status,
                assignee=agent,
                project=project,
                priority=chance.choice(("none", "high", "low")),
                directory=directory,
                created_at=at,
                updated_at=at,
            )
            tasks = [add_task(issue, workspace, agent, project, at + run * 60) for run in range(tasks_each)]
            about = {"issue_id": issue, "task_id": tasks[-1], "title": text(7), "body": text(30)}
            insert("inbox", kind="review", archived=status != "in_review", created_at=at, **about)
        insert("issue_numbers", kind="issue", last=issues)
    cases = min(issues, 500)
    played = {name: " ".join("".join(chance.choices("+-", k=3)) for _ in range(cases)) for name in (*AGENTS, "editor")}
    store_eval(path, Path("/code/api.toml"), played, dict.fromkeys(played, 0.5), repeats=3, detail=text(600), task_id=1)
    return Stock(path, issues, words)


def transcript(task, length, at, text):
    for seq in range(1, length + 1):
        call = f"call-{seq // 3}"
        yield [
            (task, seq, "tool_use", "Bash", call, at, None, f'{{"command": "{text(5)}"}}', None),
            (task, seq, "tool_result", None, call, at, None, None, text(25)),
            (task, seq, "text", None, None, at, f"{text(12)} `{text(1)}`.", None, None),
        ][seq % 3]
