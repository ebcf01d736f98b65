"""A repository's settings, and which of them we do not obey, since a run could have written them."""

import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from multica_local.git.command import Git
from multica_local.git.layout import Layout

NOBODY = {"user.name": "multica-local", "user.email": "multica-local@localhost"}
DRIVER = re.compile(r"(filter|lfs\.extension)\..+\.(clean|smudge|process)|merge\..+\.driver")
KNOWN_FILTER = re.compile(r'"?((?:/[^\s"]*/)?git-(?:lfs|crypt))"?( [\w-]+| %f)*')
# git-lfs runs these when a checkout needs a file that it has to download.
CONNECTOR = re.compile(r"(?i)core\.(sshcommand|askpass)|credential\.(.+\.)?helper|lfs\.customtransfer\..+\.(path|args)")


class Setting(NamedTuple):
    key: str
    value: str
    scope: str
    file: Path | None

    def is_in_working_file(self, checkout: Layout) -> bool:
        """Tells whether it comes from an included file in the checkout, which any run or merge can have changed."""
        folders = self.file.parents if self.file else ()
        return checkout.top in folders and checkout.common not in folders


async def settings_of(git: Git) -> list[Setting]:
    fields = await git.fields("config", "--list", "--show-scope", "--show-origin", "-z")
    origins = {origin for origin in fields[1::3] if origin.startswith("file:")}
    files = {origin: Path(git.directory, origin.removeprefix("file:")).resolve() for origin in origins}
    found = []
    for scope, origin, entry in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        key, _, value = entry.partition("\n")
        found.append(Setting(key, value, scope, files.get(origin)))
    return found


def overrides(
    settings: Iterable[Setting], environment: Mapping[str, str], checkouts: Sequence[Layout]
) -> dict[str, str]:
    """Gives the settings to lay over a repository's own.

    A filter or merge driver runs only if it is set up outside the repository, or is git-lfs or git-crypt.
    """
    changed = dict(NOBODY)
    for setting in settings:
        key, value, scope, _ = setting
        if key in NOBODY:
            changed.pop(key, None)
        elif scope in ("local", "worktree") and DRIVER.fullmatch(key) and not _is_known(value, environment):
            changed[key] = "git merge-file %A %O %B" if key.startswith("merge.") else ""
        elif CONNECTOR.fullmatch(key) and any(map(setting.is_in_working_file, checkouts)):
            changed[key] = ""
    return changed


def _is_known(command: str, environment: Mapping[str, str]) -> bool:
    found = KNOWN_FILTER.fullmatch(command)
    installed = found and shutil.which(Path(found[1]).name, path=environment.get("PATH"))
    return bool(found and installed and ("/" not in found[1] or Path(found[1]).resolve() == Path(installed).resolve()))
