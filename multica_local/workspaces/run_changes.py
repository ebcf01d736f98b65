"""A stored diff, file by file, with all that is known of each change."""

from typing import NamedTuple

from multica_local.git.restore import Version
from multica_local.git.scratch_repository import ScratchRepository
from multica_local.model.diffs import Details, Mark, Obstacle, Origin
from multica_local.model.workspaces import Changeset


class ChangedFile(NamedTuple):
    old: Version | None  # None only if nothing was at this path
    new: Version | None
    marks: list[Mark]


class RunChanges(NamedTuple):
    files: dict[str, ChangedFile]
    apart: dict[str, Origin]  # a path that is also in `files` has the run's own part there
    not_shown: dict[str, Obstacle]  # an ignored file is in `files` too, if there was a copy of it
    permissions: dict[str, tuple[int | None, int | None]]  # as in `Details`

    def is_ignored(self, path: str) -> bool:
        return self.not_shown.get(path) is Obstacle.IGNORED


async def changes_of(scratch: ScratchRepository, changeset: Changeset) -> RunChanges:
    """Lists what a run changed, by path from the top of the repository. `scratch` must read its issue's objects."""
    details, files = Details.decode(changeset.details), {}
    for trees in filter(None, (changeset.trees, details.ignored)):
        for path, pair in (await scratch.changes(*trees)).items():
            sides = zip(pair, details.permissions.get(path, (None, None)), strict=True)
            old, new = (Version(entry, permissions) if entry else None for entry, permissions in sides)
            files[path] = ChangedFile(old, new, details.marks.get(path, []))
    apart = {path: group.origin for group in details.apart for path in await scratch.changes(*group.trees)}
    return RunChanges(files, apart, details.not_shown, details.permissions)
