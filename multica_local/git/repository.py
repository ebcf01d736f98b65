"""The user's repository: its branches and commits. Merges are worked out in memory, and touch no file."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from multica_local.git.command import Git, GitFailed, failure, shown, split
from multica_local.git.layout import Layout, layout_at
from multica_local.git.settings import Setting, overrides, settings_of
from multica_local.model.errors import Conflict

WRONG_USAGE = 129  # git's exit code for an option that it does not know
HEADS = "refs/heads/"
OUR_TRAILER = "Committed-by: multica-local"  # it outlasts a rebase, so a review can tell which commits ran no hook
GRAFT = "Graft by multica-local"
UNDER_WAY = {
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "BISECT_START": "a bisection",
}


class CheckoutBusy(Conflict):
    """The user is in the middle of a git command, for as long as the file `sign` exists."""

    def __init__(self, cause: str, sign: Path, hint: str) -> None:
        super().__init__(cause, hint=hint)
        self.sign = sign


class Merged(NamedTuple):
    tree: str  # with markers, if there are conflicts
    conflicts: list[str]
    details: str
    stages: Sequence[str] = ()  # the conflicts' index entries, as `git ls-files --stage` writes them
    groups: Sequence[Sequence[str]] = ()  # the paths of each conflict, which are several for a rename


class MergeNote(NamedTuple):
    paths: list[str]
    kind: str  # an identifier that git keeps stable for programs, and does not translate
    message: str

    @property
    def is_conflict(self) -> bool:
        return self.kind.startswith("CONFLICT")


class Repository:
    def __init__(self, unplaced: Git, layout: Layout) -> None:
        self.layout, self.unplaced = layout, unplaced
        self.settings: dict[Layout, list[Setting]] = {}  # of each checkout that `inside` was given
        self._entered: dict[Layout, Git] = {}
        self._trees: dict[str, str] = {}  # by commit

    @classmethod
    async def open(cls, git: Git, layout: Layout) -> "Repository":
        repository = cls(git, layout)
        await repository.inside(layout)
        return repository

    @property
    def git(self) -> Git:
        return self._entered[self.layout]

    async def inside(self, checkout: Layout) -> Git:
        """Sets git up for one checkout, with that checkout's settings.

        Git is told each place, so that it follows no pointer that a run could have written.
        """
        if checkout not in self._entered:
            top, own, common = checkout
            git = self.unplaced.at(top).with_variables(GIT_DIR=own, GIT_COMMON_DIR=common, GIT_WORK_TREE=top)
            self.settings[checkout] = found = await settings_of(git)
            self._entered[checkout] = git.with_settings(overrides(found, git.environment, (checkout, self.layout)))
        return self._entered[checkout]

    async def tip(self, branch: str | None) -> str | None:
        return await commit_named(self.git, HEADS + branch) if branch else None

    async def contains(self, commit: str, ancestor: str) -> bool:
        return (await self.git.attempt("merge-base", "--is-ancestor", ancestor, commit)).code == 0

    async def has_landed(self, branch: str | None, commit: str) -> bool:
        """Tells whether the branch exists and has this commit."""
        tip = await self.tip(branch)
        return tip is not None and await self.contains(tip, commit)

    async def fork_point(self, one: str, other: str) -> str | None:
        return (await self.git.attempt("merge-base", one, other)).output.decode().strip() or None

    async def tree_of(self, commit: str) -> str:
        """Gives the tree of the commit that has this id."""
        if commit not in self._trees:
            self._trees[commit] = await self.git.line("rev-parse", "--verify", f"{commit}^{{tree}}")
        return self._trees[commit]

    async def files_of(self, commit: str) -> set[str]:
        return set(await self.git.fields("ls-tree", "-r", "-z", "--name-only", commit))

    async def graft(self, tip: str, ancestors: Sequence[str]) -> str:
        """Commits the tip as if it came after these ancestors, so that a merge takes only what changed since them."""
        return await self.commit(await self.tree_of(tip), [tip, *ancestors], GRAFT)

    async def last_graft(self, base: str, head: str) -> str | None:
        words = ("-1", "--topo-order", f"--grep=^{GRAFT}$", f"{base}..{head}", "--")
        return await self.git.line("rev-list", *words) or None

    async def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        flags = [word for parent in dict.fromkeys(parents) for word in ("-p", parent)]
        text = message.replace("\0", "").encode(errors="replace") + f"\n\n{OUR_TRAILER}\n".encode()
        commit = await self.git.line("commit-tree", "--no-gpg-sign", *flags, tree, stdin=text)
        self._trees[commit] = tree
        return commit

    async def set_branch(self, branch: str, commit: str, expected: str | None) -> None:
        await self.git.run("update-ref", "--no-deref", "-m", "multica-local", HEADS + branch, commit, expected or "")

    async def delete_branch(self, branch: str, expected: str) -> bool:
        """Deletes the branch, unless it has moved on or is checked out. Gives whether it did."""
        if await self.checkout_of(branch):
            return False
        return (await self.git.attempt("update-ref", "--no-deref", "-d", HEADS + branch, expected)).code == 0

    async def merge(self, ours: str, theirs: str) -> Merged:
        finished = await self.git.attempt("merge-tree", "--write-tree", "-z", ours, theirs)
        if finished.code == WRONG_USAGE:
            raise GitFailed("A merge needs git 2.38 or later.", hint="Upgrade git, or merge the branch by hand.")
        if finished.code and not finished.output:
            raise failure("git merge-tree", finished)
        fields = iter(split(finished.output))
        tree, stages = next(fields), list(takewhile(bool, fields))
        conflicts = list(dict.fromkeys(map(path_of, stages)))
        notes = [note for note in _merge_notes(fields) if note.is_conflict]
        if finished.code and not conflicts:  # a conflict between renamed folders may leave no file unmerged
            conflicts = list(dict.fromkeys(path for note in notes for path in note.paths))
        details = shown("".join(note.message for note in notes)).strip()
        return Merged(tree, conflicts, details, stages, [note.paths for note in notes])

    async def label(self, name: str, commit: str) -> str:
        """A way to write the commit that has this name in it. `merge` puts what it is given on the markers."""
        return name if await commit_named(self.git, name) == commit else f"{name}-g{commit[:12]}"

    async def join(self, commits: Sequence[str]) -> str:
        """Makes one commit that holds all of these commits, with markers where they conflict."""
        joined = commits[0]
        for commit in commits[1:]:
            joined = await self.commit((await self.merge(joined, commit)).tree, [joined, commit], "Join")
        return joined

    async def checkout_of(self, branch: str, but: Path | None = None) -> Layout | None:
        """Finds the checkout that is on this branch, or is rebasing it."""
        for record in os.fsdecode(await self.git.run("worktree", "list", "--porcelain", "-z")).split("\0\0")[:-1]:
            place, *facts = record.split("\0")
            top = Path(place.removeprefix("worktree "))
            top = self.layout.top if top == self.layout.own else top  # as git names a submodule's
            if top != but and (layout := layout_at(top)):
                claims = [layout.own / f"{folder}/head-name" for folder in ("rebase-merge", "rebase-apply")]
                rebased = [path.read_text(errors="replace").strip() for path in claims if path.is_file()]
                if HEADS + branch in rebased or f"branch {HEADS}{branch}" in facts:
                    return layout
        return None


def path_of(listed: str) -> str:
    """The path in a line of `ls-files --stage` or `ls-tree`."""
    return listed.partition("\t")[2]


async def commit_named(git: Git, name: str) -> str | None:
    return (await git.attempt("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")).output.decode().strip() or None


async def branch_of(git: Git) -> str | None:
    """Gives the branch that is checked out, or None for a detached HEAD."""
    named = (await git.attempt("symbolic-ref", "--quiet", "HEAD")).output.decode(errors="replace").strip()
    return named.removeprefix(HEADS) or None


def refuse_if_busy(checkout: Layout) -> None:
    for name, what in UNDER_WAY.items():
        if (sign := checkout.own / name).exists():
            raise CheckoutBusy(f"{checkout.top} is in the middle of {what}.", sign, hint="Finish or abort it first.")


def _merge_notes(fields: Iterator[str]) -> Iterator[MergeNote]:
    """Reads the last part of `merge-tree -z`. Each record is a count, that many paths, a kind and a message."""
    for number in takewhile(str.isdigit, fields):
        yield MergeNote(list(islice(fields, int(number))), next(fields), next(fields))
