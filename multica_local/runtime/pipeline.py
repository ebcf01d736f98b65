"""The stages that take one run from its claim to its outcome."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from typing import NamedTuple

from multica_local.config.load import with_instructions
from multica_local.confinement.policy import CannotConfine
from multica_local.model.enums import WorkspaceKind
from multica_local.model.errors import Problem
from multica_local.model.reasons import Reason
from multica_local.model.records import Outcome, RunFailed, Task
from multica_local.process.temporary import make_temporary_folder, remove_folder
from multica_local.runtime.run.handover import with_asked_instructions
from multica_local.runtime.run.launch import end_turn, run_tool
from multica_local.runtime.run.preparation import prepare_review, prepare_work
from multica_local.runtime.run.read_only import read_only_if_planning_or_reviewing
from multica_local.runtime.run.recorder import our_fault
from multica_local.runtime.run.state import Run
from multica_local.store import questions, tasks
from multica_local.work import changesets, run_records
from multica_local.workspaces import check as checks
from multica_local.workspaces import checked_folders, tool_settings
from multica_local.workspaces.git_access import within_limit

Stage = Callable[[Run], Awaitable[None]]

log = logging.getLogger(__name__)


class Stages(NamedTuple):
    work: Sequence[Stage]  # an error, a cancel, a stop or a watchdog ends these
    closing: Sequence[Stage]  # these come however the work ended, and cannot change its outcome


async def perform(run: Run) -> None:
    """Takes a run through its stages, and records its outcome. This is the one place where it is cut short."""
    stages = ORDINARY
    with run.scope:
        try:
            stages = _stages_of(run.task)
            for stage in stages.work:
                if run.interruption is None:
                    await stage(run)
        except Exception as error:
            run.result = _outcome_of_error(run, error)
    run.over = True
    for stage in stages.closing:
        try:
            await stage(run)
        except Exception:
            log.exception("The stage `%s` of %s met a fault in multica-local", stage.__name__, run.env.task_id)
    await run.recorder.close(_outcome(run))


async def set_up(run: Run) -> None:
    """Reads the agent's instructions, and makes the temporary folder."""
    ctx = run.ctx
    run.agent = with_asked_instructions(with_instructions(run.agent, ctx.home), run.task, ctx.config, ctx.home)
    make_temporary_folder(run.env.temp_dir)


async def agent(run: Run) -> None:
    """Runs the tool, in its last session if that can be resumed."""
    with read_only_if_planning_or_reviewing(run):
        async with run.snapshot.reading_ahead() if run.snapshot else nullcontext():
            await run_tool(run, run_records.session_to_resume(run.ctx, run.task, run.agent.provider))


async def check(run: Run) -> None:
    """Runs the project's check on completed work. A failure goes back to the session, a limited number of times."""
    ctx = run.ctx
    while run.check_due and run.result and run.result.reason is None:
        task = tasks.get(ctx.db, run.task.id)
        if task.blocked_issue or questions.open_for(ctx.db, task):
            break
        if not (run.checks or await checks.is_needed(ctx, task, run.snapshot)):
            break
        run.checks.append(await checks.run_check(ctx, task, run.commands, run.check_due, run.limits.check_timeout))
        if run.checks[-1].passed:
            break
        if len(run.checks) > run.limits.max_check_repairs:
            run.result = Outcome(Reason.CHECK_FAILED, str(run.checks[-1]), run.result.output)
        else:
            await run_tool(run, await end_turn(run))
    run.check_due = None


async def capture(run: Run) -> None:
    """Stores the run's diff, and commits its worktree."""
    try:
        await tool_settings.record_changes(run.ctx, run.task.id)
        if run.under_review:  # a person may have edited the files meanwhile
            await checked_folders.refresh_issue(run.ctx, run.task.issue_id)
        if run.snapshot:
            with within_limit(run.ctx):
                await run.snapshot.capture(checked=bool(run.checks), flush_transcript=run.recorder.flush)
    except (Problem, OSError) as problem:
        run.recorder.remark(f"The changes of this run are in its directory, but could not be recorded yet. {problem}")
        run.recorder.add(changesets.save_unrecorded, run.task, str(problem))
    except Exception:
        run.recorder.add(changesets.save_unrecorded, run.task, f"That is a fault of ours: see {run.ctx.home.log}.")
        raise


async def clear_up(run: Run) -> None:
    """Ends any process that a git filter has left, and removes the temporary folder."""
    if run.workspace.kind is WorkspaceKind.WORKTREE:
        await run.processes.end(run.limits.kill_grace)
    await remove_folder(run.env.temp_dir)


ORDINARY = Stages((set_up, prepare_work, agent, check), (capture, clear_up))
REVIEW = Stages((set_up, prepare_review, agent), (capture, clear_up))


def _stages_of(task: Task) -> Stages:
    if not task.is_case:
        return REVIEW if task.reviews else ORDINARY
    from multica_local.runtime.run import eval_case as case  # evals cost nothing at start-up

    return Stages((set_up, case.prepare, case.agent, case.grade), (capture, case.store_ungraded_diff, clear_up))


def _outcome(run: Run) -> Outcome:
    """An interruption's outcome, unless the run had come to its own first. A person's cancel always counts."""
    ours, own = run.interruption, run.result
    if ours is None:
        assert own
        return own
    is_unjudged = own and ((own.reason is None and run.check_due) or run.has_work_to_grade)
    if own is None or ours.reason is Reason.CANCELLED or is_unjudged:
        return ours
    # When the computer shuts down, the tool may get its signal just before we get ours.
    return ours if own.reason is Reason.PROCESS_FAILURE else own


def _outcome_of_error(run: Run, error: Exception) -> Outcome:
    if isinstance(error, RunFailed):
        return error.outcome
    if isinstance(error, CannotConfine):
        return Outcome(Reason.MISSING_CONFIG, str(error))
    if isinstance(error, OSError):
        return Outcome(Reason.PROCESS_FAILURE, f"The run could not be set up: {error}")
    log.error("%s met a fault in multica-local", run.env.task_id, exc_info=error)
    return our_fault(error)
