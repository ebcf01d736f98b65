"""Writes an eval's results straight into a database, for reports that would take hours to earn."""

import json
import sqlite3
import time
from contextlib import closing

STATES = {"+": "solved", "-": "failed", "x": "left_out", "w": "working"}
REASONS = {"failed": "The hidden tests failed.", "left_out": "agent_error.provider_network"}


def store_eval(database, path, played, costs=None, earlier=(), repeats=1, statements=(), flags=(), **result):
    """Stores a finished suite, and gives its id.

    `played` has a text for each agent: a word for each case, with a letter of STATES for each run, or a dot for none.
    `earlier` names the agents that were not in its last run, and `result` has further columns for every result.
    """
    now, size = time.time(), max(len(text.split()) for text in played.values())

    def insert(table, **values):
        sql = (
            f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))}) ON CONFLICT DO NOTHING"
        )
        return db.execute(sql, tuple(values.values())).lastrowid

    def add_issue(agent):
        counted = (
            "INSERT INTO issue_numbers VALUES ('case', 1) ON CONFLICT DO UPDATE SET last = last + 1 RETURNING last"
        )
        [(number,)] = db.execute(counted)
        issue = f"E-{number}"
        workspace = insert("workspaces", issue_id=issue, kind="managed", folder=issue, tool_homes=issue)
        text = {"title": "A case", "description": "", "status": "done", "priority": "none", "mode": "in_place"}
        times = {"created_at": now, "updated_at": now}
        insert("issues", id=issue, kind="case", number=number, workspace_id=workspace, assignee=agent, **text, **times)
        return issue

    with closing(sqlite3.connect(database, timeout=30)) as db, db:
        place = {"path": str(path), "name": path.stem, "project": "repo", "directory": str(path.parent / "repo")}
        progress = {"state": "finished", "spent_usd": 0, "next_round": 0, "started_at": now, "ended_at": now}
        suite = insert("eval_suites", **place, **progress, repeats=repeats)
        for number in range(size):
            statement = dict(enumerate(statements)).get(number, f"Fix fault {number} of the parser")
            insert("eval_cases", digest=f"{suite}.{number}", statement=statement, definition="{}")
            case = {
                "digest": f"{suite}.{number}",
                "name": f"c{number}",
                "flags": dict(enumerate(flags)).get(number, ""),
            }
            insert("eval_suite_cases", suite_id=suite, position=number, **case)
        for position, (agent, text) in enumerate(played.items()):
            settings = json.dumps({"provider": "claude", "model": agent})
            insert("eval_settings", digest=agent, tool_version="2.1.0", settings=settings)
            insert(
                "eval_agents",
                suite_id=suite,
                agent=agent,
                position=None if agent in earlier else position,
                settings_digest=agent,
            )
            runs = ((case, *run) for case, word in enumerate(text.split()) for run in enumerate(word.strip("."), 1))
            for case, repeat, letter in runs:
                state = STATES[letter]
                key = {"case_digest": f"{suite}.{case}", "settings_digest": agent, "repeat": repeat}
                taken = {"cost_usd": (costs or {}).get(agent), "seconds": 60 * (position + 1)}
                ending = {"state": state, "reason": REASONS.get(state), "ended_at": None if letter == "w" else now}
                whose = {"issue_id": add_issue(agent), "suite_id": suite, "agent": agent}
                insert("eval_results", **(whose | key | taken | ending | result))
    return suite
