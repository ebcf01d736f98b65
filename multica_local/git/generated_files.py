"""Tells which files a program wrote, so that a review can fold them."""

import re
from collections.abc import Sequence
from contextlib import suppress

from multica_local.git.command import GitFailed, joined
from multica_local.git.scratch_repository import ScratchRepository

# Only names that a tool owns: a file that is folded is easily left unread.
BY_NAME = re.compile(
    r"(^|/)((package-lock|npm-shrinkwrap|packages\.lock)\.json|pnpm-lock\.yaml|go(\.work)?\.sum|Package\.resolved"
    r"|\.terraform\.lock\.hcl)$|\.(lock|lockb|lockfile|min\.js|min\.css|js\.map|css\.map|pb\.go)$|_pb2\.pyi?$"
)


async def generated(scratch: ScratchRepository, paths: Sequence[str], checkout: str | None) -> set[str]:
    """Picks by name, unless the checkout's `linguist-generated` attribute says otherwise."""
    fields: list[str] = []
    if paths and checkout:
        git = scratch.alone.at(checkout).with_variables(GIT_WORK_TREE=checkout)
        with suppress(GitFailed):  # a diff outlasts its checkout, which may go at any moment
            fields = await git.fields("check-attr", "-z", "--stdin", "linguist-generated", stdin=joined(paths))
    said = {path: value for path, value in zip(fields[::3], fields[2::3], strict=False) if value != "unspecified"}
    return {path for path in paths if (said[path] in ("set", "true") if path in said else BY_NAME.search(path))}
