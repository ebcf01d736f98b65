"""Each autopilot's watch: when to look, and when its changes are at rest."""

import json
import os
from collections.abc import Collection, Mapping
from math import inf
from typing import NamedTuple

import anyio
from anyio.to_thread import run_sync

from multica_local.config.autopilots import USUAL_DEBOUNCE
from multica_local.config.real_paths import real_folder
from multica_local.model.enums import FiringStatus
from multica_local.model.events import (
    AnyEvent,
    ConfigChanged,
    FiringMoved,
    TaskMoved,
    TaskUpdated,
)
from multica_local.model.globs import Globs
from multica_local.model.records import AutopilotState, Firing
from multica_local.store import autopilots, watched_files
from multica_local.store.watched_files import Seen
from multica_local.triggers.watch import scanning
from multica_local.triggers.watch.folders import Folders, WatchedFolders
from multica_local.triggers.watch.own_changes import later_changes, own_changes
from multica_local.wakeup import Wakeup
from multica_local.work import file_changes, transactions
from multica_local.work.context import Context
from multica_local.work.directories import lock_of

MAX_DEBOUNCE_EXTENSION = 30.0
"""How long a stream of changes to other files may hold back a file that is at rest."""


class Edit(NamedTuple):
    stamp: str | None  # None for a file that is gone
    began: float
    since: float  # it has had this stamp


class Target(NamedTuple):
    root: str
    patterns: tuple[str, ...]
    debounce: float


async def run_watches(ctx: Context) -> None:
    scopes: dict[tuple[str, Target], anyio.CancelScope] = {}

    async def watch(name: str, target: Target, scope: anyio.CancelScope) -> None:
        with scope:
            await Watch(ctx, name, target, folders).keep()

    with ctx.events.listening(ConfigChanged) as reconfigured:
        async with anyio.create_task_group() as group:
            folders = Folders(group)
            while True:
                reconfigured.clear()
                targets = _targets(ctx)
                for name, target in scopes.keys() - targets.items():
                    scopes.pop((name, target)).cancel()
                    await folders.follow(name, None)
                await transactions.record(ctx, file_changes.forget_others, targets.keys())
                for key in targets.items() - scopes.keys():
                    scopes[key] = anyio.CancelScope()
                    group.start_soon(watch, *key, scopes[key])
                await reconfigured.wait()


def _targets(ctx: Context) -> dict[str, Target]:
    return {
        name: Target(
            real_folder(ctx.config.projects[autopilot.project].path),
            autopilot.patterns,
            USUAL_DEBOUNCE if autopilot.debounce is None else autopilot.debounce,
        )
        for name, autopilot in ctx.config.autopilots.items()
        if autopilot.watch and autopilot.project
    }


