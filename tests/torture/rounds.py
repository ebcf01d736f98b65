"""The run itself: each round is one life of the server. The seed fixes every choice, but not the timing."""

import shutil
import sqlite3
import sys
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import cycle
from random import Random
from threading import Thread

from tests.support.servers import PATIENCE
from tests.torture.configuration import write_config
from tests.torture.environment import is_alive
from tests.torture.faults import AT_START, FAULTS
from tests.torture.ledger import Ledger, Unanswered
from tests.torture.project_owner import ProjectOwner
from tests.torture.scenes import SCENES
from tests.torture.simulated_user import TRIGGERS, SimulatedUser
from tests.torture.stage import Stage

CALM_EVERY = 40
SCENE_EVERY = 4  # rounds. A scene has about two kills, so a third of all are aimed
REPLAYS = 8
PAST_BUSY_TIMEOUT = 5.5
WATCH_FIRES_WITHIN = 2
UNFINISHED = """
    SELECT 'task ' || id || ' ' || status FROM tasks WHERE completed_at IS NULL
    UNION ALL SELECT 'firing ' || id || ' ' || status FROM autopilot_runs WHERE completed_at IS NULL
    UNION ALL SELECT 'hold of task ' || task_id FROM run_locks
    UNION ALL SELECT 'lease ' || mark FROM leases
    UNION ALL SELECT 'eval ' || id || ' ' || state FROM eval_suites WHERE ended_at IS NULL
    UNION ALL SELECT 'merge ' || id || ' ' || state FROM merge_queue WHERE ended_at IS NULL
"""


