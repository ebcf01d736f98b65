"""The stages that only the run of an eval's case has: its repository, its diff and its grading."""

import json
import os
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from multica_local.config.atomic_files import replace_file
from multica_local.config.autopilots import CommandLine
from multica_local.config.checkout_variables import without_checkout
from multica_local.config.environment import agent_environment
from multica_local.confinement import tool_sessions
from multica_local.evals import grading
from multica_local.evals.answer_places import hidden_paths
from multica_local.evals.case_repository import copy_into, instructions_digest, make_case_repository
from multica_local.evals.suite_cases import Source, open_source, project_for
from multica_local.git.layout import layout_at
from multica_local.git.snapshot_comparison import Comparison
from multica_local.git.snapshots import Snapshot
from multica_local.model.diffs import Details
from multica_local.model.enums import MessageType, Permissions
from multica_local.model.errors import Conflict, Problem
from multica_local.model.eval_suites import Suite
from multica_local.model.evals import CaseResult, ResultState
from multica_local.model.reasons import Reason
from multica_local.model.records import Message, Outcome, RunFailed
from multica_local.model.validation import convert
from multica_local.process.temporary import new_temporary_path, remove_folder
from multica_local.providers.base import Launch, LaunchRequest
from multica_local.runtime.evals import exposure
from multica_local.runtime.evals.agent_settings import settings_today
from multica_local.runtime.run.launch import end_turn, run_tool
from multica_local.runtime.run.launch_request import place_of
from multica_local.runtime.run.preparation import as_directory_error
from multica_local.runtime.run.state import Run, not_ready
from multica_local.store import eval_queue, evals, tasks
from multica_local.work import changesets, confined_work, lifecycle, run_records, transactions
from multica_local.work.evals import results
from multica_local.work.permissions import confinement
from multica_local.workspaces import diffs
from multica_local.workspaces.confined_commands import Confinement, confined
from multica_local.workspaces.git_access import git_for, within_limit
from multica_local.workspaces.prepare import forget_sessions

BEFORE_WORK = "before-work.json"  # in the snapshot's folder
STATE_OF = {grading.Outcome.SOLVED: ResultState.SOLVED, grading.Outcome.NOT_SOLVED: ResultState.FAILED}


async def prepare(run: Run) -> None:
    """Hides the answer, and makes the case's repository unless an earlier attempt has."""
    ctx, result = run.ctx, _result(run)
    run.grade_due, run.before_launch = True, partial(_note_exposure, run)
    with ctx.clock.within(run.limits.dispatch_timeout, not_ready), as_directory_error():
        suite = _suite(run)
        _hide_answer(run, await open_source(git_for(ctx, run.lock.mark), project_for(ctx, suite)))
        if result.state is ResultState.GRADING and _folder(run).is_dir():
            await transactions.record(ctx, lambda ctx: _resume_grading(run))
            return
        await _refuse_other_settings(run, result, suite)
        if result.state is not ResultState.WORKING or not _folder(run).is_dir():
            await _make_repository(run, suite)


async def agent(run: Run) -> None:
    """Runs the tool, unless an earlier attempt did the work and only its grading was cut short."""
    if run.result is None:
        await run_tool(run, run_records.session_to_resume(run.ctx, run.task, run.agent.provider))


async def grade(run: Run) -> None:
    """Grades the agent's work, if it came to an end. Nothing of the hidden tests goes back to the agent."""
    if run.has_work_to_grade:
        await _run_hidden_tests(run)
    run.grade_due = False


async def store_ungraded_diff(run: Run) -> None:
    """Stores the diff of a run whose tool was launched, but which did not come to grading."""
    result = evals.result_of(run.ctx.db, run.task.issue_id)
    if run.launched_at and result and (result.ended_at or result.state is ResultState.WORKING):
        await _store_diff(run)


async def _run_hidden_tests(run: Run) -> None:
    """Runs the tests, and records the result. If that is cut short, the next attempt only grades."""
    ctx, suite, answered = run.ctx, _suite(run), run.result
    if _result(run).state is not ResultState.GRADING:
        await end_turn(run)
        await _store_diff(run)
        await transactions.record(ctx, results.begin_grading, run.task)
    call = Message(MessageType.TOOL_USE, tool="grade", call_id="grade", input={"command": suite.test})
    run.recorder.show(call)
    await run.recorder.flush()
    before = json.loads(file.read_bytes()) if (file := _snapshot_folder(run) / BEFORE_WORK).exists() else None
    outcome, reason, output = await grading.grade(ctx, suite, suite.cases[0], _folder(run), run.env.hidden, before)
    state, output = STATE_OF.get(outcome), run.redactor.text(output)
    shown = f"{output}\n[{reason}]".lstrip()
    failed = state is not ResultState.SOLVED
    run.recorder.show(replace(call, type=MessageType.TOOL_RESULT, input=None, output=shown, failed=failed))
    if state is None:
        await transactions.record(ctx, results.update, run.task.issue_id, reason=reason)
        raise RunFailed(Reason.LOCAL_DIRECTORY_ERROR, f"The work could not be graded. {reason}\n{output}")
    run.recorder.add(results.conclude, run.task.issue_id, state, reason if failed else None, output)
    run.result = answered


