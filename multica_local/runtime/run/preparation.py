"""The steps that prepare a run, before its tool is launched."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from multica_local.model.enums import Permissions, WorkspaceKind
from multica_local.model.errors import Problem
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.runtime.run.launch_request import place_of
from multica_local.runtime.run.state import Run, not_ready
from multica_local.work import confined_work, transactions
from multica_local.work.changesets import add_comment, save_diff_failure
from multica_local.work.permissions import confinement
from multica_local.workspaces import under_review, unfinished_work
from multica_local.workspaces.check import checked_project
from multica_local.workspaces.prepare import prepare
from multica_local.workspaces.snapshots import RunSnapshot


async def prepare_work(run: Run) -> None:
    """Prepares the workspace, takes a snapshot of its files, and notes which check the work must pass."""
    ctx, permissions = run.ctx, confinement(run.agent)
    if permissions is Permissions.WORKSPACE:  # first, since our git's PATH is worked out from these
        await transactions.record(ctx, confined_work.note_folders, place_of(run.server_env, run.env))
    with ctx.clock.within(run.limits.dispatch_timeout, not_ready):
        with as_directory_error():
            confined = permissions is not Permissions.FULL
            is_clean = await prepare(ctx, run.task, run.workspace, run.lock.mark, confined, run.commands)
        await _take_snapshot(run, is_clean)
        if run.workspace.kind is WorkspaceKind.IN_PLACE:
            await _tell_of_unfinished_work(run)
    if run.workspace.kind is not WorkspaceKind.MANAGED:
        run.check_due = checked_project(ctx, run.task.issue_id)


async def prepare_review(run: Run) -> None:
    """Reads the work to review. It takes no snapshot, so nothing is committed or put down to the reviewer."""
    with run.ctx.clock.within(run.limits.dispatch_timeout, not_ready), as_directory_error():
        await prepare(run.ctx, run.task, run.workspace, run.lock.mark, False, run.commands)
        run.under_review = await under_review.read(run.ctx, run.task, run.workspace, run.lock.mark)


async def _take_snapshot(run: Run, is_clean: bool) -> None:
    """Takes the snapshot that the run's diff starts from. If that fails, the run goes on without a diff."""
    try:
        if snapshot := RunSnapshot.of(run.ctx, run.task, run.workspace, run.lock.mark):
            run.snapshot = snapshot
            await snapshot.take(is_clean)
    except (Problem, OSError) as problem:
        run.recorder.add(save_diff_failure, run.task, f"No snapshot could be taken before the run. {problem}")
        if shutil.which("git", path=run.ctx.environ.get("PATH")):
            run.recorder.remark(f"This run has no diff and cannot be undone. {problem}")


async def _tell_of_unfinished_work(run: Run) -> None:
    """Has the agent, and the person who will read its work, told of other issues' half-done files."""
    with suppress(Problem):  # their diffs were removed from the home
        run.unfinished_work = await unfinished_work.notices_for(run.ctx, run.task)
    if run.unfinished_work and not run.task.parent_task_id:
        news = " ".join([*run.unfinished_work, f"{run.env.task_id} was told to leave them alone."])
        run.recorder.add(add_comment, run.task.issue_id, news)


@contextmanager
def as_directory_error() -> Iterator[None]:
    try:
        yield
    except (Problem, OSError) as problem:
        raise RunFailed(Reason.LOCAL_DIRECTORY_ERROR, str(problem)) from None
