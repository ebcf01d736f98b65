"""What a watching autopilot records of its files."""

from collections.abc import Collection, Mapping

from multica_local.model.enums import FiringSource, InboxKind
from multica_local.store import autopilots as stored
from multica_local.store import watched_files
from multica_local.store.watched_files import Pending, Seen
from multica_local.work import autopilots, firing_outcomes
from multica_local.work.context import Context

Files = Mapping[str, Seen]


def record_first(ctx: Context, name: str, watching: str, files: Files) -> None:
    watched_files.clear(ctx.db, name)
    watched_files.save(ctx.db, name, files, Pending.NONE)
    stored.update(ctx.db, name, watching=watching, follow_ups=0)


def record_own(ctx: Context, name: str, run_id: int, changed: Files, touched: Files) -> None:
    watched_files.save(ctx.db, name, changed, Pending.LISTED)
    watched_files.save(ctx.db, name, touched, Pending.NONE)
    stored.update(ctx.db, name, reviewed_run_id=run_id)


def record_changes(
    ctx: Context, name: str, changed: Files, own: Files, touched: Files, gone: Collection[str], follows_up: bool
) -> None:
    """Records changes, and fires. `follows_up` if they all came during an autopilot's run."""
    watched_files.save(ctx.db, name, own, Pending.LISTED)
    watched_files.save(ctx.db, name, touched, Pending.NONE)
    watched_files.delete(ctx.db, name, gone)
    if not changed or name not in ctx.config.autopilots:
        return
    follow_ups = stored.state(ctx.db, name).follow_ups + 1 if follows_up else 0
    stored.update(ctx.db, name, follow_ups=follow_ups)
    if follow_ups > ctx.limits.max_watch_follow_ups:
        watched_files.save(ctx.db, name, changed, Pending.LISTED)
        notice = (
            f"Its files changed during {follow_ups} runs in a row, so it may be firing itself. It keeps the paths, "
            f"and waits for the next change, Run now on its page or `multica-local autopilot trigger {name}`."
        )
        firing_outcomes.add_to_inbox(ctx, name, InboxKind.WATCH, notice)
        return
    watched_files.save(ctx.db, name, changed, Pending.FIRES)
    if not stored.has_waiting(ctx.db, name, FiringSource.WATCH):
        autopilots.offer(ctx, name, FiringSource.WATCH)


def set_problem(ctx: Context, name: str, problem: str | None) -> None:
    stored.update(ctx.db, name, problem=problem)
    if problem:
        firing_outcomes.add_to_inbox(ctx, name, InboxKind.WATCH, problem)


def forget_others(ctx: Context, watching: Collection[str]) -> None:
    """Forgets the files of the watches that are gone, so that one which comes back starts like a new one."""
    for name, state in stored.states(ctx.db).items():
        if name not in watching and (state.watching or state.problem):
            watched_files.clear(ctx.db, name)
            stored.update(ctx.db, name, watching=None, problem=None)
