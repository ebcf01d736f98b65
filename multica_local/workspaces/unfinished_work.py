"""Names the half-done files that other issues have left in a run's directory while they wait for an answer."""

from multica_local.git.command import shown
from multica_local.model.diff_phrases import visible
from multica_local.model.locks import conflict
from multica_local.model.records import Task
from multica_local.model.text import first_few
from multica_local.store import changesets, questions, tasks
from multica_local.work.context import Context
from multica_local.workspaces import diffs

MOST_ISSUES, MOST_FILES = 10, 30


async def notices_for(ctx: Context, task: Task) -> list[str]:
    """Gives a sentence on each such issue, for the run's prompt and for the person."""
    askers = (tasks.get(ctx.db, question.task_id) for question in questions.open_in_place(ctx.db, task.issue_id))
    near = {asker.issue_id: asker.workspace_id for asker in askers if conflict(asker.lock, task.lock)}
    wholes = (changesets.of_workspace(ctx.db, workspace_id) for workspace_id in near.values())
    notices = []
    for whole in [whole for whole in wholes if whole and whole.files][:MOST_ISSUES]:
        names = first_few([f"`{visible(shown(path))}`" for path in await diffs.changed_paths(ctx, whole)], MOST_FILES)
        notices.append(f"{whole.issue_id} waits for an answer, and has half-done changes in this directory: {names}.")
    return notices
