"""Which permissions hold for an agent, and which other agents its runs may start."""

from msgspec.structs import replace

from multica_local.config.schema import Agent
from multica_local.model.enums import (
    IssueStatus,
    Permissions,
)
from multica_local.model.errors import Conflict, Forbidden
from multica_local.model.ids import TASK
from multica_local.model.records import Issue, Task
from multica_local.providers.registry import provider_of
from multica_local.store import tasks
from multica_local.work.context import Context

RISING = list(Permissions)


def confinement(agent: Agent) -> Permissions:
    """The permissions that really hold."""
    return provider_of(agent.provider).permissions_of(agent)


def read_only(agent: Agent) -> Agent:
    """The agent's settings for a run that plans or reviews, whatever its own permissions are."""
    return replace(agent, permissions=Permissions.READ_ONLY)


def refuse_reviewer(by: Task) -> None:
    if by.reviews:
        raise Forbidden(
            "A run that reviews only reads, comments and gives its verdict.", hint="Put that in the verdict."
        )


def refuse_case(task: Task) -> None:
    """Keeps a person's help from a case of an eval, whose result would then not be its agent's."""
    if task.is_case:
        fix = "`multica-local eval run` tries again each case that was left out."
        raise Conflict(f"{TASK.show(task.id)} belongs to an eval, so it can only be read or cancelled.", hint=fix)


def objection(ctx: Context, by: Task, name: str, issue: Issue) -> Forbidden | None:
    """Why this run may not start that agent. None where a person has put the two together, in a squad or here."""
    if by.reviews:
        return Forbidden(f"{by.agent} is only reviewing, so it cannot start {name}.", hint="Put that in the verdict.")
    if by.plans and (issue.id != by.issue_id or issue.plan is None):
        return Forbidden(f"{by.agent} is only planning, so it cannot start {name}.", hint="Put that in the plan.")
    config = ctx.config
    caller, callee = config.agents.get(by.agent), config.agents.get(name)
    if caller is None or callee is None:
        return None
    # A fixed command does what the user wrote, and not what it is told. Still, it may write.
    needed = confinement(callee)
    if needed is Permissions.FULL and provider_of(callee.provider).runs_as_it_is:
        needed = Permissions.WORKSPACE
    if (
        RISING.index(needed) <= RISING.index(confinement(caller))
        or any(config.works_on(by.asked_agent, squad) and config.works_on(name, squad) for squad in config.squads)
        or (
            issue.id == by.issue_id
            and (config.works_on(name, issue.assignee) or tasks.was_claimed(ctx.db, issue.id, name))
        )
    ):
        return None
    cause = f"{by.agent} ({confinement(caller)}) cannot start {name}, which has more rights."
    return Forbidden(cause, "assignee", hint="A person can, or can put both in a squad.")


def refuse_candidate(own: Issue) -> None:
    if own.candidates:
        raise Forbidden("A candidate sets no status and creates no issues.", hint="Say it in your final message.")


def refuse_done(status: IssueStatus) -> None:
    if status is IssueStatus.DONE:
        raise Forbidden("Only a person marks an issue done.", "status", hint="Finish your run, and it goes to review.")
