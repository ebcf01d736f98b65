"""What a confined run may touch, whichever tool confines it, and whether that works here."""

import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from multica_local.git import ignores
from multica_local.git.environment import settings_variables
from multica_local.git.layout import Layout
from multica_local.model.enums import Permissions
from multica_local.model.reasons import Reason
from multica_local.model.records import Placeholders, RunFailed
from multica_local.process.sandbox.rules import Access
from multica_local.providers.base import Launch, LaunchRequest
from multica_local.providers.launch.our_sandbox import with_sandbox_files

# Codex obeys this folder in a project that the user trusts. Claude Code is told to ignore its own.
TOOL_SETTINGS = ".codex"
BWRAP_PROBE = ("--unshare-user", "--unshare-pid", "--unshare-net", "--ro-bind", "/", "/", "--proc", "/proc")
NO_OP = ("/bin/sh", "-c", ":")

_passed_probes: set[tuple[str, str]] = set()


class SandboxPaths(NamedTuple):
    directory: Path
    repository: Layout | None
    hidden: Sequence[Path]
    cache: Path | None = None
    writable: Sequence[Path] = ()
    protected: Sequence[Path] = ()  # read-only, though inside what is writable


def sandbox_paths(request: LaunchRequest, hidden: Iterable[Path] = (), guarded: Iterable[Path] = ()) -> SandboxPaths:
    """Lists the run's policy for a tool's own sandbox, with more paths that this tool must not read or write."""
    assert request.sandbox
    directory, repository = Path(request.directory).resolve(), request.place.repository
    rules = request.sandbox.rules.plus(Access.READ, guarded).plus(Access.HIDDEN, hidden).unnested()
    writable = [path for path in rules.paths(Access.WRITE) if path != Path(request.scratch).resolve()]
    if not writable:
        return SandboxPaths(directory, repository, rules.paths(Access.HIDDEN))
    if repository:
        # Narrower would be of no use: in a worktree, Claude Code opens the whole of the repository's data by itself.
        others = (path for path in writable if not path.is_relative_to(repository.common))
        writable = [*others, *dict.fromkeys([repository.common, repository.own])]
    home = request.place.home
    ours = [*home.private_files, *home.own_files]  # which may be missing, and so not hidden
    read_only = rules.plus(Access.READ, [*guarded, *ours, directory / TOOL_SETTINGS]).paths(Access.READ)
    protected = [path for path in read_only if any(map(path.is_relative_to, writable))]
    cache = request.sandbox.folders[0]
    return SandboxPaths(directory, repository, rules.paths(Access.HIDDEN), cache, writable, protected)


async def prepare_launch(
    launch: Launch, request: LaunchRequest, paths: SandboxPaths, placeholders: Iterable[Path]
) -> Launch:
    """Adds the cache folder, and deals with the empty files that a sandbox mounts over missing paths."""
    guarded = {*placeholders, *paths.protected}
    absent = {part for path in guarded for part in (path, *path.parents) if not os.path.lexists(part)}
    launch = with_sandbox_files(launch, request)
    assert request.sandbox
    env, files = {**launch.env, **request.sandbox.variables}, dict(launch.files)
    if paths.repository and shutil.which("git", path=_path(request)):
        # Or else `git add -A` fails on them.
        top, excludes = paths.repository.top, os.path.join(request.scratch, "git-excludes")
        ours = [
            f"/{ignores.literal(path.relative_to(top))}"
            for path in (absent & guarded).union(paths.hidden)
            if path.is_relative_to(top)
        ]
        files[excludes] = "\n".join(
            [await ignores.user_excludes(request.execute, request.environment, top), *sorted(ours), ""]
        )
        env |= settings_variables({"core.excludesFile": excludes}, env)
    return replace(launch, env=env, files=files, placeholders=_placeholders_for(paths, sorted(absent)))


def _placeholders_for(paths: SandboxPaths, absent: Sequence[Path]) -> Placeholders:
    if paths.repository is None:
        return Placeholders(tuple(map(str, absent)))
    common = paths.repository.common
    # This file would point git at another config. An empty placeholder for it breaks git, so none can guard it.
    planted = () if (common / "commondir").exists() else (str(common / "commondir"),)
    shared = [path for path in absent if path.is_relative_to(common) and not path.is_relative_to(common / "worktrees")]
    return Placeholders(
        tuple(str(path) for path in absent if path not in shared), planted, tuple(map(str, shared)), str(common)
    )


def shows_blocking(output: str) -> bool:
    """Tells whether a command's output shows that the sandbox stopped it. Neither tool reports that itself."""
    return any(error in output for error in ("Read-only file system", "Operation not permitted"))


def needs_bwrap(request: LaunchRequest) -> bool:
    return request.sandbox is not None and sys.platform != "darwin"


async def bwrap_fault(request: LaunchRequest) -> str | None:
    return await fault_of(request, "bwrap", *BWRAP_PROBE, *NO_OP)


async def fault_of(request: LaunchRequest, program: str, *arguments: str) -> str | None:
    """Runs a probe, and returns why it fails, if it does.

    Only a success is remembered: a fault may be mended at any time.
    """
    found = shutil.which(program, path=_path(request))
    if found is None:
        return f"`{program}` is not on PATH."
    if (_path(request), found) not in _passed_probes:
        code, output = await request.execute([found, *arguments])
        if code:
            return f"`{Path(found).name}` failed: {output.strip()[-500:] or f'exit code {code}'}"
        _passed_probes.add((_path(request), found))
    return None


def unavailable(request: LaunchRequest, fault: str, packages: str) -> RunFailed:
    permissions = request.agent.permissions or Permissions.WORKSPACE
    return RunFailed(
        Reason.MISSING_CONFIG,
        f'The sandbox for permissions = "{permissions}" does not work here: {fault}\n'
        f"It needs user namespaces and `sudo apt install {packages}`. To run with no sandbox instead: "
        f"`multica-local agent update {request.name} --permissions full`",
    )


def _path(request: LaunchRequest) -> str:
    return request.environment.get("PATH", os.defpath)
