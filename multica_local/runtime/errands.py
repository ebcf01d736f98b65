"""Runs one of the user's own commands, such as `when` or `notify`: as the user, for a limited time."""

from collections import deque
from collections.abc import Mapping
from math import inf
from typing import NamedTuple

import anyio

from multica_local.config.autopilots import Command, argv_of
from multica_local.config.environment import secrets_in
from multica_local.model.durations import show_duration
from multica_local.runtime.processes import Processes
from multica_local.runtime.transcript import Scrubber
from multica_local.store import errands
from multica_local.work.claiming import new_mark
from multica_local.work.context import Context

LAST_LINES = 5
GRACE = 1.0
NOT_RUN = (126, 127)  # the shell's codes for a program that it cannot run or find


class Fault(NamedTuple):
    text: str
    is_answer: bool  # the command ran, and said no


async def run_errand(
    ctx: Context, command: Command, directory: str, env: Mapping[str, str], stdin: str
) -> Fault | None:
    """Its mark is stored meanwhile, so that a crash leaves nothing running."""
    mark, limit = new_mark(), ctx.limits.command_timeout
    processes, said = Processes(mark, ctx.clock), deque[str](maxlen=LAST_LINES)
    await ctx.record(lambda ctx: errands.add(ctx.db, mark))
    code = None
    try:
        child = processes.spawn(argv_of(command), directory, {**ctx.environ, **env}, said.extend, said.extend)
        child.send(stdin, more_to_come=False)
        with ctx.clock.move_on_after(limit or inf):
            await child.exited.wait()
        code = child.code
        ending = f"took over {show_duration(limit)}" if code is None else f"exited with {code}"
    except OSError as error:
        ending = f"could not start ({error.strerror}: {error.filename})"
    finally:
        with anyio.CancelScope(shield=True):
            await processes.end(GRACE)
    await ctx.record(lambda ctx: errands.delete(ctx.db, mark))
    text = Scrubber(secrets_in(ctx.environ)).text("\n".join([f"{ending}.", *said]))[:2000]
    return None if code == 0 else Fault(text, is_answer=code not in (None, *NOT_RUN))