class Watch:
    def __init__(self, ctx: Context, name: str, target: Target, folders: Folders) -> None:
        self._ctx, self._name, self._target, self._folders = ctx, name, target, folders
        self._globs = Globs(target.patterns)
        self._watched: Mapping[str, scanning.Ignores] = {}
        self._known = watched_files.files(ctx.db, name)
        self._to_check: set[str] | None = None  # the files to look at next; None for the whole tree
        self._unsettled: dict[str, Edit] = {}
        self._during_run: dict[str, str] = {}
        self._wakeup = Wakeup()
        self._has_problem = False
        self._awaits_task = False

    async def keep(self) -> None:
        clock = self._ctx.clock
        with self._ctx.events.listening(FiringMoved, TaskMoved, TaskUpdated, only=self._is_woken_by) as wakeup:
            self._wakeup = wakeup
            while True:
                wakeup.clear()
                await self._look()
                if self._at_rest_at() <= clock.monotonic():
                    with anyio.CancelScope(shield=True):
                        await self._report()
                # No event will tell of the end of a problem.
                patience = self._ctx.limits.heartbeat if self._has_problem else inf
                with clock.move_on_after(min(self._at_rest_at() - clock.monotonic(), patience)):
                    await wakeup.wait()

    def _is_woken_by(self, event: AnyEvent) -> bool:
        return event.autopilot == self._name if isinstance(event, FiringMoved) else self._awaits_task

    def _on_events(self, paths: Collection[str] | None) -> None:
        if paths is None or any(map(self._reshapes_tree, paths)):
            self._check_later(None)
        else:
            ours = (path[len(self._target.root) + 1 :] for path in paths if os.path.dirname(path) in self._watched)
            self._check_later([path for path in ours if scanning.is_wanted(self._globs, path.split("/"))])

    def _reshapes_tree(self, path: str) -> bool:
        if os.path.dirname(path) not in self._watched or path in self._watched:
            return path in self._watched
        parts = path[len(self._target.root) + 1 :].split("/")
        if parts[-1] == ".gitignore":
            return True
        is_folder = os.path.isdir(path) and not os.path.islink(path)
        ignores, home = self._watched[os.path.dirname(path)], str(self._ctx.home.root)
        return is_folder and scanning.is_entered(self._globs, parts, path, ignores, home)

    def _check_later(self, paths: Collection[str] | None) -> None:
        if paths is None:
            self._to_check = None
        elif self._to_check is not None:
            self._to_check.update(paths)
        if paths is None or paths:
            self._wakeup.set()

    async def _look(self) -> None:
        ctx, now = self._ctx, self._ctx.clock.monotonic()
        state = autopilots.state(ctx.db, self._name)
        self._awaits_task = state.watching == self._key and self._is_running()
        if self._awaits_task:
            self._unsettled.clear()  # whose changes these are is settled when the run ends
            self._to_check = None
            return
        ended_runs = autopilots.ended_after(ctx.db, self._name, state.reviewed_run_id)
        to_check, self._to_check = self._to_check, set()
        if to_check is None or ended_runs or self._has_problem:
            stamps = await self._scan(state, ended_runs)
        else:
            stamps = await run_sync(scanning.stamps_of, self._target.root, to_check) if to_check else {}
        for path, stamp in stamps.items():
            earlier = self._unsettled.get(path)
            if stamp == self._stamp_known(path):
                self._unsettled.pop(path, None)
            elif earlier is None or earlier.stamp != stamp:
                self._unsettled[path] = Edit(stamp, earlier.began if earlier else now, now)

    async def _scan(self, state: AutopilotState, ended_runs: list[Firing]) -> dict[str, str | None]:
        ctx, name, root = self._ctx, self._name, self._target.root
        tree = await run_sync(scanning.scan, root, self._globs, str(ctx.home.root), abandon_on_cancel=True)
        if state.watching != self._key and root in tree.folders:
            self._known = await run_sync(scanning.read, root, tree.stamps, abandon_on_cancel=True)
            await transactions.record(ctx, file_changes.record_first, name, self._key, self._known)
        if ended_runs and not self._is_running():
            await self._record_own_changes(ended_runs, tree)
        self._watched = tree.folders
        problem = (
            await self._folders.follow(name, WatchedFolders(frozenset(tree.folders), self._on_events)) or tree.problem
        )
        self._has_problem = problem is not None
        if problem != state.problem:
            await transactions.record(ctx, file_changes.set_problem, name, problem)
        if tree.problem:  # the files of a folder that has vanished stay on record, so that its return is no change
            return {**{path: self._stamp_known(path) for path in self._unsettled}, **tree.stamps}
        return {**dict.fromkeys((*self._known, *self._unsettled)), **tree.stamps}

    async def _record_own_changes(self, runs: list[Firing], tree: scanning.Tree) -> None:
        ended_at = runs[-1].completed_at or 0
        differing = ((path, stamp) for path, stamp in tree.stamps.items() if self._stamp_known(path) != stamp)
        self._during_run = {path: stamp for path, stamp in differing if scanning.changed_at(stamp) <= ended_at}
        own = await own_changes(self._ctx, self._target.root, runs, self._during_run)
        await transactions.record(self._ctx, file_changes.record_own, self._name, runs[-1].id, *self._by_content(own))
        self._known |= own

    def _at_rest_at(self) -> float:
        """Works out when changes will be at rest.

        Changes that come together fire together. A file that keeps growing holds back only itself.
        """
        debounce, changes = self._target.debounce, self._unsettled.values()
        times = [change.since for change in changes if change.since - change.began <= max(debounce, 1)]
        first = min((change.since for change in changes), default=inf)
        return min(max(times, default=first), first + MAX_DEBOUNCE_EXTENSION) + debounce

    async def _report(self) -> None:
        ctx, root = self._ctx, self._target.root
        latest = ctx.clock.monotonic() - self._target.debounce + 0.001
        resting = {
            path: self._unsettled.pop(path).stamp
            for path in list(self._unsettled)
            if self._unsettled[path].since <= latest
        }
        stamps = {path: stamp for path, stamp in resting.items() if stamp}
        seen = await run_sync(scanning.read, root, stamps)
        self._check_later(stamps.keys() - seen.keys())
        changed, touched = self._by_content(seen)
        own = await later_changes(ctx, self._name, root, changed)
        if self._is_running():
            self._check_later(None)
            return
        changed = {path: file for path, file in changed.items() if path not in own}
        gone = resting.keys() - stamps.keys()
        later = [
            scanning.changed_at(file.stamp)
            for path, file in changed.items()
            if self._during_run.get(path) != file.stamp
        ]
        follows_up = not later or autopilots.was_at_work(ctx.db, lock_of(root), max(later))
        await transactions.record(ctx, file_changes.record_changes, self._name, changed, own, touched, gone, follows_up)
        self._known |= seen
        for path in gone:
            self._known.pop(path, None)

    @property
    def _key(self) -> str:
        return json.dumps([self._target.root, self._target.patterns])

    def _by_content(self, seen: Mapping[str, Seen]) -> tuple[dict[str, Seen], dict[str, Seen]]:
        """Splits the files into those with new bytes, and those that were only saved again."""
        same = {p: file for p, file in seen.items() if p in self._known and self._known[p].digest == file.digest}
        return {path: file for path, file in seen.items() if path not in same}, same

    def _stamp_known(self, path: str) -> str | None:
        return self._known[path].stamp if path in self._known else None

    def _is_running(self) -> bool:
        db, name = self._ctx.db, self._name
        return autopilots.first(db, name, FiringStatus.RUNNING) is not None or autopilots.has_run_in_place(db, name)
