"""The rows that say where work happens, and what it changed."""

from multica_local.model.diffs import Details, Diffstat, Obstacle, Trees
from multica_local.model.enums import CheckResult, LeasePurpose, Preparation, Removal, WorkspaceKind, WorktreeState
from multica_local.model.records import Row


class Workspace(Row, frozen=True):
    """Where an issue's tasks work. A rerun, a move or work after a merge gives the issue another."""

    id: int
    issue_id: str
    kind: WorkspaceKind
    directory: str | None  # the user's, which a worktree stands in for; None for a managed one
    folder: str | None  # its name in the home's work/; None in place. Sub-issues share a managed one
    tool_homes: str  # begins the names of its tools' private homes
    candidate: str | None = None  # its agent, if it is one of an issue's candidates
    picked: bool = False

    @property
    def is_unpicked(self) -> bool:
        return self.candidate is not None and not self.picked


class Lease(Row, frozen=True):
    """A directory that is held for a person, and not for a run. It takes no slot."""

    mark: int  # carried by each of its processes
    purpose: LeasePurpose
    issue_id: str
    task_id: int | None
    lock: str
    attached: bool = False  # a takeover that ends with its terminal


class Changeset(Row, frozen=True):
    """The diff and the check of a run, or of a whole workspace."""

    issue_id: str
    workspace_id: int
    task_id: int | None  # None for the whole workspace's
    checkout: str | None  # the top of the repository that its paths start from
    before: str | None
    after: str | None
    files: int | None
    added: int
    removed: int
    check_result: CheckResult | None  # of the last check, even if it is out of date
    undone: bool  # nothing is left for an undo that names no path
    checked_tree: str | None  # what `check_result` is about
    checked_in: str | None  # the folder to compare that with; None once its files can no longer change
    outdated: bool  # the folder had another tree at the last look
    made_from: str | None  # for a worktree's: its base and its tree, which give this diff and no other
    history: str | None  # for a worktree's: an encoded `History`
    details: str | None  # an encoded `Details`
    partial_undo: str | None  # an encoded `PartialUndo`, while some of its files are undone and others are not

    @property
    def has_restorable_files(self) -> bool:
        """Whether a run's diff has a file for undo, even if that is ignored or only got other permissions."""
        if self.trees or not self.details:
            return bool(self.trees)
        details = Details.decode(self.details)
        return bool(details.ignored) or Obstacle.PERMISSIONS in details.not_shown.values()

    @property
    def undo_state(self) -> str:
        """A text that changes with each undo and redo."""
        return f"{self.undone} {self.partial_undo}"

    @property
    def check(self) -> CheckResult | None:
        return CheckResult.OUTDATED if self.check_result and self.outdated else self.check_result

    @property
    def base(self) -> str | None:
        """For a worktree's: the commit that its diff starts from."""
        return self.made_from.split()[0] if self.made_from else None

    @property
    def measured_tree(self) -> str | None:
        return self.made_from.split()[1] if self.made_from else None

    @property
    def diffstat(self) -> Diffstat | None:
        return None if self.files is None else Diffstat(self.files, self.added, self.removed)

    @property
    def trees(self) -> Trees | None:
        return Trees(self.before, self.after) if self.before and self.after else None


class Worktree(Row, frozen=True):
    """The git side of a workspace, from its first run on."""

    workspace_id: int
    issue_id: str
    folder: str
    checkout: str  # the top of the user's repository
    branch: str
    target: str | None  # the branch that it came from; None from a detached HEAD
    base: str  # the commit that it started from
    head: str  # its branch's commit, when we last looked
    builds_on: str = ""  # the ids of the workspaces whose unmerged work it started from
    state: WorktreeState = WorktreeState.OPEN
    preparation: Preparation = Preparation.UNMADE
    conflicts: str = "[]"  # JSON: the files that were given conflict markers
    unmarked: str = "[]"  # JSON: the conflicts without markers that nobody has resolved
    merging: str | None = None  # the commit and the merged tree that `resolve` last put in its folder
    landing: str | None = None  # the commit that a merge is putting on the target
    landed_on: str | None = None  # where the target was before
    reverting: str | None = None  # the commit that a revert is putting on the target
    landing_note: str = ""  # what else the issue is told, once that merge or revert has landed
    removal: Removal | None = None
    pull_request: str | None = None
    had_dev_server: bool = False

    @property
    def is_accounted_for(self) -> bool:
        """Whether we can tell the work in its folder from what `copy` and `setup` wrote."""
        return self.preparation in (Preparation.CHECKED_OUT, Preparation.READY)


class MergeWorkspace(Row, frozen=True, kw_only=True):
    """Where the merged results for one project and target are checked. It stays ready between merges."""

    folder: str  # its name in the home's work/
    checkout: str
    directory: str  # the project's
    target: str
    used_at: float
    set_up_with: str | None = None  # a digest of `copy`, its files and `setup`; None if it must be made afresh
    set_up_on: str | None = None  # the tree on which `setup` passed; None if that must run again
    extras: str = "[]"  # JSON: the untracked files and folders that those two made
    failed_tree: str | None = None  # the last one, if it failed the check
