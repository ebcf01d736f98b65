"""Prepares skills for a run, and adds, updates and removes them.

An agent's entry is one item of its `skills`: an added skill's name, or a source. Each stands for one cache entry.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar
from weakref import WeakValueDictionary

import anyio
import anyio.to_thread
from msgspec.structs import replace

from multica_local.clock import Clock
from multica_local.config.skill_sources import ARCHIVES, Source, is_name, parse_source
from multica_local.model.errors import Conflict, Invalid, NotFound, Problem, did_you_mean, quote
from multica_local.model.text import clip
from multica_local.skills.cache import CacheEntry, SkillCache
from multica_local.skills.discovery import Found, FoundSkill, find_skills
from multica_local.skills.document import as_name
from multica_local.skills.fetch import Fetched, Fetcher
from multica_local.skills.source_files import File, files_of

MOST_NOTED = 50  # of the things that are left out of a source
T = TypeVar("T")
Skills = dict[str, FoundSkill]
Plan = Callable[[Found], Iterable[tuple[Path, Skills | Problem]]]
"""Chooses, from the skills in a source, those for each cache entry, under the names that they get, or says why not."""

_fetch_locks: WeakValueDictionary[Path, anyio.Lock] = WeakValueDictionary()


class Skill(NamedTuple):
    folder: Path
    description: str
    has_hooks: bool


class Stored(NamedTuple):
    entries: list[CacheEntry]
    failures: dict[Path, Problem]  # by the entry that could not be stored


class Library:
    def __init__(self, folder: Path, clock: Clock) -> None:
        self._cache, self._clock = SkillCache(folder), clock

    async def cached_entries(self) -> list[CacheEntry]:
        return await _in_thread(self._cache.all)

    async def entries_with(self, typed: str) -> list[CacheEntry]:
        """Returns the cache entries that hold a skill of this name, the added one first."""
        everything = await self.cached_entries()
        if found := [cached for cached in everything if as_name(typed) in cached.manifest.descriptions]:
            return found
        raise _unknown(typed, [name for cached in everything for name in cached.manifest.descriptions])

    def is_named(self, cached: CacheEntry, entries: Sequence[str]) -> bool:
        """Whether one of an agent's entries stands for this cache entry."""
        return cached.path in map(self._cache_path, entries)

    def missing(self, entries: Sequence[str]) -> Iterator[Problem]:
        """Yields a problem for each of an agent's entries that names nothing. It fetches and reads no source."""
        for entry in entries:
            with suppress(OSError):  # the run says what cannot be read
                if problem := self._why_missing(entry):
                    yield problem

    async def with_hooks(self, entries: Sequence[str]) -> list[str]:
        """Names the skills that have hooks, among those of an agent's entries that need no fetch."""

        def read() -> list[str]:
            found = filter(None, (self._cache.read(self._cache_path(entry)) for entry in entries))
            return [name for cached in found for name in cached.manifest.with_hooks if _is_up_to_date(cached)]

        return await _in_thread(read)

    async def prepare(self, entries: Sequence[str], fetcher: Fetcher) -> dict[str, Skill]:
        """Brings the skills that an agent's entries stand for into the cache, and returns them by name."""
        skills: dict[str, Skill] = {}
        holders: dict[str, str] = {}
        for place, entry in {self._cache_path(entry): entry for entry in entries}.items():
            async with _fetch_locks.setdefault(place, anyio.Lock()):  # runs that start together share one fetch
                cached = await self._current(place, entry, fetcher)
            for name, description in cached.manifest.descriptions.items():
                if holders.setdefault(name, entry) != entry:
                    fix = "Drop one, or add it under another name: on the Skills page, or with `skill add --name`."
                    raise Conflict(f"Both {holders[name]} and {entry} give a skill called {name}.", hint=fix)
                skills[name] = Skill(cached.folder(name), description, name in cached.manifest.with_hooks)
        return skills

    async def add(self, source: Source, name: str | None, fetcher: Fetcher) -> list[CacheEntry]:
        """Adds a source's skills to the cache. `name` renames a source's only skill, or picks one of several."""
        if name is not None and not (is_name(name) and as_name(name) == name.lower()):
            raise Invalid(f"{quote(name)} cannot name a skill.", "name", hint="Use up to 64 letters, digits, - and _.")

        def plan(found: Found) -> Iterator[tuple[Path, Skills | Problem]]:
            chosen = found.skills
            if name:
                is_alone = len(chosen) == 1 and not found.problems
                chosen = {as_name(name): chosen.popitem()[1] if is_alone else _pick(found, as_name(name), source)}
                found.problems.clear()  # the rest of the source was not asked for
            for new_name, skill in chosen.items():
                place = self._cache.path_for_name(new_name)
                if (taken := self._cache.read(place)) and taken.manifest.source != source:
                    fix = f"Rename the new one, or remove the old on the Skills page or with `skill remove {new_name}`."
                    yield (
                        place,
                        Conflict(f"There is already a skill {new_name}, from {taken.manifest.source}.", hint=fix),
                    )
                else:
                    yield place, {new_name: skill}

        return (await self._fetch_and_store(source, fetcher, plan)).entries

    async def update(self, source: Source, cached_entries: Sequence[CacheEntry], fetcher: Fetcher) -> Stored:
        """Fetches the source again, and renews these cache entries, which all come from it."""

        def plan(found: Found) -> Iterator[tuple[Path, Skills | Problem]]:
            for cached in (self._cache.read(cached.path) for cached in cached_entries):
                if cached and cached.manifest.source == source:  # or it was removed during the fetch
                    own = cached.manifest.added_from
                    try:
                        yield cached.path, {cached.listed_as: _pick(found, own, source)} if own else found.skills
                    except Invalid as problem:
                        yield cached.path, problem

        return await self._fetch_and_store(source, fetcher, plan)

    async def remove(self, cached: CacheEntry) -> None:
        def unpublish() -> None:
            with self._cache.writing(self._clock.now()):
                self._cache.unpublish(cached)

        await _in_thread(unpublish)

    def _cache_path(self, entry: str) -> Path:
        if is_name(entry):
            return self._cache.path_for_name(as_name(entry))
        return self._cache.path_for_source(_source_of(entry))

    def _not_added(self, name: str) -> NotFound:
        return _unknown(name, [cached.listed_as for cached in self._cache.all() if cached.manifest.added_from])

    def _why_missing(self, entry: str) -> Problem | None:
        cached = self._cache.read(self._cache_path(entry))
        if is_name(entry):
            return None if cached else self._not_added(entry)
        source = _source_of(entry)
        if source.kind != "path" or Path(source.location).exists() or (cached and _is_up_to_date(cached)):
            return None
        return NotFound(f"The skill {source} does not exist.", hint="Mend the path in the agent's `skills`.")

    async def _current(self, place: Path, entry: str, fetcher: Fetcher) -> CacheEntry:
        """Gives the cache entry for one of an agent's entries, after fetching it if it is missing or out of date."""
        if cached := await _in_thread(self._cache.read, place):
            if await _in_thread(_is_up_to_date, cached):
                return cached
            if renewed := (await self.update(cached.manifest.source, [cached], fetcher)).entries:
                return renewed[0]
        if is_name(entry):
            raise await _in_thread(self._not_added, entry)
        stored = await self._fetch_and_store(_source_of(entry), fetcher, lambda found: [(place, found.skills)])
        return stored.entries[0]

    async def _fetch_and_store(self, source: Source, fetcher: Fetcher, plan: Plan) -> Stored:
        async with fetcher.fetch(source) as fetched:
            return await _in_thread(self._store, fetched, plan)

    def _store(self, fetched: Fetched, plan: Plan) -> Stored:
        """Copies the fetched skills into the cache. An entry that fails holds up no other; if all fail, it raises."""
        now, stored = self._clock.now(), Stored([], {})
        with files_of(fetched.path, str(fetched.source)) as files, self._cache.writing(now):
            found, stamp, drafts = find_skills(files, fetched.source), _stamp(files), []
            for place, skills in plan(found):
                try:
                    if isinstance(skills, Problem):
                        raise skills
                    drafts.append(self._cache.draft(place, skills, fetched, stamp, now))
                except Problem as problem:
                    stored.failures[place] = problem
            if stored.failures and not drafts:
                raise next(iter(stored.failures.values()))
            notes = _notes([*found.problems, *stored.failures.values()])
            for draft in drafts:
                stored.entries.append(CacheEntry(draft.path, replace(draft.manifest, left_out=notes)))
                self._cache.publish(stored.entries[-1])
        return stored


