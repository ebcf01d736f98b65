"""What a confined run may touch, whichever tool confines it, and whether that works here."""

import hashlib
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from multica_local.git import ignores
from multica_local.git.environment import settings_variables
from multica_local.git.layout import Layout, layout_of
from multica_local.model.enums import Permissions
from multica_local.model.reasons import Reason
from multica_local.model.records import Placeholders, RunFailed
from multica_local.providers.base import Launch, LaunchRequest, users_home

CACHE_VARIABLES = {
    "UV_CACHE_DIR": "uv",
    "PIP_CACHE_DIR": "pip",
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "GOCACHE": "go",
}
KEYS = (".ssh", ".gnupg", ".aws", ".azure", ".config/gcloud", ".kube")  # in the user's home
UNSIGNED = {"commit.gpgSign": "false", "tag.gpgSign": "false"}  # a signature would need one of those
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


def sandbox_paths(request: LaunchRequest) -> SandboxPaths:
    directory = Path(request.directory).resolve()
    repository = layout_of(directory)
    hidden = [*(path.resolve() for path in request.unreadable), *_keys(request, directory)]
    if request.agent.permissions is Permissions.READ_ONLY:
        return SandboxPaths(directory, repository, hidden)
    cache = request.caches.resolve() / digest(str(directory))
    writable = [directory, cache]
    guarded = [*request.unwritable, directory / TOOL_SETTINGS]
    if repository:
        # Narrower would be of no use: in a worktree, Claude Code opens the whole of the repository's data by itself.
        writable += dict.fromkeys([repository.common, repository.own])
        guarded += [*repository.controls(), *(repository.users_state() if request.in_worktree else ())]
    real = [Path(os.path.realpath(path)) for path in guarded]
    protected = [path for path in real if any(map(path.is_relative_to, writable))]
    return SandboxPaths(directory, repository, hidden, cache, writable, protected)


def _keys(request: LaunchRequest, directory: Path) -> list[Path]:
    """Lists the folders of keys to hide from the run.

    Those that are part of the work, as in a repository of dotfiles, stay visible, or they would seem deleted.
    """
    home = users_home(request.environment)
    found = (Path(os.path.realpath(home / name)) for name in KEYS if os.path.exists(home / name))
    return [path for path in found if not (path.is_relative_to(directory) or directory.is_relative_to(path))]


async def prepare_launch(
    launch: Launch, request: LaunchRequest, paths: SandboxPaths, placeholders: Iterable[Path]
) -> Launch:
    """Adds the cache folder, and deals with the empty files that a sandbox mounts over missing paths."""
    guarded = {*placeholders, *paths.protected}
    absent = {part for path in guarded for part in (path, *path.parents) if not os.path.lexists(part)}
    env, files = dict(launch.env), dict(launch.files)
    if paths.cache:
        env |= {key: str(paths.cache / name) for key, name in CACHE_VARIABLES.items() if key not in request.agent.env}
    git_settings = dict(UNSIGNED)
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
        git_settings["core.excludesFile"] = excludes
    env |= settings_variables(git_settings, request.environment)
    folders = [*launch.folders, *([str(paths.cache)] if paths.cache else [])]
    return replace(launch, env=env, files=files, folders=folders, placeholders=_placeholders_for(paths, sorted(absent)))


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


def digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def needs_bwrap(request: LaunchRequest) -> bool:
    return request.agent.permissions is not Permissions.FULL and sys.platform != "darwin"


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
    return RunFailed(
        Reason.MISSING_CONFIG,
        f'The sandbox for permissions = "{request.agent.permissions}" does not work here: {fault}\n'
        f"It needs user namespaces and `sudo apt install {packages}`. To run with no sandbox instead: "
        f"`multica-local agent update {request.name} --permissions full`",
    )


def _path(request: LaunchRequest) -> str:
    return request.environment.get("PATH", os.defpath)
