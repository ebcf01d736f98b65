"""A tool's version. It is asked once for each executable, and one below the provider's least is refused."""

import os
import re
from contextlib import suppress
from pathlib import Path

from multica_local.config.atomic_files import replace_file
from multica_local.config.home import Home
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.model.text import digest
from multica_local.process.sandbox.rules import Access
from multica_local.providers.base import LaunchRequest, Provider

VERSION = re.compile(r"\d+(?:\.\d+)+")


async def require(provider: Provider, request: LaunchRequest) -> None:
    """Raises `RunFailed` if the tool is too old. One that tells no version may run."""
    if provider.least_version is None or _may_be_a_runs(request):
        return
    version = known(request.place.home, request.program)
    # A version manager's stub stays the same through an upgrade, so a refusal never rests on an old answer.
    if version is None or too_old(provider, request.program, version):
        code, output = await ask(request)
        version = None if code else version_in(output)
    if fault := too_old(provider, request.program, version):
        raise RunFailed(Reason.RUNTIME_VERSION_UNSUPPORTED, fault)


async def of(provider: Provider, request: LaunchRequest) -> str | None:
    """Asks an AI tool for its version, since a version manager's stub stays the same through an upgrade."""
    if provider.program and not _may_be_a_runs(request):
        await ask(request)
    return known(request.place.home, request.program) or None


async def ask(request: LaunchRequest) -> tuple[int, str]:
    """Asks the program, and keeps what it tells. Gives its exit code and output."""
    code, output = await request.ask_program("--version")
    if not code:
        with suppress(OSError):  # it is then asked again
            replace_file(_file(request.place.home, request.program), version_in(output))
    return code, output


def known(home: Home, program: str) -> str | None:
    """The version that this executable has told. Empty if its answer held none, and None if it has not answered."""
    with suppress(OSError):
        return _file(home, program).read_text()
    return None


def version_in(output: str) -> str:
    return found[0] if (found := VERSION.search(output)) else ""


def too_old(provider: Provider, program: str, version: str | None) -> str | None:
    """Gives the cause and the fix, if this version is below the least."""
    if not (version and provider.least_version and is_before(version, provider.least_version)):
        return None
    cause = f"{program} is version {version}, and the least that works here is {provider.least_version}."
    return f"{cause} Upgrade it with `{provider.install}`."


def is_before(version: str, other: str) -> bool:
    return [*map(int, version.split("."))] < [*map(int, other.split("."))]


def _may_be_a_runs(request: LaunchRequest) -> bool:
    """Whether confined work can have written the program, which must then not start outside the sandbox."""
    paths = (Path(request.program), Path(request.program).resolve())
    return bool(request.sandbox and Access.WRITE in map(request.sandbox.rules.access, paths))


def _file(home: Home, program: str) -> Path:
    found = os.stat(program)
    identity = (Path(program).name, os.path.realpath(program), found.st_ino, found.st_size, found.st_ctime_ns)
    return home.versions / digest(repr(identity))
