"""A run's policy for a tool that is not wrapped whole: the lists that its settings take, and the mounts around it."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from multica_local.confinement.policy import Place
from multica_local.process.sandbox import probe
from multica_local.process.sandbox.policy import OuterSandbox, Sandbox
from multica_local.process.sandbox.rules import Access, Rules, StandIns
from multica_local.process.temporary import temporary_root
from multica_local.providers.base import Launch, LaunchRequest
from multica_local.providers.launch import our_sandbox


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
    emptied = _emptied(sandbox, place) if sys.platform != "darwin" else []
    hidden = [path for path in rules.paths(Access.HIDDEN) if path in sandbox.rules or not _is_in(path.parent, emptied)]
    hidden = [path for path in hidden if not _is_in(path.parent, hidden)]  # Codex fails on one inside another
    # A tool would make a placeholder for one that is missing in a folder that it may write.
    later = (path for path in place.home.entries if not (os.path.lexists(path) or _is_in(path, [*writable, *emptied])))
    return SandboxPaths([*hidden, *later], writable, protected)


async def require_nesting(request: LaunchRequest) -> None:
    """Raises `RunFailed` if the run is confined, and our sandbox or one inside it does not work here."""
    await our_sandbox.require(request)
    is_nested = sys.platform != "darwin"
    if request.sandbox and is_nested and (fault := await probe.nesting_fault(request.sandbox, request.execute)):
        raise our_sandbox.unavailable(request, fault)


def in_outer_sandbox(
    launch: Launch, request: LaunchRequest, sandbox: Sandbox, stand_ins: StandIns, locks_refs: bool = False
) -> Launch:
    """Hides other runs' folders from the tool's own process, since its settings cannot name those that are yet to come.

    With `locks_refs`, the policy for the repository's data binds it too, and git can make its lock there.
    """
    emptied, repository = _emptied(sandbox, request.place), request.place.repository
    opened = (path for path, access in sandbox.rules.items() if access is not Access.HIDDEN and _is_in(path, emptied))
    rules = Rules().plus(Access.HIDDEN, emptied).plus(Access.WRITE, [*opened, request.state])
    lockable = sandbox.lockable if locks_refs else None
    if repository and lockable:
        in_data = {path: access for path, access in sandbox.rules.items() if repository.common in path.parents}
        rules = Rules(rules | {repository.common: Access.READ} | in_data)
    elif repository:  # git would prune the worktrees whose folders are hidden
        rules = rules.plus(Access.READ, [repository.common / "worktrees"]).plus(Access.WRITE, [repository.own])
    replaced = (path for pair in stand_ins.items() if not pair[0].is_file() for path in pair)
    folders = map(str, [*emptied, request.state, *replaced])
    outer = OuterSandbox(sandbox.back_end, rules, stand_ins, lockable, sandbox.links)
    return replace(launch, folders=[*launch.folders, *folders], sandbox=outer)


def _emptied(sandbox: Sandbox, place: Place) -> list[Path]:
    shared = (*place.home.shared_folders, Path(temporary_root()))
    return [folder for folder in shared if sandbox.rules.access(folder.resolve()) is Access.HIDDEN]


def _is_in(path: Path, folders: Sequence[Path]) -> bool:
    return any(map(path.is_relative_to, folders))


def shows_blocking(output: str) -> bool:
    """Tells whether a command's output shows that the sandbox stopped it. Neither tool reports that itself."""
    return any(error in output for error in ("Read-only file system", "Operation not permitted"))
