"""Pushes a worktree's work, and offers it as a pull request."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from multica_local.git import history, remotes
from multica_local.git.command import GitFailed, shown
from multica_local.git.remotes import Remote
from multica_local.git.repository import Repository
from multica_local.github import pull_requests
from multica_local.github.client import Client, find_gh
from multica_local.model.enums import LeasePurpose
from multica_local.model.errors import Conflict, Invalid
from multica_local.model.github import Address, PullRequest
from multica_local.model.guarded_files import is_guarded
from multica_local.model.history import Commit, History
from multica_local.model.records import Issue
from multica_local.model.text import count, first_few
from multica_local.model.workspaces import Workspace, Worktree
from multica_local.store import changesets, github
from multica_local.work import pull_requests as records
from multica_local.work import transactions, worktree_records
from multica_local.work.context import Context
from multica_local.work.pull_request_text import body_for
from multica_local.work.workspaces import make_current
from multica_local.workspaces import diffs
from multica_local.workspaces.conflicts import refuse_markers
from multica_local.workspaces.git_access import reading
from multica_local.workspaces.history import target_tip
from multica_local.workspaces.worktrees import checkout_of, held_and_saved, left_out, measure_as_it_is


class UnpushedCommits(Conflict):
    code = "unpushed_commits"


class WaitsForPerson(Conflict):
    """A fix that `auto_push` leaves for the person to look at."""


class Options(NamedTuple):
    include_unpushed: bool = False
    diff_id: str | None = None
    title: str | None = None
    body: str | None = None
    draft: bool = False


class Destination(NamedTuple):
    remote: Remote  # that gets the branch. For a fork, its `has` includes the history of the base
    base: str | None  # the `owner/name` that gets the pull request
    fork_owner: str | None


async def preview(ctx: Context, issue: Issue, workspace: Workspace) -> tuple[str, str, str | None]:
    """Gives a new pull request's title and body, and the address of the open one, if any. It needs no network."""
    worktree = worktree_records.idle_open_worktree(ctx, workspace)
    await measure_as_it_is(ctx, worktree)
    async with reading(ctx) as git:
        hosted = await _hosted((await checkout_of(ctx, git, worktree)).repository, worktree)
    base = hosted.get("upstream") or hosted.get("github") or hosted.get("origin")  # in the order that `gh` prefers
    return issue.title, body_for(ctx, issue, workspace.id, base), records.open_url(ctx, worktree.workspace_id)


async def pull_request(ctx: Context, issue: Issue, workspace: Workspace, options: Options) -> None:
    """Pushes the branch, and opens a pull request unless it has one. The workspace becomes the issue's current one."""
    worktree_records.refuse_unpicked(ctx, workspace.id)
    if options.title is not None and not options.title.strip():
        raise Invalid.at("title", "it is empty.", hint="Write one, or leave it out to use the issue's.")
    async with held_and_saved(ctx, workspace, LeasePurpose.PUSH) as (checkout, worktree):
        repository, notice = checkout.repository, ""
        find_gh(repository.git)
        diffs.refuse_if_changed(ctx, workspace, options.diff_id, "pushed")
        destination = await _push(ctx, repository, worktree, options.include_unpushed)
        await transactions.record(ctx, make_current, issue.id, workspace.id)
        if url := records.open_url(ctx, workspace.id):
            await _edit(repository, url, options)
        else:
            body = body_for(ctx, issue, workspace.id, destination.base) if options.body is None else options.body
            proposal = pull_requests.Proposal(options.title or issue.title, body, options.draft)
            url = await pull_requests.create(
                repository.git, destination.fork_owner, worktree.branch, worktree.target, proposal
            )
            notice = f"Opened the pull request {url}\n\n{await left_out(checkout)}".strip()
        tree = await repository.tree_of(worktree.head)
        await transactions.record(ctx, records.pushed, worktree, url, destination.remote.name, tree, notice)
        await ctx.db.flusher.flush()


async def push_fix(ctx: Context, workspace: Workspace, row: PullRequest) -> None:
    """Pushes what the agent's last run left, with nobody to ask."""
    left_by_run = worktree_records.idle_open_worktree(ctx, workspace).head
    async with held_and_saved(ctx, workspace, LeasePurpose.PUSH) as (checkout, worktree):
        repository = checkout.repository
        if (tree := await repository.tree_of(worktree.head)) == row.shared_tree:
            await transactions.record(ctx, records.update, worktree, fix_chain=None)
            return
        if worktree.head != left_by_run:
            raise WaitsForPerson("Its files were edited after the run.")
        changed = await repository.git.fields("diff-tree", "-r", "-z", "--name-only", row.shared_tree, tree)
        if guarded := [shown(path) for path in changed if is_guarded(path) or path.startswith(".github/")]:
            raise WaitsForPerson(f"It changes a tool's settings, hooks or CI files: {first_few(guarded)}.")
        try:
            remote = (await _push(ctx, repository, worktree, include_unpushed=False)).remote.name
        except GitFailed:  # as when offline, so the next poll tries again
            raise
        except Conflict as refusal:
            raise WaitsForPerson(refusal.cause) from None
        assert worktree.pull_request
        notice = f"Pushed the fix to {worktree.pull_request}"
        await transactions.record(ctx, records.pushed, worktree, worktree.pull_request, remote, tree, notice)


