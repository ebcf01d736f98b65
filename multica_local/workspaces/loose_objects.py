"""Copies the user's loose git objects into packs, before and while confined work goes on in a worktree.

To commit, that work must write where those are, and so could delete them. It can only read the packs.
"""

import logging
import re
import threading
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from weakref import WeakKeyDictionary

import anyio
from anyio.to_thread import run_sync

from multica_local.confinement.policy import Place
from multica_local.git.command import Git
from multica_local.model.errors import Problem
from multica_local.task_groups import raising_first_error
from multica_local.work.context import Context
from multica_local.workspaces.file_events import next_events, open_watcher
from multica_local.workspaces.git_access import reading

OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# With no search for deltas it is nearly a copy, and git's next `gc` tidies up.
PACK = ("pack-objects", "--quiet", "--non-empty", "--window=0", "--compression=1")
NAME = "loose"  # of our packs, before their ids
MOST_PACKS, LARGEST_LEFT = 6, 2  # past the first, ours are joined, but for the largest few, which are slow to copy
log = logging.getLogger(__name__)

_packing = WeakKeyDictionary[Context, dict[Path, anyio.Lock]]()


@asynccontextmanager
async def guarding_objects(ctx: Context, place: Place) -> AsyncIterator[None]:
    """Packs the objects that are loose now, and until the block ends each new one, such as the user's next commit."""
    repository = place.repository
    if not (repository and place.is_ours and repository.own != repository.common):
        yield
        return
    packer = Packer(ctx, repository.common / "objects")
    await packer.pack_new()
    async with raising_first_error() as group:
        group.start_soon(packer.follow)
        yield
        group.cancel_scope.cancel()


class Packer:
    def __init__(self, ctx: Context, objects: Path) -> None:
        self._ctx, self._objects, self._seen = ctx, objects, set[str]()
        self._lock = _packing.setdefault(ctx, {}).setdefault(objects, anyio.Lock())

    async def follow(self) -> None:
        stop = threading.Event()
        try:
            watcher = await run_sync(open_watcher, [str(self._objects)], True, abandon_on_cancel=True)
            while True:
                await self.pack_new(to_the_end=True)
                await next_events(watcher, stop)
        except (OSError, RuntimeError) as error:
            log.warning("New objects in %s will not be packed during this run: %s", self._objects, error)
        finally:
            stop.set()

    async def pack_new(self, to_the_end: bool = False) -> None:
        """`to_the_end` outlasts a cancel, after which git would leave half a pack."""
        if not (ids := await run_sync(self._loose, abandon_on_cancel=True) - self._seen):
            return
        self._seen |= ids
        try:
            async with self._lock:
                with anyio.CancelScope(shield=to_the_end):
                    async with reading(self._ctx) as git:
                        git = git.with_variables(GIT_DIR=self._objects.parent)
                        if await self._pack(git, ids, "--incremental"):  # only those that no pack has yet
                            await self._join_packs(git)
        except Problem as problem:  # one may be damaged already, which is no reason to refuse all work
            log.warning("The loose objects in %s could not be packed: %s", self._objects, problem)

    def _loose(self) -> set[str]:
        names = (path.parent.name + path.name for path in self._objects.glob("??/*"))
        return set(filter(OBJECT_ID.fullmatch, names))

    async def _pack(self, git: Git, ids: Collection[str], *options: str) -> list[str]:
        """Gives the ids of the packs that it wrote."""
        listed = "".join(f"{name}\n" for name in ids).encode()
        return (await git.line(*PACK, *options, str(self._objects / "pack" / NAME), stdin=listed)).split()

    async def _join_packs(self, git: Git) -> None:
        """Keeps our packs few, since git slows down with each, and starts a `gc` at fifty."""
        folder = self._objects / "pack"
        ours = [path for path in folder.glob(f"{NAME}-*.idx") if not path.with_suffix(".keep").exists()]
        if len(ours) <= MOST_PACKS or any(folder.glob("multi-pack-index*")):  # that names packs, which must stay
            return
        small = sorted(ours, key=lambda index: index.with_suffix(".pack").stat().st_size)[:-LARGEST_LEFT]
        listings = [await git.line("show-index", stdin=index.read_bytes()) for index in small]
        written = await self._pack(git, {line.split()[1] for listing in listings for line in listing.splitlines()})
        for index in (index for index in small if index.stem.removeprefix(f"{NAME}-") not in written):
            for suffix in (".idx", ".rev", ".pack"):  # git finds a pack by its index, so that goes first
                with suppress(FileNotFoundError):
                    index.with_suffix(suffix).unlink()
