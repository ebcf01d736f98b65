"""What an issue says now about work that has not started: whether it is wanted, how urgently, and when it may start."""

from multica_local.model.enums import CASE_RANK, CLOSED, DORMANT, PRIORITIES, IssueKind, IssueStatus
from multica_local.model.records import Issue, Terms
from multica_local.store import dependencies, issues
from multica_local.work.context import Context
from multica_local.work.directories import project_of


def terms_now(issue: Issue, by_name: bool = False) -> Terms:
    """The terms of a task that is asked for now: for the assignee, or for an agent that was named."""
    return Terms(None if by_name else issue.assignee, dormant_status(issue))


def terms_for(ctx: Context, issue: Issue, agent: str) -> Terms:
    """The terms of a task for this agent, which lapse at a reassignment only if it has the issue as its assignee."""
    return terms_now(issue, by_name=not is_lead(ctx, issue, agent))


def dormant_status(issue: Issue) -> IssueStatus | None:
    return issue.status if issue.status in DORMANT else None


def why_unwanted(ctx: Context, issue: Issue, agent: str, terms: Terms) -> str | None:
    """Why the issue no longer wants a task that was asked for on these terms, if it does not."""
    if dormant_status(issue) not in (None, terms.despite_status):
        return f"Its issue was moved to {issue.status} before it started."
    if terms.for_assignee not in (None, issue.assignee) and not is_lead(ctx, issue, agent):
        return "Its issue was reassigned before it started."
    return None


def is_lead(ctx: Context, issue: Issue, agent: str) -> bool:
    """Whether the agent is the issue's assignee, or leads the squad that is. Until a pick, each candidate counts."""
    if issue.candidates:
        return agent in issue.candidates.split()
    return issue.assignee is not None and ctx.config.lead(issue.assignee)[0] == agent


def reviewer_of(ctx: Context, issue: Issue) -> str | None:
    project = project_of(ctx.config, issue.project, issue.directory) if ctx.config.projects else None
    return issue.reviewer or (project.reviewer if project else None)


def rank_of(issue: Issue) -> int:
    return CASE_RANK if issue.kind is IssueKind.CASE else PRIORITIES.index(issue.priority)


def start_time(ctx: Context, issue: Issue) -> float | None:
    """The issue's own start time, or else that of its nearest ancestor that has one."""
    return next(filter(None, (each.start_at for each in issues.with_ancestors(ctx.db, issue))), None)


def due_at(ctx: Context, issue: Issue, retry_at: float | None) -> float | None:
    return max(filter(None, (start_time(ctx, issue), retry_at)), default=None)


def awaited(ctx: Context, issue: Issue) -> list[Issue]:
    """The predecessors that keep its assignee from starting: its own, and those that its ancestors wait for.

    It does not inherit one that in turn waits for it. A closed issue waits for none, so a comment on it is answered.
    """
    if issue.status in CLOSED:
        return []
    found = {
        other.id: other
        for holder in issues.with_ancestors(ctx.db, issue)
        for other in dependencies.unmet(ctx.db, holder.id)
        if holder is issue or not dependencies.waits_for(ctx.db, other.id, issue.id)
    }
    return list(found.values())


def lost_predecessor_notice(ctx: Context, issue: Issue, lost: Issue, deleted: bool = False) -> str:
    """Says that a predecessor will never be ready. One that was deleted holds no ancestor back any more."""
    fix = _how_to_release(issue, issue) if deleted else how_to_start_anyway(ctx, issue)
    return f"{issue.id} waits for {lost.id}, which was {'deleted' if deleted else 'cancelled'}. {fix}"


def how_to_start_anyway(ctx: Context, issue: Issue) -> str:
    waiting = (each for each in issues.with_ancestors(ctx.db, issue) if dependencies.unmet(ctx.db, each.id))
    return _how_to_release(issue, next(waiting, issue))


def _how_to_release(issue: Issue, holder: Issue) -> str:
    start = " --start" if holder is issue else ""
    command = f"multica-local issue update {holder.id} --after ''{start}"
    return f"To start it anyway, use the button on its page, or `{command}`."
