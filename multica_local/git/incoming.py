"""Tells the changes that existing commits brought into a checkout, by a pull, a switch or a popped stash."""

import re
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from multica_local.git.command import Git
from multica_local.git.scratch_repository import Changes, Entry, Pair, ScratchRepository
from multica_local.git.transplant import Overlap, transplant

STASH = "refs/stash"
# The reflog's entries for HEAD going to a commit that exists. Git does not translate them. Any other made its commit.
MOVE = re.compile(r"(checkout|reset|clone): |[^:]*: Fast-forward|[^:]* \((start|finish|abort|reset)\): ")
PUSH = "update by push"
REFLOG_ENTRIES = "--max-count=5000"


class Refs(Struct):
    head: str | None  # None before the first commit
    branch: str | None
    tips: dict[str, str]  # of the branches, local and remote, and the tags
    stashes: list[str]


async def refs_of(git: Git) -> Refs:
    kinds = ("refs/heads", "refs/remotes", "refs/tags", STASH)
    listing = await git.line("for-each-ref", "--format=%(objectname) %(refname) %(HEAD)", *kinds)
    lines = [line.split(" ", 2) for line in listing.split("\n") if line]
    tips = {name: commit for commit, name, _ in lines}
    branch = next((name for _, name, star in lines if star == "*"), None)
    heads = [tips[branch]] if branch else await _words(git, "rev-parse", "--quiet", "--verify", "HEAD")
    stashes = await _words(git, "rev-list", "--walk-reflogs", STASH, "--") if tips.pop(STASH, None) else []
    return Refs(heads[0] if heads else None, branch, tips, stashes)


async def commit_steps(git: Git, own: Path, before: Refs, after: Refs) -> list[tuple[str | None, str]]:
    """Gives the moves, from one commit to another, that brought other people's commits into HEAD."""
    if after.head in (None, before.head):
        return []
    assert after.head
    known = {*before.tips.values(), *filter(None, [before.head])}
    made = await _made_here(git)
    fetched = {tip for name, tip in after.tips.items() if name.startswith("refs/remotes/")} | _last_fetched(own)
    fetched_commits = set(await _rev_list(git, fetched, known)) if made is not None else set()
    new = [line.split() for line in await _rev_list(git, {after.head}, known, "--parents")]
    ours = {commit for commit, *_ in new if commit not in fetched_commits or commit in (made or ())}
    # A fetched commit may stand on one of the run's, which it pushed. So each stretch is taken by itself.
    steps: list[tuple[str | None, str]] = []
    tops = [parent for commit, *parents in reversed(new) if commit in ours for parent in parents if parent not in ours]
    # Leaving a branch loses nothing. Resetting one drops its commits, and that is the run's doing.
    switched = before.branch != after.branch
    reached = [*filter(None, [before.head])]
    for top in dict.fromkeys(tops if after.head in ours else [*tops, after.head]):
        if switched and not steps:
            base, reached = before.head, []
        else:
            below = (
                [commit for commit in await _rev_list(git, {top}, known) if commit in ours]
                if top in fetched_commits
                else []
            )
            base = next(iter(await _words(git, "merge-base", top, *reached, *below[:1])), None)
        steps.append((base, top))
        reached.append(top)
    return [(base, top) for base, top in steps if base != top]


async def stash_steps(git: Git, before: Refs, after: Refs) -> list[tuple[str | None, str]]:
    """Gives the changes of each stash that is gone: to tracked files, and the untracked files that it held."""
    steps: list[tuple[str | None, str]] = []
    for stash in before.stashes:
        if stash not in after.stashes and (parents := await _words(git, "rev-parse", f"{stash}^@")):
            steps += [(parents[0], stash), *((None, untracked) for untracked in parents[2:])]
    return steps


async def set_apart(
    scratch: ScratchRepository, changes: Changes, step: Changes, committed: Mapping[str, Pair], if_present: bool
) -> Changes:
    """Takes a step's changes out of `changes`, and gives what is left. What overlaps another change stays in.

    `committed` has files as git stores them, which a filter or line ends make differ from the disk. `if_present` is for
    a step that may never have been applied.
    """
    left = dict(changes)
    for path in changes.keys() & step.keys():
        old, new = changes[path]
        try:
            start = new if committed.get(path) == step[path] else await transplant(scratch, old, step[path])
            if if_present and start != new and not await _may_hold(scratch, new, step[path]):
                continue
        except Overlap:
            continue
        if start == new:
            del left[path]
        elif start or not old:  # or a file that was there before the run would count as added
            left[path] = Pair(start, new)
    return left


async def _may_hold(scratch: ScratchRepository, entry: Entry | None, change: Pair) -> bool:
    try:
        return await transplant(scratch, entry, change) == entry
    except Overlap:
        return entry is not None


async def _made_here(git: Git) -> set[str] | None:
    """Gives the commits that the reflogs show as made in this checkout, or pushed from it. None without a reflog."""

    async def entries(*refs: str) -> list[list[str]]:
        log = await git.attempt("log", "-g", "--no-show-signature", REFLOG_ENTRIES, "--format=%H %gs", *refs, "--")
        return [line.split(" ", 1) for line in log.output.decode(errors="replace").split("\n") if " " in line]

    moves = await entries("HEAD")
    pushed = {commit for commit, action in await entries("--remotes") if action == PUSH}
    return pushed | {commit for commit, action in moves if not MOVE.match(action)} if moves else None


def _last_fetched(own: Path) -> set[str]:
    path = own / "FETCH_HEAD"
    return set(re.findall(r"(?m)^[0-9a-f]{40,64}(?=\t)", path.read_text(errors="replace"))) if path.is_file() else set()


async def _rev_list(git: Git, tips: set[str], known: set[str], *options: str) -> list[str]:
    """Lists the commits that `tips` reach and `known` do not, each before its parents."""
    wanted = "".join([*(f"{tip}\n" for tip in tips), *(f"^{tip}\n" for tip in known)]).encode()
    return (
        await git.line("rev-list", "--ignore-missing", "--topo-order", *options, "--stdin", stdin=wanted)
    ).splitlines()


async def _words(git: Git, *words: str) -> list[str]:
    finished = await git.attempt(*words)
    return [] if finished.code else finished.output.decode().split()
