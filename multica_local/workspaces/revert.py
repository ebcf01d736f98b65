"""Takes a merged issue back out of its target by a new commit, and reopens it."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from multica_local.git.command import Git, shown
from multica_local.git.repository import Repository
from multica_local.model.enums import IssueStatus, LeasePurpose, WorktreeState
from multica_local.model.errors import Conflict, MergeConflict, Problem
from multica_local.model.github import PullState
from multica_local.model.history import History
from multica_local.model.merge_queue import CheckFailed, MergeState
from multica_local.model.records import Issue
from multica_local.model.text import fenced, first_few
from multica_local.model.workspaces import Workspace, Worktree
from multica_local.store import changesets, github, issues, workspaces
from multica_local.work import transactions, worktree_records
from multica_local.work.context import Context
from multica_local.work.directories import own_lock
from multica_local.workspaces import landing
from multica_local.workspaces.git_access import holding, limited
from multica_local.workspaces.merge_target import MergeTarget
from multica_local.workspaces.stack import Candidate, Result
from multica_local.workspaces.worktrees import checkout_of


class NothingToRevert(Conflict):
    code = "nothing_to_revert"


async def revert(ctx: Context, issue: Issue, only: Workspace | None, no_check: bool) -> str:
    """Reverts the merge of one workspace or, with none, the issue's last. Says where the target is now."""
    worktree = _to_revert(ctx, issue, only.id if only else None)
    async with holding(ctx, LeasePurpose.MERGE, issue.id, own_lock(ctx.home, worktree.folder)) as git:
        await landing.land(ctx, [change := _Revert(ctx, git, issue, worktree)], no_check)
    return change.news


async def finish_revert(ctx: Context, git: Git, worktree: Worktree) -> None:
    """Concludes a revert that a crash cut short, if the target has its commit."""
    if worktree.state is WorktreeState.MERGED and worktree.reverting:
        repository = (await checkout_of(ctx, git, worktree)).repository
        if await repository.has_landed(worktree.target, worktree.reverting):
            await transactions.record(ctx, _conclude, worktree)


@dataclass
class _Revert:
    ctx: Context
    git: Git
    issue: Issue
    worktree: Worktree
    news: str = ""
    done, commit_column, is_attended = "reverted", "reverting", True

    @asynccontextmanager
    async def held(self) -> AsyncIterator[Repository]:
        """Looks at the merge anew. `revert` has the lease already."""
        issue = self.issue
        was, now = issue.status, issues.get(self.ctx.db, issue.id).status
        if now is IssueStatus.CANCELLED and was is not IssueStatus.CANCELLED:
            raise Conflict(f"Nothing was reverted: {issue.id} was cancelled meanwhile.", hint="Ask again to go ahead.")
        self.worktree = _to_revert(self.ctx, issue, self.worktree.workspace_id)
        with limited(self.ctx):
            self._repository = (await checkout_of(self.ctx, self.git, self.worktree)).repository
        yield self._repository

    async def plan(self, target: MergeTarget, ahead: Sequence[Candidate]) -> Candidate:
        """Merges the tip with a commit that follows the landed one, and has the files from before it."""
        repository, issue, landed = self._repository, self.issue, self.worktree.landing
        assert landed
        without = await repository.commit(await self._tree_before(landed), [landed], "Undo")
        # If the user has rebased since, the tip has the work and not its commit.
        is_there = await repository.contains(target.tip, landed)
        merged = await repository.merge(
            target.tip if is_there else await repository.graft(target.tip, [landed]), without
        )
        if merged.conflicts:
            names = first_few([*map(shown, merged.conflicts)])
            raise MergeConflict(
                f"Nothing was reverted: later changes on {target.branch} build on {issue.id}, in {names}.",
                hint=f"Revert those first, or comment on {issue.id} to have the agent take its work out.",
            )
        if merged.tree == await repository.tree_of(target.tip):
            cause = f"Nothing was reverted: {target.branch} has no change that the merge of {issue.id} brought."
            raise NothingToRevert(cause, hint="To reopen the issue, set its status.")
        message = f'Revert "{issue.title}" ({issue.id})\n\nThis takes out what was merged as {landed}.'
        commit = await repository.commit(merged.tree, [target.tip], message)
        return Candidate(self, target, commit, merged.tree, message)

    def advance_to(self, ctx: Context, state: MergeState) -> bool:
        return True

    def columns_for(self, candidate: Candidate, result: Result) -> dict[str, str]:
        return {"landing_note": result.note}

    def conclude(self, ctx: Context, result: Result) -> None:
        self.news = _conclude(ctx, self.worktree)

    async def reject(self, problem: Problem) -> None:
        """Puts a failed check on the issue too, since whoever asked may have left by now."""
        if isinstance(problem, CheckFailed):
            report = f"{problem.summary}\n\n{fenced(problem.output)}"
            await transactions.record(self.ctx, worktree_records.note, self.worktree, report)
        raise problem

    async def _tree_before(self, landed: str) -> str:
        """The target's files from before the merge, with the work of other issues that came along with this one."""
        repository, worktree = self._repository, self.worktree
        before = worktree.landed_on or self._start_of_old_merge(landed)
        left_them_out = History.of(changesets.of_workspace(self.ctx.db, worktree.workspace_id)).must_squash
        if worktree.builds_on and (not left_them_out or await repository.contains(landed, worktree.base)):
            with_others = await repository.merge(before, worktree.base)
            if not with_others.conflicts:
                return with_others.tree
        return await repository.tree_of(before)

    def _start_of_old_merge(self, landed: str) -> str:
        """Where the target was before a merge by 0.1.0, which did not record that."""
        known = changesets.of_workspace(self.ctx.db, self.worktree.workspace_id)
        base = known.made_from.split()[0] if known and known.made_from else self.worktree.base
        return base if landed == self.worktree.head or not (known and known.files) else f"{landed}^"


def _to_revert(ctx: Context, issue: Issue, workspace_id: int | None) -> Worktree:
    """The merged worktree of this workspace or, with none, the issue's current or else newest one."""
    every = workspaces.worktrees_of_issue(ctx.db, issue.id)
    every = [each for each in every if workspace_id in (None, each.workspace_id) and each.landing]
    landed = [each for each in every if each.state in (WorktreeState.MERGED, WorktreeState.REVERTED)]
    if not landed:
        fix = "Discard a worktree, or undo a run in place: on its page, or with `issue discard` or `task undo`."
        if (pull := github.pull_request(ctx.db, workspace_id or issue.workspace_id)) and pull.state is PullState.MERGED:
            fix = "Its pull request was merged on GitHub, so revert it there."
        raise NothingToRevert(f"{issue.id} has no merge to revert.", hint=fix)
    worktree = max(landed, key=lambda each: (each.workspace_id == issue.workspace_id, each.workspace_id))
    if worktree.state is WorktreeState.REVERTED:
        fix = "A comment starts new work on it, and the issue's page or `--task` chooses an earlier merge."
        raise NothingToRevert(f"The merge of {issue.id} was reverted already.", hint=fix)
    worktree_records.refuse_if_active(ctx, issue.id)
    return worktree


def _conclude(ctx: Context, worktree: Worktree) -> str:
    assert worktree.reverting
    news = (
        f"Its work was reverted on `{worktree.target}`, which is now at {worktree.reverting[:12]}."
        f"{worktree.landing_note} `git revert {worktree.reverting[:12]}` brings the work back."
    )
    worktree_records.reverted(ctx, worktree, news)
    return news
