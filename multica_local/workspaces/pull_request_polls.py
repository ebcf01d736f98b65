"""One look at a pull request: its state, its commits, its checks and its comments, and all that follows from them."""

from collections import defaultdict
from weakref import WeakKeyDictionary

import anyio

from multica_local.github import checks, comments, pull_requests
from multica_local.github.client import Client, HostTrouble, Response
from multica_local.model.enums import CheckResult, IssueStatus, LeasePurpose, TaskStatus
from multica_local.model.errors import Conflict, Problem
from multica_local.model.github import Feedback, PullRequest, PullState
from multica_local.model.verdicts import VerdictResult
from multica_local.model.workspaces import Workspace, Worktree
from multica_local.store import changesets, github, issues, tasks, workspaces
from multica_local.work import github_items, leases, transactions, verdict_records, worktree_records
from multica_local.work import pull_requests as records
from multica_local.work.context import Context
from multica_local.work.directories import project_of
from multica_local.work.start_conditions import reviewer_of
from multica_local.workspaces import pull_requests as pushing
from multica_local.workspaces import sync
from multica_local.workspaces.git_access import reading
from multica_local.workspaces.worktrees import held_and_saved, measure_as_it_is


class _Polls:
    def __init__(self) -> None:
        self.turn = anyio.Lock()  # GitHub asks that requests come one after another
        self.answers: dict[int, dict[str, Response]] = defaultdict(dict)  # by workspace


_polls = WeakKeyDictionary[Context, _Polls]()


async def poll(ctx: Context, workspace_id: int) -> None:
    """Looks at a workspace's pull request, if that is followed. A problem is recorded, and puts the next look off."""
    polls = _polls.setdefault(ctx, _Polls())
    async with polls.turn:
        row, worktree = github.if_followed(ctx.db, workspace_id), workspaces.worktree(ctx.db, workspace_id)
        if row is None or worktree is None:
            return
        try:
            await _look(ctx, row, worktree, polls.answers[workspace_id])
        except HostTrouble as trouble:
            not_before = max(trouble.until, ctx.clock.now() + trouble.wait)
            await transactions.record(ctx, records.poll_failed, worktree, trouble, True, not_before)
        except Problem as problem:
            await transactions.record(ctx, records.poll_failed, worktree, problem, False, 0)
        else:
            await transactions.record(ctx, records.polled, worktree)
        for gone in polls.answers.keys() - {each.workspace_id for each in github.followed(ctx.db)}:
            del polls.answers[gone]


async def _look(ctx: Context, row: PullRequest, worktree: Worktree, answers: dict[str, Response]) -> None:
    address, workspace = records.address_of(worktree), workspaces.get(ctx.db, worktree.workspace_id)
    async with reading(ctx) as git:
        client, known = Client(git, address.host, address.repository, answers), github.keys(ctx.db, worktree.issue_id)
        pull = await pull_requests.read(client, address.number)
        if pull.outcome is PullState.OPEN:
            found = await checks.of_commit(client, pull.head.sha, known)
            said = await comments.of_pull(client, address.number, known)
    if github.if_followed(ctx.db, row.workspace_id) != row:  # it was pushed meanwhile, so this is out of date
        return
    if pull.outcome is PullState.CLOSED:
        await transactions.record(ctx, records.closed, worktree)
    elif pull.outcome is PullState.MERGED:
        await _finish(ctx, row, workspace, worktree, pull.head.sha)
    else:
        await _go_on(ctx, row, workspace, worktree, pull.head.sha, found, said)


