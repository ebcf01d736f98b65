"""Fires an autopilot when its files have changed and come to rest.

Events only say when to look. What changed is the difference between a scan and the stored record, so a change
made while the server was down, or between two watchers, is found in the same way as any other.
"""

import asyncio
import json
import os
from collections.abc import Collection, Mapping
from math import inf
from typing import NamedTuple

import anyio
from anyio.to_thread import run_sync

from multica_local.config.autopilots import USUAL_DEBOUNCE
from multica_local.model.globs import Globs
from multica_local.model.words import RunStatus
from multica_local.store import autopilots, watched
from multica_local.store.watched import Seen
from multica_local.triggers import scanning
from multica_local.triggers.folders import Folders, Interest
from multica_local.triggers.ownership import own_changes
from multica_local.work import watching
from multica_local.work.context import Context

LONGEST_HOLD = 30.0
"""How long a file that never stops changing may hold back those that have."""


class Target(NamedTuple):
    root: str
    patterns: tuple[str, ...]
    debounce: float


async def keep_watches(ctx: Context) -> None:
    scopes: dict[tuple[str, Target], anyio.CancelScope] = {}

    async def watch(name: str, target: Target, scope: anyio.CancelScope) -> None:
        with scope:
            await Watch(ctx, name, target, folders).keep()

    with ctx.listening(lambda change: change.kind == "config") as reconfigured:
        async with anyio.create_task_group() as group:
            folders = Folders(group)
            while True:
                reconfigured.clear()
                targets = _targets(ctx)
                for name, target in scopes.keys() - targets.items():
                    scopes.pop((name, target)).cancel()
                    await folders.follow(name, None)
                await ctx.record(watching.forget_others, targets.keys())
                for key in targets.items() - scopes.keys():
                    scopes[key] = anyio.CancelScope()
                    group.start_soon(watch, *key, scopes[key])
                await reconfigured.wait()


def _targets(ctx: Context) -> dict[str, Target]:
    return {
        name: Target(
            os.path.realpath(ctx.config.projects[autopilot.project].path),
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
        self._watched: frozenset[str] = frozenset()
        self._known = watched.files(ctx.db, name)
        self._moving: dict[str, tuple[str | None, float]] = {}  # each path's new stamp, and since when it has had it
        self._during_run: dict[str, str] = {}
        self._stirred = asyncio.Event()

    async def keep(self) -> None:
        clock, name = self._ctx.clock, self._name
        with self._ctx.listening(lambda change: change.kind == "autopilot_run" and change.name == name) as stirred:
            self._stirred = stirred
            while True:
                stirred.clear()
                troubled = await self._look()
                with clock.move_on_after(self._ctx.limits.heartbeat if troubled else inf):
                    while self._moving:
                        with clock.move_on_after(self._at_rest_at() - clock.monotonic()):
                            await stirred.wait()
                        if stirred.is_set():
                            break
                        with anyio.CancelScope(shield=True):
                            await self._report()
                    await stirred.wait()

    def _on_events(self, paths: Collection[str] | None) -> None:
        if paths is None or any(map(self._concerns, paths)):
            self._stirred.set()

    def _concerns(self, path: str) -> bool:
        if path in self._watched:
            return True
        if os.path.dirname(path) not in self._watched:
            return False
        parts = os.path.relpath(path, self._target.root).split("/")
        new_folder = self._globs.may_match_in(parts) and os.path.isdir(path)
        return parts[-1] == ".gitignore" or new_folder or scanning.is_wanted(self._globs, parts)

    async def _look(self) -> bool:
        """True while there is a problem, whose end no event will tell of."""
        ctx, name, root = self._ctx, self._name, self._target.root
        state, key, now = autopilots.state(ctx.db, name), json.dumps(self._target[:2]), ctx.clock.monotonic()
        ended_runs = autopilots.ended_after(ctx.db, name, state.reviewed_run_id)
        if state.watching == key and self._is_running():
            self._moving.clear()  # whose changes these are is settled when the run ends
            return False
        tree = await run_sync(scanning.scan, root, self._globs, str(ctx.home.root), abandon_on_cancel=True)
        if state.watching != key and root in tree.folders:
            self._known = await run_sync(scanning.read, root, tree.stamps, abandon_on_cancel=True)
            await ctx.record(watching.record_first, name, key, self._known)
        differing = {path: stamp for path, stamp in tree.stamps.items() if self._stamp_known(path) != stamp}
        if ended_runs and not self._is_running():
            own = await own_changes(ctx, root, ended_runs, differing)
            await ctx.record(watching.record_own, name, ended_runs[-1].id, *self._by_content(own))
            self._known |= own
            differing = {path: stamp for path, stamp in differing.items() if path not in own}
            ended_at = ended_runs[-1].completed_at or 0
            self._during_run = {path: s for path, s in differing.items() if scanning.changed_at(s) <= ended_at}
        gone = dict.fromkeys(() if tree.problem else self._known.keys() - tree.stamps.keys())
        self._moving = {
            path: self._moving[path] if self._moving.get(path, ("",))[0] == stamp else (stamp, now)
            for path, stamp in (gone | differing).items()
        }
        self._watched = tree.folders
        problem = await self._folders.follow(name, Interest(tree.folders, self._on_events)) or tree.problem
        if problem != state.problem:
            await ctx.record(watching.set_problem, name, problem)
        return problem is not None

    def _at_rest_at(self) -> float:
        times = [since for _, since in self._moving.values()]
        return min(max(times), min(times) + LONGEST_HOLD) + self._target.debounce

    async def _report(self) -> None:
        ctx, now = self._ctx, self._ctx.clock.monotonic()
        resting = {
            path: stamp for path, (stamp, since) in self._moving.items() if since + self._target.debounce <= now + 0.002
        }
        self._moving = {path: entry for path, entry in self._moving.items() if path not in resting}
        stamps = {path: stamp for path, stamp in resting.items() if stamp}
        seen = await run_sync(scanning.read, self._target.root, stamps)
        if len(seen) < len(stamps):
            self._stirred.set()
        if self._is_running():
            return
        changed, touched = self._by_content(seen)
        gone = resting.keys() - stamps.keys()
        follows_up = all(self._during_run.get(path) == file.stamp for path, file in changed.items())
        await ctx.record(watching.record_changes, self._name, changed, touched, gone, follows_up)
        self._known = {path: file for path, file in (self._known | seen).items() if path not in gone}

    def _by_content(self, seen: Mapping[str, Seen]) -> tuple[dict[str, Seen], dict[str, Seen]]:
        """Those with new bytes, and those that were only saved again."""
        same = {p: file for p, file in seen.items() if p in self._known and self._known[p].digest == file.digest}
        return {path: file for path, file in seen.items() if path not in same}, same

    def _stamp_known(self, path: str) -> str | None:
        return self._known[path].stamp if path in self._known else None

    def _is_running(self) -> bool:
        return autopilots.first(self._ctx.db, self._name, RunStatus.RUNNING) is not None
