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

REPORT_LAG = 0.5  # a tool may act a moment before we read that it does


async def own_changes(ctx: Context, root: str, runs: Sequence[Firing], stamps: Mapping[str, str]) -> dict[str, Seen]:
    """Picks the changes that these runs made.

    Those came before the runs ended, to paths that fired them or that their tool calls name. A save between two calls
    is someone else's, and counts as such unless a later call names the file, and so has seen or replaced it.
    """
    runs = [run for run in runs if not (run.task_id and _is_in_worktree(ctx, run.task_id))]
    fired_by = {path for run in runs for path in json.loads(run.paths or "[]")}
    calls = [call for run in runs for call in autopilots.tool_calls(ctx.db, run.id)] if stamps else []
    first_call = min((start for _, start, _ in calls), default=0)  # before which it has read no file
    last_word = max((autopilots.last_message_at(ctx.db, run.id) for run in runs), default=0) if calls else 0

    def read_own() -> dict[str, Seen]:
        texts = [("\n".join(_texts(json.loads(arguments or "null"))), end) for arguments, _, end in calls]
        everything = "\n".join(text for text, _ in texts)

        def is_own(path: str, at: float) -> bool:
            if path not in fired_by and not _names(everything, root, path):
                return False
            if not first_call < at < last_word or any(start - REPORT_LAG <= at <= end for _, start, end in calls):
                return True
            return any(end >= at and _names(text, root, path) for text, end in texts)

        return scanning.read(root, {p: s for p, s in stamps.items() if is_own(p, scanning.changed_at(s))})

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
