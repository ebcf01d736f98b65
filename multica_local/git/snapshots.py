"""The files of a checkout before a run, and what is different afterwards.

A snapshot is a copy of the user's index, brought up to date. So only the files that differ from it are read.
"""

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync

from multica_local.git.command import Git, joined, split
from multica_local.git.ignores import literal
from multica_local.git.layout import Layout
from multica_local.git.scratch_repository import LARGEST_FILE, SUBMODULE, Changes, Entry, Pair, ScratchRepository
from multica_local.model.errors import TooLarge

MOST_UNCOMMITTED = 20_000
MOST_ARGUMENTS = 200
COPIED_AT_ONCE = 1 << 17  # a thread would cost more than the copy
LISTED = re.compile(r"(\d+) (\w+) \d\t([^\0]*)\0(?:.*\n){4}  size: (\d+).*\n")


class Snapshot:
    def __init__(self, git: Git, layout: Layout, directory: Path, folder: Path) -> None:
        """Sets up a snapshot that covers `directory`, and keeps its data in `folder`."""
        self._layout, self._folder = layout, folder
        self._scope = f":(literal){directory.relative_to(layout.top)}" if directory != layout.top else "."
        self.scratch_repo = ScratchRepository(git, folder, layout.id_length(), [layout.common / "objects"])
        self._before = self._in_checkout(self.scratch_repo.git, "index")

    @property
    def is_taken(self) -> bool:
        return (self._folder / "taken").exists()

    async def take(self, hidden: Iterable[Path]) -> None:
        layout = self._layout
        self.scratch_repo.lay_out(settings_from=layout.common / "config")
        theirs = layout.common / "info/exclude"
        ours = [f"/{literal(path.relative_to(layout.top))}" for path in hidden if layout.top in path.parents]
        patterns = [theirs.read_bytes() if theirs.is_file() else b"", *map(os.fsencode, ours)]
        (self._folder / "info/exclude").write_bytes(b"\n".join(patterns))
        await copy_index(layout, self._folder)
        paths, nested = await _survey(self._before, self._scope)
        if len(paths) > MOST_UNCOMMITTED:
            raise TooLarge(
                f"Over {MOST_UNCOMMITTED:,} files are uncommitted.", hint="Commit them, or have git ignore them."
            )
        if paths:
            await self._record("index", paths, await self._submodules(paths))
        (self._folder / "nested").write_bytes(joined(nested))
        (self._folder / "taken").touch()

    async def changes(self) -> Changes:
        """Lists what has changed since the snapshot. A nested repository counts only when it comes or goes."""
        paths, nested = await _survey(self._before, self._scope)
        former = tuple(split((self._folder / "nested").read_bytes()))
        top, stand_in = self._layout.top, self.scratch_repo.stand_in
        came = {path[:-1]: Pair(None, stand_in(path)) for path in nested if path not in former}
        went = {path[:-1]: Pair(stand_in(path), None) for path in former if not (top / path / ".git").exists()}
        return came | went | await self._of_files([path for path in paths if not path.startswith(former)])

    async def _of_files(self, paths: list[str]) -> Changes:
        if not paths:
            return {}
        old = await self._as_they_were(paths)
        self.scratch_repo.index("after")
        submodules = [path for path, entry in old.items() if entry.mode == SUBMODULE and not entry.is_stand_in]
        if any(os.path.basename(path) == ".gitignore" for path in paths):
            paths = await self._less_formerly_ignored(paths, old)
        await self.scratch_repo.put(
            self._in_checkout(self.scratch_repo.git, "after"), {path: old[path] for path in submodules}
        )
        await self._record("after", paths, submodules)
        new = await entries(self._in_checkout(self.scratch_repo.git, "after"))
        pairs = {path: Pair(old.get(path), new[path][0] if path in new else None) for path in paths}
        return {path: pair for path, pair in pairs.items() if pair.old != pair.new}

    def _in_checkout(self, git: Git, index: str) -> Git:
        return git.at(self._layout.top).given(GIT_WORK_TREE=self._layout.top, GIT_INDEX_FILE=self._folder / index)

    async def _record(self, index: str, paths: Sequence[str], submodules: Sequence[str]) -> None:
        # A sparse index cannot be read without the user's trees.
        sparse = (self._layout.own / "info/sparse-checkout").exists()
        await self.scratch_repo.record(
            self._in_checkout(self.scratch_repo.git if sparse else self.scratch_repo.alone, index), paths, submodules
        )

    async def _submodules(self, paths: Sequence[str]) -> list[str]:
        top = self._layout.top
        return await run_sync(lambda: [path for path in paths if os.path.lexists(f"{top}/{path}/.git")])

    async def _as_they_were(self, paths: Sequence[str]) -> dict[str, Entry]:
        """Gives the files' entries from before the run.

        The user's index may hold a file in another form than the disk did, which its size there gives away.
        """
        listed = await entries(self._before, paths)
        sizes = await self.scratch_repo.sizes(entry for entry, _ in listed.values())
        found = {}
        for path, (entry, size_on_disk) in listed.items():
            if entry.mode == SUBMODULE or sizes.get(entry.id) == size_on_disk <= LARGEST_FILE:
                found[path] = entry
            elif sizes.get(entry.id, size_on_disk) < size_on_disk <= LARGEST_FILE:
                found[path] = await self._with_crlf(entry, size_on_disk) or self.scratch_repo.stand_in(entry)
            else:
                found[path] = self.scratch_repo.stand_in(entry)
        return found

    async def _with_crlf(self, entry: Entry, size: int) -> Entry | None:
        content = (await self.scratch_repo.git.run("cat-file", "blob", entry.id)).replace(b"\n", b"\r\n")
        if len(content) != size:
            return None
        return Entry(entry.mode, await self.scratch_repo.alone.line("hash-object", "-w", "--stdin", stdin=content))

    async def _less_formerly_ignored(self, paths: Sequence[str], old: dict[str, Entry]) -> list[str]:
        """Drops the paths that git ignored before the run.

        Otherwise a run that edits a .gitignore would seem to have made the user's .env, and an undo would delete it.
        """
        rules = self._folder / "rules"
        await run_sync(shutil.rmtree, rules, True)
        rules.mkdir()
        git = self._before.at(rules).given(GIT_WORK_TREE=rules)
        files = await git.run("ls-files", "-z", "--", ":(glob)**/.gitignore")
        await git.attempt("checkout-index", "-z", "--stdin", stdin=files)
        added = joined(f"./{path}" for path in paths if path not in old)
        ignored = set(split((await git.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=added)).output))
        return [path for path in paths if f"./{path}" not in ignored]


