"""Launches a run's tool, follows it to its end, and ends every process that it started."""

from collections.abc import Mapping
from contextlib import nullcontext

import anyio
import anyio.lowlevel
from anyio.to_thread import run_sync
from msgspec.structs import replace

from multica_local.confinement import hook_failures, hook_logs
from multica_local.model.enums import Permissions, WorkspaceKind
from multica_local.model.reasons import Reason
from multica_local.model.records import Placeholders, RunFailed, Session
from multica_local.providers import versions
from multica_local.providers.base import Launch, LaunchRequest
from multica_local.runtime.run import attached_files, placeholders, prompt_input
from multica_local.runtime.run.launch_files import files_of, write_files
from multica_local.runtime.run.launch_request import make_launch_request, place_of, secrets_of, tool_home
from multica_local.runtime.run.session_copies import copy_sessions
from multica_local.runtime.run.state import Run, not_ready
from multica_local.runtime.run.tool_process import ToolProcess
from multica_local.runtime.run.watchdog import Watchdog
from multica_local.runtime.skills import with_skills
from multica_local.store import sessions, tasks
from multica_local.work import confined_work, run_records
from multica_local.work.budgets import over_run_cap
from multica_local.work.permissions import confinement
from multica_local.workspaces import dev_servers, tool_settings
from multica_local.workspaces.loose_objects import guarding_objects


async def run_tool(run: Run, resumed: Session | None) -> None:
    """Runs the tool, and sets the run's result. It is launched again for as long as a person's message waits."""
    writes_confined = confinement(run.agent) is Permissions.WORKSPACE
    async with guarding_objects(run.ctx, place_of(run.server_env, run.env)) if writes_confined else nullcontext():
        await _take_turn(run, resumed, steered=False)
        while run.result is None or (run.result.reason is None and await _has_waiting_message(run)):
            await anyio.lowlevel.checkpoint_if_cancelled()
            await _take_turn(run, await end_turn(run), steered=True)


async def end_turn(run: Run) -> Session | None:
    """Records the launch that has ended, and gives the session in which the task goes on."""
    run.result = None
    await run.recorder.end_turn()
    session = sessions.used_by(run.ctx.db, tasks.get(run.ctx.db, run.task.id))
    return session if session and session.usable else None


async def _has_waiting_message(run: Run) -> bool:
    if not run.steering.is_waiting:
        return False
    await run.recorder.flush()  # its receipt may be among the pending writes
    return run.steering.is_waiting


async def _take_turn(run: Run, resumed: Session | None, steered: bool) -> None:
    """Launches the tool. If it refuses the session, it is launched once more without."""
    if resumed and _has_left_its_sandbox(run):
        run.recorder.remark(f"Session {resumed.id} opens only in the sandbox, so this run starts a new one.")
        resumed = None
    tool = await _launch(run, resumed, steered)
    if resumed and tool.reader.refused:
        run.recorder.remark(f"The tool no longer has session {resumed.id}, so this run starts a new one.")
        await _launch(run, None, steered)


def _has_left_its_sandbox(run: Run) -> bool:
    """Whether the agent is unconfined now, and its sessions in this workspace were made in the sandbox."""
    state = tool_home(run.ctx.home, run.agent, run.env.tool_homes, run.task.agent)
    return confinement(run.agent) is Permissions.FULL and run.provider.has_confined_session(state)


async def _launch(run: Run, resumed: Session | None, steered: bool) -> ToolProcess:
    ctx, run.result = run.ctx, None
    failed_check = run.checks[-1] if run.checks else None
    inputs = prompt_input.gather(
        ctx.db, ctx.config, run.task, run.agent, resumed, failed_check, steered, run.steering.given
    )
    inputs = replace(inputs, under_review=run.under_review, unfinished_work=run.unfinished_work)
    tool, expected, written = None, Placeholders(), None
    try:
        with ctx.clock.within(run.limits.dispatch_timeout, not_ready):
            request, launch = await _plan(run, inputs)
            if confinement(run.agent) is Permissions.WORKSPACE:
                run.recorder.add(confined_work.note_workspace, run.workspace.id)
            if run.before_launch:
                run.before_launch(request, launch)
            if launch.placeholders != expected:
                expected = placeholders.expect(launch.placeholders)
                run.recorder.add(run_records.expect_placeholders, run.task.id, expected)
            if request.sandbox:
                await run.recorder.flush()
            if confinement(run.agent) is Permissions.WORKSPACE:
                await dev_servers.stop_unconfined(ctx, run.env.directory)
            await copy_sessions(launch.copies)
            write_files(launch)
            run.files, written = files_of(request, launch), launch
            await anyio.lowlevel.checkpoint_if_cancelled()
        tool = ToolProcess(run.processes, request, launch, run.provider.reader_for(request, launch), run.redactor)
        run.recorder.launched(
            request, launch, tool.reader, run_records.Conversation(run.agent.provider, inputs.digest, resumed)
        )
        run.steering.launched(tool, inputs.comments)
        await _follow(run, tool)
        return tool
    finally:
        with anyio.CancelScope(shield=True):
            await _end(run, tool, expected)
            if written and written.hook_failures:
                await _follow_up_hooks(run, written.hook_failures, written.hook_logs)


