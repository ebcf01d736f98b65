"""A person goes on with a task's session in the tool's own interface, and holds its directory meanwhile.

Their terminal keeps a lock on a file. The system drops it however the terminal ends, and whatever becomes of us.
"""

import fcntl
import os
import threading
from contextlib import suppress
from pathlib import Path

import anyio
import anyio.from_thread
import anyio.lowlevel
from msgspec import Struct

from multica_local.config.environment import agent_environment
from multica_local.config.home import Home
from multica_local.confinement.policy import Place, sandbox_for
from multica_local.model.enums import LeasePurpose, Permissions
from multica_local.model.errors import Conflict
from multica_local.model.events import (
    LeaseChanged,
    TaskMoved,
    TaskUpdated,
)
from multica_local.model.ids import TASK
from multica_local.model.records import RunFailed, Task
from multica_local.model.workspaces import Lease
from multica_local.process.marks import new_mark
from multica_local.providers import registry
from multica_local.providers.base import TAKEOVER, Launch, ReopenRequest
from multica_local.runtime.run.launch_files import write_files
from multica_local.runtime.run.launch_request import tool_home
from multica_local.store import attachments, confined_work, leases, run_locks, sessions, tasks, workspaces
from multica_local.work import leases as leasing
from multica_local.work import lifecycle, transactions
from multica_local.work.confined_work import outside_environment
from multica_local.work.context import Context
from multica_local.work.permissions import confinement, refuse_case
from multica_local.work.workspaces import project_in
from multica_local.workspaces import tool_settings
from multica_local.workspaces.environment import environment_for

TAKEN_OVER = "A person took over its session."


class Takeover(Struct):
    command: list[str]
    directory: str
    env: dict[str, str]
    unset_env: list[str]
    lock_file: str  # hold an flock on it while the tool runs, and say `attached`


async def plan(ctx: Context, task: Task) -> tuple[Takeover, Launch]:
    refuse_case(task)
    name, agent = TASK.show(task.id), ctx.config.agents.get(task.agent)
    if agent is None:
        raise Conflict(f"The agent {task.agent} is not in {ctx.settings.path}.", hint="Put it back first.")
    provider, session = registry.provider_of(agent.provider), sessions.used_by(ctx.db, task)
    if provider.reopens_with is None:
        fix = f"Comment on {task.issue_id} instead."
        raise Conflict(f"The {agent.provider} provider has no terminal interface that can open a session.", hint=fix)
    if session is None or session.provider != agent.provider:
        raise Conflict(f"{name} has no {agent.provider} session.", hint="Take over a task whose tool has started.")
    if not os.path.isdir(task.work_dir):
        raise Conflict(f"{task.work_dir} is gone, so its session cannot be opened.", hint="Comment to start a new one.")
    workspace = workspaces.get(ctx.db, task.workspace_id)
    inherited = environment_for(ctx, workspace)
    try:
        environment = agent_environment(agent, inherited, {**ctx.environ, **inherited})
        program = registry.locate(agent, agent_environment(agent, outside_environment(ctx)), task.work_dir)
    except RunFailed as failure:
        raise Conflict(f"The agent {task.agent} cannot run:", hint=str(failure)) from None
    state = tool_home(ctx.home, agent, workspace.tool_homes, task.agent)
    settings = (await tool_settings.current(ctx, tool_settings.Folders.of(task, workspace))).of(agent.provider)
    if fault := provider.unapproved_settings(settings):
        raise Conflict(f"The session of {name} cannot be opened:", hint=fault)
    project, written = project_in(ctx, workspace), confined_work.folders(ctx.db)
    temp_dir = str(state / TAKEOVER / "tmp")
    place = Place(ctx.home, ctx.settings.path, task.work_dir, temp_dir, workspace.directory, project, written)
    is_confined = confinement(agent) is not Permissions.FULL or provider.has_confined_session(state)
    attached = [(ctx.home.attachments / row.file).parent for row in attachments.of_issue(ctx.db, task.issue_id)]
    kept = {*agent.env, *provider.login_overrides}
    sandbox = sandbox_for(place, environment, kept=kept, needed=attached) if is_confined else None
    request = ReopenRequest(
        agent=agent,
        program=program,
        session_id=session.id,
        directory=task.work_dir,
        state=state,
        environment=environment,
        settings=settings,
        place=place,
        sandbox=sandbox,
        temp_dir=temp_dir,
    )
    try:
        launch = provider.reopen(request)
    except RunFailed as failure:
        raise Conflict(f"The session of {name} cannot be opened:", hint=str(failure)) from None
    changed = [name for name, value in ctx.environ.items() if inherited.get(name) != value]
    unset = [*agent.unset_env, *(name for name in changed if name not in environment)]
    env = {name: environment[name] for name in (*changed, *agent.env) if name in environment} | {
        **launch.env,
        "PWD": task.work_dir,
    }
    return Takeover([*launch.argv], task.work_dir, env, unset, str(_lock_file(ctx.home, task.id))), launch


