"""A run's policy as the lists of paths that a tool's own settings take."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from multica_local.confinement.policy import Place
from multica_local.process.sandbox.policy import Sandbox
from multica_local.process.sandbox.rules import Access


class SandboxPaths(NamedTuple):
    hidden: Sequence[Path]
    writable: Sequence[Path]  # apart from the run's TMPDIR
    protected: Sequence[Path]  # read-only, though inside what is writable


def sandbox_paths(sandbox: Sandbox, place: Place) -> SandboxPaths:
    rules = sandbox.rules.unnested()
    writable = [path for path in rules.paths(Access.WRITE) if path != Path(place.temp_dir).resolve()]
    ours = [*place.home.private_files, *place.home.own_files]  # which may be missing, and so not hidden
    read_only = rules.plus(Access.READ, ours).paths(Access.READ)
    protected = [path for path in read_only if any(map(path.is_relative_to, writable))]
    return SandboxPaths(rules.paths(Access.HIDDEN), writable, protected)


def shows_blocking(output: str) -> bool:
    """Tells whether a command's output shows that the sandbox stopped it. Neither tool reports that itself."""
    return any(error in output for error in ("Read-only file system", "Operation not permitted"))
