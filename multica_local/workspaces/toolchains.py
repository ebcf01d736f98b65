"""Tells from a folder's manifests and lock files how it is set up, checked and served. It runs nothing."""

import json
import os
import re
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MOST_READ = 1 << 20
NODE_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
# The last command of a script, if that is a server which takes `--port`. Any other is expected to read `$PORT`.
TAKES_PORT = re.compile(
    r"(^|\s)(vite|astro|next|nuxt|nuxi|ng|parcel|webpack|webpack-dev-server|vue-cli-service|gatsby|docusaurus"
    r"|vitepress|wrangler|storybook|react-router|eleventy)(\s[^&|;]*)?$"
)
WATCHES_UNLESS_CI = re.compile(r"\b(react-scripts|craco|vitest)\b")
PLACEHOLDER_SCRIPT = re.compile(r"echo [^&|;]*(&& exit \d)?")


class Folder(NamedTuple):
    path: Path
    ignored: Container[str] = ()  # by git, so that a worktree would lack them

    def has(self, name: str) -> bool:
        return name not in self.ignored and os.path.exists(self.path / name)

    def text(self, name: str) -> str:
        """The start of a file, or nothing. A pipe is not opened, since that would never end."""
        with suppress(OSError):
            if self.has(name) and (self.path / name).is_file():
                with (self.path / name).open(encoding="utf-8-sig", errors="replace") as file:
                    return file.read(MOST_READ)
        return ""


class Toolchain(NamedTuple):
    file: str  # by which it was known
    setup: str | None = None
    check: str | None = None
    dev: str | None = None
    installs: tuple[str, ...] = ()  # if `file` is a lock file whose packages go in the folder: any sign that they have


def languages_in(folder: Folder) -> list[Toolchain]:
    """Servers come before JavaScript, whose `dev` beside one of them builds only its assets."""
    return [found for find in (_ruby, _python, _node, _cargo, _go) if (found := find(folder))]


def make_in(folder: Folder) -> Toolchain:
    """Reads a Makefile's targets. `install` is never proposed as `setup`, since it often writes to the system."""
    name = next(filter(folder.has, ("GNUmakefile", "makefile", "Makefile")), "Makefile")
    targets = " ".join(re.findall(r"(?m)^([\w .-]+)::?(?![:=])", folder.text(name))).split()

    def first(*wanted: str) -> str | None:
        return next((f"make {target}" for target in wanted if target in targets), None)

    return Toolchain(name, first("setup", "bootstrap", "deps"), first("test", "check"), first("dev", "serve"))


def missing_install(directory: Path) -> Toolchain | None:
    """The first toolchain whose lock file is in a directory, and whose packages are not."""
    folder = Folder(directory)
    return next(
        (each for each in languages_in(folder) if each.installs and not any(map(folder.has, each.installs))), None
    )


def _node(folder: Folder) -> Toolchain | None:
    try:
        manifest = json.loads(folder.text("package.json"))
        scripts = {name: line.strip() for name, line in manifest.get("scripts", {}).items() if isinstance(line, str)}
    except (ValueError, AttributeError, RecursionError):
        return None
    named = str(manifest.get("packageManager")).partition("@")[0]
    locks = [
        lock
        for lock, owner in NODE_LOCKS.items()
        if folder.has(lock) and (owner == named or named not in NODE_LOCKS.values())
    ]
    lock = next(iter(locks), None)
    manager = NODE_LOCKS[lock] if lock else named if named in NODE_LOCKS.values() else "npm"
    has_packages = any(manifest.get(key) for key in ("dependencies", "devDependencies", "workspaces"))
    has_packages = has_packages or folder.has("pnpm-workspace.yaml")

    def first(*wanted: str) -> str | None:
        return next((name for name in wanted if not PLACEHOLDER_SCRIPT.fullmatch(scripts.get(name) or "echo ")), None)

    check = dev = None
    if name := first("test", "typecheck", "build"):
        check = f"{'CI=true ' if WATCHES_UNLESS_CI.search(scripts[name]) else ''}{manager} run {name}"
    if name := first("dev", "serve", "start"):
        port = f"{' --' if manager == 'npm' else ''} --port $PORT" if TAKES_PORT.search(scripts[name]) else ""
        dev = f"{manager} run {name}{port}"
    setup = _node_install(folder, manager, lock) if has_packages else None
    return Toolchain(lock or "package.json", setup, check, dev, ("node_modules", ".pnp.cjs") if lock and setup else ())


def _node_install(folder: Folder, manager: str, lock: str | None) -> str:
    if lock is None:
        return "npm install --no-package-lock" if manager == "npm" else f"{manager} install"
    if manager == "yarn" and "\n__metadata:" in folder.text(lock):  # Yarn 2 or later
        return "yarn install --immutable"
    return "npm ci" if manager == "npm" else f"{manager} install --frozen-lockfile"


def _python(folder: Folder) -> Toolchain | None:
    if folder.has(file := "uv.lock"):
        setup, run = "uv sync --frozen", "uv run --frozen "
    elif folder.has(file := "poetry.lock"):  # its usual place for an environment is not shared with a sandbox
        setup, run = "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install", "poetry run "
    elif folder.has(file := "requirements.txt"):
        setup, run = "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt", ".venv/bin/"
    else:
        return None
    django = f"{run}python manage.py" if folder.has("manage.py") else None
    has_pytest = re.search(r'(?m)^(name = ")?pytest\b', folder.text(file))
    check = f"{run}pytest" if has_pytest else django and f"{django} test"
    installs = (".venv",) if file.endswith(".lock") else ()
    return Toolchain(file, setup, check, django and f"{django} runserver $PORT", installs)


def _ruby(folder: Folder) -> Toolchain | None:
    if not folder.has("Gemfile"):
        return None
    is_rails = folder.has("bin/rails")
    check = dev = None
    if folder.has("spec") and "rspec" in folder.text("Gemfile") + folder.text("Gemfile.lock"):
        check = "bundle exec rspec"
    elif folder.has("test") and (is_rails or folder.has("Rakefile")):
        check = "bin/rails test" if is_rails else "bundle exec rake test"
    if is_rails or folder.has("config.ru"):
        dev = "bin/rails server -p $PORT" if is_rails else "bundle exec rackup -p $PORT"
    return Toolchain("Gemfile", "bundle install", check, dev)


def _cargo(folder: Folder) -> Toolchain | None:
    if not folder.has("Cargo.toml"):
        return None
    is_workspace = re.search(r"(?m)^\[workspace\]", folder.text("Cargo.toml"))
    return Toolchain("Cargo.toml", check="cargo test --workspace" if is_workspace else "cargo test")


def _go(folder: Folder) -> Toolchain | None:
    return Toolchain("go.mod", check="go test ./...") if folder.has("go.mod") else None
