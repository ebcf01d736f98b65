"""A repository's remotes: what they have, and pushing or fetching one branch."""

import os
import re
from typing import NamedTuple

from multica_local.git.command import Git
from multica_local.git.environment import UNATTENDED
from multica_local.git.repository import HEADS, Repository
from multica_local.git.settings import settings_of
from multica_local.model.errors import Conflict

ONLINE = {"GIT_ALLOW_PROTOCOL": UNATTENDED["GIT_ALLOW_PROTOCOL"]}
STEERS_A_PUSH = re.compile(r"core\.(sshcommand|askpass|gitproxy)|(credential|remote|url|http|lfs)\..+")


class Remote(NamedTuple):
    name: str
    url: str
    branches: dict[str, str]  # their tips, as the remote gives them now
    has: list[str]  # commits whose history it holds. Some may be unknown here


async def addresses(repository: Repository, target: str | None) -> dict[str, list[str]]:
    """Each remote's address for a push, as it is written and as git rewrites it. The target's own remote is first."""
    git = repository.git
    await _refuse_settings_from_working_files(repository)
    remotes = (await git.line("remote")).split()
    keys = (f"branch.{target}.pushRemote", "remote.pushDefault", f"branch.{target}.remote")
    chosen = [await _setting(git, key) for key in keys]
    return {
        name: [
            await _setting(git, f"remote.{name}.pushurl") or await _setting(git, f"remote.{name}.url"),
            await git.line("remote", "get-url", "--push", "--", name),
        ]
        for name in dict.fromkeys((*chosen, "origin", *remotes))
        if name in remotes
    }


async def ask(repository: Repository, remote: str, to_push: bool = True) -> Remote:
    """Asks a remote what it has, at its address for a push, or else at that for a fetch."""
    git = repository.git.with_variables(**ONLINE)
    await _refuse_settings_from_working_files(repository)
    url = await git.line("remote", "get-url", *(["--push"] if to_push else []), "--", remote)
    listed = (line.split("\t") for line in (await git.line("ls-remote", "--heads", "--tags", "--", url)).splitlines())
    tips = {ref: commit for commit, ref in listed}
    branches = {ref.removeprefix(HEADS): commit for ref, commit in tips.items() if ref.startswith(HEADS)}
    # Where a branch has moved on since the last fetch, its tip is unknown here, and the fetched one stands for it.
    asked = "".join(f"{commit}\n" for commit in branches.values()).encode()
    here = set((await repository.git.line("rev-list", "--no-walk", "--ignore-missing", "--stdin", stdin=asked)).split())
    prefix, has = f"refs/remotes/{remote}/", list(tips.values())
    for line in (await git.line("for-each-ref", "--format=%(objectname) %(refname)", prefix)).splitlines():
        commit, _, ref = line.partition(" ")
        if (tip := branches.get(ref.removeprefix(prefix))) and tip not in here:
            has.append(commit)
    return Remote(remote, url, branches, has)


async def push(repository: Repository, remote: str, branch: str, commit: str) -> None:
    """Pushes the commit as this branch, and never by force."""
    git = repository.git.with_variables(**ONLINE)
    if any((repository.layout.common / (await _setting(git, "lfs.storage") or "lfs")).glob("objects/*/*/*")):
        # As its hook would. Given a GIT_DIR, it would apply our settings to a remote that is on this computer.
        await repository.unplaced.at(git.directory).with_variables(**ONLINE).run("lfs", "push", "--", remote, commit)
    flags = ("--quiet", "--no-verify", "--no-follow-tags", "--no-recurse-submodules")
    await git.run("push", *flags, "--", remote, f"{commit}:{HEADS}{branch}")


async def fetch(repository: Repository, remote: Remote, branch: str) -> None:
    """Fetches a branch's commits, and changes no ref."""
    flags = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-maintenance")
    await repository.git.with_variables(**ONLINE).run("fetch", *flags, "--", remote.url, HEADS + branch)


async def _setting(git: Git, key: str) -> str:
    return os.fsdecode((await git.attempt("config", "--get", key)).output).strip()


async def _refuse_settings_from_working_files(repository: Repository) -> None:
    for setting in await settings_of(repository.git):
        if STEERS_A_PUSH.fullmatch(setting.key) and setting.is_in_working_file(repository.layout):
            raise Conflict(
                f"No remote was asked, because {setting.file} sets {setting.key}, and a run could have written that.",
                hint=f"If it is yours, move it to {repository.layout.common / 'config'}.",
            )