async def touched(git: Git) -> list[str]:
    """Lists the files that differ from the index, or are missing from it."""
    return (await _survey(git, "."))[0]


async def _survey(git: Git, scope: str) -> tuple[list[str], list[str]]:
    """Lists the touched files, and the untracked repositories. `git status` would start a git in each submodule."""
    listed = await git.fields("ls-files", "-z", "--modified", "--others", "--exclude-standard", "--", scope)
    paths = dict.fromkeys(listed)
    return [path for path in paths if not path.endswith("/")], [path for path in paths if path.endswith("/")]


async def entries(git: Git, paths: Sequence[str] | None = None) -> dict[str, tuple[Entry, int]]:
    """Reads the index's entries, each with the size that its file had."""
    named = [f":(literal){path}" for path in paths] if paths and len(paths) <= MOST_ARGUMENTS else []
    listing = os.fsdecode(await git.run("ls-files", "-z", "--stage", "--debug", "--", *named))

    def parse() -> dict[str, tuple[Entry, int]]:
        wanted = None if paths is None else set(paths)
        found = (line for line in LISTED.finditer(listing) if wanted is None or line[3] in wanted)
        return {line[3]: (Entry(line[1], line[2]), int(line[4])) for line in found}

    return parse() if named else await run_sync(parse)


async def copy_index(layout: Layout, folder: Path) -> None:
    """Copies the index with its modification time, by which git tells which files' times it cannot trust."""
    for source in (layout.own / "index", *layout.own.glob("sharedindex.*")):
        with suppress(FileNotFoundError):
            if (found := source.stat()).st_size > COPIED_AT_ONCE:
                await run_sync(shutil.copyfile, source, folder / source.name)
            else:
                shutil.copyfile(source, folder / source.name)
            os.utime(folder / source.name, ns=(found.st_atime_ns, found.st_mtime_ns))
