"""Runs the user's `when` and `notify` commands, outside any run."""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from multica_local.config.autopilots import CommandLine, argv_of
from multica_local.config.environment import secrets_in
from multica_local.model.redaction import Redactor
from multica_local.process.helpers import marked
from multica_local.process.marks import new_mark
from multica_local.process.spawn import UNCONFINED, Command
from multica_local.process.time_limit import run_timed
from multica_local.work.context import Context

LAST_LINES = 5
NOT_RUN = (126, 127)  # the shell's codes for a program that it cannot run or find


class CommandFailure(NamedTuple):
    text: str
    is_answer: bool  # the command ran, and said no


async def run_user_command(
    ctx: Context, line: CommandLine, directory: str, env: Mapping[str, str], stdin: str
) -> CommandFailure | None:
    """Runs the command as the user, within `command_timeout`. None if it succeeds."""
    said, command = deque[str](maxlen=LAST_LINES), Command(argv_of(line), directory, {**ctx.environ, **env})
    async with marked(ctx.db.path, ctx.clock, new_mark()) as processes:
        code, ending = await run_timed(
            processes, command, UNCONFINED, stdin, said.extend, ctx.clock, ctx.limits.command_timeout
        )
    text = Redactor(secrets_in(ctx.environ)).text("\n".join([f"{ending}.", *said]))[:2000]
    return None if code == 0 else CommandFailure(text, is_answer=code not in (None, *NOT_RUN))
