"""Routes that compare an issue's candidates, and pick one."""

from typing import Annotated

from msgspec import Struct

from multica_local.model.enums import CheckResult, TaskStatus
from multica_local.model.questions import QuestionView
from multica_local.model.records import Issue, Usage
from multica_local.model.validation import Schema, about
from multica_local.model.verdicts import VerdictResult
from multica_local.model.workspaces import Workspace
from multica_local.server.routing import Call, Routes
from multica_local.server.views.issues import IssueView, issue_view
from multica_local.server.views.tasks import TaskView, task_view
from multica_local.server.views.workspaces import WorkspaceView, workspace_view
from multica_local.store import issues, questions, tasks
from multica_local.work import candidates, transactions
from multica_local.work.context import Context
from multica_local.work.requests import Name
from multica_local.work.workspaces import is_dropped
from multica_local.workspaces import diff_reading

route = Routes()
MOST_FILES = 100


class Pick(Schema, frozen=True):
    candidate: Annotated[Name, about("Its agent, or one of its tasks.")]


class ChangedFile(Struct):
    path: str
    added: int
    removed: int


class CandidateView(Struct, kw_only=True):
    agent: str
    picked: bool
    dropped: bool  # its worktree was discarded, so it cannot be picked
    task: TaskView | None  # its agent's last one
    summary: str | None  # its last answer
    question: QuestionView | None  # that waits for the person
    workspace: WorkspaceView
    files: list[ChangedFile]  # the first 100 of its diff
    seconds: float  # of all the runs in its workspace, as `usage` is
    usage: Usage
    runs_without_cost: int


class Comparison(Struct):
    issue: IssueView
    candidates: list[CandidateView]


@route("GET", "/api/issues/{issue_id}/compare")
async def compare_candidates(call: Call, issue_id: str) -> Comparison:
    """Set an issue's candidates side by side, best first."""
    ctx, issue = call.ctx, issues.get(call.ctx.db, issue_id)
    views = [await _view(ctx, issue, each) for each in candidates.of_issue(ctx, issue)]
    views.sort(key=lambda view: (_rank_of_check(view), _rank_of_verdict(view)))
    return Comparison(issue_view(ctx, issue), views)


@route("POST", "/api/issues/{issue_id}/pick")
async def pick_candidate(call: Call, issue_id: str, body: Pick) -> IssueView:
    """Make one candidate the issue's work, and its agent the assignee. The others' active tasks are cancelled."""
    return issue_view(call.ctx, await transactions.commit(call.ctx, candidates.pick, issue_id, body.candidate))


async def _view(ctx: Context, issue: Issue, candidate: Workspace) -> CandidateView:
    diff = await diff_reading.of_workspace(ctx, candidate, diff_reading.Wanted(lines=False), ())
    own = tasks.in_workspace(ctx.db, candidate)
    last = candidates.last_run(candidate, own)
    answered = candidates.last_run(candidate, [task for task in own if task.output])
    ran = [task for task in own if task.started_at]
    worked = tasks.latest_by_workspace(ctx.db, issue.id).get(candidate.id)
    asked = (it.view() for it in questions.open_on(ctx.db, issue.id) if it.candidate_id == candidate.id)
    return CandidateView(
        agent=candidate.candidate or "",
        picked=candidate.picked,
        dropped=is_dropped(ctx, candidate),
        task=task_view(ctx, last) if last else None,
        summary=answered.output if answered else None,
        question=next(asked, None),
        workspace=workspace_view(ctx, issue, candidate, worked),
        files=[ChangedFile(file.path, file.added, file.removed) for file in diff.files[:MOST_FILES]],
        seconds=sum(max(0, (task.completed_at or ctx.clock.now()) - (task.started_at or 0)) for task in ran),
        usage=sum((task.usage for task in own), Usage()),
        runs_without_cost=sum(task.cost_usd is None for task in ran),
    )


def _rank_of_verdict(view: CandidateView) -> int:
    """Orders verdicts: an approval first, and a request for changes last."""
    result = view.workspace.verdict and view.workspace.verdict.result
    if result in (VerdictResult.APPROVED, VerdictResult.UNVERIFIED):
        return 0
    return 2 if result is VerdictResult.CHANGES_REQUESTED else 1


def _rank_of_check(view: CandidateView) -> int:
    """Orders candidates: passed, finished with no result, failed its check, and last not finished."""
    check, is_finished = view.workspace.check, view.task and view.task.status is TaskStatus.COMPLETED
    if check in (CheckResult.PASSED, CheckResult.UNVERIFIED):
        return 0
    return 2 if check is CheckResult.FAILED else 1 if is_finished else 3
