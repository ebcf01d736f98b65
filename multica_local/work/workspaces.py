"""An issue's workspaces, as rows: which is current, when it gets another, and where a task in one works."""

from pathlib import Path
from typing import TypedDict

from multica_local.config.home import Home
from multica_local.config.schema import Project
from multica_local.git.layout import layout_at, layout_of, top_of
from multica_local.model.enums import Mode, TaskStatus, WorkspaceKind, WorktreeState
from multica_local.model.errors import Conflict, Invalid, NotFound
from multica_local.model.ids import TASK
from multica_local.model.records import Issue, Task
from multica_local.model.workspaces import Workspace, Worktree
from multica_local.store import candidates, issues, tasks, workspaces
from multica_local.work.context import Context
from multica_local.work.directories import lock_of, own_lock, project_of


class Place(TypedDict):
    """The columns of a task that its workspace decides."""

    workspace_id: int
    project: str | None
    work_dir: str
    lock: str


def kind_for(directory: str | None, mode: Mode) -> WorkspaceKind:
    if directory is None:
        return WorkspaceKind.MANAGED
    return WorkspaceKind.WORKTREE if mode is Mode.WORKTREE else WorkspaceKind.IN_PLACE


def add_first(ctx: Context, issue_id: str, directory: str | None, mode: Mode, shares_with: Issue | None) -> Workspace:
    """Adds a new issue's workspace. With no directory, it has the managed folder of the issue that it came from."""
    kind = kind_for(directory, mode)
    shared = current(ctx, shares_with).folder if shares_with and kind is WorkspaceKind.MANAGED else None
    folder = None if kind is WorkspaceKind.IN_PLACE else shared or issue_id
    return workspaces.add(ctx.db, issue_id=issue_id, kind=kind, directory=directory, folder=folder, tool_homes=issue_id)


def start_afresh(ctx: Context, issue: Issue) -> Workspace:
    """Gives the issue a new workspace, and makes it the current one. The others stay."""
    workspace = add_another(ctx, issue)
    make_current(ctx, issue.id, workspace.id)
    return workspace


def add_another(ctx: Context, issue: Issue) -> Workspace:
    others, kind = workspaces.of_issue(ctx.db, issue.id), kind_for(issue.directory, issue.mode)
    return workspaces.add(
        ctx.db,
        issue_id=issue.id,
        kind=kind,
        directory=issue.directory,
        folder=_free_folder(ctx, issue, others),
        tool_homes=f"{issue.id}.{len(others) + 1}",
    )


def current(ctx: Context, issue: Issue) -> Workspace:
    return workspaces.get(ctx.db, issue.workspace_id)


def make_current(ctx: Context, issue_id: str, workspace_id: int) -> None:
    """Makes a workspace the one in which new tasks work. For a candidate's, only a pick does that."""
    issue = issues.find(ctx.db, issue_id)
    if issue and issue.workspace_id != workspace_id and not workspaces.get(ctx.db, workspace_id).is_unpicked:
        issues.update(ctx.db, issue, workspace_id=workspace_id)


def open_candidates(ctx: Context, issue: Issue) -> list[Workspace]:
    """The candidates among which the issue still awaits a pick."""
    every = candidates.of_issue(ctx.db, issue.id) if issue.candidates else ()
    return [each for each in every if not is_dropped(ctx, each)]


def in_use(ctx: Context, issue: Issue) -> list[int]:
    """The ids of the workspaces whose work may become the issue's: its open candidates', or else its current one."""
    return [each.id for each in open_candidates(ctx, issue)] or [issue.workspace_id]


def has_finished_candidate(ctx: Context, issue: Issue) -> bool:
    runs = (task for each in open_candidates(ctx, issue) for task in tasks.in_workspace(ctx.db, each))
    return any(task.status is TaskStatus.COMPLETED for task in runs)


def is_dropped(ctx: Context, candidate: Workspace) -> bool:
    worktree = workspaces.worktree(ctx.db, candidate.id)
    return worktree is not None and worktree.state is WorktreeState.DISCARDED


