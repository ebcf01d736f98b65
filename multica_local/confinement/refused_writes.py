"""Finds the writes that a sandbox refused, in what a command printed, and the setting that would allow each."""

import errno
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from multica_local.config.environment import users_home
from multica_local.confinement.policy import Place
from multica_local.process.sandbox.rules import Access, Rules

# No sandbox reports a refusal, so the system's text for its error is the only sign. It only ever leads to advice.
SIGN = re.compile(re.escape(os.strerror(errno.EPERM if sys.platform == "darwin" else errno.EROFS)), re.IGNORECASE)
PATH = re.compile(r"""['"`‘]((?:\.\.|~)?/[^'"`’\n]+)|(?<![\w/.:])((?:\.\.|~)?/[^\s'"`’:,()]+)""")  # noqa: RUF001
REACH, MOST = 600, 20  # the characters around a sign in which its path may be; the signs to look at
SHARED_FOLDERS = (".cache", ".config", ".local", ".local/share", ".local/state", "Library", "Library/Caches")


def refused_writes(output: str, rules: Rules, place: Place, environment: Mapping[str, str]) -> dict[str, str]:
    """Maps each refused path that the project could open to the advice on how."""
    users, found = users_home(environment), {}
    for named in _named_paths(output):
        path = Path(os.path.realpath(users / named[2:] if named[0] == "~" else Path(place.directory, named)))
        if _could_be_opened(path, rules, place):
            found[str(path)] = _advice(_folder_to_open(path, users), users, place)
    return found


def _named_paths(output: str) -> Iterator[str]:
    """Gives the last path on the line of each sign or, as where a cause is printed apart, the last before it."""
    for sign, _ in zip(SIGN.finditer(output), range(MOST), strict=False):
        before = output[max(0, sign.start() - REACH) : sign.start()]
        after = output[sign.end() : sign.end() + REACH].partition("\n")[0]
        if paths := PATH.findall((before + after).replace("\0", "")):
            yield "".join(paths[-1])


def _could_be_opened(path: Path, rules: Rules, place: Place) -> bool:
    """Leaves out what is guarded on purpose: all that is hidden, and the settings and git data of the work itself."""
    guarded = (Path(place.directory), place.home.root, *(place.repository or ()))
    is_guarded = any(path.is_relative_to(os.path.realpath(folder)) for folder in guarded)
    may_write = rules.access(guarded[0].resolve()) is Access.WRITE  # `writable` opens nothing to a read-only run
    return may_write and rules.access(path) is Access.READ and not is_guarded


def _folder_to_open(path: Path, users: Path) -> Path:
    """The folder that holds the path, or the outermost that is still to be made. Never one that many programs share."""
    folder = next(entry for entry in (path, *path.parents) if os.path.isdir(entry))
    is_shared = users.is_relative_to(folder) or folder in (users / name for name in SHARED_FOLDERS)
    if is_shared and folder != path:
        return folder / path.relative_to(folder).parts[0]
    return folder


def _advice(folder: Path, users: Path, place: Place) -> str:
    shown = f"~/{folder.relative_to(users)}" if users in folder.parents else str(folder)
    line = f"writable = {json.dumps([shown], ensure_ascii=False)}"
    return f"To allow it, add to {'its project' if place.project else 'a project for this directory'}: {line}"
