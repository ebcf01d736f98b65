"""A project's own caches. A run that could write the user's would have its code run by the user's next build."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from multica_local.config.environment import users_home
from multica_local.config.home import Home
from multica_local.confinement.logins import settings_text, without_logins
from multica_local.model.text import digest

# We write in the last two and mount them, so each is a writable root of its own, which no run can swap for a link.
ROOTS = ("shared", "cargo", "pnpm")
FOLDERS = {
    "XDG_CACHE_HOME": "shared/xdg",
    "UV_CACHE_DIR": "shared/uv",
    "PIP_CACHE_DIR": "shared/pip",
    "PRE_COMMIT_HOME": "shared/pre-commit",
    "npm_config_cache": "shared/npm",
    "YARN_CACHE_FOLDER": "shared/yarn",
    "GOCACHE": "shared/go",
    "GOPATH": "shared/gopath",
    "GOMODCACHE": "shared/gopath/pkg/mod",
    "CARGO_HOME": "cargo",
}
# Browsers that the user has installed under XDG_CACHE_HOME. Tests only read them.
INSTALLED = {"PLAYWRIGHT_BROWSERS_PATH": "ms-playwright", "CYPRESS_CACHE_FOLDER": "Cypress"}
PNPM_STORE = ("pnpm_config_store_dir", "npm_config_store_dir")  # from pnpm 11 on, and before
STORE_SETTING = re.compile(r"(?m)^\s*store-dir\s*=\s*(.*\S)")


class Caches(NamedTuple):
    roots: list[Path]
    variables: dict[str, str]
    files: dict[Path, str]
    stand_ins: dict[Path, Path]


def folder_of(home: Home, directory: str) -> Path:
    """The caches of all the work that is done in this directory, or in a worktree that stands in for it."""
    return Path(os.path.realpath(home.cache), digest(os.path.realpath(directory)))


def caches_for(home: Home, directory: str, environment: Mapping[str, str]) -> Caches:
    folder, users = folder_of(home, directory), users_home(environment)
    variables = {variable: str(folder / name) for variable, name in FOLDERS.items()}
    variables["UV_LINK_MODE"] = "copy"  # or it would warn each time that it cannot link between two mounts
    for variable, name in INSTALLED.items():
        installed = Path(environment.get("XDG_CACHE_HOME") or users / ".cache", name)
        if variable not in environment and os.path.isdir(installed):
            variables[variable] = str(installed)
    stand_ins = {}
    if shutil.which("pnpm", path=environment.get("PATH")):
        # pnpm refuses a node_modules that came from a store at another path, so ours appears where the user's is.
        stand_ins[_pnpm_store(users, environment)] = folder / "pnpm"
        uses_npm = os.path.exists(f"{directory}/package-lock.json")  # which would warn of the older variable
        variables |= dict.fromkeys(PNPM_STORE[:1] if uses_npm else PNPM_STORE, str(folder / "pnpm"))
    files = {folder / "cargo/config.toml": _cargo_settings(users, environment, [home.root, Path(directory)])}
    return Caches([folder / name for name in ROOTS], variables, files, stand_ins)


def _cargo_settings(users: Path, environment: Mapping[str, str], places: list[Path]) -> str:
    """The user's settings for Cargo, unless it will find them by itself, as it does in a folder above the work."""
    theirs = Path(environment.get("CARGO_HOME") or users / ".cargo")
    if theirs.name == ".cargo" and all(place.is_relative_to(theirs.parent) for place in places):
        return ""
    return without_logins(settings_text(theirs / "config.toml"))


def _pnpm_store(users: Path, environment: Mapping[str, str]) -> Path:
    named = [*filter(None, map(environment.get, PNPM_STORE)), *STORE_SETTING.findall(settings_text(users / ".npmrc"))]
    data = environment.get("PNPM_HOME") or Path(environment.get("XDG_DATA_HOME") or users / ".local/share", "pnpm")
    return users / named[0].removeprefix("~/") if named else Path(data, "store")
