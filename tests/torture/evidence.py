"""Reads what a run left: the people's ledger, the witness's log, the repositories, and a copy of the database.

Nothing here or in the invariants imports the product, so a rule that it gets wrong is not got wrong twice.
"""

import json
import re
import sqlite3
import subprocess
from collections import defaultdict

from tests.torture.witness import Report

MARK = re.compile(r"mark-[a-z0-9]+")


class Evidence:
    def __init__(self, folder, db):
        self.folder, self.db, db.row_factory = folder, db, sqlite3.Row
        self.ledger = _lines(folder / "ledger.jsonl")
        self.server_log = (folder / "server.log").read_text(errors="replace")
        self.reports = [Report(**line) for line in _lines(folder / "reports.jsonl")]
        self.heard = defaultdict(dict)  # by mark, the tasks that were told of it, and their agents
        for report in self.reported("heard", "steered"):
            for mark in MARK.findall(report.text):
                self.heard[mark][report.task] = report.agent
        self.finished, live = set(), set()  # launches. One that outlived its server does not count
        for report in self.reported("started", "finished", "kill"):
            if report.what == "started":
                live.add(report.launch)
            elif report.what == "kill":
                live.clear()
            elif report.launch in live:
                self.finished.add(report.launch)
        self.tasks = {row["id"]: row for row in self.rows("tasks ORDER BY id")}

    def rows(self, source, *values):
        return self.db.execute(f"SELECT * FROM {source}", values).fetchall()

    def noted(self, *kinds):
        return [entry for entry in self.ledger if entry["kind"] in kinds]

    def reported(self, *kinds):
        return [report for report in self.reports if report.what in kinds]

    def predecessors(self, issue):
        """Its own, and those of its parents."""
        own = self.rows("dependencies JOIN issues ON id = after_id WHERE issue_id = ?", issue)
        parents = self.rows("issues WHERE id = ? AND parent_id IS NOT NULL", issue)
        return own + [other for row in parents for other in self.predecessors(row["parent_id"])]

    def waits(self, issue):
        return any(other["status"] not in ("in_review", "done") for other in self.predecessors(issue))

    def git(self, repository, *words):
        argv = ["git", "-C", self.folder / repository, *words]
        return subprocess.run(argv, capture_output=True, text=True, check=True).stdout.splitlines()

    def stops_of_target(self):
        """Each commit at which the target of the project `merged` has stood, with its files."""
        commits = self.git("merged", "log", "--walk-reflogs", "--format=%H", "main")
        return {commit: self.git("merged", "ls-tree", "-r", "--name-only", commit, "work") for commit in commits}

    def pushes(self):
        """What each push asked of the remote: an old commit, a new one and a ref, or nothing."""
        sent = (path.read_bytes() for path in (self.folder / "pushes").iterdir())
        return [data[4:].partition(b"\0")[0].decode().split() for data in sent if data]


def _lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]
