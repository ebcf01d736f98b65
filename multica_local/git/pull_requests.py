"""A branch as a pull request, through the user's own `gh`."""

import os
import re
import shutil
from contextlib import suppress
from typing import NamedTuple

import msgspec

from multica_local.git.command import MOST_OUTPUT, Git, failure
from multica_local.git.environment import UNATTENDED
from multica_local.git.repository import HEADS, Repository
from multica_local.git.settings import settings_of
from multica_local.model.errors import Conflict
from multica_local.process.spawn import Finished

ONLINE = {"GIT_ALLOW_PROTOCOL": UNATTENDED["GIT_ALLOW_PROTOCOL"]}
URL = re.compile(r"https?://\S+/pull/\d+")
STEERS_A_PUSH = re.compile(r"core\.(sshcommand|askpass|gitproxy)|(credential|remote|url|http|lfs)\..+")


class Listed(msgspec.Struct, rename="camel"):
    url: str
    is_cross_repository: bool


class Remote(NamedTuple):
    name: str
    branches: dict[str, str]  # their tips, as the remote gives them now
    has: list[str]  # commits whose history it holds. Some may be unknown here


def find_gh(repository: Repository) -> str:
    if found := shutil.which("gh", path=repository.git.environment.get("PATH")):
        return found
    raise Conflict(
        "`gh` is not on the server's PATH.", hint="Install the GitHub CLI, and sign in with `gh auth login`."
    )


async def remote_for(repository: Repository, target: str | None) -> Remote:
    """Finds the remote that the target would be pushed to, and asks it what it has."""
    git = repository.git.given(**ONLINE)
    await _refuse_planted_settings(repository)
    remotes = (await git.line("remote")).split()
    if not remotes:
        raise Conflict(f"{repository.layout.top} has no remote.", hint="Add one with `git remote add origin URL`.")
    keys = (f"branch.{target}.pushRemote", "remote.pushDefault", f"branch.{target}.remote")
    chosen = [await _setting(git, key) for key in keys]
    remote = next(name for name in (*chosen, "origin", *remotes) if name in remotes)
    url = await git.line("remote", "get-url", "--push", "--", remote)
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
    return Remote(remote, branches, has)


async def push(repository: Repository, remote: str, branch: str, commit: str) -> None:
    """Pushes the commit as this branch, and never by force."""
    git = repository.git.given(**ONLINE)
    if any((repository.layout.common / (await _setting(git, "lfs.storage") or "lfs")).glob("objects/*/*/*")):
        # As its hook would. Given a GIT_DIR, it would apply our settings to a remote that is on this computer.
        await repository.unplaced.at(git.directory).given(**ONLINE).run("lfs", "push", "--", remote, commit)
    flags = ("--quiet", "--no-verify", "--no-follow-tags", "--no-recurse-submodules")
    await git.run("push", *flags, "--", remote, f"{commit}:{HEADS}{branch}")


async def _setting(git: Git, key: str) -> str:
    return os.fsdecode((await git.attempt("config", "--get", key)).output).strip()


async def _refuse_planted_settings(repository: Repository) -> None:
    for setting in await settings_of(repository.git):
        if STEERS_A_PUSH.fullmatch(setting.key) and setting.is_in_working_file(repository.layout):
            raise Conflict(
                f"Nothing was pushed, because {setting.file} sets {setting.key}, and a run could have written that.",
                hint=f"If it is yours, move it to {repository.layout.common / 'config'}.",
            )


async def open_pull_request(repository: Repository, branch: str, target: str | None, title: str, body: str) -> str:
    """Opens a pull request and gives its address, or that of the one which the branch has, as after a crash."""
    git = repository.git.given(GH_PROMPT_DISABLED="1", NO_COLOR="1")
    branches = ["--head", branch, *(["--base", target] if target else [])]

    async def gh_pr(*words: str, stdin: bytes = b"") -> Finished:
        return await git.start([find_gh(repository), "pr", *words], stdin, MOST_OUTPUT)

    text = ("--title", title.replace("\0", ""), "--body-file", "-")
    created = await gh_pr("create", *branches, *text, stdin=body.encode(errors="replace"))
    if found := URL.findall(created.output.decode(errors="replace")):
        return str(found[-1])
    listed = await gh_pr("list", *branches, "--state", "open", "--json", "url,isCrossRepository")
    with suppress(msgspec.DecodeError):
        for existing in msgspec.json.decode(listed.output, type=list[Listed]):
            if not existing.is_cross_repository:  # anyone's fork may have a branch of this name
                return existing.url
    raise failure("gh pr create", created)
