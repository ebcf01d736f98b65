"""The commits that a worktree would land, as its review lists them."""

import msgspec
from msgspec import Struct

from multica_local.model.workspaces import Changeset


class Commit(Struct, frozen=True):
    id: str
    subject: str
    author: str
    ours: bool  # multica-local made it, and not an agent or a person
    without_hooks: bool = False  # it is ours, and the repository has commit hooks

    def __str__(self) -> str:
        return f"{self.id[:12]} {self.subject}"


class History(Struct, frozen=True):
    commits: tuple[Commit, ...] = ()  # oldest first
    hooks: tuple[str, ...] = ()  # those that our commits did not run
    must_squash: bool = False

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()

    @staticmethod
    def of(changeset: Changeset | None) -> "History":
        return msgspec.json.decode(changeset.history, type=History) if changeset and changeset.history else History()

    @property
    def ids_of_others(self) -> list[str]:
        """The ids of the commits that an agent or a person made."""
        return [commit.id for commit in self.commits if not commit.ours]
