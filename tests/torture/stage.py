"""Starts and kills the server, at once or at a moment that a scene awaits, and looks for what outlives it."""

import signal
import sqlite3
import time
from collections import Counter
from contextlib import closing, suppress
from threading import Thread

from tests.support.servers import PATIENCE
from tests.torture.environment import DEV_SERVER, is_alive
from tests.torture.ledger import Unanswered
from tests.torture.witness import Report, Trap

EVALS = "evals"  # can be waited for as an issue is
BUSY = f"""
    SELECT issue_id FROM tasks WHERE completed_at IS NULL UNION ALL SELECT issue_id FROM run_locks
    UNION ALL SELECT issue_id FROM merge_queue JOIN workspaces ON workspaces.id = workspace_id WHERE ended_at IS NULL
    UNION ALL SELECT '{EVALS}' FROM eval_suites WHERE ended_at IS NULL
"""
SANDBOX, DEV_CLEAN_UP = "bwrap", "_end_helper"


class Stage:
    def __init__(self, torture_env, ledger, owner, rng):
        self.world, self._ledger, self._owner, self._rng = torture_env, ledger, owner, rng
        self.done, self.hits = Counter(), Counter()
        self.went_well = True  # in this scene, all work has completed in the end
        self.index_lock = torture_env.places / "merged/.git/index.lock"
        self._orphans, self._lock_left, self._held = [], None, []

    def up(self):
        """Starts the server, unless it runs. By then, all that the last one left must be gone."""
        if self.world.process and self.world.process.returncode is None:
            return
        began = time.monotonic()
        self.world.launch()
        assert self.world.comes_up(), "The server did not start. See server.log."
        self.start_took = time.monotonic() - began
        self.note_left("after a start", filter(is_alive, self._orphans))
        if self._lock_left and self._lock_left == self._index_lock():
            self._ledger.complain("after a start", [self.index_lock], "lock left")
        for trap in self._held:
            trap.released.set()
        self._orphans, self._lock_left, self._held = [], None, []

    def kill(self, may_have_refused=False):
        code = self.world.end()
        if code == -signal.SIGKILL:
            self.done["kills"] += 1
        elif code == 1 and may_have_refused:
            self.done["refused starts"] += 1
        else:
            self._ledger.complain("exit code", [code])
        self.world.witness.take(Report("kill"))
        self._lock_left = self._index_lock()
        for name, word in (("sandboxes", SANDBOX), ("dev servers", DEV_SERVER)):
            self._orphans += (found := self.world.processes_of(word))
            self.done[f"kills that met {name}"] += bool(found)

    def stop(self):
        self._ledger.complain("exit code", filter(None, [self.world.end(signal.SIGTERM)]))
        self.done["stops"] += 1
        self.note_left("after a stop", self.world.processes_of(SANDBOX) + self.world.processes_of(DEV_SERVER))

    def kill_at(self, moment, issues, action=lambda: None, **report):
        """Does the action, and kills at the first report with these fields, whose maker is held until the next start.

        On a later visit it may be let go on as an orphan instead, or the kill may come a little after the moment.
        """
        self.world.witness.trap = trap = Trap(**report)
        self.up()
        (acting := Thread(target=_attempt, args=[action])).start()
        way = self._rng.choice(["held", "orphan", "late", "late"]) if self.hits[moment] else "held"
        if is_hit := self.wait(trap.sprung.is_set, issues, acting):
            if way == "late":
                trap.released.set()
                time.sleep(self._rng.uniform(0, 0.2) * self._rng.random())
            self.hits[moment] += 1
            self.kill()
        if is_hit and way == "held":
            self._held.append(trap)
        else:
            trap.released.set()
        acting.join()

    def kill_if(self, moment, issues, condition):
        """Kills as soon as the condition holds. A dev server must then end with no further start."""
        self.up()
        if self.wait(condition, issues):
            self.hits[moment] += 1
            self.kill()
            self.note_left("after a kill", self._dev_servers_after_clean_up())

    def settle(self, issues):
        self.up()
        self.wait(lambda: False, issues)
        self.went_well &= all(self.world.statuses(issue)[-1] == "completed" for issue in issues if issue != EVALS)

    def send_github_comments(self):
        """Has the open pull request polled until its issue has all comments, since closing it would hold them back."""
        self.up()
        for _ in range(3):
            if self._owner.unsent_comments():
                self.settle([self._owner.followed])
                self._owner.refresh()

    def wait(self, condition, issues, acting=None):
        """Waits for the condition, and gives False if nothing more is to happen on these issues."""
        deadline = time.monotonic() + PATIENCE
        with closing(sqlite3.connect(self.world.home.database)) as db:
            while time.monotonic() < deadline:
                is_over = not (acting and acting.is_alive()) and {row[0] for row in db.execute(BUSY)}.isdisjoint(issues)
                for _ in range(1 if is_over else 20):
                    if condition():
                        return True
                    time.sleep(0.002)
                if is_over:
                    return False
        self._ledger.complain("stuck", issues)
        return False

    def note_left(self, when, processes):
        self._ledger.complain(when, [process.info["cmdline"][-2:] for process in processes], "left behind")

    def _dev_servers_after_clean_up(self):
        """One look is not enough to tell that no clean-up runs, since a process has no command line during its exec."""
        deadline, misses = time.monotonic() + PATIENCE, 0
        while (found := self.world.processes_of(DEV_SERVER)) and misses < 10 and time.monotonic() < deadline:
            misses = 0 if self.world.processes_of(DEV_CLEAN_UP) else misses + 1
            time.sleep(0.05)
        return found

    def _index_lock(self):
        """Tells one lock file from a later one."""
        with suppress(FileNotFoundError):
            return self.index_lock.stat().st_ino


def _attempt(action):
    with suppress(Unanswered):
        action()
