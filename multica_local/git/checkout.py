"""A worktree of ours: made, committed and looked over. Each step can be cut short and done again."""

import os
import stat
from collections.abc import Container, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from anyio.to_thread import run_sync

from multica_local.git import history_filter
from multica_local.git.command import Git, GitFailed, joined
from multica_local.git.index import Edits, copy_index, replace_index, touched, trust_untouched
from multica_local.git.layout import Layout, layout_of, target_of
from multica_local.git.repository import HEADS, Repository, branch_of, commit_named, path_of
from multica_local.git.scratch_repository import SUBMODULE, lstat_inside, quoted
from multica_local.git.untracked_files import (
    AS_MADE,
    GONE,
    Extras,
    loose_files,
    private,
)
from multica_local.model.errors import Conflict

# The values under which a checkout converts no line ends, and no two names share a file.
VERBATIM = {"core.autocrlf": ("false", "input"), "core.eol": ("lf", "native"), "core.ignorecase": ("false",)}


class Draft(NamedTuple):
    """A commit of a worktree's work that is not yet on its branch."""

    commit: str
    tip: str | None  # where the branch is
    has_moved: bool  # someone else has made or rewritten commits
    merging: str | None = None
    removed: Sequence[str] = ()  # the files that were taken out of those commits
    index_file: Path | None = None  # None if the folder is not there
    is_astray: bool = False  # HEAD is not on the branch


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
        await self._refuse_if_checked_out_elsewhere()
        words = ("--quiet", "--force", "--force", "--no-checkout", "--", str(self.folder), self.branch)
        await self.repository.git.run("worktree", "add", *words)

    async def check_out(self) -> None:
        layout = layout_of(self.folder)
        assert layout
        git = (await self.repository.inside(layout)).with_settings({"checkout.workers": "0"})  # one for each core
        await git.run("read-tree", "--reset", "-u", HEADS + self.branch)

    async def is_written_verbatim(self) -> bool:
        """Tells whether `check_out` surely gave each entry a file of its own, with the very bytes that git stores."""
        git = await self.git()
        values = {each.key: each.value.lower() for each in self.repository.settings[self.whole()]}
        if any(values.get(key, harmless[0]) not in harmless for key, harmless in VERBATIM.items()):
            return False
        return not await git.run("ls-files", "-z", "--", ":(exclude,attr:!filter !ident !eol !working-tree-encoding)")

    async def detach(self) -> None:
        """Detaches HEAD, for a run that may write no ref. `save` moves the branch to where the run has left HEAD."""
        await (await self.git()).run("update-ref", "--no-deref", "HEAD", "HEAD")

    async def untracked(self, files: Sequence[str]) -> set[str]:
        return {file.removeprefix(f"{self.folder}/") for file in files} - await self._tracked()

    async def uncommitted(self, but: Container[str] = ()) -> dict[str, int]:
        """Lists the files that differ from the index, ignored and deleted ones too, each with its stamp."""
        git = await self.git()
        paths = chain(await touched(git), await self._unwatched(git), loose_files(self.folder, await self._tracked()))
        return await run_sync(lambda: {path: self.stamp(path) for path in paths if path not in but})

    async def is_clean_at(self, commit: str, extras: Extras) -> bool:
        """Tells whether it is on its branch at this commit, with no merge under way and no change but in `extras`."""
        if (layout := self.layout()) is None or (layout.own / "MERGE_HEAD").exists():
            return False
        words = (
            "--porcelain=v2",
            "--branch",
            "--no-ahead-behind",
            "--untracked-files=all",
            "--ignore-submodules=dirty",
        )
        lines = await (await self.git()).fields("status", "-z", "--no-renames", *words)
        changes = (line for line in lines if line[0] != "#")
        return lines[:2] == [f"# branch.oid {commit}", f"# branch.head {self.branch}"] and all(
            line[0] == "?" and extras.get(line[2:], GONE) in (None, AS_MADE, self.stamp(line[2:])) for line in changes
        )

    async def unmerged(self) -> list[str]:
        """Lists the index entries of the conflicts that are open there."""
        return await (await self.git()).fields("ls-files", "-z", "--unmerged")

    async def as_made(self, extras: Extras, committed: Container[str]) -> set[str]:
        """Finds the new files of `setup` and the check that nobody has changed. A link counts even if made again."""

        def is_as_made(path: str, then: int | None) -> bool:
            if then in (None, GONE) or path in committed:
                return False
            found = lstat_inside(str(self.folder), path)
            return found is None or found.st_mtime_ns == then or stat.S_ISLNK(found.st_mode)

        return await run_sync(lambda: {path for path, then in extras.items() if is_as_made(path, then)})

    async def tree(self, extras: Extras, scratch: Path) -> str:
        """Writes a tree of the files as they are.

        New objects go to `objects` in `scratch`, and nothing else changes.
        """
        theirs = quoted(self.repository.layout.common / "objects")
        git = await self.git()
        git = git.with_variables(GIT_OBJECT_DIRECTORY=scratch / "objects", GIT_ALTERNATE_OBJECT_DIRECTORIES=theirs)
        return await self._write_tree(git, extras, scratch)

    async def draft(
        self, extras: Extras, last_seen: str, target: str | None, message: str, scratch: Path, edits: Edits | None
    ) -> Draft:
        """Makes a commit of all that is in the folder, wherever a run left HEAD. Nothing else may be at work in it.

        The branch and the index stay as they are until `adopt`.
        """
        repository, git, own = self.repository, await self.git(), self.whole().own
        if is_astray := await branch_of(git) != self.branch:
            await self._refuse_if_checked_out_elsewhere()
        tip = found = await repository.tip(self.branch)
        head = (await commit_named(git, "HEAD") if is_astray else tip) or tip or last_seen
        has_moved, removed = {head, tip} != {last_seen}, set[str]()
        if has_moved and (kept_out := private(extras)):
            spare = git.with_variables(GIT_INDEX_FILE=scratch / "spare")
            settled = [*filter(None, [last_seen, await repository.tip(target)])]
            head, removed = await history_filter.without(spare, kept_out, head, settled)
            tip = tip and (await history_filter.without(spare, kept_out, tip, settled))[0]
        merging = await commit_named(git, "MERGE_HEAD") if (own / "MERGE_HEAD").exists() else None
        tree = await self._write_tree(git, extras, scratch, edits)
        commit = await self._commit(tree, head, tip if tip != last_seen else None, merging, message)
        return Draft(
            commit=commit,
            tip=found,
            has_moved=has_moved,
            merging=merging,
            removed=sorted(removed),
            index_file=scratch / "index",
            is_astray=is_astray,
        )

    async def adopt(self, draft: Draft) -> None:
        """Puts the draft's commit on the branch, and its index in the folder."""
        if draft.commit != draft.tip:
            if draft.index_file is None:
                await self._refuse_if_checked_out_elsewhere()
            await self.repository.set_branch(self.branch, draft.commit, draft.tip)
        if draft.is_astray:
            await (await self.git()).run("symbolic-ref", "HEAD", HEADS + self.branch)
        if draft.index_file:
            own = self.whole().own
            await run_sync(replace_index, draft.index_file, own / "index")
            for name in ("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE"):
                (own / name).unlink(missing_ok=True)

    def clear_locks(self) -> None:
        """Removes the lock files of a git that was killed. Nothing may be at work in the worktree."""
        own, common = self.whole().own, self.repository.layout.common
        for lock in (own / "index.lock", own / "HEAD.lock", common / f"{HEADS}{self.branch}.lock"):
            lock.unlink(missing_ok=True)

    async def half_rebased(self, extras: Extras, message: str, scratch: Path) -> str | None:
        """Makes a commit of how far a rebase has come, if one is under way. It is on no branch."""
        own, git = self.whole().own, await self.git()
        if not any((own / folder / "orig-head").exists() for folder in ("rebase-merge", "rebase-apply")):
            return None
        return await self.repository.commit(
            await self._write_tree(git, extras, scratch), [await git.line("rev-parse", "HEAD")], message
        )

    async def start_merge(self, other: str, merged_tree: str) -> None:
        """Checks out the merged tree. Call it after `save`, and once the files in its way are kept."""
        await (await self.git()).run("read-tree", "--reset", "-u", "HEAD", merged_tree)
        await self.note_merge(other, merged_tree)

    async def note_merge(self, other: str, merged_tree: str) -> None:
        """Sets MERGE_HEAD once the merged files are there.

        Any earlier, a commit would drop the other side's changes.
        """
        git = await self.git()
        if (await git.attempt("write-tree")).output.decode().strip() == merged_tree:  # it fails once it is noted
            await git.run("update-ref", "--no-deref", "MERGE_HEAD", other)

    async def other_repositories(self) -> list[str]:
        """Lists the submodules and clones inside the worktree, whose work no commit of ours contains."""
        if self.layout() is None:
            return []
        listed = await (await self.git()).fields("ls-files", "-z", "--stage", "--others", "--exclude-standard")
        folders = (
            line.partition("\t")[2] or line for line in listed if line.startswith(f"{SUBMODULE} ") or line[-1] == "/"
        )
        return sorted({folder.rstrip("/") for folder in folders if (self.folder / folder / ".git").exists()})

    async def _commit(self, tree: str, head: str, moved_tip: str | None, merging: str | None, message: str) -> str:
        """Finds or makes a commit that has this tree. HEAD may rewrite only the commits that the run had."""
        repository, parents = self.repository, [head]
        if moved_tip and moved_tip != head and not await repository.contains(head, moved_tip):
            if tree == await repository.tree_of(moved_tip):  # a save that a crash cut short
                return moved_tip
            fix = f"Commit there, and run `git merge {self.branch}`."
            raise Conflict(f"{self.branch} has commits that {self.folder} lacks.", hint=fix)
        if merging and not await repository.contains(head, merging):
            parents.append(merging)
        unchanged = parents == [head] and tree == await repository.tree_of(head)
        return head if unchanged else await repository.commit(tree, parents, message)

    async def _write_tree(self, git: Git, extras: Extras, scratch: Path, edits: Edits | None = None) -> str:
        """Writes the worktree's tree through a copy of its index, which stays in `scratch`."""
        await copy_index(self.whole(), scratch)
        git = git.with_variables(GIT_INDEX_FILE=scratch / "index").with_settings(
            {"core.splitIndex": "false", "core.ignoreStat": "false"}
        )
        if unwatched := await self._unwatched(git):
            for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
                await git.run("update-index", flag, "-z", "--stdin", stdin=joined(unwatched))
        found = await self._touched(git, scratch / "index", edits)
        paths = {p for p in found if p not in extras or extras[p] not in (None, self.stamp(p))}
        gone = await run_sync(lambda: {path for path in paths if self.stamp(path) == GONE}) | private(extras)
        for flags, chosen in (["--force-remove"], gone), (["--add", "--remove", "--replace"], paths - gone):
            if chosen:
                await git.run("update-index", *flags, "-z", "--stdin", stdin=joined(sorted(chosen)))
        if (written := await git.attempt("write-tree")).code == 0:
            return written.output.decode().strip()
        # An unmerged file that is the same as its only stage does not count as touched.
        unmerged = joined({path_of(line) for line in await git.fields("ls-files", "-z", "--unmerged")})
        await git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=unmerged)
        return await git.line("write-tree")

    async def _touched(self, git: Git, copy: Path, edits: Edits | None) -> list[str]:
        """Lists the files that may differ from this copy of the index, and has git trust the others.

        `edits` save a search, unless the index has changed since, or the worktree has settings of its own.
        """
        found, began_ns = None, copy.stat().st_ctime_ns
        if edits and not (self.whole().own / "config.worktree").exists() and await run_sync(edits.hold_for, copy):
            with suppress(GitFailed, OSError):  # what is wrong with a snapshot must not keep work off the branch
                found, began_ns = await touched(git, edits), edits.began_ns
        found = await touched(git) if found is None else found
        await run_sync(trust_untouched, self.folder, copy, found, began_ns)
        return found

    async def _refuse_if_checked_out_elsewhere(self) -> None:
        """Raises if another checkout is on the branch, since moving it would leave that checkout's files behind."""
        if other := await self.repository.checkout_of(self.branch, but=self.folder):
            raise Conflict(
                f"{self.branch} is checked out in {other.top}.", hint="Switch to another there, and try again."
            )

    async def _unwatched(self, git: Git) -> list[str]:
        """Lists the tracked files whose edits git would not see, less those that a sparse checkout leaves out."""
        listed = await git.fields("ls-files", "-z", "-v")
        return [ln[2:] for ln in listed if ln[0] == "h" or (ln[0] in "Ss" and self.stamp(ln[2:]) != GONE)]

    async def _tracked(self) -> set[str]:
        return set(await (await self.git()).fields("ls-files", "-z"))

    def stamp(self, path: str) -> int:
        return time_of(self.folder, path)

    async def git(self) -> Git:
        return await self.repository.inside(self.whole())


def time_of(top: Path, path: str) -> int:
    found = lstat_inside(str(top), path)
    return found.st_mtime_ns if found else GONE
