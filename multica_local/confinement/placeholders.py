"""Guards the paths that a plain mount cannot: a missing one by an empty placeholder, and a link by pinning it.

A link that is replaced all the same, as on a system that cannot pin it, is put back.
"""

import logging
import os
import secrets
import stat
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from multica_local.confinement.policy import GUARDED_IN_PLACE, Place
from multica_local.model.records import Placeholders
from multica_local.process.sandbox.policy import Sandbox
from multica_local.process.sandbox.rules import Access

NOWHERE_ELSE = ".\n"  # as a `commondir`, which could otherwise point git at another config. An empty one breaks git

# To remove a placeholder lifts the guard in every sandbox that is mounted on it, such as a dev server's beside a run.
_holders = Counter[str]()
_targets: dict[str, str] = {}  # of the held links, as the first holder found them
log = logging.getLogger(__name__)


def with_placeholders(sandbox: Sandbox, place: Place) -> tuple[Sandbox, Placeholders]:
    """Has our sandbox guard those of git's controls, and in place of the tools' settings, that are missing or links."""
    repository, directory = place.repository, Path(os.path.realpath(place.directory))
    named = [] if place.is_ours else [directory / name for name in GUARDED_IN_PLACE]
    settings = [path for path in named if sandbox.rules.around(path) is Access.WRITE]
    controls = repository.controls() if repository else []
    exposed = [*settings, *(path for path in controls if sandbox.rules.around(path) is Access.WRITE)]
    links = tuple((str(path), os.readlink(path)) for path in exposed if path.is_symlink())
    # An empty `.mcp.json` would show in git. Claude Code asks before it starts a server from a new one.
    folders = [path for path in settings if not path.suffix and _needs_placeholder(path)]
    sandbox = replace(sandbox.allowing(Access.READ, folders), folders=[*sandbox.folders, *folders])
    on_the_way = _links_on_the_way([Path(path) for path, _ in links]) if sys.platform != "darwin" else []
    sandbox = replace(sandbox, links=[path for path in on_the_way if sandbox.rules.around(path) is Access.WRITE])
    sandbox, for_git = _with_gits_placeholders(sandbox, place)
    return sandbox, replace(for_git, if_empty=(*for_git.if_empty, *map(str, folders)), links=links)


def _links_on_the_way(links: list[Path]) -> list[Path]:
    """Adds the links through which these lead."""
    for link in links:  # the list grows meanwhile
        target = link.parent / os.readlink(link)
        for part in filter(Path.is_symlink, (target, *target.parents)):
            if (found := Path(os.path.realpath(part.parent), part.name)) not in links:
                links.append(found)
    return links


def _with_gits_placeholders(sandbox: Sandbox, place: Place) -> tuple[Sandbox, Placeholders]:
    repository, rules = place.repository, sandbox.rules
    if repository is None:
        return sandbox, Placeholders()
    pointer = repository.common / "commondir"
    is_ours = rules.around(pointer) is Access.WRITE and (not os.path.lexists(pointer) or _is_placeholder(pointer))
    sandbox = sandbox.allowing(Access.READ, [pointer] if is_ours else [])
    if sys.platform == "darwin":  # its rules go by name
        return sandbox, Placeholders()
    exposed = (path for path in repository.controls() if rules.around(path) is Access.WRITE and path != pointer)
    missing = [path for path in exposed if _needs_placeholder(path)]
    folders = [path for path in missing if path.name == "hooks"]
    files = {path: "" for path in missing if path not in folders} | ({pointer: NOWHERE_ELSE} if is_ours else {})
    sandbox = replace(sandbox, folders=[*sandbox.folders, *folders], files={**sandbox.files, **files})
    return sandbox, Placeholders(tuple(map(str, missing)), (str(pointer),) if is_ours else ())


def _needs_placeholder(path: Path) -> bool:
    return not os.path.lexists(path) or (str(path) in _holders and _is_empty(path))


def _is_placeholder(pointer: Path) -> bool:
    return (
        not pointer.is_symlink()
        and pointer.is_file()
        and pointer.stat().st_size == len(NOWHERE_ELSE)
        and pointer.read_bytes().startswith(b".")
    )


def _is_empty(path: Path) -> bool:
    return not path.is_symlink() and not (os.listdir(path) if path.is_dir() else path.stat().st_size)


def hold(placeholders: Placeholders) -> None:
    """Keeps these from being removed until `release`."""
    _holders.update(_paths(placeholders))
    for path, target in placeholders.links:
        _targets.setdefault(path, target)


def release(placeholders: Placeholders) -> list[str]:
    """Lets go of these, and removes those that no other sandbox holds. Tells of each link that it put back."""
    links = tuple((path, _targets.get(path, target)) for path, target in placeholders.links)
    for path in _paths(placeholders):
        _holders[path] -= 1
        if _holders[path] <= 0:
            del _holders[path]
            _targets.pop(path, None)
    return remove(replace(placeholders, links=links))


def _paths(placeholders: Placeholders) -> set[str]:
    return {*placeholders.if_empty, *placeholders.always, *dict(placeholders.links)}


def remove(placeholders: Placeholders) -> list[str]:
    """Removes the placeholders that nobody holds, and tells of each link that it put back."""
    for path in set(placeholders.always) - _holders.keys():
        with suppress(OSError):
            os.unlink(path)
    for path in sorted({*placeholders.if_empty, *placeholders.shared} - _holders.keys(), key=len, reverse=True):
        with suppress(OSError):
            found = os.lstat(path)
            if stat.S_ISDIR(found.st_mode):
                os.rmdir(path)
            elif stat.S_ISREG(found.st_mode) and found.st_size == 0:
                os.unlink(path)
    return [news for path, target in placeholders.links if (news := _put_back(Path(path), target))]


def _put_back(link: Path, target: str) -> str | None:
    """Restores a link that was replaced, and keeps what took its place, which may be the user's."""
    if (link.is_symlink() and os.readlink(link) == target) or os.path.realpath(link.parent) != str(link.parent):
        return None
    news = f"The link {link} was changed during confined work, so it was put back."
    try:
        if os.path.lexists(link):
            kept = link.rename(link.with_name(f"{link.name}.replaced-{secrets.token_hex(3)}"))
            news += f" What took its place is now {kept.name}."
        link.symlink_to(target)
    except OSError as error:
        news = f"The link {link} was changed during confined work. Link it to {target} again: {error.strerror}."
    log.warning("%s", news)
    return news