def _notes(problems: Sequence[Problem]) -> tuple[str, ...]:
    notes = [problem.to_json()["error"] or "" for problem in problems[:MOST_NOTED]]
    return (*notes, f"And {len(problems) - MOST_NOTED:,} more.") if problems[MOST_NOTED:] else tuple(notes)


def _is_up_to_date(cached: CacheEntry) -> bool:
    """Tells whether the entry can be used as it is.

    A fetched source serves until it is updated, and a local one until its files change.
    """
    source, path = cached.manifest.source, Path(cached.manifest.source.location)
    if not cached.is_whole():
        return False
    if source.kind != "path":
        return True
    if not path.exists():  # a download that was cleared away, unless the agent itself names the folder
        return bool(cached.manifest.added_from) or path.suffix.lower() in ARCHIVES
    with files_of(path, str(source)) as files:
        return _stamp(files) == cached.manifest.stamp


def _stamp(files: Sequence[File]) -> str:
    return hashlib.sha256(ascii([(file.path, file.executable, file.stamp) for file in files]).encode()).hexdigest()


def _pick(found: Found, name: str, source: Source) -> FoundSkill:
    if name not in found.skills:
        names = clip(", ".join(found.skills), 600)
        causes = [f"{source} has no skill {quote(name)}.", *(f"Left out: {it.cause}" for it in found.problems[:3])]
        raise Invalid(" ".join(causes), hint=f"Add one of those that it has: {names}.")
    return found.skills[name]


def _source_of(entry: str) -> Source:
    return parse_source(entry, Path("/"))  # the configuration has made its paths absolute


def _unknown(typed: str, names: Sequence[str]) -> NotFound:
    nearest = f"{did_you_mean(typed, names)} " if names else ""
    fix = "The Skills page or `multica-local skill add SOURCE` adds one, and a folder is written ./NAME."
    return NotFound(f"There is no skill {quote(typed)}.", hint=f"{nearest}{fix}")


async def _in_thread(work: Callable[..., T], *args: object) -> T:
    try:
        return await anyio.to_thread.run_sync(work, *args)
    except OSError as error:
        fix = "Check its permissions, and that the disk has room."
        raise Invalid(f"Cannot read or write {error.filename or 'a skill'}: {error.strerror}.", hint=fix) from None
