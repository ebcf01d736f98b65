"""Tells which conflicts are still open. One with markers is open while it has them, and any other until it is touched.

A conflict without markers is kept unmerged in the worktree's index, so `git status` shows it and `git add` resolves it.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from multica_local.git import history_filter
from multica_local.git.command import Git, failure, joined, split
from multica_local.git.repository import Merged, Repository, path_of
from multica_local.git.scratch_repository import SUBMODULE

MARKER = "^(<{7,}|>{7,}) "  # the `conflict-marker-size` attribute can make them longer
REBASE_MARKER = r"^>{7,} [0-9a-f]{7,} \("
MOST_ARGUMENTS = 500


class Unmarked(NamedTuple):
    """A conflict that no marker shows: in a binary file or a link, with a deletion, or between renames."""

    entries: dict[str, str]  # what the merge left at each of its paths, as "mode id" or ""
    stages: list[str]
    theirs: str | None  # the commit that was being merged
    stamps: dict[str, int]  # the paths' times of change, when it was last put in the index


def encode(conflicts: Iterable[Unmarked]) -> str:
    return json.dumps(list(conflicts))


def decode(text: str) -> list[Unmarked]:
    return [Unmarked(*fields) for fields in json.loads(text)]


def paths_of(conflicts: Iterable[Unmarked]) -> list[str]:
    """The paths to name to a person: those that git shows as unmerged, if there are any."""
    named = (path for conflict in conflicts for path in [*map(path_of, conflict.stages)] or conflict.entries)
    return list(dict.fromkeys(named))


async def with_markers(git: Git, commit: str, paths: Sequence[str]) -> list[str]:
    found = []
    for some in _in_batches(paths):
        words = ("grep", "-lzIE", "--no-textconv", "--no-color", MARKER, commit, "--")
        finished = await git.attempt(*words, *(f":(literal){path}" for path in some))
        if finished.code > 1:
            raise failure("git grep", finished)
        found += [name.partition(":")[2] for name in split(finished.output)]
    return found


async def of_merge(git: Git, merged: Merged, theirs: str) -> tuple[list[str], list[Unmarked]]:
    """Sorts a merge's conflicts into the files with markers, and the rest."""
    marked = await with_markers(git, merged.tree, merged.conflicts)
    groups = {tuple(group) for group in merged.groups if set(group) & set(merged.conflicts)}
    groups |= {(path,) for path in set(merged.conflicts).difference(*groups)}
    others = sorted(group for group in groups if set(group).isdisjoint(marked))
    left = await _entries(git, merged.tree, [path for group in others for path in group])
    # A submodule that is not checked out could not be added again.
    stages = [line for line in merged.stages if not line.startswith(SUBMODULE)]
    return marked, [
        Unmarked({path: left[path] for path in group}, [each for each in stages if path_of(each) in group], theirs, {})
        for group in others
    ]


async def of_index(git: Git, stages: Sequence[str], commit: str, theirs: str | None) -> list[Unmarked]:
    """Finds the conflicts of a run's own merge that it left as git made them, with one side's version."""
    by_path = defaultdict[str, list[str]](list)
    for line in stages:
        by_path[path_of(line)].append(line)
    left = await _entries(git, commit, list(by_path))
    return [
        Unmarked({path: left[path]}, lines, theirs, {})
        for path, lines in by_path.items()
        if left[path] and any(line.startswith(left[path]) for line in lines)
    ]


async def unresolved(repository: Repository, conflicts: Sequence[Unmarked], commit: str) -> list[Unmarked]:
    """Leaves out the conflicts that the commit has changed, and those of a merge that it does not hold."""
    now = await _entries(repository.git, commit, [path for conflict in conflicts for path in conflict.entries])
    merges = {conflict.theirs for conflict in conflicts}
    held = {theirs for theirs in merges if theirs is None or await repository.contains(commit, theirs)}
    return [each for each in conflicts if each.theirs in held and each.entries.items() <= now.items()]


