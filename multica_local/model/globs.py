"""Globs under a folder: `*`, `?`, `[a-z]`, `{a,b}`, `**` for any depth, and a leading `!` to leave out."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import chain, islice, takewhile

from multica_local.model.errors import BadValue, quote

LONGEST_GLOB, MOST_PATTERNS = 500, 1000
WILD = re.compile(r"[*?\[]")
BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
Parts = Sequence[str]


class Globs:
    """Matches relative paths, given as their parts. A glob that leaves the folder raises `BadValue`."""

    def __init__(self, globs: Sequence[str]) -> None:
        expanded = _bounded(globs)
        self._wanted = [_parts(glob) for glob in expanded if not glob.startswith("!")]
        self._unwanted = [_parts(glob[1:]) for glob in expanded if glob.startswith("!")]
        self._typed = list(self._wanted)
        for patterns in (self._wanted, self._unwanted):  # a plain name may be a folder's
            patterns += [[*pattern, "**"] for pattern in patterns if not WILD.search("".join(pattern))]
        if not self._wanted:
            raise BadValue("every glob leaves files out.", hint="Add one that names some.")

    def matches(self, path: Parts) -> bool:
        def whole(pattern: Parts) -> bool:
            # The last name alone rules out most paths, and far sooner.
            return fnmatchcase(path[-1], pattern[-1]) and len(pattern) in _positions(pattern, path)

        return bool(path) and any(map(whole, self._wanted)) and not any(map(whole, self._unwanted))

    def matches_all_in(self, folder: Parts) -> bool:
        is_wanted = any(p[-1] == "**" and len(p) - 1 in _positions(p, folder) for p in self._wanted)
        return is_wanted and not any(_can_match_below(pattern, folder) for pattern in self._unwanted)

    def may_match_in(self, folder: Parts) -> bool:
        if any(p[-1] == "**" and len(p) - 1 in _positions(p, folder) for p in self._unwanted):
            return False
        return any(_can_match_below(pattern, folder) for pattern in self._wanted)

    def names(self, folder: Parts) -> bool:
        """Whether a glob spells this folder's name out, and does not only reach it by a wildcard."""
        return any(folder[-1] in pattern and _can_match_below(pattern, folder) for pattern in self._wanted)

    def bases(self) -> list[str]:
        """The folders that the globs start with."""
        fixed = ("/".join(takewhile(lambda part: not WILD.search(part), pattern[:-1])) for pattern in self._typed)
        return list(dict.fromkeys(fixed))


def _can_match_below(pattern: Parts, folder: Parts) -> bool:
    return any(position < len(pattern) for position in _positions(pattern, folder))


def _positions(pattern: Parts, path: Parts) -> set[int]:
    """Where in the pattern a match of this path could stand."""

    def with_skips(positions: set[int]) -> set[int]:
        return positions | {at + 1 for at in positions if at < len(pattern) - 1 and pattern[at] == "**"}

    positions = with_skips({0})
    for name in path:
        going = [at for at in positions if at < len(pattern) and fnmatchcase(name, pattern[at])]
        positions = with_skips({at + 1 for at in going} | {at for at in going if pattern[at] == "**"})
    return positions


def _parts(glob: str) -> Parts:
    text = glob.strip().replace("\\", "/")
    parts = [part for part in text.split("/") if part not in ("", ".")] + (["**"] if text.endswith("/") else [])
    if text.startswith(("/", "~")) or ".." in parts or not parts or "\0" in text:
        raise BadValue(f"{quote(glob)} is outside the project.", hint='Write it relative to it, like "docs/**/*.md".')
    return [part for index, part in enumerate(parts) if part != "**" or parts[index + 1 : index + 2] != ["**"]]


def _bounded(globs: Sequence[str]) -> list[str]:
    for glob in globs:
        if len(glob) > LONGEST_GLOB:
            raise BadValue(f"{quote(glob)} is too long: the most is {LONGEST_GLOB} characters.", hint="Split it.")
    expanded = list(islice(chain.from_iterable(map(_expand, globs)), MOST_PATTERNS + 1))
    if len(expanded) > MOST_PATTERNS:
        raise BadValue(
            f"there are too many globs or {{a,b}} choices: the most is {MOST_PATTERNS:,}.", hint="Use wildcards."
        )
    return expanded


def _expand(glob: str) -> Iterator[str]:
    if found := BRACES.search(glob):
        for choice in found[1].split(","):
            yield from _expand(glob[: found.start()] + choice.strip() + glob[found.end() :])
    else:
        yield glob
