"""What a confined process may do with each path."""

import os
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum, auto
from pathlib import Path


class Access(StrEnum):
    WRITE = auto()
    READ = auto()
    HIDDEN = auto()


class Rules(dict[Path, Access]):
    """The access to real paths, and to all that is under them. The nearest rule holds, and with none it is `READ`."""

    def plus(self, access: Access, paths: Iterable[str | Path]) -> "Rules":
        """These rules and more. A new rule for a path takes the place of an old one."""
        return Rules(self | {Path(os.path.realpath(path)): access for path in paths})

    def without(self, paths: Iterable[Path]) -> "Rules":
        """These rules, less those for these real paths."""
        dropped = set(paths)
        return Rules({path: access for path, access in self.items() if path not in dropped})

    def access(self, path: Path) -> Access:
        return next((self[folder] for folder in (path, *path.parents) if folder in self), Access.READ)

    def around(self, path: Path) -> Access:
        """The access that a path would have without a rule of its own."""
        return self.access(path.parent)

    def paths(self, access: Access) -> list[Path]:
        return [path for path, given in self.items() if given is access]

    def outermost_first(self) -> list[tuple[Path, Access]]:
        """The rules that change something, each after those of the folders that hold it."""
        return [(path, self[path]) for path in sorted(self) if self[path] is not self.around(path)]

    def pinned(self) -> list[Path]:
        """The folders that must not be renamed, since a guarded path would move out from under its rule."""
        guarded = (path for path, access in self.items() if access is not Access.WRITE)
        above = {folder for path in guarded for folder in path.parents}
        return sorted(folder for folder in above if self.access(folder) is self.around(folder) is Access.WRITE)

    def unnested(self) -> "Rules":
        """These rules for a sandbox in which a refusal beats whatever is allowed under it.

        A refusal that holds such a path is handed down to its other entries, as they are now.
        """
        handed_down: dict[Path, Access] = {}
        for path, access in self.items():
            handed_down |= dict.fromkeys(_apart_from(self._wider_under(path, access), path), access)
        return Rules(handed_down | {path: access for path, access in self.items() if path in handed_down})

    def _wider_under(self, folder: Path, access: Access) -> list[Path]:
        order = list(Access)
        wider = order[: order.index(access)]
        return [path for path, given in self.items() if given in wider and folder in path.parents]


def _apart_from(opened: list[Path], path: Path) -> Iterator[Path]:
    """Gives the path itself, or else all that is under it and holds nothing opened."""
    if not opened:
        yield path
    elif path.is_dir() and path not in opened:
        for entry in (entry for entry in sorted(path.iterdir()) if not entry.is_symlink()):
            yield from _apart_from([inner for inner in opened if inner.is_relative_to(entry)], entry)


StandIns = Mapping[Path, Path]
"""For a folder of the user's, the folder of ours that a process finds in its place. A file's is read-only."""
