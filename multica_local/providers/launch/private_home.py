"""A confined tool's private home: folders of ours, which it finds in place of its own.

Each has the user's settings, as copies or read-only, and the tool's sessions. Whatever else a run leaves there is
removed before the next launch. Nothing that starts outside the sandbox ever uses one.
"""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from multica_local.process.sandbox.policy import Sandbox
from multica_local.process.sandbox.rules import Access, Rules
from multica_local.providers.base import Launch
from multica_local.providers.launch import tool_logins

# What any tool writes as it works. The user's are not shown, so that it can make its own.
WORKING_FILES = "log logs cache tmp locks telemetry sessions history* *.lock *.log *.pid *.db *.db-* *.sqlite*"
LARGEST_COPY = 1 << 20
MCP_JSON = {"mcp.json": "mcpServers"}  # the usual `servers`


class ToolFolder(NamedTuple):
    """A folder of the user's in which a tool writes. Its fields list globs, with spaces between them."""

    path: Path
    sessions: str = ""  # kept between runs, and copied from the user's to resume the session `{id}` of a `full` run
    caches: str = ""  # kept between runs
    unshown: str = ""  # more of the user's entries that are not settings
    shared: str = ""  # the user's own folders, writable, in which the tool saves its login
    replaced: Mapping[str, str] = {}  # the text to give in place of a file's
    servers: Mapping[str, str] = {}  # the files that list the user's MCP servers, and the key of each list


def root_of(state: Path) -> Path:
    """The folder that holds them. It is there if the last run of this agent in this workspace was confined."""
    return state / "confined"


def private_copy_of(folder: Path, state: Path) -> Path:
    """The folder of ours that stands in for this one."""
    return root_of(state).joinpath("-".join(folder.parts[-2:]))


def folders_to_replace(folders: Sequence[ToolFolder], rules: Rules) -> list[ToolFolder]:
    """Leaves out any that the project has opened, since that is used as it is."""
    return [folder for folder in folders if rules.access(folder.path.resolve()) is not Access.WRITE]


def with_private_folder(launch: Launch, folder: ToolFolder, state: Path, resume: str | None) -> Launch:
    """Adds one folder to a launch that is wrapped in our sandbox."""
    sandbox = launch.sandbox
    assert isinstance(sandbox, Sandbox)
    theirs, ours = folder.path.resolve(), private_copy_of(folder.path, state)
    shown = list(_settings_in(folder, sandbox.rules))
    copied = {path.name: tool_logins.text_of(path) for path in shown if _is_plain_text(path)}
    copied |= {name: text for name, text in folder.replaced.items() if (theirs / name).exists()}
    mounted = [path for path in shown if path.name not in copied]
    shared = [theirs / name for name in folder.shared.split()]
    sandbox = sandbox.allowing(Access.READ, mounted).allowing(Access.WRITE, shared)

    def moved(path: str) -> str:
        return str(ours / Path(path).relative_to(folder.path)) if folder.path in Path(path).parents else path

    files = {str(ours / name): text for name, text in copied.items()}
    links = {moved(path): target for path, target in launch.links.items()}
    links |= {str(ours / path.name): str(path.resolve()) for path in (*mounted, *shared) if path.is_symlink()}
    kept = f"{folder.sessions} {folder.caches}".replace("{id}", "*").split()
    earlier = _session_files(folder, resume) if resume and not root_of(state).exists() else ()
    return replace(
        launch,
        removed=[*launch.removed, *_leftovers(ours, [pattern.split("/") for pattern in kept]), *files, *links],
        folders=[*launch.folders, *map(str, (theirs, ours, *shared))],
        copies={**launch.copies, **{str(ours / name): str(theirs / name) for name in earlier}},
        files={**launch.files, **files},
        links=links,
        # A copy may hold a key.
        placeholders=replace(launch.placeholders, always=(*launch.placeholders.always, *files)),
        sandbox=replace(sandbox, stand_ins={**sandbox.stand_ins, theirs: ours}, folders=[*sandbox.folders, *shared]),
    )


def _settings_in(folder: ToolFolder, rules: Rules) -> Iterator[Path]:
    """Lists the user's entries that the tool is shown."""
    own = [pattern.partition("/")[0] for pattern in f"{folder.sessions} {folder.caches}".split() if pattern != "*"]
    unshown = [*own, *f"{WORKING_FILES} {folder.unshown} {folder.shared}".split(), *folder.replaced]
    for path in sorted(folder.path.resolve().iterdir()) if folder.path.is_dir() else ():
        if any(fnmatchcase(path.name, pattern) for pattern in unshown) or not (path.is_file() or path.is_dir()):
            continue
        may_refresh = tool_logins.LOGIN_NAME.search(path.name) and (path.is_dir() or tool_logins.refreshes(path))
        if not may_refresh and rules.access(path.resolve()) is not Access.HIDDEN:
            yield path


def _is_plain_text(path: Path) -> bool:
    """Whether to give a copy, which the tool can save anew as it likes."""
    return path.is_file() and path.stat().st_size <= LARGEST_COPY and not path.stat().st_mode & 0o111


def _session_files(folder: ToolFolder, session_id: str) -> Iterator[str]:
    for pattern in folder.sessions.replace("{id}", glob.escape(Path(session_id).name)).split():
        yield from glob.glob(pattern, root_dir=folder.path, include_hidden=True)


def _leftovers(folder: Path, kept: Sequence[list[str]]) -> Iterator[str]:
    """Lists what no pattern keeps. Each pattern is given as its parts. A link on the way to what is kept goes too."""
    for name in os.listdir(folder) if folder.is_dir() else ():
        path, rests = folder / name, [rest for first, *rest in kept if fnmatchcase(name, first)]
        if not rests or path.is_symlink() or (all(rests) and not os.access(f"{path}/.", os.R_OK | os.W_OK)):
            yield str(path)
        elif all(rests):
            yield from _leftovers(path, rests)