async def _store_diff(run: Run) -> None:
    """Stores all that the agent has changed since `setup`, over all its attempts, while the folder is there."""
    ctx, task, folder = run.ctx, run.task, _folder(run)
    store = diffs.objects_of(ctx.home, task.issue_id)
    try:
        with within_limit(ctx):
            if snapshot := await Snapshot.load(git_for(ctx, run.lock.mark), _snapshot_folder(run), store, folder):
                found = await Comparison(snapshot).changes()
                details = Details(not_shown=found.not_shown)
                diff = await diffs.store(ctx, snapshot.scratch_repo, task.issue_id, str(folder), found.changes, details)
                run.recorder.add(changesets.save_run_diff, task, diff)
                await run.recorder.flush()
    except (Problem, OSError) as problem:
        run.recorder.add(changesets.save_diff_failure, task, f"It could not be read: {problem}")


def _hide_answer(run: Run, source: Source) -> None:
    ctx, inherited = run.ctx, dict(run.env.inherited or {})
    repository = hidden_paths(source.project, ctx.environ)
    for folder in repository:
        inherited = without_checkout(inherited, folder, ctx.home.root)
    suites = (Path(suite.path) for suite in evals.suites(ctx.db))
    sessions = [*tool_sessions.paths(ctx.environ), *tool_sessions.paths(agent_environment(run.agent, ctx.environ))]
    hidden = list(dict.fromkeys([*repository, *suites, *sessions]))
    directory = Path(run.task.work_dir, source.prefix)
    run.env = run.env._replace(directory=str(directory), inherited=inherited, project=source.project, hidden=hidden)
    run.commands = run.commands._replace(directory=str(directory), environ=inherited)


def _note_exposure(run: Run, request: LaunchRequest, launch: Launch) -> None:
    """Records whether this launch could reach the answer."""
    suite = _suite(run)
    why = exposure.of_launch(request, launch) or exposure.of_project(run.ctx, project_for(run.ctx, suite), suite.test)
    run.recorder.add(results.update, run.task.issue_id, unconfined=why)


def _resume_grading(run: Run) -> None:
    task = tasks.get(run.ctx.db, run.task.id)
    if task.completed_at is None:
        lifecycle.start(run.ctx, task, None)
    run.result = Outcome(output="An earlier attempt did the work, and this one only graded it.")


async def _refuse_other_settings(run: Run, result: CaseResult, suite: Suite) -> None:
    ctx = run.ctx
    instruction_files = await instructions_digest(ctx, git_for(ctx, run.lock.mark), project_for(ctx, suite))
    today = await settings_today(ctx, run.server_env, run.task.agent, run.agent, instruction_files)
    if today.settings_digest != result.settings_digest:
        await transactions.record(ctx, results.refuse_other_settings, result)
        raise RunFailed(Reason.CANCELLED, "Its agent is no longer the one that the eval measures.")


async def _make_repository(run: Run, suite: Suite) -> None:
    ctx, folder, project = run.ctx, _folder(run), project_for(run.ctx, suite)
    git = git_for(ctx, run.lock.mark)
    await transactions.record(ctx, results.update, run.task.issue_id, state=ResultState.WAITING)
    if confinement(run.agent) is Permissions.WORKSPACE:
        await transactions.record(ctx, confined_work.note_folders, place_of(run.server_env, run.env))
    await forget_sessions(ctx, run.workspace.id)
    for leftover in (folder, _snapshot_folder(run)):
        await remove_folder(str(leftover))
    await make_case_repository(ctx, git, suite, suite.cases[0], folder)
    await copy_into(ctx, git, project, folder)
    if project.setup:
        await _set_up(run, project.setup)
    if (layout := layout_at(folder)) is None:
        raise Conflict(f"{folder} is no git repository after the project's `setup`.")
    store = diffs.objects_of(ctx.home, run.task.issue_id)
    await Snapshot.take(git, _snapshot_folder(run), store, layout, folder, ctx.home.root, (), False)
    if project.setup:
        before = await grading.changes_before_work(ctx, suite, suite.cases[0], folder)
        replace_file(_snapshot_folder(run) / BEFORE_WORK, json.dumps(before))
    await transactions.record(ctx, results.update, run.task.issue_id, state=ResultState.WORKING)


async def _set_up(run: Run, setup: CommandLine) -> None:
    """Runs `setup` in the agent's own sandbox, so that it can bring in nothing that is hidden."""
    place, commands = place_of(run.server_env, run.env)._replace(temp_dir=new_temporary_path()), run.commands
    is_full = confinement(run.agent) is Permissions.FULL
    sandbox = nullcontext(Confinement()) if is_full else confined(run.ctx, place, commands.environ, run.processes)
    async with sandbox as within:
        if not (ran := await commands.run_in(within, "setup", setup, limit=0)).passed:
            await transactions.record(run.ctx, results.update, run.task.issue_id, reason=grading.SETUP_FAILS)
            raise Conflict(f"The project's `setup` failed on the case's tree.\n{ran}")


def _result(run: Run) -> CaseResult:
    if result := evals.result_of(run.ctx.db, run.task.issue_id):
        return result
    raise RunFailed(Reason.CANCELLED, "Its eval was stopped.")


def _suite(run: Run) -> Suite:
    """The case, as a suite that has no other."""
    return convert(json.loads(eval_queue.definition_of(run.ctx.db, _result(run).case_digest)), Suite)


def _folder(run: Run) -> Path:
    return Path(os.path.realpath(run.ctx.home.work), run.task.issue_id)


def _snapshot_folder(run: Run) -> Path:
    return run.ctx.home.snapshots / run.task.issue_id
