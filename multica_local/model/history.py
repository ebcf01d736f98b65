"""The commits that a worktree would land, as its review lists them."""

import msgspec
from msgspec import Struct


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
    def decode(text: str | None) -> "History":
        return msgspec.json.decode(text, type=History) if text else History()
