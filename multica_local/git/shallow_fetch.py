"""The files of one commit of a remote repository, without its history and without a question to anyone."""

import re
from pathlib import Path

from multica_local.git.command import LOGIN
from multica_local.git.environment import INERT
from multica_local.model.errors import Invalid
from multica_local.model.text import clip
from multica_local.process.spawn import Execute

SETTINGS = [f"{key}={value}" for key, value in (INERT | {"core.autocrlf": "false"}).items()]

# Git has no limit on a download. But it can keep one as a single file, and the system can limit that.
AS_ONE_FILE = "fetch.unpackLimit=1"
MAX_DOWNLOAD = 100 << 20
CAPPED = ("sh", "-c", f'ulimit -c 0; ulimit -f {MAX_DOWNLOAD // 512}; exec "$@"', "sh")


class Fetch:
    """Downloads one commit into `store`. `execute` must run git in an `unattended` environment."""

    def __init__(self, execute: Execute, url: str, store: Path) -> None:
        self._execute, self._url, self._store = execute, url, store
        settings = (word for setting in (*SETTINGS, AS_ONE_FILE) for word in ("-c", setting))
        self._git = ["git", f"--git-dir={store}", *settings]

    async def commit(self, ref: str) -> str:
        """Downloads a branch, a tag or a commit, and gives the commit's id."""
        await self._run("init", "--quiet", "--bare", "--template=", fix="Install git, and check the disk.")
        await self._run(
            *("fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--", self._url, ref or "HEAD"),
            fix="Check the URL, and that the ref is a branch, a tag or a full commit id. "
            "A private repository needs an SSH key or a credential helper that asks nothing.",
        )
        found = await self._run("rev-parse", "--verify", "FETCH_HEAD^{commit}", fix="Name a branch, tag or commit.")
        return found.split()[-1]

    async def sizes(self, commit: str, folder: str, at_most: int) -> list[int]:
        """Lists the sizes of what is in a folder, up to `at_most`: a tiny repository can describe billions of files."""
        listing = [*self._git, "ls-tree", "-rtl", f"{commit}:{folder}"]
        _, output = await self._execute(["sh", "-c", f'"$@" | head -n {at_most}', "sh", *listing])
        sizes = re.findall(r"^\d{6} \w+ \w+ +(\d+|-)\t", output, re.MULTILINE)
        if not sizes:
            raise Invalid(
                f"{self._url} has no folder {folder or '/'} at {commit[:12]}.", hint="Check its spelling and case."
            )
        return [0 if size == "-" else int(size) for size in sizes]

    async def check_out(self, commit: str, folder: str, into: Path) -> None:
        into.mkdir()
        await self._run(
            *(f"--work-tree={into}", "read-tree", "--reset", "-u", f"{commit}:{folder}"),
            fix="Check the disk, and the repository's file names.",
        )

    async def _run(self, *words: str, fix: str) -> str:
        code, output = await self._execute([*CAPPED, *self._git, *words])
        if code and any(pack.stat().st_size >= MAX_DOWNLOAD for pack in self._store.glob("objects/pack/tmp_*")):
            fix = "Clone it yourself, and name the skill's folder."
            raise Invalid(f"That commit of {self._url} is a download of over {MAX_DOWNLOAD >> 20} MiB.", hint=fix)
        if code:
            said = clip(" ".join(LOGIN.sub("", output).split()), 600)
            raise Invalid(f"Cannot fetch {self._url} ({said}).", hint=fix)
        return output