def refuse_if_dropped(ctx: Context, issue: Issue, candidate: Workspace) -> None:
    if not can_serve(ctx, candidate, issue):
        cause = f"The workspace of {candidate.candidate} is closed, or {issue.id} has moved away from it."
        raise Conflict(cause, hint="Choose another candidate.")


def refuse_if_passed_over(ctx: Context, issue: Issue, workspace: Workspace) -> None:
    """Raises for a candidate that gets no more work: another was picked, or it was discarded."""
    if workspace.is_unpicked:
        refuse_if_dropped(ctx, issue, workspace)
        if not issue.candidates:
            raise pick_first(issue.id, f"This candidate of {issue.id} was not picked.")


def pick_first(issue_id: str, cause: str) -> Conflict:
    return Conflict(cause, hint=f"Pick one on its Candidates page, or with `multica-local issue pick {issue_id} TASK`.")


def for_new_work(ctx: Context, issue: Issue) -> Workspace:
    """The current workspace, or a new one if that was merged or discarded."""
    workspace = current(ctx, issue)
    if can_serve(ctx, workspace, issue):
        return workspace
    issue = issues.get(ctx.db, issue.id)  # the caller's copy may be from before it got one
    return current(ctx, issue) if issue.workspace_id != workspace.id else start_afresh(ctx, issue)


def for_task(ctx: Context, issue: Issue, task: Task) -> Workspace:
    """The task's own workspace, unless that is closed or the issue has moved away from it."""
    workspace = workspaces.get(ctx.db, task.workspace_id)
    return workspace if can_serve(ctx, workspace, issue) else for_new_work(ctx, issue)


def chosen(ctx: Context, issue_id: str, typed_task: str | int | None) -> Workspace:
    """The workspace in which this task of the issue worked or, with none, the issue's current one."""
    if typed_task is None:
        if open_candidates(ctx, issue := issues.get(ctx.db, issue_id)):
            raise pick_first(issue.id, f"{issue.id} has candidates, and none is picked or named by its task.")
        return current(ctx, issue)
    fix = f"Its page or `multica-local issue workspaces {issue_id}` shows its own."
    try:
        task = tasks.get(ctx.db, TASK.parse(typed_task))
    except NotFound as problem:
        raise Invalid.at("task", problem.cause, hint=fix) from None
    if task.issue_id != issue_id:
        raise Invalid.at("task", f"{TASK.show(task.id)} belongs to {task.issue_id}, and not to {issue_id}.", hint=fix)
    return workspaces.get(ctx.db, task.workspace_id)


def task_option(ctx: Context, workspace_id: int, issue_id: str) -> str:
    """What a command needs after the issue's id in order to choose this workspace: nothing, or ` --task T-1`."""
    issue, task_id = issues.find(ctx.db, issue_id), tasks.latest_by_workspace(ctx.db, issue_id).get(workspace_id)
    return "" if task_id is None or (issue and issue.workspace_id == workspace_id) else f" --task {TASK.show(task_id)}"


def open_worktree(ctx: Context, workspace_id: int) -> Worktree | None:
    worktree = workspaces.worktree(ctx.db, workspace_id)
    return worktree if worktree and worktree.state is WorktreeState.OPEN else None


def project_in(ctx: Context, workspace: Workspace) -> Project | None:
    """The project whose settings hold in a workspace: the one that its issue names, or else its directory's."""
    issue = issues.find(ctx.db, workspace.issue_id) if ctx.config.projects else None
    return project_of(ctx.config, issue.project if issue else None, workspace.directory)


def place_of(home: Home, issue: Issue, workspace: Workspace) -> Place:
    project, directory = issue.project or issue.directory, workspace.directory
    if workspace.folder is None:
        assert directory
        return Place(workspace_id=workspace.id, project=project, work_dir=directory, lock=lock_of(directory))
    work_dir = f"{home.work}/{workspace.folder}"
    if directory and (top := top_of(Path(directory))):
        work_dir = str(work_dir / Path(directory).relative_to(top))
    return Place(workspace_id=workspace.id, project=project, work_dir=work_dir, lock=own_lock(home, workspace.folder))


