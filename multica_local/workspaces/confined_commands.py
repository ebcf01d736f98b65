"""The sandbox of a project's command, such as `check`. It runs an agent's code, so it gets no more than the agent."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import anyio

from multica_local.config.atomic_files import write_anew
from multica_local.config.autopilots import CommandLine, argv_of
from multica_local.confinement import placeholders
from multica_local.confinement.policy import CannotConfine, Place, sandbox_for
from multica_local.confinement.refused_writes import refused_writes
from multica_local.model.workspaces import Workspace
from multica_local.process.sandbox import probe
from multica_local.process.sandbox.policy import Sandbox
from multica_local.process.spawn import UNCONFINED, Policy
from multica_local.process.temporary import make_temporary_folder, new_temporary_path, remove_folder
from multica_local.process.tree import ProcessTree
from multica_local.store import confined_work
from multica_local.work import transactions
from multica_local.work.confined_work import note_folders
from multica_local.work.context import Context
from multica_local.work.workspaces import project_in
from multica_local.workspaces import command_leftovers
from multica_local.workspaces.loose_objects import guarding_objects

WAY_OUT = 'To run it with all your rights, set `command_permissions = "full"` on the project.'


class Confinement(NamedTuple):
    sandbox: Sandbox | None = None
    place: Place | None = None

    @property
    def policy(self) -> Policy:
        return self.sandbox or UNCONFINED

    def advice(self, output: str, environment: Mapping[str, str]) -> str:
        """What to add to the output of a command that failed."""
        if not (self.sandbox and self.place):
            return ""
        refused = refused_writes(output, self.sandbox.rules, self.place, environment)
        lines = [f"The sandbox refused a write to {path}. {fix}" for path, fix in refused.items()]
        if not self.place.hidden:  # in an eval, the way out would show the answers
            lines.append(f"It ran in the sandbox, since it runs a confined agent's work. {WAY_OUT}")
        return "\n".join(["", *lines])


@asynccontextmanager
async def confinement_of(
    ctx: Context,
    work: Sequence[Workspace],
    directory: str,
    environment: Mapping[str, str],
    processes: ProcessTree,
    temp_dir: str | None = None,
) -> AsyncIterator[Confinement]:
    """Prepares the sandbox for a command in a directory that holds the changes of these workspaces, if it needs one.

    The caller ends the command's processes inside the block.
    """
    project = project_in(ctx, work[0])
    written, shared = confined_work.folders(ctx.db), _shared_folder(ctx, work, directory)
    is_needed = shared in written or any(confined_work.is_in(ctx.db, workspace.id) for workspace in work)
    if not is_needed:
        yield Confinement()
        return
    place = Place(
        ctx.home, ctx.settings.path, directory, temp_dir or new_temporary_path(), work[0].directory, project, written
    )
    async with confined(ctx, place, environment, processes, shared=shared) as confinement:
        yield confinement


@asynccontextmanager
async def confined(
    ctx: Context,
    place: Place,
    environment: Mapping[str, str],
    processes: ProcessTree,
    commands: Sequence[CommandLine] = (),
    shared: str | None = None,
) -> AsyncIterator[Confinement]:
    """Prepares the sandbox for the project's commands and these others, unless the project has turned it off."""
    project, directory = place.project, place.directory
    if project and project.command_permissions == "full":
        yield Confinement()
        return
    lines = filter(None, (project.setup, project.check, project.dev, *commands) if project else commands)
    needed = [word for line in lines for part in argv_of(line) for word in (part, *part.split())]
    sandbox, expected = placeholders.with_placeholders(sandbox_for(place, environment, needed=needed), place)
    await transactions.record(ctx, _note, place, shared)
    with command_leftovers.recorded(ctx.home, place.temp_dir, expected):
        make_temporary_folder(place.temp_dir)
        placeholders.hold(expected)
        try:
            write_anew(sandbox.folders, sandbox.files)
            execute = partial(processes.execute, directory, {**environment, "PATH": sandbox.outside_path})
            if fault := await probe.fault_of(sandbox, place.temp_dir, execute):
                cause = "The project's command runs a confined agent's work, but the sandbox does not work here"
                raise CannotConfine(f"{cause}: {fault}", hint=WAY_OUT)
            async with guarding_objects(ctx, place):
                yield Confinement(sandbox, place)
        finally:
            placeholders.release(expected)
            with anyio.CancelScope(shield=True):
                await remove_folder(place.temp_dir)


def _shared_folder(ctx: Context, work: Sequence[Workspace], directory: str) -> str | None:
    """The directory, if it is ours and serves one piece of work after another. Each finds what the last one left."""
    is_own = any(each.folder and Path(directory).is_relative_to(ctx.home.work / each.folder) for each in work)
    return directory if Path(directory).is_relative_to(ctx.home.root) and not is_own else None


def _note(ctx: Context, place: Place, shared: str | None) -> None:
    note_folders(ctx, place)
    confined_work.note_folders(ctx.db, [shared] if shared else [])
