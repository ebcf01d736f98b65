"""Takes files out of commits that should never have held them."""

import re
from collections.abc import Sequence, Set

from multica_local.git.command import Git, joined

SIGNATURE = re.compile(rb"^gpgsig\S* .*\n(?: .*\n)*", re.MULTILINE)
LINKS = re.compile(rb"tree \w+\n(?:parent \w+\n)*")


async def without(git: Git, paths: Set[str], commit: str, settled: Sequence[str]) -> str:
    """Rewrites the history since the settled commits, less these files.

    The result is the same each time. It overwrites the index.
    """
    listing = await git.run("rev-list", "--reverse", "--topo-order", commit, "--not", *settled, "--")
    flags = ("--stdin", "-r", "-m", "-z", "--root", "--name-only", "--no-commit-id", "--no-renames")
    if paths.isdisjoint(await git.fields("diff-tree", *flags, stdin=listing)):
        return commit
    rewritten: dict[str, str] = {}
    for old in listing.decode().split():
        await git.run("read-tree", old)
        await git.run("update-index", "--force-remove", "-z", "--stdin", stdin=joined(paths))
        raw = await git.run("cat-file", "commit", old)
        links = LINKS.match(raw)
        assert links
        parents = [rewritten.get(parent, parent) for parent in links[0].decode().split()[3::2]]
        start = f"tree {await git.line('write-tree')}\n" + "".join(f"parent {parent}\n" for parent in parents)
        if start.encode() != links[0]:
            headers, _, message = raw[links.end() :].partition(b"\n\n")
            text = start.encode() + SIGNATURE.sub(b"", headers + b"\n") + b"\n" + message
            rewritten[old] = await git.line("hash-object", "-t", "commit", "-w", "--stdin", stdin=text)
    return rewritten.get(commit, commit)
