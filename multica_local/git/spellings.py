"""Tells apart the names that a file system takes for one, as macOS does those that differ only in case."""

import os
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path


def misspelled(top: str | Path, paths: Collection[str]) -> set[str]:
    """Finds the paths that differ from another only in case, and that the disk spells the other way."""
    counts = Counter(path.casefold() for path in paths)
    return {path for path in paths if counts[path.casefold()] > 1 and not _is_spelled_so(Path(top), path)}


def former_names(top: str, new: Iterable[str], known: Iterable[str]) -> set[str]:
    """Finds the known files that have been renamed to one of the new ones, by a change of case alone."""
    folded = {path.casefold(): path for path in new if os.path.lexists(f"{top}/{path.swapcase()}")}
    twins = {path for path in known if path.casefold() in folded} if folded else set()
    return twins & misspelled(top, {*twins, *folded.values()})


def _is_spelled_so(top: Path, path: str) -> bool:
    try:
        return all(part.name in os.listdir(top / part.parent) for part in (Path(path), *Path(path).parents[:-1]))
    except OSError:
        return False
