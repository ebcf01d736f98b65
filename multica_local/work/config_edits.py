"""Reloads and edits of the configuration. The file is written first, outside any transaction."""

import logging
import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from multica_local.config import saving
from multica_local.config.autopilots import Autopilot
from multica_local.config.schema import Agent, Config
from multica_local.model.errors import Conflict, Invalid, NotFound, about_field
from multica_local.model.events import ConfigChanged
from multica_local.model.locks import ancestors
from multica_local.model.text import fingerprint
from multica_local.store import issues, tasks
from multica_local.work import autopilots, lifecycle, transactions
from multica_local.work.context import Context
from multica_local.work.directories import lock_of, usable_directory
from multica_local.work.settings import HOW_TO_RELOAD


class Table(NamedTuple):
    key: str
    noun: str
    name_in: Callable[[Config, str], str]


AGENTS = Table("agents", "agent", Config.agent_name)
SQUADS = Table("squads", "squad", Config.squad_name)
AUTOPILOTS = Table("autopilots", "autopilot", Config.autopilot_name)
PROJECTS = Table("projects", "project", Config.project_name)
log = logging.getLogger(__name__)


def refresh(ctx: Context) -> None:
    """Takes up a changed file. One `stat` before each request and claim does the work of a watcher."""
    if not ctx.settings.changed_on_disk():
        return
    if ctx.settings.is_current():
        if ctx.settings.problem is None:
            return
        ctx.settings.problem = None
    elif _within_reach_of_runs(ctx):
        ctx.settings.problem = (
            f"{ctx.settings.path} has changed, but it lies in a working directory, where a run could have "
            f"changed it. Read it, then {HOW_TO_RELOAD}."
        )
        log.warning("%s", ctx.settings.problem)
    else:
        try:
            ctx.settings.reload(on_request=False)
        except Invalid as problem:
            log.warning("%s The last good configuration stays in force.", problem)
    ctx.settings.outside_edits += 1
    ctx.events.publish([ConfigChanged()])


async def reload(ctx: Context) -> None:
    ctx.settings.reload()
    await _announce(ctx)


def known(ctx: Context, table: Table, typed: str) -> str:
    try:
        return table.name_in(ctx.config, typed)
    except Invalid as problem:
        raise NotFound(problem.cause, hint=problem.hint) from None


def entry(ctx: Context, table: Table, name: str) -> object:
    found = getattr(ctx.config, table.key)[name]
    return found.without_secrets() if isinstance(found, Agent | Autopilot) else found


def version(ctx: Context, table: Table, name: str) -> str:
    return fingerprint(entry(ctx, table, name))


async def create(ctx: Context, table: Table, values: Mapping[str, Any]) -> str:
    """Adds an entry. `values` holds its name too."""
    name = values.get("name")
    if not isinstance(name, str):
        raise Invalid.at("name", "it is missing.", hint=f"Give the {table.noun}'s name as text.")
    async with _editing(ctx):
        if name in getattr(ctx.config, table.key):
            fix = f"Choose another name, or change that one on its page or with `multica-local {table.noun} update`."
            raise Conflict(f"The {table.noun} {name} exists.", "name", hint=fix)
        _set(ctx, table, name, {key: value for key, value in values.items() if key != "name"})
    if table is AUTOPILOTS:  # an earlier one may have been taken out of the file by hand
        await transactions.record(ctx, autopilots.forget, name)
    await _announce(ctx)
    return name


async def update(ctx: Context, table: Table, name: str, values: Mapping[str, Any]) -> None:
    async with _editing(ctx):
        _set(ctx, table, known(ctx, table, name), values)
    await _announce(ctx)


@asynccontextmanager
async def _editing(ctx: Context) -> AsyncIterator[None]:
    """Locks the file, and takes up what another process saved while we waited."""
    async with saving.locked(ctx.settings.path):
        refresh(ctx)
        yield


def _set(ctx: Context, table: Table, name: str, values: Mapping[str, Any]) -> None:
    from multica_local.config import edit  # only an edit needs it

    if table is PROJECTS and isinstance(values.get("path"), str):
        with about_field("path"):
            usable_directory(ctx.home, ctx.environ, values["path"])
    if table is AGENTS and name in ctx.config.agents and ctx.config.agents[name].found_on_path:
        values = {**values, "found_on_path": None}  # whoever edits an agent wants to hear of its faults
    try:
        _save(ctx, edit.with_entry(_text(ctx, table), table.key, name, values))
    except Invalid as problem:
        if problem.field != "name":  # the others start at the top of the file, and a request's at the entry
            problem.field = (problem.field or "").partition(f"{table.key}.{name}.")[2] or None
        raise


async def remove(ctx: Context, table: Table, typed: str) -> None:
    from multica_local.config import edit

    left_waiting = table is AGENTS and tasks.active_of_agent(ctx.db, typed)  # by one taken out of the file by hand
    name = typed if left_waiting else known(ctx, table, typed)
    if users := _users_of(ctx, table, name):
        raise Conflict(f"The {table.noun} {name} is named by {' and '.join(users)}.", hint="Change that first.")
    async with _editing(ctx):
        if name in getattr(ctx.config, table.key):
            _save(ctx, edit.without_entry(_text(ctx, table), table.key, name))
    await transactions.record(ctx, _forget, table, name)
    await _announce(ctx)


def _users_of(ctx: Context, table: Table, name: str) -> list[str]:
    """The entries, and for a squad the open issues, that keep an entry from being removed."""
    if table is PROJECTS:
        return [f"the autopilot {key}" for key, it in ctx.config.autopilots.items() if it.project == name]
    if table is SQUADS:
        return ctx.config.users_of(name) + issues.open_for(ctx.db, name)
    return ctx.config.users_of(name) if table is AGENTS else []


def _forget(ctx: Context, table: Table, name: str) -> None:
    for task in tasks.active_of_agent(ctx.db, name) if table is AGENTS else ():
        lifecycle.cancel(ctx, task.id, "Its agent was removed.")
    if table is AUTOPILOTS:
        autopilots.forget(ctx, name)


async def _announce(ctx: Context) -> None:
    """Tells listeners of a change that has taken effect, and so can no longer be refused."""
    await transactions.record(ctx, lambda ctx: ctx.db.announce(ConfigChanged()))
    await ctx.db.flusher.flush()


def _text(ctx: Context, table: Table) -> str:
    return ctx.settings.text_with_agents() if table is AGENTS else ctx.settings.text


def _save(ctx: Context, text: str) -> None:
    if not ctx.settings.is_current():
        if ctx.settings.problem:
            raise Conflict(ctx.settings.problem, hint="Mend the file first.")
        raise Conflict(f"{ctx.settings.path} has just changed.", hint="Try again.")
    ctx.settings.save(text)


def _within_reach_of_runs(ctx: Context) -> bool:
    path = ctx.settings.path
    above = [lock for file in (path, path.resolve()) for lock in ancestors(lock_of(os.fspath(file.parent)))]
    projects = (lock_of(project.path) for project in ctx.config.projects.values())
    return any(lock in above for lock in projects) or tasks.locks_ever_held(ctx.db, above)
