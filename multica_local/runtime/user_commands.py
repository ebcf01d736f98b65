"""The user's own commands, such as `when`, `notify` and `check`: run as the user, for a limited time."""

from collections import deque
from collections.abc import Mapping
from math import inf
from typing import NamedTuple

from multica_local.config.autopilots import Command, argv_of
from multica_local.config.environment import secrets_in
from multica_local.model.durations import show_duration
from multica_local.process.child import OnLines
from multica_local.process.helpers import marked
from multica_local.process.tree import ProcessTree
from multica_local.runtime.run.transcript import Redactor
from multica_local.work.claiming import new_mark
from multica_local.work.context import Context

LAST_LINES = 5
NOT_RUN = (126, 127)  # the shell's codes for a program that it cannot run or find


class Fault(NamedTuple):
    text: str
    is_answer: bool  # the command ran, and said no


async def run_errand(
    ctx: Context, command: Command, directory: str, env: Mapping[str, str], stdin: str
) -> Fault | None:
    """Outside any run."""
    said = deque[str](maxlen=LAST_LINES)
    async with marked(ctx, new_mark()) as processes:
        code, ending = await run_command(
            ctx, processes, command, directory, env, stdin, said.extend, ctx.limits.command_timeout
        )
    text = Redactor(secrets_in(ctx.environ)).text("\n".join([f"{ending}.", *said]))[:2000]
    return None if code == 0 else Fault(text, is_answer=code not in (None, *NOT_RUN))


async def run_command(
    ctx: Context,
    processes: ProcessTree,
    command: Command,
    directory: str,
    env: Mapping[str, str],
    stdin: str,
    on_lines: OnLines,
    limit: float,
) -> tuple[int | None, str]:
    """Its exit code, if it came to one, and its ending in words. The caller ends what is left of it."""
    try:
        child = processes.spawn(argv_of(command), directory, {**ctx.environ, **env}, on_lines, on_lines)
        child.send(stdin, more_to_come=False)
    except OSError as error:
        return None, f"could not start ({error.strerror}: {error.filename})"
    with ctx.clock.move_on_after(limit or inf):
        await child.exited.wait()
    return child.code, f"took over {show_duration(limit)}" if child.code is None else f"exited with {child.code}"
