"""`gc`: clears what is old and can be done without. It works in small steps, so that runs and requests go on."""

import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import anyio.lowlevel
import anyio.to_thread
from msgspec import Struct

from multica_local.confinement.caches import folder_of
from multica_local.evals import grading_places
from multica_local.model.durations import Duration
from multica_local.model.errors import Invalid, NotFound, quote
from multica_local.model.ids import FIRING, ISSUE
from multica_local.model.validation import Schema
from multica_local.process.temporary import remove_folder
from multica_local.store import attachments, check_results, garbage, issues, merge_queue
from multica_local.store.disk_use import size_of
from multica_local.upkeep import replaced_commits, unused_workspaces
from multica_local.upkeep.restore import STAGING
from multica_local.work import transactions
from multica_local.work.context import Context
from multica_local.work.directories import project_of
from multica_local.workspaces.snapshots import SPARE

TASKS_AT_ONCE = 1000
UPLOAD_LIFE = 86_400
CACHE = re.compile(r"[0-9a-f]{16}")
TOOL_HOME = re.compile(r"([A-Z]+-[0-9]+)[.-]")
DISCARDED = ".discarded-"


class Cleaning(Schema, frozen=True):
    older_than: str = "30d"
    dry_run: bool = False
    deleted_diffs: bool = False


class Leftover(Struct):
    path: str
    bytes: int


class Cleaned(Struct, kw_only=True):
    dry_run: bool
    transcripts: int
    transcript_bytes: int
    leftovers: list[Leftover]
    replaced_refs: int  # under refs/multica-local/replaced/, in the user's repositories
    worktrees_with_work: list[str]  # the folders of closed issues that stay, since only `issue discard` drops work
    kept_diff_bytes: int  # what `deleted_diffs` would add
    kept_file_bytes: int  # in `kept/`, which may have the only copy of a file, and so is never cleared


async def clean(ctx: Context, asked: Cleaning) -> Cleaned:
    before = ctx.clock.now() - _age(asked.older_than)
    # Files first: on a full disk, the database needs room before it can give any back.
    # A deleted issue's run can still be undone, and its diff may have the only copy of what that run overwrote.
    diffs = list(_diffs_of_deleted_issues(ctx, before))
    going, kept = (diffs, []) if asked.deleted_diffs else ([], diffs)
    leftovers = await _clear_folders([*_unused_folders(ctx, before), *going], asked.dry_run)
    leftovers += await _clear_attachments(ctx, asked.dry_run)
    sizes, with_work = await unused_workspaces.clear(ctx, before, asked.dry_run)
    leftovers += [Leftover(str(path), size) for path, size in sizes.items()]
    count = size = last = 0
    while old := garbage.finished_before(ctx.db, before, last, TASKS_AT_ONCE):
        lengths = [(task_id, length) for task_id, length in old if length]
        for task_ids, seq in _steps(lengths):
            size += await _clear_transcripts(ctx, task_ids, seq, asked.dry_run)
        count, last = count + len(lengths), old[-1][0]
        await anyio.lowlevel.checkpoint()
    if not asked.dry_run:
        await transactions.commit(ctx, lambda ctx: check_results.forget_passes(ctx.db, before))
        await transactions.commit(ctx, lambda ctx: merge_queue.forget_ended(ctx.db, before))
        while await transactions.commit(ctx, lambda ctx: garbage.release_pages(ctx.db)):
            pass
        ctx.db.empty_log()
    return Cleaned(
        dry_run=asked.dry_run,
        transcripts=count,
        transcript_bytes=size,
        leftovers=leftovers,
        replaced_refs=await replaced_commits.clear(ctx, before, asked.dry_run),
        worktrees_with_work=[*map(str, with_work)],
        kept_diff_bytes=await anyio.to_thread.run_sync(size_of, *kept),
        kept_file_bytes=await anyio.to_thread.run_sync(size_of, *ctx.home.kept.glob("*")),
    )


def _age(typed: str) -> float:
    try:
        age = Duration.parse(typed)
    except ValueError as error:
        raise Invalid.at("older_than", error) from None
    if not age and "0" not in typed:  # "never" is 0 as a limit, but here 0 clears the most
        raise Invalid.at("older_than", f"{quote(typed)} is not an age.", hint='Write it like "30d", or 0 for all.')
    return age


