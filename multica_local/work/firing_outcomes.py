"""How an autopilot's firing ends, and what a failure does to the autopilot."""

from multica_local.model.enums import DORMANT, FiringStatus, InboxKind
from multica_local.model.reasons import ADVICE, Reason
from multica_local.model.records import Firing, Issue, Task
from multica_local.store import autopilots, inbox, issues
from multica_local.work.context import Context


def settle(ctx: Context, issue: Issue, last: Task | None = None) -> None:
    """Ends the issue's firing with its last task's outcome, if it has no active task and no start to come."""
    if issue.autopilot_run_id is None or autopilots.has_active_task(ctx.db, issue.autopilot_run_id):
        return
    run = autopilots.get_run(ctx.db, issue.autopilot_run_id)
    own = issues.find(ctx.db, run.issue_id or "")
    if run.status is not FiringStatus.RUNNING or (own and own.pending_chain is not None and own.status not in DORMANT):
        return
    last = last or autopilots.last_task(ctx.db, run.id)
    if last is None or last.failure_reason is None:
        autopilots.move(ctx.db, run, FiringStatus.COMPLETED)
        autopilots.update(ctx.db, run.autopilot, failures=0)
    else:
        told = inbox.set_autopilot(ctx.db, run.autopilot, last.issue_id, last.id)
        fail(ctx, run, last.failure_reason, last.error, told)


def fail(ctx: Context, run: Firing, reason: Reason, detail: str | None, told: bool = False) -> Firing:
    run, name = autopilots.move(ctx.db, run, FiringStatus.FAILED, failure_reason=reason, detail=detail), run.autopilot
    if reason is Reason.CANCELLED:  # a person's choice is no fault of the autopilot
        return run
    if not told:
        notice = f"A run failed: `{reason}`. {ADVICE[reason]}\n\n{detail or ''}".strip()
        add_to_inbox(ctx, name, InboxKind.AUTOPILOT_FAILED, notice)
    state = autopilots.state(ctx.db, name)
    pauses = state.failures + 1 >= ctx.limits.max_autopilot_failures and not state.paused
    autopilots.update(ctx.db, name, failures=state.failures + 1, paused=state.paused or pauses)
    if pauses:
        fix = f"Mend the cause, then resume it on its page, or run `multica-local autopilot resume {name}`."
        notice = f"It is paused after {state.failures + 1} failures in a row, the last `{reason}`. {fix}"
        add_to_inbox(ctx, name, InboxKind.AUTOPILOT_PAUSED, notice)
    return run


def add_to_inbox(ctx: Context, name: str, kind: InboxKind, notice: str) -> None:
    inbox.add(ctx.db, kind, f"Autopilot {name}", notice, autopilot=name)
