"""Judges a run: which promises were broken, and whether it did enough to tell."""

import sqlite3
from collections import Counter
from contextlib import closing

from tests.torture.evidence import Evidence
from tests.torture.queue_invariants import QUEUE_INVARIANTS
from tests.torture.result_invariants import REPEATS, RESULT_INVARIANTS

INVARIANTS = [*QUEUE_INVARIANTS, *RESULT_INVARIANTS]


def judge(folder):
    """What broke each invariant, and how much there was to judge."""
    with closing(sqlite3.connect(folder / "multica.db")) as db:
        seen = Evidence(folder, db)
        return {
            "acknowledged": Counter(entry["kind"] for entry in seen.ledger),
            "triggers": Counter(task["trigger"] for task in seen.tasks.values()),
            "endings": Counter(task["failure_reason"] or task["status"] for task in seen.tasks.values()),
            "firings": Counter(f"{run['source']} {run['status']}" for run in seen.rows("autopilot_runs")),
            "launches": len(seen.reported("started")),
            "exercised": exercised(seen),
            "broken": {check.__name__: found for check in INVARIANTS if (found := list(check(seen)))},
        }


def exercised(seen):
    """How often each feature did its work."""

    def heard(kind):
        return sum(bool(seen.heard[entry["mark"]]) for entry in seen.noted(kind))

    def finished(what, **fields):
        fitting = (it for it in seen.reported(what) if fields.items() <= it._asdict().items())
        return sum(report.launch in seen.finished for report in fitting)

    stops, picked = seen.stops_of_target(), {entry["issue"] for entry in seen.noted("asked to pick")}
    landed = {file.removeprefix("work/").partition(".")[0] for files in stops.values() for file in files}
    return {
        "steers heard": heard("steer"),
        "steers taken by a running tool": len(seen.reported("steered")),
        "prompts that own up to a repeat": sum(bool(REPEATS.search(it.text)) for it in seen.reported("heard")),
        "questions asked": len(seen.reported("asked")),
        "answers heard": heard("answer"),
        "usage limits met": len(seen.reported("limited")),
        "runs of a fallback": finished("working", agent="spare"),
        "confined runs": finished("working", text="confined"),
        "approvals": finished("approve"),
        "requests for changes": finished("request_changes"),
        "picked candidates landed": len(picked & landed),
        "moves of the target": len(stops) - 1,
        "merges that failed the check": sum("/merge-" in report.text for report in seen.reported("check failed")),
        "pushes": len(seen.pushes()),
        "pull requests": len(seen.reported("pull request")),
        "comments from GitHub heard": heard("github comment"),
        "cases solved": len(seen.rows("eval_results WHERE state = 'solved'")),
        "cases failed": len(seen.rows("eval_results WHERE state = 'failed'")),
        "runs of a case's test": len(seen.reported("grading")),
        "dev servers": len(seen.reported("serving")),
    }
