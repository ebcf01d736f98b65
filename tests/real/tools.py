"""Finds the real AI tools for tests, and keeps them away from the user's home, logins and keys."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from multica_local.config.home import Home

NAMES = ("claude", "codex")
SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
HELPERS = ("node", "git", "bwrap")
NOWHERE = "http://127.0.0.1:9"
CACHE = Path(__file__).parents[2] / ".tools/cache"


@dataclass(frozen=True)
class Tools:
    home: Path
    bin: Path  # first on PATH: the tools under test, their helpers and this Python
    environment: dict[str, str]


def tools_folder(names: Sequence[str] = NAMES) -> Path:
    """Never PATH: the tool there is the one that the user is signed in to."""
    folder = Path(os.environ.get("MULTICA_TEST_TOOLS") or Path(__file__).parents[2] / ".tools/bin")
    if not all(os.access(folder / name, os.X_OK) for name in names):
        pytest.skip(f"The real tools are not in {folder}. Get them with: scripts/install-tools")
    return folder.absolute()


def isolate(folder: Path, root: Path, names: Sequence[str] = NAMES) -> Tools:
    home, programs = root / "user", root / "bin"
    home.mkdir()
    programs.mkdir()
    for name in names:
        (programs / name).symlink_to(folder / name)
    for name in HELPERS:
        if found := shutil.which(name, path=f"{folder}:{os.environ['PATH']}"):
            (programs / name).symlink_to(found)
    for name in ("python", "python3"):
        (programs / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
        (programs / name).chmod(0o755)
    (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    environment = {
        "HOME": str(home),
        "PATH": f"{programs}:{SYSTEM_PATH}",
        "LANG": "C.UTF-8",
        "TERM": "dumb",
        "SHELL": "/bin/bash",
        # A test that forgets to point a tool at its scripted model fails without leaving this computer.
        "ANTHROPIC_BASE_URL": NOWHERE,
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        # Or each test would spend seconds on unpacking and compiling the same code.
        "COPILOT_PKG_CACHE_HOME": str(CACHE / "copilot"),
        "NODE_COMPILE_CACHE": str(CACHE / "node"),
    }
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(
        f'openai_base_url = "{NOWHERE}"\n[analytics]\nenabled = false\n[features]\nplugins = false\n'
    )
    return Tools(home, programs, environment)


def share_versions(home: Home) -> None:
    """Lets a test's home know what the tools have told other tests, since some take seconds to tell their version."""
    (CACHE / "versions").mkdir(parents=True, exist_ok=True)
    home.root.mkdir(0o700, exist_ok=True)
    home.cache.mkdir(exist_ok=True)
    home.versions.symlink_to(CACHE / "versions")
