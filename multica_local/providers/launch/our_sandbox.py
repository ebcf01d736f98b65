"""Puts a tool, or a command that a tool starts, into our own sandbox.

For one command, call `require`, add `with_sandbox_files` to the launch, and give the tool `request.sandbox.wrap(argv)`.
For the whole process, be a `WrappedProvider`.
"""

import os
from abc import abstractmethod
from collections.abc import Sequence

from msgspec.structs import replace

from multica_local.config.schema import where_to_change
from multica_local.confinement.placeholders import with_placeholders
from multica_local.model.enums import Permissions
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.process.sandbox import bubblewrap, probe
from multica_local.process.sandbox.policy import Sandbox
from multica_local.providers.base import Launch, LaunchRequest, Provider, Request


class WrappedProvider(Provider):
    """A provider whose whole process runs in our sandbox, unless its agent has full permissions."""

    sandboxed = True

    async def check(self, request: LaunchRequest) -> None:
        await require(request)

    async def launch(self, request: LaunchRequest) -> Launch:
        return wrapped(await self.plain_launch(request), request)

    @abstractmethod
    async def plain_launch(self, request: LaunchRequest) -> Launch:
        """Plans the launch as if there were no sandbox."""


async def require(request: LaunchRequest) -> None:
    """Raises `RunFailed` if the run is confined and our sandbox does not work here."""
    if request.sandbox and (fault := await probe.fault_of(request.sandbox, request.temp_dir, request.execute)):
        raise unavailable(request, fault)


def unavailable(request: LaunchRequest, fault: str) -> RunFailed:
    return RunFailed(
        Reason.MISSING_CONFIG,
        f'The sandbox for permissions = "{request.agent.permissions or Permissions.WORKSPACE}" does not work here: '
        f"{fault}\nTo run with no sandbox instead, give it full permissions "
        f"{where_to_change(request.name, '--permissions full')}",
    )


def wrapped(launch: Launch, request: LaunchRequest) -> Launch:
    """Puts the whole process into the run's sandbox, if it has one."""
    if request.sandbox is None:
        return launch
    sandbox, placeholders = with_placeholders(request.sandbox, request.place)
    launch = with_sandbox_files(launch, replace(request, sandbox=sandbox))
    return replace(launch, sandbox=sandbox, placeholders=placeholders)


def sandbox_script(request: Request, sandbox: Sandbox, argv: Sequence[str]) -> str:
    """A script that starts this command in the sandbox, with the script's arguments and the run's whole PATH."""
    inside = replace(sandbox, variables={**sandbox.variables, "PATH": request.environment.get("PATH", os.defpath)})
    return "\n".join(["#!/bin/sh", *bubblewrap.script(inside.wrap(argv)), ""])


def with_sandbox_files(launch: Launch, request: Request) -> Launch:
    """Adds the folders and files that the run's sandbox needs before any command starts in it."""
    assert request.sandbox
    files = {str(path): text for path, text in request.sandbox.files.items()}
    return replace(
        launch, folders=[*launch.folders, *map(str, request.sandbox.folders)], files=files | {**launch.files}
    )
