"""Reloads and edits of the configuration."""

import logging
import os
from collections.abc import Mapping
from typing import Any

from multica_local.config import edit
from multica_local.config.schema import Agent
from multica_local.model.errors import Conflict, Invalid
from multica_local.model.locks import ancestors
from multica_local.model.shapes import convert
from multica_local.store import tasks
from multica_local.store.database import Change
from multica_local.work.context import Context
from multica_local.work.directories import lock_of
from multica_local.work.finishing import cancel

log = logging.getLogger(__name__)


def refresh(ctx: Context) -> None:
    """Takes up a changed file. One `stat` before each request and claim does the work of a watcher."""
    if not ctx.settings.changed_on_disk():
        return
    if ctx.settings.is_current():
        ctx.settings.problem = None
        return
    if _within_reach_of_runs(ctx):
        ctx.settings.problem = (
            f"{ctx.settings.path} has changed, but it lies in a working directory, where a run could have "
            "changed it. Read it, then run `multica-local config reload`."
        )
        log.warning("%s", ctx.settings.problem)
        return
    try:
        ctx.settings.reload()
    except Invalid as problem:
        log.warning("%s The last good configuration stays in force.", problem)
    ctx.notify([Change("config")])


def reload(ctx: Context) -> None:
    ctx.settings.reload()
    ctx.db.announce(Change("config"))


def create_agent(ctx: Context, name: str, values: Mapping[str, Any]) -> None:
    if name in ctx.config.agents:
        raise Conflict(f"There is already an agent {name}. Change it with `multica-local agent update {name}`.")
    update_agent(ctx, name, values)


def update_agent(ctx: Context, name: str, values: Mapping[str, Any]) -> None:
    """None removes a setting."""
    known = {"provider": ctx.config.agents[name].provider} if name in ctx.config.agents else {}
    convert(known | {key: value for key, value in values.items() if value is not None}, Agent)
    _save(ctx, edit.with_entry(ctx.settings.editable_text(), "agents", name, values))


def remove_agent(ctx: Context, name: str) -> None:
    for task in tasks.active_of_agent(ctx.db, name):
        cancel(ctx, task.id, "Its agent was removed.")
    _save(ctx, edit.without_entry(ctx.settings.editable_text(), "agents", name))


def _save(ctx: Context, text: str) -> None:
    if not ctx.settings.is_current():
        raise Conflict(ctx.settings.problem or f"{ctx.settings.path} has just changed. Try again.")
    ctx.settings.save(text)
    ctx.db.announce(Change("config"))


def _within_reach_of_runs(ctx: Context) -> bool:
    path = ctx.settings.path
    above = [lock for file in (path, path.resolve()) for lock in ancestors(lock_of(os.fspath(file.parent)))]
    projects = (lock_of(project.path) for project in ctx.config.projects.values())
    return any(lock in above for lock in projects) or tasks.locks_ever_held(ctx.db, above)
