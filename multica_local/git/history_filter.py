"""Rewrites commits that hold files, or versions of files, which they should never have held."""

import re
from collections.abc import Mapping, Sequence, Set

from multica_local.git.command import Git, joined

SIGNATURE = re.compile(rb"^gpgsig\S* .*\n(?: .*\n)*", re.MULTILINE)
LINKS = re.compile(rb"tree \w+\n(?:parent \w+\n)*")

Edits = Mapping[str, str]
"""Gives paths another entry, as "mode id", or with "" none."""


async def since(git: Git, commit: str, settled: Sequence[str]) -> list[str]:
    """Lists the commit's history less that of the settled ones, parents first."""
    return (await git.line("rev-list", "--reverse", "--topo-order", commit, "--not", *settled, "--")).split()


async def without(git: Git, paths: Set[str], commit: str, settled: Sequence[str]) -> tuple[str, set[str]]:
    """Rewrites the history since the settled commits, less these files. Gives the new commit and the files it held."""
    listing = await since(git, commit, settled)
    flags = ("--stdin", "-r", "-m", "-z", "--root", "--name-only", "--no-commit-id", "--no-renames")
    held = set(await git.fields("diff-tree", *flags, stdin="".join(f"{each}\n" for each in listing).encode())) & paths
    if not held:
        return commit, held
    return (await rewrite(git, dict.fromkeys(listing, dict.fromkeys(held, "")))).get(commit, commit), held


async def rewrite(git: Git, edits: Mapping[str, Edits]) -> dict[str, str]:
    """Edits each of these commits, which come parents first, and gives the new ids by the old.

    A commit that is left with no change is dropped. The result is the same each time. It overwrites the index.
    """
    rewritten: dict[str, str] = {}
    for old, entries in edits.items():
        raw = await git.run("cat-file", "commit", old)
        links = LINKS.match(raw)
        assert links
        old_tree, *old_parents = links[0].decode().split()[1::2]
        tree, parents = old_tree, list(dict.fromkeys(rewritten.get(parent, parent) for parent in old_parents))
        if entries:
            await git.run("read-tree", old)
            lines = (f"{entry or '0 ' + '0' * len(old)}\t{path}" for path, entry in entries.items())
            await git.run("update-index", "-z", "--index-info", stdin=joined(lines))
            tree = await git.line("write-tree")
        if (tree, parents) == (old_tree, old_parents):
            continue
        if len(parents) == 1 and tree == await _tree(git, parents[0]) and old_tree != await _tree(git, old_parents[0]):
            rewritten[old] = parents[0]
            continue
        start = f"tree {tree}\n" + "".join(f"parent {parent}\n" for parent in parents)
        headers, _, message = raw[links.end() :].partition(b"\n\n")
        text = start.encode() + SIGNATURE.sub(b"", headers + b"\n") + b"\n" + message
        rewritten[old] = await git.line("hash-object", "-t", "commit", "-w", "--stdin", stdin=text)
    return rewritten


async def _tree(git: Git, commit: str) -> str:
    return await git.line("rev-parse", "--verify", f"{commit}^{{tree}}")
