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
NOTHING = ("/bin/sh", "-c", ":")

_proven: set[tuple[str, str]] = set()


class Bounds(NamedTuple):
    directory: Path
    repository: Layout | None
    hidden: Sequence[Path]
    cache: Path | None = None
    writable: Sequence[Path] = ()
    protected: Sequence[Path] = ()  # read-only, though inside what is writable


def bounds_of(job: LaunchRequest) -> Bounds:
    directory = Path(job.directory).resolve()
    repository = layout_of(directory)
    hidden = [*(path.resolve() for path in job.unreadable), *_keys(job, directory)]
    if job.agent.permissions is Permissions.READ_ONLY:
        return Bounds(directory, repository, hidden)
    cache = job.caches.resolve() / digest(str(directory))
    writable = [directory, cache]
    guarded = [*job.unwritable, directory / TOOL_SETTINGS]
    if repository:
        # Narrower would be of no use: in a worktree, Claude Code opens the whole of the repository's data by itself.
        writable += dict.fromkeys([repository.common, repository.own])
        guarded += [*repository.controls(), *(repository.users_state() if job.in_worktree else ())]
    real = [Path(os.path.realpath(path)) for path in guarded]
    protected = [path for path in real if any(map(path.is_relative_to, writable))]
    return Bounds(directory, repository, hidden, cache, writable, protected)


def _keys(job: LaunchRequest, directory: Path) -> list[Path]:
    """Not those that are part of the work, as in a repository of dotfiles, where they would seem deleted."""
    home = users_home(job.environment)
    found = (Path(os.path.realpath(home / name)) for name in KEYS if os.path.exists(home / name))
    return [path for path in found if not (path.is_relative_to(directory) or directory.is_relative_to(path))]


async def furnish(launch: Launch, job: LaunchRequest, bounds: Bounds, placeholders: Iterable[Path]) -> Launch:
    """Adds the cache folder, and deals with the empty files that a sandbox mounts over missing paths."""
    guarded = {*placeholders, *bounds.protected}
    absent = {part for path in guarded for part in (path, *path.parents) if not os.path.lexists(part)}
    env, files = dict(launch.env), dict(launch.files)
    if bounds.cache:
        env |= {key: str(bounds.cache / name) for key, name in CACHE_VARIABLES.items() if key not in job.agent.env}
    git_settings = dict(UNSIGNED)
    if bounds.repository and shutil.which("git", path=_path(job)):
        # Or else `git add -A` fails on them.
        top, excludes = bounds.repository.top, os.path.join(job.scratch, "git-excludes")
        ours = [
            f"/{ignores.literal(path.relative_to(top))}"
            for path in (absent & guarded).union(bounds.hidden)
            if path.is_relative_to(top)
        ]
        files[excludes] = "\n".join([await ignores.user_excludes(job.execute, job.environment, top), *sorted(ours), ""])
        git_settings["core.excludesFile"] = excludes
    env |= settings_variables(git_settings, job.environment)
    folders = [*launch.folders, *([str(bounds.cache)] if bounds.cache else [])]
    return replace(launch, env=env, files=files, folders=folders, placeholders=_litter(bounds, sorted(absent)))


def _litter(bounds: Bounds, absent: Sequence[Path]) -> Placeholders:
    if bounds.repository is None:
        return Placeholders(tuple(map(str, absent)))
    common = bounds.repository.common
    # This file would point git at another config. An empty placeholder for it breaks git, so none can guard it.
    planted = () if (common / "commondir").exists() else (str(common / "commondir"),)
    shared = [path for path in absent if path.is_relative_to(common) and not path.is_relative_to(common / "worktrees")]
    return Placeholders(
        tuple(str(path) for path in absent if path not in shared), planted, tuple(map(str, shared)), str(common)
    )


def shows_blocking(output: str) -> bool:
    """Neither tool reports a command that its sandbox stopped, but the system's own error does."""
    return any(error in output for error in ("Read-only file system", "Operation not permitted"))


def digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def needs_bwrap(job: LaunchRequest) -> bool:
    return job.agent.permissions is not Permissions.FULL and sys.platform != "darwin"


async def bwrap_fault(job: LaunchRequest) -> str | None:
    return await fault_of(job, "bwrap", *BWRAP_PROBE, *NOTHING)


async def fault_of(job: LaunchRequest, program: str, *arguments: str) -> str | None:
    """Why this command fails, if it does. Only a success is remembered: a fault may be mended at any time."""
    found = shutil.which(program, path=_path(job))
    if found is None:
        return f"`{program}` is not on PATH."
    if (_path(job), found) not in _proven:
        code, output = await job.execute([found, *arguments])
        if code:
            return f"`{Path(found).name}` failed: {output.strip()[-500:] or f'exit code {code}'}"
        _proven.add((_path(job), found))
    return None


def unavailable(job: LaunchRequest, fault: str, packages: str) -> RunFailed:
    return RunFailed(
        Reason.MISSING_CONFIG,
        f'The sandbox for permissions = "{job.agent.permissions}" does not work here: {fault}\n'
        f"It needs user namespaces and `sudo apt install {packages}`. To run with no sandbox instead: "
        f"`multica-local agent update {job.name} --permissions full`",
    )


def _path(job: LaunchRequest) -> str:
    return job.environment.get("PATH", os.defpath)
