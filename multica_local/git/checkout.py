"""A worktree of ours: made, committed and looked over. Each step can be cut short and done again."""

import os
import shutil
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from anyio.to_thread import run_sync

from multica_local.git import history_filter
from multica_local.git.command import Git, joined
from multica_local.git.layout import Layout, layout_of, target_of
from multica_local.git.repository import HEADS, Repository, branch_of, commit_named
from multica_local.git.scratch_repository import lstat_inside, quoted
from multica_local.git.snapshots import copy_index, touched
from multica_local.git.untracked_files import GONE, Extras, loose_files, private
from multica_local.model.errors import Conflict


class Checkout:
    def __init__(self, repository: Repository, folder: Path, branch: str) -> None:
        self.repository, self.folder, self.branch = repository, folder.resolve(), branch

    def layout(self) -> Layout | None:
        """Gives the worktree's layout, or None unless it is there, whole, and belongs to this repository."""
        found = layout_of(self.folder)
        ours = found and (found.top, found.common) == (self.folder, self.repository.layout.common)
        return found if found and ours and (found.own / "index").is_file() else None

    def whole(self) -> Layout:
        if layout := self.layout():
            return layout
        raise Conflict(
            f"{self.folder} is no longer a worktree of {self.repository.layout.top}.",
            hint=f"Take out what you need and delete the folder: it is made again from {self.branch}.",
        )

    def reconnect(self) -> None:
        """Points the worktree at its repository after a move. `git worktree repair` would change the user's too."""
        pointer = self.folder / ".git"
        if (named := target_of(pointer)) and not named.exists() and not pointer.is_symlink():
            for own in self.repository.layout.data_of(self.folder):
                pointer.write_bytes(os.fsencode(f"gitdir: {own}\n"))

    async def register(self) -> None:
        """Adds the worktree to git, with no files yet.

        The force is for a folder that was deleted by hand. `git worktree prune` would take the user's too.
        """
        await self._refuse_if_borrowed()
        words = ("--quiet", "--force", "--force", "--no-checkout", "--", str(self.folder), self.branch)
        await self.repository.git.run("worktree", "add", *words)

    async def check_out(self) -> None:
        layout = layout_of(self.folder)
        assert layout
        git = await self.repository.inside(layout)
        await git.run("read-tree", "--reset", "-u", HEADS + self.branch)

    async def detach(self) -> None:
        """Detaches HEAD, for a run that may write no ref. `save` moves the branch to where the run has left HEAD."""
        await (await self._git()).run("update-ref", "--no-deref", "HEAD", "HEAD")

    async def untracked(self, files: Sequence[Path]) -> set[str]:
        return {str(file.relative_to(self.folder)) for file in files} - await self._tracked()

    async def uncommitted(self) -> dict[str, int]:
        """Lists the files that differ from the index, ignored and deleted ones too, each with its stamp."""
        paths = chain(await touched(await self._git()), loose_files(self.folder, await self._tracked()))
        return await run_sync(lambda: {path: self._stamp(path) for path in paths})

    async def leftovers(self, extras: Extras) -> list[str]:
        """Lists the files that were written in the worktree, and that no commit holds. Call it after `save`."""
        found = {path: stamp for path, stamp in (await self.uncommitted()).items() if stamp != GONE}

        def is_news(path: str) -> bool:  # a copy has its original's time
            return path not in extras or found[path] != (extras[path] or _stamp(self.repository.layout.top, path))

        return await run_sync(lambda: sorted(filter(is_news, found)))

    async def unmerged(self) -> list[str]:
        """Lists the files of a conflict that a run has left open."""
        listed = await (await self._git()).fields("ls-files", "-z", "--unmerged")
        return [line.partition("\t")[2] for line in listed]

    async def tree(self, extras: Extras, scratch: Path) -> str:
        """Writes a tree of the files as they are.

        New objects go to `objects` in `scratch`, and nothing else changes.
        """
        theirs = quoted(self.repository.layout.common / "objects")
        git = await self._git()
        git = git.given(GIT_OBJECT_DIRECTORY=scratch / "objects", GIT_ALTERNATE_OBJECT_DIRECTORIES=theirs)
        return await self._write_tree(git, extras, scratch)

    async def save(self, extras: Extras, last_seen: str, target: str | None, message: str, scratch: Path) -> str:
        """Commits what is uncommitted to its branch, wherever a run left HEAD. Nothing else may be at work in it."""
        repository, git, own = self.repository, await self._git(), self.whole().own
        for lock in (own / "index.lock", own / "HEAD.lock", repository.layout.common / f"{HEADS}{self.branch}.lock"):
            lock.unlink(missing_ok=True)
        if astray := await branch_of(git) != self.branch:
            await self._refuse_if_borrowed()
        tip = found = await repository.tip(self.branch)
        head = await commit_named(git, "HEAD") or tip or last_seen
        if copied := private(extras):
            spare, settled = git.given(GIT_INDEX_FILE=scratch / "spare"), [*filter(None, [last_seen, target])]
            head = await history_filter.without(spare, copied, head, settled)
            tip = tip and await history_filter.without(spare, copied, tip, settled)
        commit = await self._commit(await self._write_tree(git, extras, scratch), head, tip, last_seen, message)
        if commit != found:
            await repository.set_branch(self.branch, commit, found)
        if astray:
            await git.run("symbolic-ref", "HEAD", HEADS + self.branch)
        await run_sync(_move_in, scratch / "index", own / "index")
        for name in ("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE"):
            (own / name).unlink(missing_ok=True)
        return commit

    async def start_merge(self, other: str, merged_tree: str) -> None:
        """Checks out the merged tree. Call it after `save`, so that it overwrites only what `setup` changed."""
        await (await self._git()).run("read-tree", "--reset", "-u", "HEAD", merged_tree)
        await self.note_merge(other, merged_tree)

    async def note_merge(self, other: str, merged_tree: str) -> None:
        """Sets MERGE_HEAD once the merged files are there.

        Any earlier, a commit would drop the other side's changes.
        """
        git = await self._git()
        if await git.line("write-tree") == merged_tree:
            await git.run("update-ref", "--no-deref", "MERGE_HEAD", other)

    async def other_repositories(self) -> list[str]:
        """Lists the submodules and clones inside the worktree, whose work no commit of ours contains."""
        if self.layout() is None:
            return []
        listed = await (await self._git()).fields("ls-files", "-z", "--stage", "--others", "--exclude-standard")
        folders = (line.partition("\t")[2] or line for line in listed if line.startswith("160000 ") or line[-1] == "/")
        return sorted({folder.rstrip("/") for folder in folders if (self.folder / folder / ".git").exists()})

    async def _commit(self, tree: str, head: str, tip: str | None, last_seen: str, message: str) -> str:
        """Finds or makes a commit that has this tree, and loses neither HEAD nor the branch's tip."""
        repository, parents = self.repository, [head]
        if tip and tip != head and not await repository.contains(head, tip):
            if tree == await repository.tree_of(tip) and await repository.contains(tip, head):
                return tip
            if tip != last_seen:
                fix = f"Commit there, and run `git merge {self.branch}`."
                raise Conflict(f"{self.branch} has commits that {self.folder} lacks.", hint=fix)
            parents.append(tip)
        merging = (self.whole().own / "MERGE_HEAD").exists() and await commit_named(await self._git(), "MERGE_HEAD")
        if merging and not await repository.contains(head, merging):
            parents.append(merging)
        unchanged = parents == [head] and tree == await repository.tree_of(head)
        return head if unchanged else await repository.commit(tree, parents, message)

    async def _write_tree(self, git: Git, extras: Extras, scratch: Path) -> str:
        """Writes the worktree's tree through a copy of its index, which stays in `scratch`."""
        await copy_index(self.whole(), scratch)
        git = git.given(GIT_INDEX_FILE=scratch / "index").setting({"core.splitIndex": "false"})
        paths = {p for p in await touched(git) if p not in extras or extras[p] not in (None, self._stamp(p))}
        gone = await run_sync(lambda: {path for path in paths if self._stamp(path) == GONE}) | private(extras)
        for flags, chosen in (["--force-remove"], gone), (["--add", "--remove", "--replace"], paths - gone):
            if chosen:
                await git.run("update-index", *flags, "-z", "--stdin", stdin=joined(sorted(chosen)))
        return await git.line("write-tree")

    async def _refuse_if_borrowed(self) -> None:
        """Raises if another checkout is on the branch, since moving it would leave that checkout's files behind."""
        if other := await self.repository.checkout_of(self.branch, but=self.folder):
            raise Conflict(
                f"{self.branch} is checked out in {other.top}.", hint="Switch to another there, and try again."
            )

    async def _tracked(self) -> set[str]:
        return set(await (await self._git()).fields("ls-files", "-z"))

    def _stamp(self, path: str) -> int:
        return _stamp(self.folder, path)

    async def _git(self) -> Git:
        return await self.repository.inside(self.whole())


def _stamp(top: Path, path: str) -> int:
    found = lstat_inside(str(top), path)
    return found.st_mtime_ns if found else GONE


def _move_in(source: Path, target: Path) -> None:
    draft = target.with_suffix(".lock")
    with open(source, "rb") as original, open(draft, "xb") as copy:
        shutil.copyfileobj(original, copy)
    shutil.copystat(source, draft)
    draft.replace(target)
