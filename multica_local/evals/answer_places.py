"""Where on this computer a case's answer lies: the folders that are hidden from an agent, and those that cannot be."""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from multica_local.config.environment import users_home
from multica_local.config.schema import Project
from multica_local.git.layout import Layout, layout_of, target_of

LOCAL_REMOTE = re.compile(r'(?m)^\s*(?:push)?url\s*=\s*"?(?:file://)?([/.~][^"\n]*?)"?\s*$')
PYTHON_FOLDERS = ("lib/python*/*-packages", "Library/Python/*/lib/python/site-packages")


def hidden_paths(project: Project, environ: Mapping[str, str]) -> list[Path]:
    """The repository's folders, apart from any that holds the user's home, and with that their programs."""
    users = users_home(environ).resolve()
    return [path for path in repository_paths(project) if not users.is_relative_to(path)]


def open_copies(project: Project, test: str, environ: Mapping[str, str]) -> list[Path]:
    """The copies of the project that an agent can read: a repository that cannot be hidden, and installed ones.

    An installed one stays open, since the agent's own tool or the test runner may need it.
    """
    hidden, users = hidden_paths(project, environ), users_home(environ)
    programs = (Path(word).parent for word in test.split() if os.path.isabs(word))
    folders = [*programs, *map(Path, filter(os.path.isabs, environ.get("PATH", "").split(os.pathsep)))]
    roots = [*(folder.parent for folder in folders), *map(Path, project.readable), users / ".local", users]
    roots = [root for root in roots if not any(map(root.resolve().is_relative_to, hidden))]
    roots += (Path(project.path, name) for name in project.copy)  # which the agent is given
    found = [path for path in repository_paths(project) if path not in hidden]
    found += (copy for root in dict.fromkeys(roots) for copy in _installed_under(root, Path(project.path)))
    return list(dict.fromkeys(path.resolve() for path in found))


def _installed_under(root: Path, directory: Path) -> Iterator[Path]:
    """Finds the project's Python or Node package. An editable or linked one only leads to the hidden repository."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        manifest = tomllib.loads((directory / "pyproject.toml").read_text("utf-8"))
        name = re.sub(r"[\W_]+", "_", (manifest.get("project") or manifest["tool"]["poetry"])["name"])
        for info in (info for folder in PYTHON_FOLDERS for info in root.glob(f"{folder}/*.dist-info")):
            if info.name.lower().startswith(f"{name.lower()}-"):
                origin = info / "direct_url.json"
                if not (origin.is_file() and json.loads(origin.read_bytes()).get("dir_info", {}).get("editable")):
                    yield info
    with suppress(OSError, ValueError, LookupError, TypeError):
        package = root / "lib/node_modules" / json.loads((directory / "package.json").read_bytes())["name"]
        if package.is_dir() and not package.is_symlink():
            yield package


def repository_paths(project: Project) -> list[Path]:
    """The folders that hold the project's later history or files: its git folder, checkouts and local remotes."""
    directory = Path(os.path.realpath(project.path))
    if (layout := layout_of(directory)) is None:
        return [directory]
    linked = filter(None, map(target_of, layout.common.glob("worktrees/*/gitdir")))
    main = [layout.common.parent] if layout.common.name == ".git" else []
    found = dict.fromkeys(
        [layout.top, layout.common, *main, *(entry.parent for entry in linked), *_local_sources(layout)]
    )
    return [path for path in found if path.is_dir()]


def _local_sources(layout: Layout) -> Iterator[Path]:
    """The repositories on this computer that it fetches from, or borrows objects of."""
    config, alternates = layout.common / "config", layout.common / "objects/info/alternates"
    for address in LOCAL_REMOTE.findall(os.fsdecode(config.read_bytes())) if config.is_file() else ():
        remote = (layout.top / os.path.expanduser(address)).resolve()
        if (remote / "objects").is_dir() or (remote / ".git").exists():
            yield remote.parent if remote.name == ".git" else remote
    for line in os.fsdecode(alternates.read_bytes()).splitlines() if alternates.is_file() else ():
        if line and not line.startswith("#"):
            yield (layout.common / "objects" / line).resolve()
