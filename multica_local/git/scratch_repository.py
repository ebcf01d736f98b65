"""A git directory of our own, for one piece of work. Its indexes and new objects never reach the user's."""

import os
import re
import stat
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from math import inf
from pathlib import Path
from typing import NamedTuple

from anyio.to_thread import run_sync

from multica_local.git.command import Git, GitFailed, joined, split
from multica_local.model.diffs import Trees

LARGEST_FILE = 32 << 20
LINK, SUBMODULE, EXECUTABLE, REGULAR = "120000", "160000", "100755", "100644"
WORTH_REPACKING = 1 << 20
NOT_KEPT = "f" * 16
CORE_SETTING = re.compile(r"core\.[\w-]+(\n|$)")
# It outranks every .gitattributes: no filter runs, and each file is stored byte for byte.
ATTRIBUTES = "* -text -filter -ident -working-tree-encoding !diff\n"
SETTINGS = {
    "core.bare": "false",
    "core.compression": "1",
    "core.ignoreStat": "false",
    "core.splitIndex": "false",
    "core.sparseCheckout": "false",
    "core.untrackedCache": "false",
    "core.quotePath": "true",
    "diff.suppressBlankEmpty": "false",
}


class Entry(NamedTuple):
    mode: str
    id: str

    @property
    def is_stand_in(self) -> bool:
        """Tells whether this stands for a file that was not kept. It has a submodule's mode, which needs no object."""
        return self.id.startswith(NOT_KEPT)

    @property
    def is_submodule(self) -> bool:
        return self.mode == SUBMODULE and not self.is_stand_in


class Pair(NamedTuple):
    old: Entry | None
    new: Entry | None


Changes = dict[str, Pair]


