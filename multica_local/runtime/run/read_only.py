"""Holds a run that plans or reviews to reading, whatever its agent's permissions are."""

from collections.abc import Iterator
from contextlib import contextmanager

from multica_local.model.enums import Permissions
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed, Task
from multica_local.runtime.run.state import Run
from multica_local.work.permissions import confinement, read_only


@contextmanager
def read_only_if_planning_or_reviewing(run: Run) -> Iterator[None]:
    """Makes such a run read-only, with no check. If a `full` agent then cannot start, the error says why."""
    if not (run.task.plans or run.task.reviews):
        yield
        return
    was_unconfined = confinement(run.agent) is Permissions.FULL
    run.agent, run.check_due = read_only(run.agent), None
    try:
        yield
    except RunFailed as failure:
        if was_unconfined and failure.outcome.reason is Reason.MISSING_CONFIG:
            raise RunFailed(Reason.MISSING_CONFIG, f"{failure}\n{_why_confined(run.task)}") from None
        raise


def _why_confined(task: Task) -> str:
    if not task.plans:
        return "A reviewer is confined even under `full`."
    command = f"multica-local issue update {task.issue_id} --no-plan --start"
    return f"A run that plans is confined even under `full`. To do without a plan, use Edit on its page, or `{command}`"
