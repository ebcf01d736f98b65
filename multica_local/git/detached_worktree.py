"""A worktree on no branch, which holds nobody's work and is switched from one commit to the next."""

import os
from collections.abc import Collection
from pathlib import Path

from multica_local.git import index
from multica_local.git.command import Git, joined
from multica_local.git.layout import Layout, layout_at
from multica_local.git.repository import Repository
from multica_local.process.temporary import remove_folder


class DetachedWorktree:
    def __init__(self, repository: Repository, folder: Path) -> None:
        self.repository, self.folder = repository, folder.parent.resolve() / folder.name

    def layout(self) -> Layout | None:
        """Gives its layout, or None unless it is there and belongs to this repository."""
        found = layout_at(self.folder)
        return found if found and found.common == self.repository.layout.common != found.own else None

    async def register(self, commit: str) -> None:
        """Adds it to git, with no files yet."""
        words = ("--quiet", "--force", "--no-checkout", "--detach", "--", str(self.folder), commit)
        await self.repository.git.run("worktree", "add", *words)

    async def switch(self, commit: str, keep: Collection[str]) -> None:
        """Gives it the commit's files. Of the others, only those in `keep` and those that git ignores stay."""
        git = await self._git()
        for name in ("index.lock", "HEAD.lock"):  # a check that was ended may have left them
            Path(git.environment["GIT_DIR"], name).unlink(missing_ok=True)
        await git.run("read-tree", "--reset", "-u", commit)
        await git.run("update-ref", "--no-deref", "HEAD", commit)
        folders = tuple(path for path in keep if path.endswith("/"))
        for path in await self.untracked():
            if path in keep or path.startswith(folders):
                continue
            if path.endswith("/"):
                await remove_folder(str(self.folder / path))
            else:
                os.unlink(self.folder / path)

    async def untracked(self) -> list[str]:
        return await index.untracked(await self._git())

    async def modified(self, commit: str) -> set[str]:
        """Lists the commit's files that differ here, whatever a command has staged or committed."""
        git = await self._git()
        await git.run("read-tree", "--reset", commit)
        return set(await git.fields("ls-files", "-z", "--modified"))

    async def tree_with(self, paths: Collection[str]) -> str:
        """Writes the tree of the commit last given to `modified`, with these files as they are now."""
        git = await self._git()
        await git.run("update-index", "--remove", "-z", "--stdin", stdin=joined(sorted(paths)))
        return await git.line("write-tree")

    async def _git(self) -> Git:
        layout = self.layout()
        if layout is None:
            raise FileNotFoundError(0, "It is no longer a worktree", str(self.folder))
        return await self.repository.inside(layout)
