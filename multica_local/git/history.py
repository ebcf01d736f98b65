"""Reads a range of commits, and keeps the tips that a rewrite has replaced."""

import os
from collections.abc import Container, Sequence
from pathlib import Path

from multica_local.git.command import shown
from multica_local.git.repository import OUR_TRAILER, Repository
from multica_local.model.history import Commit
from multica_local.model.text import clip

REPLACED = "refs/multica-local/replaced/"
COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg")


async def commits(repository: Repository, head: str, known: Sequence[str]) -> list[Commit]:
    """Lists the commits up to `head`, oldest first, less the history of the known ones, which need not exist here."""
    flags = ("--ignore-missing", "--reverse", "--topo-order", "--encoding=UTF-8", "--no-commit-header")
    wanted = "".join(f"{line}\n" for line in (head, *(f"^{commit}" for commit in known))).encode()
    fields = await repository.git.fields(
        "rev-list", *flags, "--format=%H%x00%s%x00%an%x00%b%x00", "--stdin", stdin=wanted
    )
    return [
        Commit(name.strip(), clip(shown(subject), 300), shown(author), OUR_TRAILER in body.splitlines())
        for name, subject, author, body in zip(*[iter(fields)] * 4, strict=True)
    ]


def hooks_folder(repository: Repository) -> Path:
    """The folder with the hooks of the user's checkout."""
    layout, git = repository.layout, repository.git
    settings = repository.settings[layout]
    named = [each.value for each in settings if each.key == "core.hookspath" and each.scope != "command"]
    typed = named[-1] if named else str(layout.common / "hooks")
    return layout.top / (git.environment.get("HOME", "") + typed[1:] if typed.startswith("~/") else typed)


def commit_hooks(repository: Repository) -> tuple[str, ...]:
    """Names the hooks that `git commit` would run in the user's checkout."""
    folder = hooks_folder(repository)
    return tuple(name for name in COMMIT_HOOKS if os.path.isfile(folder / name) and os.access(folder / name, os.X_OK))


async def keep_replaced(repository: Repository, owner: str, tip: str) -> str | None:
    """Keeps a tip under a ref that no push takes along, and gives its name. None if git has pruned the commit."""
    ref = f"{REPLACED}{owner}/{tip[:12]}"
    if (await repository.git.attempt("cat-file", "-e", tip)).code:
        return None
    await repository.git.run("update-ref", "--no-deref", ref, tip)
    return ref


async def replaced(repository: Repository, owner: str) -> list[str]:
    return (await repository.git.line("for-each-ref", "--format=%(objectname)", f"{REPLACED}{owner}/")).split()


async def was_replaced(repository: Repository, owner: str, commit: str) -> bool:
    """Tells whether a commit is in the history of a tip that a rewrite of the owner's branch replaced."""
    return any([await repository.contains(old, commit) for old in await replaced(repository, owner)])


async def forget_replaced(repository: Repository, owners: Container[str], dry_run: bool) -> int:
    """Deletes the refs that keep these owners' replaced tips, and gives their number."""
    listed = (await repository.git.line("for-each-ref", "--format=%(refname)", REPLACED)).split()
    refs = [ref for ref in listed if ref.removeprefix(REPLACED).partition("/")[0] in owners]
    if refs and not dry_run:
        deletions = "".join(f"delete {ref}\n" for ref in refs)
        await repository.git.run("update-ref", "--no-deref", "--stdin", stdin=os.fsencode(deletions))
    return len(refs)
