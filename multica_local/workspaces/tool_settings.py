"""Keeps a run from widening what a later one may do: runs obey a project's tool settings as the person left them.

The files are read before and after each run. Content that a run wrote gives way to what the person had there, until
the person edits the file or marks the issue done. A worktree takes its settings from the user's checkout, so a change
made there counts once it is merged.
"""

import hashlib
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec
from anyio.to_thread import run_sync

from multica_local.config.home import Home
from multica_local.git.layout import layout_of
from multica_local.git.stamps import FileStamp, is_settled, stamp_of
from multica_local.model.enums import Permissions, WorkspaceKind
from multica_local.model.records import Task
from multica_local.model.tool_settings import Files, SettingsChange, SettingsWatch, ToolSettings, folder_of, patterns
from multica_local.model.workspaces import Workspace
from multica_local.store import tool_settings as stored
from multica_local.work import transactions
from multica_local.work.context import Context

FIRST_NAMES = frozenset(pattern.partition("/")[0] for pattern in patterns())
PATTERNS_BY_FIRST_NAME = {name: [it for it in patterns() if it.partition("/")[0] == name] for name in FIRST_NAMES}
DEEPEST = 4  # levels of sub-folders to look in
DEPENDENCIES = frozenset({"node_modules", "__pycache__", "target", "vendor"})
LARGEST_FILE, MOST_FILES = 4 << 20, 1000  # for each pattern in a folder
MOST_LISTINGS = 2048  # that are remembered, in about a megabyte


class Listing(NamedTuple):
    """What matters of a folder's entries."""

    first_names: tuple[str, ...]  # those with which the path of a setting can begin
    inner: tuple[str, ...]  # the paths of the folders to search


class Folders(NamedTuple):
    """A run's directory, and the user's directory that it stands in for."""

    directory: Path
    origin: Path

    @classmethod
    def of(cls, task: Task, workspace: Workspace) -> "Folders":
        origin = workspace.directory if workspace.kind is WorkspaceKind.WORKTREE else None
        return cls(Path(task.work_dir).resolve(), Path(origin or task.work_dir).resolve())


async def for_run(ctx: Context, task: Task, workspace: Workspace, permissions: Permissions) -> ToolSettings:
    """Gives the settings for a launch. From the run's first launch on, what changes them is the run's work."""
    folders = Folders.of(task, workspace)
    settings = await current(ctx, folders)
    if permissions is not Permissions.READ_ONLY and not stored.watch_of(ctx.db, task.id):
        files = msgspec.msgpack.encode([(os.fsencode(path), content) for path, content in settings.present.items()])
        directory, origin = map(str, folders)
        watch = SettingsWatch(task.id, task.issue_id, directory, origin, permissions is not Permissions.FULL, files)
        await transactions.record(ctx, _begin, watch, settings)
    return settings


async def current(ctx: Context, folders: Folders) -> ToolSettings:
    """Reads the settings that the tool would find, and those to obey. For a worktree these are two folders."""
    directory, origin = folders
    present = await run_sync(_read, directory, ctx.home)
    theirs = present if origin == directory else await run_sync(_read, origin, ctx.home)
    changes = stored.changes(ctx.db)
    for watch in stored.watches(ctx.db):
        for seen, files in {directory: present, origin: theirs}.items():
            changes += _made_during(watch, files, changes, seen)
    approved = {_moved(path, origin, directory): content for path, content in _approved(theirs, changes, origin)}
    # By `origin`, since work that is not merged goes from one worktree to those that build on it.
    unapproved = {
        path: change
        for change in changes
        if _is_near(Path(change.origin), origin)
        and _digest(present.get(path := _moved(Path(change.origin), origin, directory))) == change.written
        and present.get(path) != approved.get(path)
    }
    return ToolSettings(approved, present, unapproved)


async def record_changes(ctx: Context, task_id: int) -> None:
    """Records what a run has changed. Its processes must be gone."""
    if not (watch := stored.watch_of(ctx.db, task_id)):
        return
    directory = Path(watch.directory)
    made = _made_during(watch, await run_sync(_read, directory, ctx.home), stored.changes(ctx.db), directory)
    await transactions.record(ctx, lambda ctx: stored.end_watch(ctx.db, task_id, made))


def _begin(ctx: Context, watch: SettingsWatch, settings: ToolSettings) -> None:
    stored.add_watch(ctx.db, watch)
    # A file that a run deleted is back, so the next to delete it may be the person.
    stored.forget_deletions(ctx.db, map(str, settings.present))


