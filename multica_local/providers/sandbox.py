"""What a confined run may touch, whichever tool confines it, and whether that works here."""

import hashlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from multica_local.git.layout import Layout, layout_of
from multica_local.model.reasons import Reason
from multica_local.model.records import Failure
from multica_local.model.words import Permissions
from multica_local.providers.base import Job

CACHE_VARIABLES = {
    "XDG_CACHE_HOME": "",
    "UV_CACHE_DIR": "uv",
    "PIP_CACHE_DIR": "pip",
    "npm_config_cache": "npm",
}
BWRAP_PROBE = ("--unshare-user", "--unshare-pid", "--unshare-net", "--ro-bind", "/", "/", "--proc", "/proc")

_proven: set[tuple[str, ...]] = set()


class Confinement(NamedTuple):
    writable: Sequence[Path]
    protected: Sequence[Path]  # read-only, though inside what is writable
    hidden: Sequence[Path]
    repository: Layout | None
    folders: Sequence[str]
    env: dict[str, str]


def confine(job: Job) -> Confinement:
    directory = Path(job.directory).resolve()
    repository = layout_of(directory)
    hidden = [path.resolve() for path in job.unreadable]
    scratch = Path(job.scratch).resolve()
    if job.agent.permissions is Permissions.READ_ONLY:
        return Confinement([scratch], [], hidden, repository, [], {})
    cache = job.caches.resolve() / hashlib.sha256(os.fsencode(directory)).hexdigest()[:16]
    writable = [directory, scratch, cache]
    protected = [path.resolve() for path in job.unwritable]
    if repository:
        writable += dict.fromkeys([repository.common, repository.own])
        protected += [path for path in repository.controls() if path.exists()]
    protected = [path for path in protected if any(map(path.is_relative_to, writable))]
    env = {name: str(cache / folder) for name, folder in CACHE_VARIABLES.items() if name not in job.agent.env}
    return Confinement(writable, protected, hidden, repository, [str(cache)], env)


async def bwrap_fault(job: Job) -> str | None:
    return await fault_of(job, "bwrap", *BWRAP_PROBE, "/bin/sh", "-c", ":")


async def fault_of(job: Job, program: str, *arguments: str) -> str | None:
    """Why this command fails, if it does. A success is remembered; a fault may be mended at any time."""
    path = job.environment.get("PATH", os.defpath)
    found = shutil.which(program, path=path)
    if found is None:
        return f"`{program}` is not on PATH"
    if (path, found) not in _proven:
        code, output = await job.execute([found, *arguments])
        if code:
            return f"`{Path(found).name}` failed: {output.strip()[-500:] or f'exit code {code}'}"
        _proven.add((path, found))
    return None


def unavailable(job: Job, fault: str, packages: str) -> Failure:
    return Failure(
        Reason.MISSING_CONFIG,
        f'The sandbox for permissions = "{job.agent.permissions}" does not work here: {fault}\n'
        f"Install it (`sudo apt install {packages}`) and allow it user namespaces, or run with no sandbox: "
        f"`multica-local agent update {job.name} --permissions full`.",
    )