class ScratchRepository:
    def __init__(self, git: Git, folder: Path, id_length: int, stores: Iterable[Path] = ()) -> None:
        """Sets up a repository in `folder` that reads the object folders in `stores`, and writes to none of them."""
        self.folder, self._id_length = folder, id_length
        self.alone = git.at(folder).with_variables(GIT_DIR=folder).with_settings(SETTINGS)
        self.git = self.alone.with_variables(GIT_ALTERNATE_OBJECT_DIRECTORIES=":".join(map(quoted, stores)))

    def lay_out(self, settings_from: Path | None = None) -> "ScratchRepository":
        for name in ("objects", "refs", "info"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        config = "[core]\nrepositoryformatversion = 1\n"
        config += "[extensions]\nobjectformat = sha256\n" if self._id_length == 64 else ""
        config += f"[include]\npath = {quoted(settings_from)}\n" if settings_from else ""
        (self.folder / "config").write_bytes(os.fsencode(config))
        (self.folder / "HEAD").write_text("ref: refs/heads/none\n")
        (self.folder / "info/attributes").write_text(ATTRIBUTES)
        return self

    async def lay_out_like(self, common: Path) -> None:
        """Lays it out with the settings of the user's repository, whose data is in `common`.

        A partial clone gives only its `core` settings. With its remotes, git would try to fetch each object it lacks.
        """
        settings = common / "config"
        if any(common.glob("objects/pack/*.promisor")):
            self.lay_out()
            listed = await self.alone.fields("config", "-z", "--includes", "--file", str(settings), "--list")
            pairs = (each.removeprefix("core.").partition("\n") for each in listed if CORE_SETTING.match(each))
            lines = [f"{key} = {quoted(value)}" if has_value else key for key, has_value, value in pairs]
            settings = self.folder / "settings"
            settings.write_bytes(os.fsencode("\n".join(["[core]", *lines, ""])))
        self.lay_out(settings_from=settings)

    def index(self, name: str) -> Git:
        """Gives a git with an empty index.

        It sees no store, since git would touch an object that is there, and not write its own.
        """
        (self.folder / name).unlink(missing_ok=True)
        (self.folder / f"{name}.lock").unlink(missing_ok=True)
        return self.alone.with_variables(GIT_INDEX_FILE=self.folder / name)

    def stand_in(self, identity: object) -> Entry:
        return Entry(SUBMODULE, (NOT_KEPT + sha256(repr(identity).encode()).hexdigest())[: self._id_length])

    async def record(self, git: Git, paths: Iterable[str], submodules: Iterable[str] = ()) -> None:
        """Makes the index of `git` say what these paths hold now, in its directory."""
        present, others = await run_sync(self._sort, git.directory, paths, set(submodules))
        await self.put(git, others)
        if present:
            await git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=joined(present))

    async def put(self, git: Git, entries: Mapping[str, Entry | None]) -> None:
        """Changes the index of `git`. None removes a path, and an entry replaces any link or folder in its way."""
        absent = Entry("0", "0" * self._id_length)
        removals_first = sorted(entries.items(), key=lambda item: item[1] is not None)
        lines = [f"{' '.join(entry or absent)}\t{path}" for path, entry in removals_first]
        if lines:
            await git.run("update-index", "-z", "--index-info", stdin=joined(lines))

    async def blob(self, content: bytes) -> str:
        return await self.alone.line("hash-object", "-w", "--stdin", stdin=content)

    def loose_objects(self) -> set[str]:
        objects = self.folder / "objects"
        return {
            start + rest for start in os.listdir(objects) if len(start) == 2 for rest in os.listdir(objects / start)
        }

    def keep_only(self, ids: set[str]) -> None:
        for other in self.loose_objects() - ids:
            (self.folder / "objects" / other[:2] / other[2:]).unlink()

    async def tree(self, entries: Mapping[str, Entry | None]) -> str:
        git = self.index("draft")
        await self.put(git, {path: entry for path, entry in entries.items() if entry})
        return await git.line("write-tree", "--missing-ok")

    async def trees(self, changes: Changes) -> Trees:
        before = await self.tree({path: pair.old for path, pair in changes.items()})
        return Trees(before, await self.tree({path: pair.new for path, pair in changes.items()}))

    async def numbered(self, pairs: Sequence[Pair]) -> Trees:
        """Writes an old and a new tree, with each pair as a plain file named by its position.

        With no folders, one process makes both trees.
        """
        listing = ""
        for side in zip(*pairs, strict=True):
            for number, entry in enumerate(side):
                if entry:
                    kind = f"{SUBMODULE} commit" if entry.mode == SUBMODULE else "100644 blob"
                    listing += f"{kind} {entry.id}\t{number:06}\n"
            listing += "\n"
        return Trees(*(await self.alone.line("mktree", "--missing", "--batch", stdin=listing.encode())).split())

    async def changes(self, before: str, after: str) -> Changes:
        fields = await self.git.fields(
            "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", before, after
        )
        return {path: pair_of(line) for line, path in zip(fields[::2], fields[1::2], strict=True)}

    async def has(self, name: str) -> bool:
        return (await self.git.attempt("cat-file", "-e", name)).code == 0

    async def ids_in(self, tree: str) -> dict[str, str]:
        """Gives the id of each file in a tree, by its path. A tree that is gone has none."""
        lines = split((await self.git.attempt("ls-tree", "-r", "-z", tree)).output)
        return {path: entry.split()[2] for entry, _, path in (line.partition("\t") for line in lines)}

    async def sizes(self, entries: Iterable[Entry | None]) -> dict[str, int]:
        """Gives the size of each entry that has an object, by id."""
        ids = "".join(f"{entry.id}\n" for entry in entries if entry and entry.mode != SUBMODULE)
        listing = await self.git.line("cat-file", "--batch-check", "--buffer", stdin=ids.encode()) if ids else ""
        return {words[0]: int(words[2]) for line in listing.splitlines() if len(words := line.split()) == 3}

    async def without_huge(self, changes: Changes) -> Changes:
        """Puts a stand-in for each file that is too large to keep, or that a partial clone lacks."""
        sizes = await self.sizes(entry for pair in changes.values() for entry in pair)

        def bounded(entry: Entry | None) -> Entry | None:
            fits = entry is None or entry.mode == SUBMODULE or sizes.get(entry.id, inf) <= LARGEST_FILE
            return entry if fits else self.stand_in(entry)

        return {path: Pair(*map(bounded, pair)) for path, pair in changes.items()}

    async def keep(self, trees: Iterable[str], store: Path) -> None:
        """Copies all that the trees hold, so that neither `git gc` nor the repository's removal takes it away."""
        packs, wanted = store / "pack", "".join(f"{tree}\n" for tree in trees).encode()
        packs.mkdir(parents=True, exist_ok=True)
        earlier = list(packs.glob("pack-*.idx"))
        # Git drafts a pack in its own object folder, so one that the disk has no room for goes with this repository.
        if not earlier:
            await self.git.run("pack-objects", "--quiet", "--revs", str(packs / "pack"), stdin=wanted)
            return
        in_store = self.alone.with_variables(GIT_OBJECT_DIRECTORY=store)
        ids = await self.git.run("rev-list", "--objects", "--no-object-names", "--stdin", stdin=wanted)
        listing = (await in_store.run("cat-file", "--batch-check", "--buffer", stdin=ids)).splitlines()
        if missing := b"".join(words[0] + b"\n" for line in listing if len(words := line.split()) == 2):
            name = await self.git.line("pack-objects", "--quiet", str(packs / "pack"), stdin=missing)
            with suppress(OSError, GitFailed):  # all is kept already, and this only saves room
                await self._repack(store, packs / f"pack-{name}.pack")

    async def _repack(self, store: Path, newest: Path) -> None:
        """Joins the store's packs once a large one is added, so that versions of one file share their bytes."""
        packs = [index.with_suffix(".pack") for index in newest.parent.glob("pack-*.idx")]
        if newest.stat().st_size < max(WORTH_REPACKING, sum(pack.stat().st_size for pack in packs) / 10):
            return
        git = self.alone.with_variables(GIT_ALTERNATE_OBJECT_DIRECTORIES=quoted(store))
        words = ("pack-objects", "--quiet", "--stdin-packs", "--delta-base-offset", str(newest.parent / "pack"))
        joint = await git.line(*words, stdin="".join(f"{pack.name}\n" for pack in packs).encode())
        for pack in packs:
            for ending in (".idx", ".rev", ".pack") if joint not in pack.name else ():
                pack.with_suffix(ending).unlink(missing_ok=True)

    def _sort(self, top: str, paths: Iterable[str], submodules: set[str]) -> tuple[list[str], dict[str, Entry | None]]:
        present: list[str] = []
        others: dict[str, Entry | None] = {}
        for path in paths:
            found = lstat_inside(top, path)
            mode = found.st_mode if found else 0
            if (
                found
                and stat.S_ISREG(mode)
                and (found.st_size > LARGEST_FILE or not os.access(f"{top}/{path}", os.R_OK))
            ):
                others[path] = self.stand_in((found.st_size, found.st_mtime_ns))
            elif stat.S_ISREG(mode) or stat.S_ISLNK(mode) or (stat.S_ISDIR(mode) and path in submodules):
                present.append(path)
            else:
                others[path] = None
        return present, others


def pair_of(raw: str) -> Pair:
    """Reads the old and new entries from a line of git's raw diff format."""
    old_mode, new_mode, old_id, new_id, _ = raw.removeprefix(":").split()
    return Pair(*(Entry(mode, id_) if int(mode) else None for mode, id_ in ((old_mode, old_id), (new_mode, new_id))))


def lstat_inside(top: str, path: str) -> os.stat_result | None:
    """Gives a path's `lstat`, or None if it is missing or lies beyond a link."""
    parent = os.path.dirname(path)
    try:
        while parent:
            if not stat.S_ISDIR(os.lstat(f"{top}/{parent}").st_mode):
                return None
            parent = os.path.dirname(parent)
        return os.lstat(f"{top}/{path}")
    except OSError:
        return None


def quoted(path: Path | str) -> str:
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