async def _go_on(
    ctx: Context,
    row: PullRequest,
    workspace: Workspace,
    worktree: Worktree,
    head: str,
    found: checks.Checks,
    said: list[Feedback],
) -> None:
    """Takes in the commits of others, pushes a fix, and then gives the agent what is new."""
    if head != row.shared_commit and _is_free(ctx, worktree) and records.takes_follow_up(ctx, worktree):
        await sync.take_in(ctx, workspace)
    if _is_free(ctx, worktree):
        await _push_fix(ctx, workspace, worktree)
    if (now := github.if_followed(ctx.db, workspace.id)) is None:
        return
    if head != now.shared_commit:  # these checks are about other files than the agent would see
        found = checks.Checks(None, set(), [])
    await transactions.record(ctx, records.record_feedback, worktree, found.state, found.failing, [*found.new, *said])
    if _is_free(ctx, worktree) and github_items.waiting(ctx, worktree.issue_id, workspace.id):
        await measure_as_it_is(ctx, worktree_records.idle_open_worktree(ctx, workspace))  # to see edits by hand
    if _is_free(ctx, worktree):
        await transactions.commit(ctx, records.follow_up, worktree)


def _is_free(ctx: Context, worktree: Worktree) -> bool:
    is_held = leases.is_folder_held(ctx, worktree.folder)
    return bool(github.if_followed(ctx.db, worktree.workspace_id)) and not is_held and records.is_idle(ctx, worktree)


async def _finish(ctx: Context, row: PullRequest, workspace: Workspace, worktree: Worktree, merged: str) -> None:
    """Closes the worktree of a merged pull request. A run that is under way ends first."""
    if tasks.active_of_issue(ctx.db, worktree.issue_id) or leases.is_folder_held(ctx, worktree.folder):
        return
    async with held_and_saved(ctx, workspace, LeasePurpose.DISCARD) as (checkout, worktree):
        repository = checkout.repository
        is_shared = await repository.tree_of(worktree.head) == row.shared_tree
        has_unpushed = not (is_shared or await repository.contains(merged, worktree.head))
        await transactions.commit(ctx, records.merged, worktree, has_unpushed)


async def _push_fix(ctx: Context, workspace: Workspace, worktree: Worktree) -> None:
    """With `auto_push`, pushes the work of a follow-up from GitHub, unless anything else was asked for since."""
    issue, row = issues.get(ctx.db, worktree.issue_id), github.if_followed(ctx.db, workspace.id)
    project = project_of(ctx.config, issue.project, issue.directory)
    if row is None or row.fix_chain is None or not (project and project.auto_push):
        return
    last, changeset = tasks.of_issue(ctx.db, issue.id)[-1], changesets.of_workspace(ctx.db, workspace.id)
    is_fix = last.chain == row.fix_chain and last.status is TaskStatus.COMPLETED
    if not (is_fix and issue.status is IssueStatus.IN_REVIEW and changeset):
        return
    try:
        is_new = changeset.measured_tree != row.shared_tree
        if is_new and project.check and changeset.check is not CheckResult.PASSED:
            raise pushing.WaitsForPerson("The project's check has not passed on it.")
        verdict = verdict_records.on_present_tree(ctx, workspace.id)
        if is_new and reviewer_of(ctx, issue) and not (verdict and verdict.result is VerdictResult.APPROVED):
            raise pushing.WaitsForPerson("Its reviewer has not approved it.")
        await pushing.push_fix(ctx, workspace, row)
    except pushing.WaitsForPerson as reason:

        def give_up(ctx: Context, cause: str) -> None:
            fix = f"Push it from its Changes page, or with `multica-local issue pr {issue.id}`."
            records.tell(ctx, worktree, f"The fix for its pull request was not pushed. {cause} {fix}")
            records.update(ctx, worktree, fix_chain=None)

        await transactions.record(ctx, give_up, reason.cause)


async def refresh(ctx: Context, workspace: Workspace) -> None:
    """Polls the workspace's pull request at once, for a person who asks."""
    if github.if_followed(ctx.db, workspace.id) is None:
        fix = f"Open one on its Changes page, or with `multica-local issue pr {workspace.issue_id}`."
        raise Conflict(f"{workspace.issue_id} has no open pull request that is followed.", hint=fix)
    await poll(ctx, workspace.id)
