"""Decides whether approved work may go into the merge queue without the person."""

from collections.abc import Container

from multica_local.model.enums import CheckResult, FiringSource, WorktreeState
from multica_local.model.errors import Conflict
from multica_local.model.history import History
from multica_local.model.records import Issue, Task
from multica_local.model.verdicts import SentTo, Verdict
from multica_local.model.workspaces import Worktree
from multica_local.store import autopilots, changesets, comments, issues, merge_queue, tasks, verdicts, workspaces
from multica_local.work.changesets import details_of
from multica_local.work.context import Context
from multica_local.work.directories import project_of
from multica_local.work.start_conditions import reviewer_of
from multica_local.work.workspaces import open_worktree
from multica_local.work.worktree_records import built_on

MOST_TRIES = 3  # since the merge queue sends a failure back to the author, whose work is then approved again


def is_on(ctx: Context, issue: Issue) -> bool:
    project = project_of(ctx.config, issue.project, issue.directory)
    return bool(project and project.auto_merge)


def why_not(ctx: Context, issue: Issue, review: Task, approval: Verdict) -> str | None:
    """Why this approved work waits for the person all the same, as a clause."""
    worktree, whole = open_worktree(ctx, review.workspace_id), changesets.of_workspace(ctx.db, review.workspace_id)
    if worktree is None:
        return "it has no worktree"
    if not (whole and whole.check is CheckResult.PASSED and whole.measured_tree == approval.tree):
        return "the check has not passed on what was approved"
    if (author := tasks.last_author(ctx.db, issue.id, review.workspace_id)) and details_of(ctx, author).unrecorded:
        return "the changes of its last run could not be recorded"
    if review.agent != (appointed := reviewer_of(ctx, issue)):
        return f"its reviewer is {appointed}"
    if source := _outside_source(ctx, issue):
        return source
    if approval.guarded_files:
        return f"it changes a tool's settings, hooks or CI files: {approval.guarded_files}"
    for other in built_on(ctx, worktree):
        if other.state is WorktreeState.OPEN and other.branch == worktree.target:
            return f"its work goes to {other.issue_id}, which is reviewed as a whole"
    if why := _unapproved_commits(ctx, worktree, {entry.workspace_id for entry in merge_queue.active(ctx.db)}):
        return why
    if comments.person_wrote_after(ctx.db, issue.id, review.last_comment_id):
        return "you have commented since its review began"
    if worktree.pull_request:
        return "it has a pull request"
    if verdicts.count_sent(ctx.db, review, SentTo.MERGE_QUEUE) >= MOST_TRIES:
        return f"the merge queue has sent it back {MOST_TRIES} times"
    return None


def refuse_unapproved_commits(ctx: Context, worktree: Worktree, ahead: Container[int]) -> None:
    """Raises at its turn in the queue if work that was to land first has not, and is not in the workspaces `ahead`."""
    if why := _unapproved_commits(ctx, worktree, ahead):
        raise Conflict(f"{worktree.issue_id} is not merged by itself, because {why}.", hint="Review it, and merge it.")


def _unapproved_commits(ctx: Context, worktree: Worktree, ahead: Container[int]) -> str | None:
    """Says whose unapproved commits it would bring. Its sub-issues' do not count: it was reviewed as a whole."""
    own = {each.id for each in _with_descendants(ctx, issues.get(ctx.db, worktree.issue_id))}
    taken_in = _taken_in(ctx, worktree)
    below = (other for each in (worktree, *taken_in) for other in built_on(ctx, each))
    for other in (*taken_in, *(other for other in below if other.state is WorktreeState.OPEN)):
        if other.issue_id not in own and other.workspace_id not in ahead:
            return f"it would bring the commits of {other.issue_id}, which are not approved for merging"
    return None


def _taken_in(ctx: Context, worktree: Worktree) -> list[Worktree]:
    """The unmerged worktrees whose last commit it would bring, as after an agent's own `git merge`."""
    whole = changesets.of_workspace(ctx.db, worktree.workspace_id)
    commits = [commit.id for commit in History.of(whole).commits]
    return workspaces.unmerged_worktrees_at(ctx.db, commits)


def _outside_source(ctx: Context, issue: Issue) -> str | None:
    """Says how text that the person may not have written came to it, to its parents or to its sub-issues."""
    family = [*issues.with_ancestors(ctx.db, issue), *_with_descendants(ctx, issue)]
    writers = (other for each in family for other in issues.whose_runs_commented(ctx.db, each.id))
    for each in (*family, *(above for other in writers for above in issues.with_ancestors(ctx.db, other))):
        firing = autopilots.get_run(ctx.db, each.autopilot_run_id) if each.autopilot_run_id else None
        if each.imported or (firing and firing.source is FiringSource.WEBHOOK):
            which = "it" if each.id == issue.id else f"{each.id} has a part in it, and"
            return f"{which} began with {'an import' if each.imported else 'a webhook'}"
    return None


def _with_descendants(ctx: Context, issue: Issue) -> list[Issue]:
    found = [issue]
    for each in found:
        found += issues.children(ctx.db, each.id)
    return found
