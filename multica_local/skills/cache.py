"""The skill cache on disk: an entry for each added skill, and one for each source that an agent names itself.

An entry holds versions, which never change, and a manifest that names the current one. Replacing the manifest is the
only step that readers can see, so a crash leaves the old version or the new.
"""

import fcntl
import hashlib
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree
from typing import NamedTuple

import msgspec
from msgspec import Struct

from multica_local.config.atomic_files import replace_file
from multica_local.config.skill_sources import Source
from multica_local.skills.discovery import FoundSkill
from multica_local.skills.document import FILE_NAME
from multica_local.skills.fetch import Fetched

MANIFEST = "record.json"
KEEP_REPLACED = 24 * 3600  # for the runs that started with it


class Manifest(Struct, frozen=True, kw_only=True):
    source: Source
    added_from: str | None  # an added skill's name in its source
    descriptions: dict[str, str]  # by name
    with_hooks: list[str]
    version: str
    replaced: dict[str, float]  # earlier versions, and when
    commit: str | None
    stamp: str  # of the source's files
    digest: str  # of the copies
    fetched_at: float
    left_out: tuple[str, ...] = ()  # why other things in the source were not taken


class CacheEntry(NamedTuple):
    path: Path
    manifest: Manifest

    def folder(self, name: str) -> Path:
        return self.path / self.manifest.version / name

    def is_whole(self) -> bool:
        return all((self.folder(name) / FILE_NAME).is_file() for name in self.manifest.descriptions)

    @property
    def listed_as(self) -> str:
        """The text by which an agent's `skills` names this cache entry."""
        return self.path.name if self.manifest.added_from else str(self.manifest.source)


class SkillCache:
    """Reads and writes the cache's entries. Every method blocks on the disk."""

    def __init__(self, folder: Path) -> None:
        self._root = folder / ".copies"  # the rest of the folder is the user's

    def path_for_name(self, name: str) -> Path:
        return self._root / name

    def path_for_source(self, source: Source) -> Path:
        return self._root / f"@{hashlib.sha256(str(source).encode()).hexdigest()[:16]}"

    def read(self, path: Path) -> CacheEntry | None:
        try:
            return CacheEntry(path, msgspec.json.decode((path / MANIFEST).read_bytes(), type=Manifest))
        except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
            return None

    def all(self) -> list[CacheEntry]:
        """Lists the entries, with the added skills first."""
        found = filter(None, map(self.read, self._root.glob("*")))
        return sorted(found, key=lambda cached: (not cached.manifest.added_from, cached.listed_as))

    @contextmanager
    def writing(self, now: float) -> Iterator[None]:
        """Locks out other writers, a dry run's process included, and then clears what any left unfinished."""
        self._root.mkdir(parents=True, exist_ok=True)
        lock = os.open(self._root, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                yield
            finally:
                self._remove_stale(now)
        finally:
            os.close(lock)

    def draft(
        self, path: Path, skills: Mapping[str, FoundSkill], fetched: Fetched, stamp: str, now: float
    ) -> CacheEntry:
        """Copies the skills, under these names, into a new version of an entry. Nobody sees it before `publish`."""
        version, earlier = secrets.token_hex(4), self.read(path)
        digests = "".join(found.copy(path / version / name) for name, found in skills.items())
        manifest = Manifest(
            source=fetched.source,
            added_from=skills[path.name].document.name if path.name in skills else None,
            descriptions={name: found.document.description for name, found in skills.items()},
            with_hooks=[name for name, found in skills.items() if found.document.has_hooks],
            version=version,
            replaced=_still_kept(earlier.manifest, now) | {earlier.manifest.version: now} if earlier else {},
            commit=fetched.commit,
            stamp=stamp,
            digest=hashlib.sha256(digests.encode()).hexdigest(),
            fetched_at=now,
        )
        return CacheEntry(path, manifest)

    def publish(self, cached: CacheEntry) -> None:
        replace_file(cached.path / MANIFEST, msgspec.json.encode(cached.manifest).decode())

    def unpublish(self, cached: CacheEntry) -> None:
        (cached.path / MANIFEST).unlink(missing_ok=True)

    def _remove_stale(self, now: float) -> None:
        """Removes each entry that has no manifest, and each version that its manifest no longer keeps."""
        for path in self._root.iterdir():
            if cached := self.read(path):
                kept = {MANIFEST, cached.manifest.version, *_still_kept(cached.manifest, now)}
                for name in set(os.listdir(path)) - kept:
                    rmtree(path / name, ignore_errors=True)
            else:
                rmtree(path, ignore_errors=True)


def _still_kept(manifest: Manifest, now: float) -> dict[str, float]:
    return {version: when for version, when in manifest.replaced.items() if now - when < KEEP_REPLACED}