class Torture:
    def __init__(self, torture_env, seed):
        self._world, self._rng = torture_env, Random(seed)
        self._faults = cycle(self._rng.sample(FAULTS, len(FAULTS)))  # so that even a short run meets them all
        self.ledger, self._played = Ledger(torture_env), set()
        self._owner = ProjectOwner(torture_env, self.ledger)
        self.stage = Stage(torture_env, self.ledger, self._owner, self._rng)
        places = write_config(torture_env, seed)
        self.stage.up()
        torture_env.until(lambda: torture_env.get("autopilots/watch")["watching"])
        self._user = SimulatedUser(torture_env, self.ledger, places)

    def run(self, kills, with_scenes):
        done, calm_at, rounds = self.stage.done, CALM_EVERY, 0
        scenes = cycle(self._rng.sample(list(SCENES), len(SCENES)))
        while done["kills"] < kills:
            if done["kills"] >= calm_at:
                calm_at += CALM_EVERY
                self._weather()
                print(f"{done['kills']} kills", file=sys.stderr, flush=True)
            self._live_and_die()
            if self._rng.random() < 0.15:
                self._die_while_starting()
            self.stage.up()
            if with_scenes and (rounds := rounds + 1) % SCENE_EVERY == 0:
                self.play(next(scenes))
        if with_scenes:
            self._play_the_rest()
        self._pull_the_rest()
        self._weather()

    def play(self, name):
        """A scene is given up where a request is refused, as when two kills have used up a task's attempts."""
        stage, (script, moments) = self.stage, SCENES[name]
        stage.done["scenes"] += 1
        stage.went_well = True
        with suppress(Unanswered):
            script(stage, self._owner, Random(self._rng.random()))
            if stage.went_well and all(stage.hits[moment] for moment in moments):
                self._played.add(name)
        stage.up()

    def finish(self):
        """Gives every message its chance, stops the server, and keeps the evidence."""
        torture_env = self._world
        self.stage.send_github_comments()
        self._await_calm(rest=0)
        while self._owner.answer_all():
            self._await_calm(rest=0)
        self.stage.stop()
        self.ledger.complain("process left", [p.info["cmdline"] for p in torture_env.others()])
        self.ledger.complain("temporary file left", torture_env.temporary_files())
        self.ledger.complain("at the end", torture_env.places.glob("**/.git/**/*.lock"), "lock left")
        self.ledger.complain("a sandbox's placeholder", torture_env.places.glob("**/.git/commondir"), "left behind")
        work = torture_env.home.work
        self.ledger.complain("an eval's folder", [*work.glob("E-*"), *work.glob("grading/*")], "left behind")
        for file in torture_env.home.root.glob("multica.db*"):
            shutil.copy(file, torture_env.evidence)
        shutil.copytree(torture_env.places / "merged", torture_env.evidence / "merged")
        shutil.copytree(torture_env.github.bare(), torture_env.evidence / "hosted")

    def _play_the_rest(self):
        """So that even a short run has seen every scene through."""
        for name in [*SCENES] * REPLAYS:
            if name not in self._played:
                self.play(name)

    def _live_and_die(self):
        rng = self._rng
        with self._requests(rng.randint(3, 8)), ExitStack() as faults:
            time.sleep(rng.uniform(0, 0.3))
            self._inflict(faults, {next(self._faults), rng.choice(FAULTS)})
            time.sleep(rng.uniform(0, 0.3))
            ending = rng.random()
            if ending < 0.6:
                faults.close()
                time.sleep(rng.uniform(0, 0.3))
            self.stage.stop() if ending < 0.05 else self.stage.kill()

    def _die_while_starting(self):
        """In its recovery, or while something keeps it from starting."""
        with ExitStack() as faults:
            self._world.launch()
            self._inflict(faults, self._rng.sample(AT_START, self._rng.randint(0, 1)))
            self._world.comes_up(within=self.stage.start_took * self._rng.uniform(0.7, 1.2))
            self.stage.kill(may_have_refused=True)

    def _pull_the_rest(self):
        """So that even a short run has met every trigger."""
        rng = Random(self._rng.random())
        self._world.jump(60)
        for _ in range(500):
            if not self.ledger.kinds >= TRIGGERS:
                self._user.act(rng)

    def _weather(self):
        """Every fault, and then no restart, which would mend whatever they had wedged."""
        rng = self._rng
        longest = rng.choice(FAULTS) if rng.random() < 0.3 else None
        for fault in rng.sample(FAULTS, len(FAULTS)):
            with self._requests(2), ExitStack() as faults:
                self._inflict(faults, [fault])
                time.sleep(PAST_BUSY_TIMEOUT if fault is longest else rng.uniform(0.1, 0.4))
        self._await_calm()

    def _await_calm(self, rest=WATCH_FIRES_WITHIN):
        """Stuck is what makes no progress, however long the queue. A tick may come at any time."""
        torture_env, last, since = self._world, [], time.monotonic()
        with closing(sqlite3.connect(torture_env.home.database)) as db:
            while True:
                processes = torture_env.others()
                left = [*(row[0] for row in db.execute(UNFINISHED)), *map(str, torture_env.home.helper_marks.iterdir())]
                # Only what was there before can show progress. A tick's work comes and goes beside what is stuck.
                if bool(left) != bool(last) or not set(last) <= set(left):
                    last, since = left, time.monotonic()
                if time.monotonic() - since > (PATIENCE if left else rest):
                    break
                time.sleep(0.1)
        self.ledger.complain("stuck", left)
        self.ledger.complain(
            "process left", [] if left or not rest else [p.info["cmdline"] for p in processes if is_alive(p)]
        )
        self.stage.done["calms"] += 1

    @contextmanager
    def _requests(self, count):
        def send(rng):
            for _ in range(count):
                if self._world.process.returncode is None:
                    (self._owner if rng.random() < 0.3 else self._user).act(rng)
                    time.sleep(rng.uniform(0, 0.1))

        thread = Thread(target=send, args=[Random(self._rng.random())])
        thread.start()
        yield
        thread.join()

    def _inflict(self, stack, faults):
        for fault in sorted(faults, key=FAULTS.index):
            stack.enter_context(fault(self._world, Random(self._rng.random())))
            self.stage.done[fault.__name__] += 1
