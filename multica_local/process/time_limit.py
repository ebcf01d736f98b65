"""Runs one of the user's own commands, such as `check`, `when` or `notify`, for a limited time."""

from math import inf
from typing import NamedTuple

from multica_local.clock import Clock
from multica_local.model.durations import show_duration
from multica_local.model.text import how_it_ended
from multica_local.process.child import OnLines
from multica_local.process.spawn import Command, Policy
from multica_local.process.tree import ProcessTree


class Ending(NamedTuple):
    code: int | None  # None if it did not start, or took too long
    in_words: str


async def run_timed(
    processes: ProcessTree, command: Command, policy: Policy, stdin: str, on_lines: OnLines, clock: Clock, limit: float
) -> Ending:
    """Waits for the command's exit, or for the limit if that is not 0. The caller ends what is left of it."""
    try:
        child = processes.spawn(command, policy, on_lines, on_lines)
        child.send(stdin, more_to_come=False)
    except OSError as error:
        return Ending(None, f"could not start ({error.strerror}: {error.filename})")
    with clock.move_on_after(limit or inf):
        await child.exited.wait()
    return Ending(child.code, f"took over {show_duration(limit)}" if child.code is None else how_it_ended(child.code))
