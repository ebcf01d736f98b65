"""Moves a checked-out branch forward: its files, its index and its ref, as one step.

Git does the checkout itself, with its filters and sparse rules, but into an empty folder and a copy of the index.
The index is locked meanwhile, as for any git command. The ref decides: until it has moved, all is rolled back.
"""

import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from multica_local.git import checkout_write
from multica_local.git.checkout_write import CheckoutWrite, stamp_of
from multica_local.git.command import Git, joined, shown
from multica_local.git.index import MOST_NAMED, pathspecs
from multica_local.git.layout import Layout
from multica_local.git.repository import HEADS, CheckoutBusy, Repository, branch_of, refuse_if_busy
from multica_local.git.scratch_repository import LINK, SUBMODULE, Changes, Entry, pair_of
from multica_local.git.write_journal import FOLDER, FastForward, Stamp
from multica_local.model.errors import Conflict
from multica_local.model.text import first_few

LOCK_TRIES, LOCK_PAUSE = 20, 0.05  # an editor's `git status` holds the index for a moment
TREE = "040000"
PLAIN, UNMERGED = "H", "M"  # tags of `ls-files -v`

Listed = dict[str, tuple[str, Entry]]


class InTheWay(Conflict):
    """The user has uncommitted changes where the move would write."""


async def carry_out(repository: Repository, checkout: Layout, write: CheckoutWrite, move: FastForward) -> None:
    """Takes every step up to the ref's. Whether or not it raises, `settle` comes next."""
    git, index = await repository.inside(checkout), write.stage / "index"
    await _lock_index(checkout, write)
    refuse_if_busy(checkout)
    if await branch_of(git) != move.branch:
        raise Conflict(f"Nothing was merged, because {checkout.top} has left {move.branch}.", hint="Merge again.")
    changes, new_folders = await _changes(git, move)
    if len(changes) <= MOST_NAMED:  # threads to look at every file would cost more than these few
        git = git.with_settings({"core.preloadIndex": "false"})
    replaced = await run_sync(_files_at, checkout.top, changes)
    listed = await _listed(git, [*changes, *new_folders])
    _refuse(checkout, await _uncommitted(git, changes, new_folders, listed, replaced))

    await run_sync(_copy_index, checkout, write)
    git = git.with_variables(GIT_INDEX_FILE=index)
    if (checkout.own / "info/sparse-checkout").exists() or any(tag != PLAIN for tag, _ in listed.values()):
        await _check_out_sparsely(git, write, move)
    else:
        await _check_out(git, write, changes, len(move.new))
    await run_sync(_plan, checkout, write, changes, replaced)
    await run_sync(write.swap)
    if written := [step.path for step in write.journal.steps if step.new not in (None, FOLDER)]:
        await git.run("add", "--refresh", "--sparse", "--", *(pathspecs(written) or ["."]))
    updates = joined([f"update {HEADS}{move.branch}", move.new, move.old, "update ORIG_HEAD", move.old, ""])
    with anyio.CancelScope(shield=True):  # a git that is ended here would leave the ref locked
        await git.run("update-ref", "-m", "multica-local", "-z", "--stdin", stdin=updates)


async def settle(
    repository: Repository, checkout: Layout, write: CheckoutWrite, move: FastForward, moved: bool
) -> list[str]:
    """Brings the index after a ref that has moved, or else the files back. Gives what `roll_back` does.

    After a crash the user may have removed our lock, and used git. What they staged or committed then stays.
    """
    lock, index, stranded = checkout.own / "index.lock", write.stage / "index", []
    git, locked = await repository.inside(checkout), checkout_write.holds_lock(lock, write.stage)
    try:
        if not moved:
            theirs = await _staged_since(git, move.old) if write.journal.steps and not locked else ()
            stranded = await run_sync(write.roll_back, theirs)
        elif index.exists() and locked:
            index.replace(checkout.own / "index")
        elif index.exists() and await git.line("rev-parse", "HEAD") == move.new:
            await _catch_up(git, move)
    finally:
        if locked:
            lock.unlink()
    return stranded


async def _lock_index(checkout: Layout, write: CheckoutWrite) -> None:
    lock = checkout.own / "index.lock"
    for _ in range(LOCK_TRIES):
        if checkout_write.take_lock(lock, write.stage):
            return
        await anyio.sleep(LOCK_PAUSE)
    fix = f"Let it finish first. If none is running, delete {lock}."
    raise CheckoutBusy(f"Another git is at work in {checkout.top}.", lock, hint=fix)


def _files_at(top: Path, changes: Changes) -> dict[str, Stamp]:
    """Gives the stamps of the tracked files that are to change."""
    found = {path: stamp_of(top, path) for path, (old, _) in changes.items() if old and old.mode != SUBMODULE}
    return {path: stamp for path, stamp in found.items() if stamp and stamp != FOLDER}


async def _changes(git: Git, move: FastForward) -> tuple[Changes, set[str]]:
    """Gives the files that differ between the two commits, and the folders that only the new one has."""
    fields = await git.fields(
        "diff-tree", "-r", "-t", "-z", "--no-renames", "--ignore-submodules=none", move.old, move.new
    )
    changes, new_folders = Changes(), set()
    for pair, path in zip(map(pair_of, fields[::2]), fields[1::2], strict=True):
        if not any(entry and entry.mode == TREE for entry in pair):
            changes[path] = pair
        elif pair.old is None:
            new_folders.add(path)
    return changes, new_folders