async def show(ctx: Context, task: Task) -> Takeover:
    """Gives a takeover's command, for a person to run by hand. So the copy of settings that it names is written."""
    takeover, launch = await plan(ctx, task)
    if launch.removed and not (leases.takeover_of(ctx.db, task.id) or _shares_home_with_a_run(ctx, task, launch)):
        write_files(launch)
    return takeover


def _shares_home_with_a_run(ctx: Context, task: Task, launch: Launch) -> bool:
    """Whether a run is at work in the private home that this launch would rebuild."""
    running = (tasks.get(ctx.db, run_lock.task_id) for run_lock in run_locks.current(ctx.db))
    return launch.has_private_home and (task.workspace_id, task.agent) in (
        (it.workspace_id, it.agent) for it in running
    )


async def begin(ctx: Context, task: Task, attached: bool) -> Takeover:
    """Cancels the task and leases its directory. Returns once the run's last process is gone."""
    await plan(ctx, task)
    lease = Lease(new_mark(), LeasePurpose.TAKEOVER, task.issue_id, task.id, task.lock, attached)

    def take_lease(ctx: Context) -> None:
        if not leasing.take(ctx, lease):
            raise Conflict(f"{task.work_dir} is busy with a merge or an undo.", hint="Try again in a moment.")
        lifecycle.cancel(ctx, task.id, TAKEN_OVER)

    with ctx.events.listening(TaskMoved, TaskUpdated) as wakeup:
        await transactions.commit(ctx, take_lease)
        while any(run_lock.task_id == task.id for run_lock in run_locks.current(ctx.db)) and not ctx.events.closed:
            await wakeup.wait()
            wakeup.clear()
    try:
        takeover, launch = await plan(ctx, tasks.get(ctx.db, task.id))
        if _shares_home_with_a_run(ctx, task, launch):
            raise Conflict(f"Another task of {task.agent} is running in {task.work_dir}.", hint="Take over that one.")
        write_files(launch)
    except Exception:
        await transactions.record(ctx, leasing.release, lease)
        raise
    return takeover


def end(ctx: Context, task_id: int) -> None:
    if lease := leases.takeover_of(ctx.db, task_id):
        leasing.release(ctx, lease)


async def release_ended_takeovers(ctx: Context) -> None:
    """Frees the directory of each takeover whose terminal has gone."""
    followed = set()

    async def follow(lease: Lease) -> None:
        await _unlocked(_lock_file(ctx.home, lease.task_id or 0))
        await transactions.record(ctx, leasing.release, lease)

    with ctx.events.listening(LeaseChanged) as wakeup:
        async with anyio.create_task_group() as group:
            while True:
                wakeup.clear()
                for lease in leases.current(ctx.db):
                    if lease.attached and lease.mark not in followed:
                        followed.add(lease.mark)
                        group.start_soon(follow, lease)
                await wakeup.wait()


def _lock_file(home: Home, task_id: int) -> Path:
    return home.takeovers / TASK.show(task_id)


async def _unlocked(path: Path) -> None:
    """Waits until the file is unlocked. It uses a daemon thread, since that wait must not keep the server up."""
    token, free = anyio.lowlevel.current_token(), anyio.Event()

    def wait() -> None:
        with suppress(FileNotFoundError), path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
        with suppress(RuntimeError):  # the loop has closed
            anyio.from_thread.run_sync(free.set, token=token)

    threading.Thread(target=wait, daemon=True).start()
    await free.wait()
