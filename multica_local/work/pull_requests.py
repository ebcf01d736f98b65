"""What is recorded of a pull request that is followed, and what that does to its issue."""

from collections.abc import Container, Sequence
from typing import Any

from multica_local.model.enums import DORMANT, InboxKind, IssueStatus
from multica_local.model.errors import Problem
from multica_local.model.events import PullRequestChanged
from multica_local.model.github import Address, ChecksState, Feedback, ItemKind, ItemState, PullRequest, PullState
from multica_local.model.workspaces import Worktree
from multica_local.store import changesets, github, inbox, issues, merge_queue, workspaces
from multica_local.work import github_items, person_reviews, worktree_records
from multica_local.work.context import Context
from multica_local.work.issue_status import is_busy, set_status

INTERVAL, LONGEST_PAUSE = 60.0, 30 * 60.0
WAIT_FOR_OTHER_CHECKS = 10 * 60.0
MOST_TRIES = 2


def address_of(worktree: Worktree) -> Address:
    address = Address.parse(worktree.pull_request or "")
    assert address, "only one whose address can be read is followed"
    return address


def open_url(ctx: Context, workspace_id: int) -> str | None:
    """The address of a workspace's pull request, unless that is known to be closed."""
    row, worktree = github.pull_request(ctx.db, workspace_id), workspaces.worktree(ctx.db, workspace_id)
    return worktree.pull_request if worktree and (row is None or row.state is PullState.OPEN) else None


def is_idle(ctx: Context, worktree: Worktree) -> bool:
    """Whether nothing works on its issue, waits for an answer there, or is about to merge it."""
    issue = issues.get(ctx.db, worktree.issue_id)
    return not (is_busy(ctx, issue) or merge_queue.of_workspace(ctx.db, worktree.workspace_id))


def takes_follow_up(ctx: Context, worktree: Worktree) -> bool:
    issue = issues.get(ctx.db, worktree.issue_id)
    has_agent = person_reviews.recipient(ctx, issue, worktree.workspace_id) is not None
    return has_agent and issue.status not in DORMANT and is_idle(ctx, worktree)


def update(ctx: Context, worktree: Worktree, /, **values: Any) -> None:
    github.update_pull_request(ctx.db, worktree.workspace_id, **values)
    ctx.db.announce(PullRequestChanged(worktree.issue_id, worktree.workspace_id))


def tell(ctx: Context, worktree: Worktree, notice: str) -> None:
    inbox.add_about(ctx.db, InboxKind.PULL_REQUEST, issues.get(ctx.db, worktree.issue_id), notice)


def pushed(ctx: Context, worktree: Worktree, url: str, remote: str, tree: str, notice: str) -> None:
    """Records a push of its head, and follows the pull request from now on."""
    if notice:
        worktree_records.note(ctx, worktree, notice)
    worktree_records.update(ctx, worktree, pull_request=url)
    if Address.parse(url):
        known = github.if_followed(ctx.db, worktree.workspace_id)
        row = PullRequest(
            workspace_id=worktree.workspace_id,
            remote=remote,
            shared_commit=worktree.head,
            shared_tree=tree,
            poll_at=ctx.db.now + INTERVAL,
            tries=known.failed_tries if known else 0,
        )
        github.put_pull_request(ctx.db, row)
        share(ctx, worktree, worktree.head, tree)


def share(ctx: Context, worktree: Worktree, commit: str, tree: str) -> None:
    """Records that both sides have this commit, and which diff the comments on its lines are about."""
    row = github.pull_request(ctx.db, worktree.workspace_id)
    update(ctx, worktree, shared_commit=commit, shared_tree=tree, tries=row.failed_tries if row else 0)
    changeset = changesets.of_workspace(ctx.db, worktree.workspace_id)
    if changeset and changeset.trees and changeset.measured_tree == tree:
        github.set_diff_at(ctx.db, worktree.workspace_id, commit, changeset.trees)


def record_feedback(
    ctx: Context, worktree: Worktree, state: ChecksState | None, failing: Container[str], found: Sequence[Feedback]
) -> None:
    """Stores what a poll read. A failure that was not sent is dropped once it passes, or its commit is replaced."""
    issue, row = issues.get(ctx.db, worktree.issue_id), github.pull_request(ctx.db, worktree.workspace_id)
    for item, feedback in github.unsent(ctx.db, issue.id):
        is_its_check = item.workspace_id == worktree.workspace_id and feedback.kind is ItemKind.CHECK
        if is_its_check and feedback.key not in failing:
            github.remove_item(ctx.db, item)
    github_items.store(ctx, issue, worktree.workspace_id, found)
    if row and row.checks is not state:
        update(ctx, worktree, checks=state)


