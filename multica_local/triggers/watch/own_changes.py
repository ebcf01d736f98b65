"""Which changes to watched files an autopilot's own runs made. One in a worktree makes none."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence

from anyio.to_thread import run_sync

from multica_local.model.enums import WorkspaceKind
from multica_local.model.records import Firing
from multica_local.store import autopilots, tasks, workspaces
from multica_local.store.watched_files import Seen
from multica_local.triggers.watch import scanning
from multica_local.work.context import Context


async def own_changes(ctx: Context, root: str, runs: Sequence[Firing], stamps: Mapping[str, str]) -> dict[str, Seen]:
    """Picks the changes that these runs made.

    Those came before the runs ended, to paths that fired them or that their tool calls name.
    """
    runs = [run for run in runs if not (run.task_id and _is_in_worktree(ctx, run.task_id))]
    fired_by = {path for run in runs for path in json.loads(run.paths or "[]")}
    inputs = [text for run in runs for text in autopilots.tool_inputs(ctx.db, run.id)] if stamps else []

    def read_own() -> dict[str, Seen]:
        calls = "\n".join(text for arguments in inputs for text in _texts(json.loads(arguments)))
        return scanning.read(root, {p: s for p, s in stamps.items() if p in fired_by or _names(calls, root, p)})

    return await run_sync(read_own, abandon_on_cancel=True)


async def later_changes(ctx: Context, name: str, root: str, files: Mapping[str, Seen]) -> dict[str, Seen]:
    """Picks, by the same rule, the changes of tasks that came after a firing ended, such as for a comment."""
    times = {path: scanning.changed_at(file.stamp) for path, file in files.items()}
    own: dict[str, Seen] = {}
    for run, start, end in autopilots.later_work(ctx.db, name, min(times.values())) if times else ():
        stamps = {path: files[path].stamp for path, at in times.items() if start <= at <= end}
        own |= await own_changes(ctx, root, [run], stamps)
    return own


def _names(calls: str, root: str, path: str) -> bool:
    spelled = rf"(?:(?<![\w./-])(?:\./)?|{re.escape(root)}/){re.escape(path)}(?![\w/-]|\.\w)"
    return path in calls and re.search(spelled, calls) is not None


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)


def _is_in_worktree(ctx: Context, task_id: int) -> bool:
    return workspaces.get(ctx.db, tasks.get(ctx.db, task_id).workspace_id).kind is WorkspaceKind.WORKTREE
