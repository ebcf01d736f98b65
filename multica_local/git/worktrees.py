"""A worktree of ours: made, committed and removed. Each step can be cut short and done again."""

import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from anyio.to_thread import run_sync

from multica_local.git.desk import lstat_inside, quoted
from multica_local.git.layout import Layout, layout_of
from multica_local.git.process import Git, joined
from multica_local.git.repository import HEADS, Repository, branch_of, commit_named
from multica_local.git.snapshots import copy_index, touched
from multica_local.model.errors import Conflict
from multica_local.model.globs import Globs

Extras = Mapping[str, int | None]
"""Files that are no part of the work: while they keep this time of change, or with None, for good."""


class Checkout:
    def __init__(self, repository: Repository, folder: Path, branch: str) -> None:
        self.repository, self.folder, self.branch = repository, folder.resolve(), branch

    def layout(self) -> Layout | None:
        """None unless it is there, whole, and this repository's."""
        found = layout_of(self.folder)
        ours = found and (found.top, found.common) == (self.folder, self.repository.layout.common)
        return found if found and ours and (found.own / "index").is_file() else None

    async def register(self) -> None:
        """The force is for a folder that was deleted by hand. `git worktree prune` would take the user's too."""
        words = ("--quiet", "--force", "--force", "--no-checkout", "--", str(self.folder), self.branch)
        await self.repository.git.run("worktree", "add", *words)

    async def check_out(self) -> None:
        layout = layout_of(self.folder)
        assert layout
        await self.repository.inside(layout).run("read-tree", "--reset", "-u", HEADS + self.branch)

    async def detach(self) -> None:
        """For a run that may write no ref. `save` moves the branch to where the run has left HEAD."""
        await self._git().run("update-ref", "--no-deref", "HEAD", "HEAD")

    async def extras(self, copied: Sequence[str]) -> dict[str, int | None]:
        paths = await touched(self._git())
        stamps = await run_sync(lambda: {path: self._stamp(path) for path in paths})
        return {path: None if path in copied else stamp for path, stamp in stamps.items() if stamp}

    async def tree(self, extras: Extras, objects: Path) -> str:
        """Of its files as they are. New objects go to that folder, and nothing else changes."""
        theirs = quoted(self.repository.layout.common / "objects")
        git = self._git().given(GIT_OBJECT_DIRECTORY=objects, GIT_ALTERNATE_OBJECT_DIRECTORIES=theirs)
        async with self._staged(git, extras) as staged:
            return await staged.line("write-tree")

    async def save(self, extras: Extras, last_seen: str, message: str) -> str:
        """Commits what is uncommitted to its branch, wherever a run left HEAD. Nothing else may be at work in it."""
        repository, git, own = self.repository, self._git(), self.whole().own
        for lock in (own / "index.lock", own / "HEAD.lock", repository.layout.common / f"{HEADS}{self.branch}.lock"):
            lock.unlink(missing_ok=True)
        tip = await repository.tip(self.branch)
        async with self._staged(git, extras) as staged:
            commit = await self._commit(await staged.line("write-tree"), tip, last_seen, message)
            if commit != tip:
                await repository.set_branch(self.branch, commit, tip)
            if await branch_of(git) != self.branch:
                await git.run("symbolic-ref", "HEAD", HEADS + self.branch)
            await run_sync(_move_in, Path(staged.environment["GIT_INDEX_FILE"]), own / "index")
        for name in ("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE"):
            (own / name).unlink(missing_ok=True)
        return commit

    async def _commit(self, tree: str, tip: str | None, last_seen: str, message: str) -> str:
        """One that has this tree, and loses neither HEAD nor the branch's tip."""
        repository, git = self.repository, self._git()
        head = await commit_named(git, "HEAD") or tip or last_seen
        parents = [head]
        if tip and tip != head and not await repository.contains(head, tip):
            if tree == await repository.tree_of(tip) and await repository.contains(tip, head):
                return tip
            if tip != last_seen:
                fix = f"Commit there, and run `git merge {self.branch}`."
                raise Conflict(f"{self.branch} has commits that {self.folder} lacks. {fix}")
            parents.append(tip)
        merging = await commit_named(git, "MERGE_HEAD") if (self.whole().own / "MERGE_HEAD").exists() else None
        if merging and not await repository.contains(head, merging):
            parents.append(merging)
        unchanged = parents == [head] and tree == await repository.tree_of(head)
        return head if unchanged else await repository.commit(tree, parents, message)

    async def start_merge(self, other: str, merged_tree: str) -> None:
        git = self._git()
        await git.attempt("update-index", "-q", "--ignore-submodules", "--refresh")
        await git.run("read-tree", "-m", "-u", "HEAD", merged_tree)
        await self.note_merge(other, merged_tree)

    async def note_merge(self, other: str, merged_tree: str) -> None:
        """Only once its files are there, or the next commit would drop the other side's changes."""
        git = self._git()
        if await git.line("write-tree") == merged_tree:
            await git.run("update-ref", "--no-deref", "MERGE_HEAD", other)

    async def holds_repositories(self) -> bool:
        """Submodules or clones, whose work no commit of ours contains."""
        if (layout := self.layout()) is None:
            return False
        listed = await self._git().fields("ls-files", "-z", "--stage", "--others", "--exclude-standard")
        folders = (line.partition("\t")[2] or line for line in listed if line.startswith("160000 ") or line[-1] == "/")
        return any((layout.top / folder / ".git").exists() for folder in folders)

    def own_data(self) -> list[Path]:
        """What git keeps about it, even once its folder is gone."""
        pointers = (path for path in self.repository.layout.common.glob("worktrees/*/gitdir") if path.is_file())
        named = {path: path.read_text(errors="surrogateescape").rstrip("\n") for path in pointers}
        return [path.parent for path, to in named.items() if (path.parent / to).resolve() == self.folder / ".git"]

    @asynccontextmanager
    async def _staged(self, git: Git, extras: Extras) -> AsyncIterator[Git]:
        """With an index of its own, that holds every file."""
        with tempfile.TemporaryDirectory(prefix="multica-") as folder:
            await copy_index(self.whole(), Path(folder))
            git = git.given(GIT_INDEX_FILE=Path(folder, "index")).setting({"core.splitIndex": "false"})
            paths = [p for p in await touched(git) if p not in extras or extras[p] not in (None, self._stamp(p))]
            gone = await run_sync(lambda: {path for path in paths if not lstat_inside(str(self.folder), path)})
            for flags, chosen in (["--force-remove"], gone), (["--add", "--remove", "--replace"], {*paths} - gone):
                if chosen:
                    await git.run("update-index", *flags, "-z", "--stdin", stdin=joined(sorted(chosen)))
            yield git

    def _stamp(self, path: str) -> int | None:
        found = lstat_inside(str(self.folder), path)
        return found.st_mtime_ns if found else None

    def _git(self) -> Git:
        return self.repository.inside(self.whole())

    def whole(self) -> Layout:
        if layout := self.layout():
            return layout
        raise Conflict(
            f"{self.folder} is no longer a worktree of {self.repository.layout.top}. Take out what you need and "
            f"delete the folder: it is made again from {self.branch}."
        )


def copy_files(globs: Sequence[str], source: Path, target: Path) -> list[Path]:
    """Those that the target lacks. A folder that is named comes whole."""
    wanted, copied = Globs(globs), []
    for folder, folders, files in os.walk(source):
        above = Path(folder).relative_to(source).parts
        links = [name for name in folders if os.path.islink(f"{folder}/{name}")]
        folders[:] = [name for name in folders if name != ".git" and wanted.may_match_in((*above, name))]
        for name in (*files, *links):
            original, copy = Path(folder, name), target.joinpath(*above, name)
            fit = name != ".git" and (original.is_file() or original.is_symlink())
            if fit and wanted.matches((*above, name)) and copy.resolve() == copy and not os.path.lexists(copy):
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(original, copy, follow_symlinks=False)
                copied.append(copy)
    return copied


def _move_in(source: Path, target: Path) -> None:
    draft = target.with_suffix(".lock")
    with open(source, "rb") as original, open(draft, "xb") as copy:
        shutil.copyfileobj(original, copy)
    shutil.copystat(source, draft)
    draft.replace(target)
