"""Runs the user's `when` and `notify` commands, outside any run."""

from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import NamedTuple

import anyio

from multica_local.config.autopilots import CommandLine, argv_of
from multica_local.config.environment import secrets_in
from multica_local.config.schema import Project
from multica_local.confinement.plain_commands import is_plain
from multica_local.confinement.policy import Place
from multica_local.model.errors import Problem
from multica_local.model.redaction import Redactor
from multica_local.process.helpers import GRACE, marked, temporary_folder_of
from multica_local.process.marks import new_mark
from multica_local.process.spawn import Command
from multica_local.process.time_limit import run_timed
from multica_local.process.tree import ProcessTree
from multica_local.store import confined_work
from multica_local.work.confined_work import outside_environment
from multica_local.work.context import Context
from multica_local.workspaces.confined_commands import Confinement, confined

LAST_LINES = 5
NOT_RUN = (126, 127)  # the shell's codes for a program that it cannot run or find


class CommandFailure(NamedTuple):
    text: str
    is_answer: bool  # the command ran, and said no


async def run_user_command(
    ctx: Context, line: CommandLine, project: Project | None, env: Mapping[str, str], stdin: str
) -> CommandFailure | None:
    """Runs the command within `command_timeout`, in the project or else beside `multica.toml`. None if it succeeds.

    It has the user's rights, unless it may run what a confined run has written in the project.
    """
    directory, written = project.path if project else str(ctx.settings.path.parent), confined_work.folders(ctx.db)
    is_exposed = project is not None and _is_written(ctx, directory, written) and not is_plain(line)
    environment = {**(ctx.environ if is_exposed else outside_environment(ctx)), "PWD": directory, **env}
    said, command = deque[str](maxlen=LAST_LINES), Command(argv_of(line), directory, environment)
    try:
        async with AsyncExitStack() as stack:
            processes = await stack.enter_async_context(marked(ctx.db.path, ctx.clock, mark := new_mark()))
            confinement = Confinement()
            if is_exposed:
                temp_dir = temporary_folder_of(mark)
                place = Place(ctx.home, ctx.settings.path, directory, temp_dir, directory, project, written)
                confinement = await stack.enter_async_context(confined(ctx, place, environment, processes, [line]))
                stack.push_async_callback(_end, processes)
            code, ending = await run_timed(
                processes, command, confinement.policy, stdin, said.extend, ctx.clock, ctx.limits.command_timeout
            )
    except (Problem, OSError) as problem:
        return CommandFailure(f"could not start. {problem}", is_answer=False)
    text = "\n".join([f"{ending}.", *said])
    text = Redactor(secrets_in(ctx.environ)).text(text)[:2000] + confinement.advice(text, environment)
    return None if code == 0 else CommandFailure(text, is_answer=code not in (None, *NOT_RUN))


def _is_written(ctx: Context, directory: str, written: Sequence[str]) -> bool:
    """Whether confined work has been able to write some part of this directory of the user's."""
    real, theirs = Path(directory).resolve(), set(map(Path, written)) - {ctx.home.work.resolve()}
    return any(real.is_relative_to(folder) or folder.is_relative_to(real) for folder in theirs)


async def _end(processes: ProcessTree) -> None:
    with anyio.CancelScope(shield=True):
        await processes.end(GRACE)