def follow_up(ctx: Context, worktree: Worktree) -> None:
    """Sends what waits to the agent as one follow-up, if the issue can take one."""
    row, issue = github.if_followed(ctx.db, worktree.workspace_id), issues.get(ctx.db, worktree.issue_id)
    if row is None or not takes_follow_up(ctx, worktree):
        return
    items = github_items.waiting(ctx, issue.id, row.workspace_id)
    failed = [item for item, feedback in items if feedback.kind is ItemKind.CHECK]
    if failed and row.checks is ChecksState.RUNNING and ctx.db.now < failed[0].created_at + WAIT_FOR_OTHER_CHECKS:
        return
    if failed and row.tries >= MOST_TRIES:
        github.set_state(ctx.db, failed, ItemState.HELD)
        notice = f"The checks of its pull request still fail after {MOST_TRIES} tries, so the agent was not told again."
        tell(ctx, worktree, f"{notice} {github_items.where_to_send(issue)}")
        items, failed = [item for item in items if item[0] not in failed], []
    if items:
        github_items.send(ctx, issue, row.workspace_id, items)
        update(ctx, worktree, tries=row.tries + bool(failed))


def closed(ctx: Context, worktree: Worktree) -> None:
    _end(ctx, worktree, PullState.CLOSED)
    notice = f"The pull request {worktree.pull_request} was closed without a merge, and is no longer followed."
    worktree_records.note(ctx, worktree, notice)
    tell(ctx, worktree, notice)


def merged(ctx: Context, worktree: Worktree, has_unpushed: bool) -> None:
    """Marks the issue done, and closes its worktree. The branch stays if the pull request lacked some of its work."""
    _end(ctx, worktree, PullState.MERGED)
    notice = f"The pull request {worktree.pull_request} was merged. Pull to get it into your own checkout."
    if not has_unpushed:
        worktree_records.merged(ctx, worktree, notice)
        return
    notice += f" Work that was never pushed stays on `{worktree.branch}`."
    set_status(ctx, issues.get(ctx.db, worktree.issue_id), IssueStatus.DONE, None)
    worktree_records.discarded(ctx, worktree, notice)
    tell(ctx, worktree, notice)


def _end(ctx: Context, worktree: Worktree, state: PullState) -> None:
    """Drops its unsent failures, and holds its unsent comments."""
    record_feedback(ctx, worktree, None, (), ())
    left = github_items.waiting(ctx, worktree.issue_id, worktree.workspace_id)
    github.set_state(ctx.db, (item for item, _ in left), ItemState.HELD)
    update(ctx, worktree, state=state)


def polled(ctx: Context, worktree: Worktree) -> None:
    row = github.pull_request(ctx.db, worktree.workspace_id)
    if row and row.problem:
        update(ctx, worktree, problem=None, problem_code=None)
        inbox.archive_issue(ctx.db, worktree.issue_id, kind=InboxKind.GITHUB_PROBLEM)
    github.update_pull_request(ctx.db, worktree.workspace_id, failures=0, poll_at=ctx.db.now + INTERVAL)


def poll_failed(ctx: Context, worktree: Worktree, problem: Problem, whole_host: bool, not_before: float) -> None:
    """Puts the next poll off, twice as long each time, and says why once. A host's trouble holds all that it has."""
    host, affected = address_of(worktree).host, []
    for row in github.followed(ctx.db):
        other = workspaces.worktree(ctx.db, row.workspace_id)
        if other and (row.workspace_id == worktree.workspace_id or (whole_host and address_of(other).host == host)):
            affected.append((row, other))
    if not affected:
        return
    failures, text = 1 + max(row.failures for row, _ in affected), problem.to_json()["error"]
    poll_at = max(not_before, ctx.db.now + min(INTERVAL * 2 ** min(failures, 10), LONGEST_PAUSE))
    if all(row.problem_code != problem.code for row, _ in affected):
        for _, other in affected:
            inbox.archive_issue(ctx.db, other.issue_id, kind=InboxKind.GITHUB_PROBLEM)
        notice = f"{text} Following goes on by itself, and nothing is lost."
        inbox.add_about(ctx.db, InboxKind.GITHUB_PROBLEM, issues.get(ctx.db, affected[0][1].issue_id), notice)
    for _, other in affected:
        update(ctx, other, failures=failures, poll_at=poll_at, problem=text, problem_code=problem.code)
