"""Starts the firings that had to wait: for the run before them, or for the autopilot's `when` command."""

import anyio

from multica_local.model.events import (
    AutopilotChanged,
    ConfigChanged,
    FiringMoved,
)
from multica_local.model.records import Firing
from multica_local.runtime.user_commands import CommandFailure, run_user_command
from multica_local.store import autopilots as stored
from multica_local.work import autopilots, transactions
from multica_local.work.context import Context


async def start_pending_firings(ctx: Context) -> None:
    asking: set[str] = set()

    async def take(run: Firing) -> None:
        fault = await _ask_when(ctx, run)
        skip = f"Its `when` command {fault.text}" if fault else None
        await transactions.record(
            ctx, autopilots.start_or_skip, run, skip, when_is_broken=bool(fault and not fault.is_answer)
        )
        asking.remove(run.autopilot)
        moved.set()

    with ctx.events.listening(AutopilotChanged, FiringMoved, ConfigChanged) as moved:
        async with anyio.create_task_group() as group:
            while True:
                moved.clear()
                for name in ctx.config.autopilots.keys() - asking:
                    if run := autopilots.next_pending(ctx, name):
                        asking.add(name)
                        group.start_soon(take, run)
                await moved.wait()


async def _ask_when(ctx: Context, run: Firing) -> CommandFailure | None:
    autopilot = ctx.config.autopilots.get(run.autopilot)
    if autopilot is None or not autopilot.when:
        return None
    project = ctx.config.projects[autopilot.project] if autopilot.project else None
    env = {"MULTICA_AUTOPILOT": run.autopilot, "MULTICA_SOURCE": run.source, "MULTICA_EVENT": run.event or ""}
    return await run_user_command(ctx, autopilot.when, project, env, stored.payload(ctx.db, run) or "")