def _steps(lengths: list[tuple[int, int]]) -> Iterator[tuple[list[int], int]]:
    """Splits the clearing of transcripts into steps: some tasks, and the message after which to clear them.

    Short transcripts go together. A long one goes from its end, since readers count on numbers with no gap.
    """
    together, rows, most = [], 0, garbage.ROWS_AT_ONCE
    for task_id, length in lengths:
        for seq in reversed(range(most, length, most)):
            yield [task_id], seq
        together.append(task_id)
        if (rows := rows + length) >= most:
            yield together, 0
            together, rows = [], 0
    if together:
        yield together, 0


async def _clear_transcripts(ctx: Context, task_ids: list[int], seq: int, dry_run: bool) -> int:
    size = garbage.transcript_size(ctx.db, task_ids, seq)
    if not dry_run:
        await transactions.commit(ctx, lambda ctx: garbage.clear_transcripts(ctx.db, task_ids, seq))
    await anyio.lowlevel.checkpoint()
    return size


async def _clear_attachments(ctx: Context, dry_run: bool) -> list[Leftover]:
    """Clears the files of deleted issues, and uploads that nothing took. A newer one may be about to be attached."""
    before = ctx.clock.now() - UPLOAD_LIFE
    if not dry_run:
        await transactions.commit(ctx, lambda ctx: attachments.delete_unplaced(ctx.db, before))
    used = {file.partition("/")[0] for file in attachments.files(ctx.db, before)}
    unused = (path for path in _folders(ctx.home.attachments, "*") if path.name not in used)
    return await _clear_folders([path for path in unused if path.stat().st_mtime <= before], dry_run)


async def _clear_folders(folders: list[Path], dry_run: bool) -> list[Leftover]:
    # Chosen and moved aside with no await between, so that no run can start in one meanwhile.
    found = {path: path if dry_run else _set_aside(path) for path in folders}
    cleared = []
    for path, aside in found.items():
        cleared.append(Leftover(str(path), await anyio.to_thread.run_sync(size_of, aside)))
        if not dry_run:
            await remove_folder(str(aside))
    return cleared


def _set_aside(path: Path) -> Path:
    aside = path.with_name(f"{path.name[:40]}{DISCARDED}{secrets.token_hex(6)}")
    with suppress(FileNotFoundError):  # the server has just removed it
        path.rename(aside)
    return aside


def _unused_folders(ctx: Context, before: float) -> Iterator[Path]:
    """Finds the folders to remove, among those with names of our own making.

    Of `work/`, it takes only the empty ones that `run_only` firings leave, and those of grading.
    """
    home, used = ctx.home, garbage.places_in_use(ctx.db, before)
    directories = {directory for _, directory in used}
    projects = filter(None, (project_of(ctx.config, None, directory) for directory in directories))
    caches = {folder_of(home, directory).name for directory in (*directories, *(each.path for each in projects))}
    caches |= {folder_of(home, key).name for key in grading_places.cache_keys_in_use(ctx)}
    sessions = {*garbage.open_issues(ctx.db), *(issue_id for issue_id, _ in used)}
    for path in _folders(home.cache, "*"):
        if DISCARDED in path.name or (CACHE.fullmatch(path.name) and path.name not in caches):
            yield path
    for path in _folders(home.tools, "*/*"):
        owner = TOOL_HOME.match(path.name)
        if DISCARDED in path.name or (owner and owner[1] not in sessions):
            yield path
    for path in _folders(home.work, f"{FIRING.prefix}-*"):
        if path.name not in sessions and not any(path.iterdir()):
            yield path
    yield from grading_places.left_by_a_crash(ctx)
    yield from _folders(home.snapshots, f"{SPARE}*")
    yield from _folders(home.backups, f"{STAGING}*")
    yield from _folders(home.diffs, f"*{DISCARDED}*")


def _diffs_of_deleted_issues(ctx: Context, before: float) -> Iterator[Path]:
    recent = {issue_id for issue_id, _ in garbage.places_in_use(ctx.db, before)}
    for path in _folders(ctx.home.diffs, f"{ISSUE.prefix}-*"):
        with suppress(NotFound):
            if (issue_id := ISSUE.canonical(path.name)) not in recent and not issues.find(ctx.db, issue_id):
                yield path


def _folders(top: Path, pattern: str) -> list[Path]:
    """Lists the matching folders that are really inside `top`, and not reached through a link."""
    real = top.resolve()
    return sorted(path for path in real.glob(pattern) if path.is_dir() and path.resolve() == path)