async def _listed(git: Git, paths: Collection[str]) -> Listed:
    """Reads the index's entries at and under these paths."""
    found, wanted = Listed(), set(paths)
    for line in await git.fields("ls-files", "-z", "-v", "--stage", "--", *pathspecs(paths)):
        facts, _, path = line.partition("\t")
        if _is_within(path, wanted):
            tag, mode, object_id, _ = facts.split()
            found[path] = (tag, Entry(mode, object_id))
    return found


def _is_within(path: str, places: Collection[str]) -> bool:
    while path and path not in places:
        path = path.rpartition("/")[0]
    return bool(path)


async def _uncommitted(
    git: Git, changes: Changes, new_folders: Collection[str], listed: Listed, present: Collection[str]
) -> list[str]:
    """Lists the paths where the merge would meet an entry, or a tracked file, that is not as the old commit has it."""
    dirty = {path for path in listed if path not in changes and (path in new_folders or _is_within(path, changes))}
    for path, (old, _) in changes.items():
        tag, entry = listed.get(path, (PLAIN, None))
        is_unwatched = tag != PLAIN and path in present  # marked skip-worktree or assume-unchanged
        if (
            entry != old
            or tag.upper() == UNMERGED
            or (is_unwatched and old and await _id_of_file(git, path, old) != old.id)
        ):
            dirty.add(path)
    # The first compares only times and sizes, at these paths. The second reads files, but visits the whole checkout.
    touched = await git.fields("diff-files", "-z", "--name-only", "--ignore-submodules", "--", *pathspecs(changes))
    if touched := [path for path in touched if path in changes]:
        dirty |= {*touched}.intersection(await git.fields("ls-files", "-z", "--modified", "--", *pathspecs(touched)))
    return sorted(dirty)


async def _id_of_file(git: Git, path: str, entry: Entry) -> str:
    file = Path(git.directory, path)
    if entry.mode == LINK and file.is_symlink():
        return await git.line("hash-object", "--stdin", stdin=os.fsencode(os.readlink(file)))
    return await git.line("hash-object", "--", path)


def _copy_index(checkout: Layout, write: CheckoutWrite) -> None:
    with suppress(FileNotFoundError):
        shutil.copy2(checkout.own / "index", write.stage / "index")


async def _check_out(git: Git, write: CheckoutWrite, changes: Changes, id_length: int) -> None:
    """Has git update the copy of the index, and write the files that change into the empty folder."""
    coming = {path: new for path, (_, new) in changes.items() if new}
    lines = [f"0 {'0' * id_length}\t{path}" for path in changes if path not in coming]
    lines += [f"{entry.mode} {entry.id}\t{path}" for path, entry in coming.items()]
    await git.run("update-index", "-z", "--index-info", stdin=joined(lines))
    await (
        git.at(write.files)
        .with_variables(GIT_WORK_TREE=write.files)
        .run("checkout-index", "-z", "--stdin", stdin=joined(coming))
    )


async def _check_out_sparsely(git: Git, write: CheckoutWrite, move: FastForward) -> None:
    """Does the same by the one command that knows the sparse rules and the entries' flags. It visits every entry.

    The copy keeps its time. By that git knows which files it must read to see an edit, and here it could read none.
    """
    index = write.stage / "index"
    before = index.stat() if index.exists() else None
    await git.at(write.files).with_variables(GIT_WORK_TREE=write.files).run("read-tree", "-m", "-u", move.old, move.new)
    if before:
        os.utime(index, ns=(before.st_atime_ns, before.st_mtime_ns))


def _plan(checkout: Layout, write: CheckoutWrite, changes: Changes, replaced: dict[str, Stamp]) -> None:
    staged = dict(checkout_write.contents(write.files))
    files = [path for path, stamp in staged.items() if stamp != FOLDER]
    submodules = [path for path, (_, new) in changes.items() if new and new.mode == SUBMODULE and path in staged]
    new_folders = [path for path in submodules if stamp_of(checkout.top, path) != FOLDER]
    in_the_way = checkout_write.blocked(checkout.top, files + new_folders, replaced)
    _refuse(checkout, [path for path in in_the_way if path in changes])
    for path in in_the_way:  # git brings back a file that the sparse rules now include, unless one is there
        (write.files / path).unlink()
    gone = [path for path in changes if path not in staged]
    gone_submodules = {path for path in gone if (old := changes[path].old) and old.mode == SUBMODULE}
    write.plan(replaced, emptied=checkout_write.folders_above(gone) | gone_submodules, permissions={})


async def _staged_since(git: Git, commit: str) -> set[str]:
    return set(await git.fields("diff-index", "--cached", "-z", "--name-only", "--no-renames", commit, "--"))


async def _catch_up(git: Git, move: FastForward) -> None:
    """Updates the entries that are still the old commit's, in an index that the user has had since a crash."""
    if behind := await _staged_since(git, move.new) - await _staged_since(git, move.old):
        words = ("--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", move.new)
        await git.run("reset", *words, stdin=joined(f":(literal){path}" for path in behind))


def _refuse(checkout: Layout, paths: list[str]) -> None:
    if paths:
        names = first_few([*map(shown, paths)])
        raise InTheWay(
            f"Nothing was merged, because you have uncommitted changes to {names} in {checkout.top}.",
            hint="Commit or stash them, or move them away, and merge again.",
        )
