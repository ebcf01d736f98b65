"""A project's own caches. A run that could write the user's would have its code run by the user's next build."""

import os
from pathlib import Path

from multica_local.config.home import Home
from multica_local.model.text import digest

VARIABLES = {
    "XDG_CACHE_HOME": "xdg",
    "UV_CACHE_DIR": "uv",
    "PIP_CACHE_DIR": "pip",
    "PRE_COMMIT_HOME": "pre-commit",
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "CARGO_HOME": "cargo",
    "GOCACHE": "go",
    "GOPATH": "gopath",
    "GOMODCACHE": "gopath/pkg/mod",
}


def folder_of(home: Home, directory: str) -> Path:
    """The caches of all the work that is done in this directory, or in a worktree that stands in for it."""
    return Path(os.path.realpath(home.cache), digest(os.path.realpath(directory)))


def variables(folder: Path) -> dict[str, str]:
    return {variable: str(folder / name) for variable, name in VARIABLES.items()}