async def untouched(
    git: Git, conflicts: Sequence[Unmarked], stages: Sequence[str], stamp: Callable[[str], int]
) -> list[Unmarked]:
    """Leaves out the conflicts that someone resolved by keeping a file as it is: they added it, or wrote it again.

    A reset or a stash also clears the index and writes the files, but leaves no record of a resolution there.
    """
    added = set(map(path_of, await git.fields("ls-files", "-z", "--resolve-undo"))) if conflicts else set()
    unmerged = set(map(path_of, stages))

    def is_touched(conflict: Unmarked) -> bool:
        is_in_index = not conflict.stages or not unmerged.isdisjoint(conflict.entries)
        is_written = any(stamp(path) != then for path, then in conflict.stamps.items())
        return not added.isdisjoint(conflict.entries) or (is_in_index and is_written)

    return [conflict for conflict in conflicts if not is_touched(conflict)]


async def put_in_index(git: Git, conflicts: Sequence[Unmarked], stamp: Callable[[str], int]) -> list[Unmarked]:
    """Makes the conflicts unmerged in the index, and gives them with their files' present stamps."""
    if stages := list(dict.fromkeys(line for conflict in conflicts for line in conflict.stages)):
        removals = {f"0 {'0' * len(line.split()[1])}\t{path_of(line)}" for line in stages}
        await git.run("update-index", "-z", "--index-info", stdin=joined([*removals, *stages]))
        await git.run("update-index", "--clear-resolve-undo")
    return [conflict._replace(stamps={path: stamp(path) for path in conflict.entries}) for conflict in conflicts]


async def committed_by_a_run(git: Git, commit: str, settled: Sequence[str], was_rewritten: bool) -> set[str]:
    """Finds the files in which a run committed the markers of its own merge or rebase.

    Other commits are not searched, since a test or a manual may well hold such lines.
    """
    found, span = set[str](), (commit, "--not", *settled, "--")
    flags = ("-z", "--name-only", "--no-commit-id", "--no-renames", "--no-textconv", "-r")
    for merge, *parents in map(str.split, (await git.line("rev-list", "--merges", "--parents", *span)).splitlines()):
        marked = await with_markers(git, merge, await git.fields("diff-tree", *flags, "-c", merge))
        found |= set(marked).difference(*[await with_markers(git, parent, marked) for parent in parents])
    if was_rewritten:
        listing = await git.run("rev-list", "--no-merges", *span)
        marked = await git.fields("diff-tree", *flags, "--stdin", f"-G{REBASE_MARKER}", stdin=listing)
        found |= set(marked).difference(*[await with_markers(git, each, marked) for each in settled])
    return found


async def without_markers(git: Git, paths: Sequence[str], commit: str, settled: Sequence[str]) -> dict[str, str]:
    """Gives the resolved files to each earlier commit that has markers in them. Gives the new ids by the old.

    It overwrites the index.
    """
    resolved, edits = await _entries(git, commit, paths), {}
    for each in await history_filter.since(git, commit, settled):
        edits[each] = {path: resolved[path] for path in await with_markers(git, each, paths) if path in resolved}
    return await history_filter.rewrite(git, edits) if any(edits.values()) else {}


async def _entries(git: Git, tree: str, paths: Sequence[str]) -> dict[str, str]:
    found = dict.fromkeys(paths, "")
    for some in _in_batches(paths):
        for line in await git.fields("ls-tree", "-z", "-t", tree, "--", *(f":(literal){path}" for path in some)):
            if path_of(line) in found:
                found[path_of(line)] = " ".join(line.split()[0:3:2])
    return found


def _in_batches(paths: Sequence[str]) -> Iterator[Sequence[str]]:
    return (paths[start : start + MOST_ARGUMENTS] for start in range(0, len(paths), MOST_ARGUMENTS))
