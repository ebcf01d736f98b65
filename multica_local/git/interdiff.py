"""What is new in a change since an earlier version of it, though the two may start from different commits."""

from collections.abc import Mapping

from multica_local.git.command import failure
from multica_local.git.scratch_repository import Changes, Entry, ScratchRepository
from multica_local.model.diffs import Trees

# The trees hold only changed files, so a folder that they lack need not have moved.
SETTINGS = {
    "merge.directoryRenames": "false",
    "merge.conflictStyle": "merge",
    "user.name": "multica-local",
    "user.email": "multica-local@localhost",
}


async def interdiff(scratch: ScratchRepository, earlier: Trees, now: Trees | None, base: str | None) -> Changes:
    """Carries the earlier change onto what the present one starts from, and compares the result with the present one.

    Where that conflicts, the comparison is with the conflict's markers, and so shows how it was resolved. `base` is
    the commit that the present change starts from, if `scratch` can read it.
    """
    then, changes = await scratch.changes(*earlier), await scratch.changes(*now) if now else {}
    untouched = {path: pair.old for path, pair in then.items() if path not in changes}
    if untouched and base:
        untouched = await _as_in(scratch, base, untouched)
    start = await scratch.tree(untouched | {path: pair.old for path, pair in changes.items()})
    end = await scratch.tree(untouched | {path: pair.new for path, pair in changes.items()})
    carried = earlier.after if start == earlier.before else await _carried(scratch, earlier, start)
    return await scratch.without_huge(await scratch.changes(carried, end))


async def _as_in(scratch: ScratchRepository, commit: str, known: Mapping[str, Entry | None]) -> dict[str, Entry | None]:
    """Gives these files as the commit has them. One of which no copy was kept stays as it is known."""
    differing = await scratch.changes(await scratch.tree(known), commit)
    return {
        path: differing[path].new if path in differing and not (entry and entry.is_stand_in) else entry
        for path, entry in known.items()
    }


async def _carried(scratch: ScratchRepository, change: Trees, onto: str) -> str:
    git, commit = scratch.git.with_settings(SETTINGS), ("commit-tree", "--no-gpg-sign", "-m", "Compare")
    root = await git.line(*commit, change.before)
    sides = {"target": onto, "reviewed": change.after}  # these names stand on the markers
    for name, tree in sides.items():
        (scratch.folder / "refs" / name).write_text(await git.line(*commit, "-p", root, tree) + "\n")
    merged = await git.attempt("merge-tree", "--write-tree", "-z", "--no-messages", *sides)
    if not merged.output:
        raise failure("git merge-tree", merged)
    return merged.output.partition(b"\0")[0].decode()