async def _edit(repository: Repository, url: str, options: Options) -> None:
    fields = {key: text for key, text in (("title", options.title), ("body", options.body)) if text is not None}
    if fields and (address := Address.parse(url)):
        await Client(repository.git, address.host, address.repository, {}).patch(f"pulls/{address.number}", fields)


async def _push(ctx: Context, repository: Repository, worktree: Worktree, include_unpushed: bool) -> Destination:
    """Pushes the worktree's head, unless the remote has it, as after a crash."""
    if not (listed := History.of(changesets.of_workspace(ctx.db, worktree.workspace_id)).commits):
        cause = f"{worktree.issue_id} changed no file, so there is nothing to ask for."
        raise Conflict(cause, hint="Comment to get it going.")
    await refuse_markers(ctx, repository, worktree, "pushed")
    destination = await _destination(repository, worktree)
    remote = destination.remote
    if remote.branches.get(worktree.branch) != worktree.head:
        await _refuse_rewritten(repository, remote, worktree)
        await _refuse_behind(ctx, repository, remote, worktree)
        if not include_unpushed:
            await _refuse_unpushed(repository, remote, worktree, listed)
        await remotes.push(repository, remote.name, worktree.branch, worktree.head)
    return destination


async def _hosted(repository: Repository, worktree: Worktree) -> dict[str, str | None]:
    """The `owner/name` of each remote that has one. The target's own remote is first."""
    addresses = await remotes.addresses(repository, worktree.target)
    return {name: next(filter(None, map(pull_requests.repository_at, urls)), None) for name, urls in addresses.items()}


async def _destination(repository: Repository, worktree: Worktree) -> Destination:
    """The branch goes where its target would be pushed or, if the user may only read that, to their fork."""
    if not (hosted := await _hosted(repository, worktree)):
        raise Conflict(f"{repository.layout.top} has no remote.", hint="Add one with `git remote add origin URL`.")
    name = next(iter(hosted))
    if hosted[name] is None:
        return Destination(await remotes.ask(repository, name), None, None)
    found = await pull_requests.base_of(repository.git)
    base = found.name_with_owner.lower()
    if hosted[name] == base and found.is_read_only:
        if not (forks := [other for other, place in hosted.items() if place and place != base]):
            raise Conflict(f"You may not push to {base}.", hint="Run `gh repo fork --remote` there, and try again.")
        name = forks[0]
    remote, owner = await remotes.ask(repository, name), str(hosted[name]).partition("/")[0]
    if hosted[name] == base:
        return Destination(remote, base, None)
    for upstream in [other for other, place in hosted.items() if place == base][:1]:
        remote.has.extend((await remotes.ask(repository, upstream, to_push=False)).has)
    return Destination(remote, base, owner)


async def _refuse_behind(ctx: Context, repository: Repository, remote: Remote, worktree: Worktree) -> None:
    tip = remote.branches.get(worktree.branch)
    if tip and github.if_followed(ctx.db, worktree.workspace_id) and not await repository.contains(worktree.head, tip):
        raise Conflict(
            f"Nothing was pushed: {remote.name} has commits on {worktree.branch} that the worktree lacks.",
            hint=f"Take them in with Sync on its page, or `multica-local issue sync {worktree.issue_id}`.",
        )


async def _refuse_unpushed(
    repository: Repository, remote: Remote, worktree: Worktree, listed: Sequence[Commit]
) -> None:
    """Raises if the push would publish a commit that the review does not list."""
    tip = await target_tip(repository, worktree)
    not_in_target = {commit.id for commit in await history.commits(repository, worktree.head, [tip])}
    reviewed = {commit.id for commit in listed} & not_in_target
    others = [each for each in await history.commits(repository, worktree.head, remote.has) if each.id not in reviewed]
    if not others:
        return
    gone = f" (not on {worktree.target or 'HEAD'} now)"
    names = [f"{each}{gone if each.id in not_in_target else ''}" for each in others]
    raise UnpushedCommits(
        f"Nothing was pushed: {worktree.issue_id} builds on {count(len(others), 'commit')} that {remote.name} lacks "
        f"and its review does not list: {first_few(names[::-1])}.",
        "include_unpushed",
        hint="To publish those too, add `--include-unpushed`.",
    )


async def _refuse_rewritten(repository: Repository, remote: Remote, worktree: Worktree) -> None:
    """Raises if only force could push the branch, because commits that were pushed have been rewritten."""
    pushed = remote.branches.get(worktree.branch)
    if pushed is None or await repository.contains(worktree.head, pushed):
        return
    if await history.was_replaced(repository, worktree.folder, pushed):
        words = ["git", "push", f"--force-with-lease={worktree.branch}:{pushed}", remote.name, worktree.branch]
        raise Conflict(
            f"Nothing was pushed: {worktree.branch} was rewritten, and {remote.name} has its old commits.",
            hint=f"To replace them, run `{shlex.join(words)}` in {worktree.checkout}.",
        )
