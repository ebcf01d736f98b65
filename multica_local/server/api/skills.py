"""Routes that list, add, update and remove skills."""

from collections.abc import Iterable
from contextlib import nullcontext
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Struct

from multica_local.config.skill_sources import Source, parse_source
from multica_local.model.errors import Conflict, Problem, about_field
from multica_local.model.events import SkillsChanged
from multica_local.model.times import as_datetime
from multica_local.model.validation import Schema, about
from multica_local.runtime.skills import own_fetcher
from multica_local.server.routing import Call, Routes
from multica_local.skills.cache import CacheEntry
from multica_local.skills.library import Library
from multica_local.work import transactions
from multica_local.work.context import Context
from multica_local.work.requests import Name

route = Routes()


class SkillView(Struct, kw_only=True):
    name: str
    description: str
    source: str
    commit: str | None
    added: Annotated[bool, about("False if it is here because an agent named its source.")]
    path: str
    fetched_at: datetime
    agents: list[str]
    left_out: Annotated[tuple[str, ...], about("Why other things in its source were not taken.")]


class NewSkill(Schema, frozen=True):
    source: Annotated[str, about("A folder, a zip or a URL. A relative path starts at multica.toml.")]
    name: Annotated[Name | None, about("Renames a source's only skill, or picks one of several.")] = None


class Selection(Schema, frozen=True):
    name: Annotated[Name | None, about("With none, every skill is updated.")] = None


class Update(Struct):
    name: str
    source: str
    result: Literal["updated", "unchanged", "failed"]
    error: str | None = None


def skill_views(ctx: Context, entries: Iterable[CacheEntry]) -> list[SkillView]:
    return [
        SkillView(
            name=name,
            description=description,
            source=str(cached.manifest.source),
            commit=cached.manifest.commit,
            added=bool(cached.manifest.added_from),
            path=str(cached.folder(name)),
            fetched_at=as_datetime(cached.manifest.fetched_at),
            agents=_users(ctx, cached),
            left_out=cached.manifest.left_out,
        )
        for cached in entries
        for name, description in cached.manifest.descriptions.items()
    ]


@route("GET", "/api/skills")
async def list_skills(call: Call) -> list[SkillView]:
    """List the skills that were added, then those fetched for agents that name a source."""
    return skill_views(call.ctx, await _library(call.ctx).cached_entries())


@route("POST", "/api/skills", 201)
async def add_skills(call: Call, body: NewSkill) -> list[SkillView]:
    """Fetch a source, and add its skills. One that cannot be added is named in the `left_out` of the others."""
    ctx = call.ctx
    with nullcontext() if body.name else about_field("source"):  # with a name, either may be wrong
        source = parse_source(body.source, ctx.settings.path.parent)
        async with own_fetcher(ctx, source) as fetcher:
            added = await _library(ctx).add(source, body.name, fetcher)
    await _announce(ctx)
    return skill_views(ctx, added)


@route("PUT", "/api/skills")
async def update_skills(call: Call, body: Selection) -> list[Update]:
    """Fetch skills again. One that fails keeps its copy, and does not hold up the others."""
    library = _library(call.ctx)
    by_source: dict[Source, list[CacheEntry]] = {}
    for cached in await (library.cached_entries() if body.name is None else library.entries_with(body.name)):
        by_source.setdefault(cached.manifest.source, []).append(cached)
    updates = [each for source, entries in by_source.items() for each in await _update(call.ctx, source, entries)]
    await _announce(call.ctx)
    return updates


@route("DELETE", "/api/skills/{name}", 204)
async def remove_skill(call: Call, name: str) -> None:
    """Remove the copy of a skill that no agent names. Its source is not touched."""
    library = _library(call.ctx)
    cached = (await library.entries_with(name))[0]
    if users := _users(call.ctx, cached):
        fix = f"Take {cached.listed_as!r} out of `skills` first, on the Agents page or in {call.ctx.settings.path}."
        raise Conflict(f"The skill {name} is used by {', '.join(users)}.", hint=fix)
    await library.remove(cached)
    await _announce(call.ctx)


async def _announce(ctx: Context) -> None:
    await transactions.record(ctx, lambda ctx: ctx.db.announce(SkillsChanged()))


async def _update(ctx: Context, source: Source, entries: list[CacheEntry]) -> list[Update]:
    try:
        async with own_fetcher(ctx, source) as fetcher:
            renewed, failures = await _library(ctx).update(source, entries, fetcher)
    except Problem as problem:
        return [Update(view.name, view.source, "failed", str(problem)) for view in skill_views(ctx, entries)]
    before = {cached.path: cached.manifest.digest for cached in entries}
    done = [
        Update(name, str(source), "unchanged" if cached.manifest.digest == before[cached.path] else "updated")
        for cached in renewed
        for name in cached.manifest.descriptions
    ]
    failed = [
        Update(name, str(source), "failed", str(failures[cached.path]))
        for cached in entries
        if cached.path in failures
        for name in cached.manifest.descriptions
    ]
    return done + failed


def _users(ctx: Context, cached: CacheEntry) -> list[str]:
    library = _library(ctx)
    return [name for name, agent in ctx.config.agents.items() if library.is_named(cached, agent.skills)]


def _library(ctx: Context) -> Library:
    return Library(ctx.home.skills, ctx.clock)
