"""Two trees as a list of files with their changed lines."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from anyio.to_thread import run_sync

from multica_local.git import diff_lines
from multica_local.git.command import failure, shown
from multica_local.git.scratch_repository import (
    LARGEST_FILE,
    LINK,
    SUBMODULE,
    Changes,
    Pair,
    ScratchRepository,
    pair_of,
)
from multica_local.git.transplant import Overlap, transplant
from multica_local.model.diffs import Diff, Diffstat, FileChange, FileDiff, Hunk, Line, LineKind, Trees

MOST_FILES = 3000
LINES_A_FILE = 2000
LINES_IN_ALL = 20_000
LINES_ALONE = 50_000
PATCH_BYTES = 16 << 20
COMPARE = ("diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
NO_COPY = (
    f"No copy of it was kept: it is over {LARGEST_FILE >> 20} MiB, unreadable, stored through a filter, "
    "or a repository of its own."
)
Listed = tuple[FileDiff, Pair]


async def diffstat(scratch_repo: ScratchRepository, trees: Trees) -> Diffstat:
    return _total(await _listing(scratch_repo, trees))


class Sum(NamedTuple):
    changes: Changes
    between: list[Changes]  # before each step: what had become of the files that earlier steps changed
    mixed: set[str]  # the files from whose change that could not be taken out


async def combined(scratch_repo: ScratchRepository, steps: Sequence[Trees]) -> Sum:
    """Joins steps into one change for each file. An edit between two steps is moved to before the first."""
    total = Sum({}, [], set())
    for step in steps:
        total.between.append({})
        for path, (old, new) in (await scratch_repo.changes(*step)).items():
            first, reached = total.changes.get(path, (old, old))
            if reached != old and not any(entry and entry.is_stand_in for entry in (reached, old)):
                total.between[-1][path] = Pair(reached, old)
                try:
                    first = await transplant(scratch_repo, first, Pair(reached, old))
                except Overlap:
                    total.mixed.add(path)
            total.changes[path] = Pair(first, new)
    return total._replace(changes={path: pair for path, pair in total.changes.items() if pair.old != pair.new})


async def diff(scratch_repo: ScratchRepository, trees: Trees, path: str | None) -> Diff:
    listed = await _listing(scratch_repo, trees)
    total, note = _total(listed), None
    if path is not None:
        listed = [item for item in listed if path in (item[0].path, item[0].old_path)]
    elif len(listed) > MOST_FILES:
        note = f"Only the first {MOST_FILES:,} of {len(listed):,} files are listed. Ask for another by its path."
        del listed[MOST_FILES:]
    await _add_hunks(scratch_repo, list(_fitting(listed, alone=path is not None)))
    return Diff(total, [file for file, _ in listed], note)


def _total(listed: Sequence[Listed]) -> Diffstat:
    return Diffstat(len(listed), sum(file.added for file, _ in listed), sum(file.removed for file, _ in listed))


async def _listing(scratch_repo: ScratchRepository, trees: Trees) -> list[Listed]:
    fields = await scratch_repo.git.fields(*COMPARE, "-z", "--find-renames", "--raw", "--numstat", *trees)
    return await run_sync(lambda: list(_parse_listing(iter(fields))))


def _parse_listing(fields: Iterator[str]) -> Iterator[Listed]:
    """Reads git's listing of a diff, which has each file's raw line, and then each file's counts."""
    raw = deque[tuple[Pair, str | None, str]]()
    for field in fields:
        if field.startswith(":"):
            raw.append((pair_of(field), next(fields) if "R" in field else None, next(fields)))
            continue
        pair, old_path, path = raw.popleft()
        if old_path:
            next(fields), next(fields)
        yield _file(pair, old_path, path, *field.split("\t")[:2]), pair


def _file(pair: Pair, old_path: str | None, path: str, added: str, removed: str) -> FileDiff:
    old, new = pair
    sides = [entry for entry in pair if entry]
    lost, binary = any(entry.is_stand_in for entry in sides), added == "-"
    change = FileChange.RENAMED if old_path else FileChange.MODIFIED
    return FileDiff(
        path=shown(path),
        old_path=old_path and shown(old_path),
        change=FileChange.ADDED if old is None else FileChange.DELETED if new is None else change,
        old_mode=old.mode if old and not old.is_stand_in else None,
        new_mode=new.mode if new and not new.is_stand_in else None,
        binary=binary and not lost,
        link=any(entry.mode == LINK for entry in sides),
        submodule=not lost and any(entry.mode == SUBMODULE for entry in sides),
        too_large=lost,
        added=0 if lost or binary else int(added),
        removed=0 if lost or binary else int(removed),
        note=NO_COPY if lost else "It is a binary file." if binary else None,
        hunks=[],
        marks=[],
    )


def _fitting(listed: Sequence[Listed], alone: bool) -> Iterator[Listed]:
    room, most = (LINES_ALONE, LINES_ALONE) if alone else (LINES_IN_ALL, LINES_A_FILE)
    for file, pair in listed:
        lines = file.added + file.removed
        if lines > min(room, most):
            _leave_out(file, worth_asking=lines <= LINES_ALONE)
        elif lines:
            room -= lines
            yield file, pair


def _leave_out(file: FileDiff, worth_asking: bool) -> None:
    file.too_large, file.hunks = True, []
    file.note = "It is too long to show here. Ask for it by its path." if worth_asking else "It is too long to show."


async def _add_hunks(scratch_repo: ScratchRepository, listed: Sequence[Listed]) -> None:
    """Fills in the changed lines. Files are compared under numbers, so that no name is read back out of a patch."""
    if not listed:
        return
    trees = await scratch_repo.numbered([pair for _, pair in listed])
    finished = await scratch_repo.git.attempt(*COMPARE, "--patch", "--no-renames", *trees, limit=PATCH_BYTES)
    cut = len(finished.output) >= PATCH_BYTES
    if finished.code and not cut:
        raise failure("git diff-tree", finished)
    last = await run_sync(_parse_patch, finished.output, [file for file, _ in listed])
    for file, _ in listed[last:] if cut else ():
        _leave_out(file, worth_asking=len(listed) > 1)


def _parse_patch(patch: bytes, files: Sequence[FileDiff]) -> int:
    """Adds a patch's hunks to their files, and gives the number of the last file that it reached."""
    number = old = new = 0
    lines: list[Line] | None = None
    for line in patch.decode(errors="surrogateescape").split("\n")[:-1]:
        sign, text = line[:1], line[1:]
        if line.startswith("diff --git "):
            number, lines = int(line.rpartition("/")[2]), None
        elif start := HUNK.match(line):
            old, new, lines = int(start[1]), int(start[2]), []
            files[number].hunks.append(Hunk(line, lines))
        elif lines is None:
            continue
        elif sign == "\\":
            lines[-1].no_newline = True
        else:
            kind = {"+": LineKind.ADDED, "-": LineKind.REMOVED}.get(sign, LineKind.CONTEXT)
            lines.append(Line(kind, None if sign == "+" else old, None if sign == "-" else new, text))
            old, new = old + (sign != "+"), new + (sign != "-")
    for hunk in (hunk for file in files for hunk in file.hunks):
        diff_lines.fit(hunk)
    return number