async def _follow_up_hooks(run: Run, failures: str, logs: Mapping[str, str]) -> None:
    """Tells of the user's hooks that failed, and hands over their logs."""
    for remark in hook_failures.remarks(failures):
        run.recorder.remark(remark)
    await run_sync(hook_logs.hand_over, logs)


async def _plan(run: Run, inputs: prompt_input.PromptInput) -> tuple[LaunchRequest, Launch]:
    earlier_runs = inputs.run_count + max(0, run.recorder.turns - 1)
    new_comments = {comment.id for comment in inputs.comments}
    files = attached_files.of_launch(run.ctx.db, run.ctx.home, inputs.issue_id, new_comments, bool(inputs.resumed))
    inputs = await with_skills(replace(inputs, files=files), run.server_env, run.env, run.ctx.clock)
    request = make_launch_request(run.server_env, run.env, inputs, earlier_runs)
    request = await _with_tool_settings(run, request)
    run.redactor.learn(secrets_of(request))
    await versions.require(run.provider, request)
    await run.provider.check(request)
    return request, await run.provider.launch(request)


async def _with_tool_settings(run: Run, request: LaunchRequest) -> LaunchRequest:
    permissions = confinement(run.agent)
    if run.provider.runs_as_it_is and permissions is Permissions.FULL and run.workspace.kind is WorkspaceKind.MANAGED:
        return request  # it obeys none, and there is no project whose settings it could change
    settings = (await tool_settings.for_run(run.ctx, run.task, run.workspace, permissions)).of(run.agent.provider)
    if fault := run.provider.unapproved_settings(settings):
        raise RunFailed(Reason.MISSING_CONFIG, fault)
    for path, change in settings.unapproved.items() if run.provider.takes_approved_settings else ():
        run.recorder.remark(f"A run changed {path}. Runs obey your own version of it until you {change.how_to_accept}.")
    return replace(request, settings=settings)


async def _follow(run: Run, tool: ToolProcess) -> None:
    """Records what the tool says, until it exits, refuses its session, lingers, or must stop for a message."""
    clock, reader = run.ctx.clock, tool.reader
    run.launched_at = run.launched_at or clock.monotonic()
    with Watchdog(
        clock, run.limits, run.provider, reader, run.launched_at, run.processes.effort, run.interrupt, tool.stop_waiting
    ) as watchdog:
        while not tool.is_done:
            tool.activity.clear()
            watchdog.observe()
            if not reader.concluded and (spent := over_run_cap(run.agent, run.recorder.spent(reader))):
                run.interrupt(spent)
            if run.steering.pass_messages(tool):
                break
            run.recorder.catch_up()
            tool.read_on()
            await run.recorder.flush()
            await tool.next_activity(clock)


async def _end(run: Run, tool: ToolProcess | None, expected: Placeholders) -> None:
    """Ends every process. The tool's result counts only if it had come to one by itself."""
    # Read first, since a tool that is asked to stop may print a result, or exit with any code.
    code = tool.own_ending() if tool else None
    if run.provider.forgets_on_sigterm and code is None:
        await run.processes.kill_children(run.limits.kill_grace)
    await run.processes.end(run.limits.kill_grace, already_asked=bool(tool and tool.ask_to_stop()))
    for news in placeholders.release(expected):
        run.recorder.remark(news)
    if tool is None:
        return
    tool.reader.wrap_up()
    result = None if code is None else tool.reader.judge(code)
    if result and result.reason is None:  # it may have shown nothing
        tool.reader.begin()
    run.recorder.catch_up()
    if tool.reader.refused and tool.reader.resume:
        run.recorder.add(run_records.drop_refused_session, run.task.id)
    else:
        run.result = result