def present_directory(ctx: Context, issue: Issue, workspace: Workspace) -> str:
    """The directory in which the workspace's tasks work. Raises `Conflict` unless it is there, and open."""
    directory, worktree = place_of(ctx.home, issue, workspace)["work_dir"], workspaces.worktree(ctx.db, workspace.id)
    if worktree and worktree.state is not WorktreeState.OPEN:
        fix = f"Its page or `multica-local issue workspaces {issue.id}` lists its others."
        raise Conflict(f"The worktree {worktree.folder} is {worktree.state}.", hint=fix)
    if not Path(directory).is_dir():
        fix = "The issue's next run makes it." if workspace.folder else "Put it back, or move the issue."
        raise Conflict(f"{issue.id} works in {directory}, which is not there.", hint=fix)
    return directory


def follow_move(ctx: Context, issue: Issue) -> None:
    """Gives an issue whose directory or mode has changed a workspace that fits."""
    present, kind = current(ctx, issue), kind_for(issue.directory, issue.mode)
    others = [other for other in workspaces.of_issue(ctx.db, issue.id) if other.id != present.id]
    if worktree := open_worktree(ctx, present.id):
        if kind is not WorkspaceKind.WORKTREE or not _follow_repository(ctx, worktree, issue.directory or ""):
            fix = "Merge or discard that before you move it."
            raise Conflict(f"{issue.id} has a worktree, on {worktree.branch}.", hint=fix)
        for each in (present, *others):
            if (each.kind, each.directory) == (present.kind, present.directory):
                workspaces.update(ctx.db, each, directory=issue.directory)
        return
    refuse_unfit_worktree(issue)
    if earlier := [other for other in others if can_serve(ctx, other, issue) and not other.is_unpicked]:
        make_current(ctx, issue.id, earlier[-1].id)
    elif present.id in tasks.latest_by_workspace(ctx.db, issue.id):
        start_afresh(ctx, issue)
    else:
        workspaces.update(
            ctx.db, present, kind=kind, directory=issue.directory, folder=_free_folder(ctx, issue, others)
        )


def refuse_unfit_worktree(issue: Issue) -> None:
    if issue.mode is Mode.WORKTREE and not (issue.directory and top_of(Path(issue.directory))):
        cause = f"{issue.directory} is not in one" if issue.directory else "the issue has no directory"
        raise Invalid.at("mode", f"a worktree needs a git repository, and {cause}.", hint="Name one, or work in place.")


def can_serve(ctx: Context, workspace: Workspace, issue: Issue) -> bool:
    """Whether the workspace is open, and fits the issue's present directory and mode."""
    if (workspace.kind, workspace.directory) != (kind_for(issue.directory, issue.mode), issue.directory):
        return False
    worktree = workspaces.worktree(ctx.db, workspace.id) if workspace.kind is WorkspaceKind.WORKTREE else None
    return worktree is None or worktree.state is WorktreeState.OPEN


def _free_folder(ctx: Context, issue: Issue, others: list[Workspace]) -> str | None:
    """A name in work/ that none of the issue's other workspaces has: MUL-1, or one such as MUL-1.2."""
    if kind_for(issue.directory, issue.mode) is WorkspaceKind.IN_PLACE:
        return None
    taken, number = {other.folder for other in others} - {None}, tasks.count_of_issue(ctx.db, issue.id) + 1
    while f"{issue.id}.{number}" in taken:
        number += 1
    return f"{issue.id}.{number}" if taken else issue.id


def _follow_repository(ctx: Context, worktree: Worktree, directory: str) -> bool:
    """Whether the directory is in the worktree's checkout. If that checkout has moved there, it notes the new place."""
    layout = layout_of(Path(directory))
    if layout and layout_at(worktree.checkout) is None and layout.data_of(ctx.home.work / worktree.folder):
        workspaces.move_checkout(ctx.db, worktree.checkout, str(layout.top))
        return True
    return str(top_of(Path(directory))) == worktree.checkout