def _approved(files: Files, changes: Iterable[SettingsChange], directory: Path) -> Iterator[tuple[Path, bytes]]:
    """Gives a directory's files, with the person's content in place of any that a run wrote."""
    theirs = {
        path: change.approved
        for change in changes
        if _is_near(path := Path(change.path), directory) and _digest(files.get(path)) == change.written
    }
    return ((path, content) for path, content in {**files, **theirs}.items() if content is not None)


def _made_during(
    watch: SettingsWatch, now: Files, changes: Sequence[SettingsChange], seen: Path
) -> list[SettingsChange]:
    """What a run has changed so far, among the files that were just read for the directory `seen`."""
    directory, origin = Path(watch.directory), Path(watch.origin)
    before = {Path(os.fsdecode(path)): content for path, content in msgspec.msgpack.decode(watch.files)}
    approved = dict(_approved(before, changes, directory))
    return [
        SettingsChange(
            path=str(path),
            origin=str(_moved(path, directory, origin)),
            written=_digest(now.get(path)),
            approved=approved.get(path),
            issue_id=watch.issue_id,
            task_id=watch.task_id,
            confined=watch.confined,
        )
        for path in sorted({*before, *now})
        if _is_near(path, directory)
        and _is_near(path, seen)
        and now.get(path) not in (before.get(path), approved.get(path))
    ]


def _digest(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()


def _moved(path: Path, source: Path, target: Path) -> Path:
    """The same file in another checkout."""
    return Path(os.path.normpath(target / os.path.relpath(path, source)))


def _is_near(path: Path, directory: Path) -> bool:
    """Whether a file is in one of the folders that `_read` reads for this directory."""
    folder = folder_of(path)
    if not folder.is_relative_to(directory):
        return folder in _folders_above(directory)
    return len(below := folder.relative_to(directory).parts) <= DEEPEST and all(map(_is_searched, below))


def _is_searched(name: str) -> bool:
    return not name.startswith(".") and name not in DEPENDENCIES and name.isprintable()


def _folders_above(directory: Path) -> list[Path]:
    layout = layout_of(directory)
    return [folder for folder in directory.parents if layout and folder.is_relative_to(layout.top)]


def _read(directory: Path, home: Home) -> Files:
    """Reads the settings in a directory, in its sub-folders, and in the folders above it in its checkout."""
    files: dict[Path, bytes] = {}
    waiting = [*((str(folder), DEEPEST) for folder in _folders_above(directory)), (str(directory), 0)]
    ours = str(home.root)
    while waiting:
        folder, depth = waiting.pop()
        with suppress(OSError):
            # The directory itself is always listed, since a few file systems do not date a folder's changes.
            first_names, inner = _recall_listing(folder) if depth else _list(folder)
            waiting += [(path, depth + 1) for path in inner if depth < DEEPEST and path != ours]
            for pattern in (pattern for name in first_names for pattern in PATTERNS_BY_FIRST_NAME[name]):
                files |= dict(_contents(islice(Path(folder).glob(pattern), MOST_FILES), home))
    return files


def _list(folder: str) -> Listing:
    with os.scandir(folder) as found:
        entries = list(found)
    return Listing(
        tuple(name for entry in entries if (name := entry.name.lower()) in FIRST_NAMES),
        tuple(entry.path for entry in entries if entry.is_dir(follow_symlinks=False) and _is_searched(entry.name)),
    )


def _recall_listing(folder: str) -> Listing:
    """Lists a folder, unless it is as it was last time. No run can set back its time of change."""
    now_ns, found = time.time_ns(), os.stat(folder)
    stamp = stamp_of(found)
    return _listing_at(folder, found.st_dev, found.st_ino, stamp) if is_settled(stamp, now_ns) else _list(folder)


@lru_cache(maxsize=MOST_LISTINGS)
def _listing_at(folder: str, _device: int, _inode: int, _stamp: FileStamp) -> Listing:
    return _list(folder)


def _contents(paths: Iterable[Path], home: Home) -> Iterator[tuple[Path, bytes]]:
    """Reads those that are ordinary files. One may be a link, but not to our own files, which a copy would expose."""
    for path in paths:
        with suppress(OSError):
            real = Path(os.path.realpath(path))
            is_ours = real.is_relative_to(home.root) and not real.is_relative_to(home.work)
            if str(path).isprintable() and real.is_file() and not is_ours:
                with open(os.open(real, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                    yield path, file.read(LARGEST_FILE)
