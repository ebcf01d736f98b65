"""Git's ignore patterns."""

import re
from collections.abc import Mapping
from pathlib import Path

from multica_local.config.environment import settings_folder
from multica_local.process.spawn import Execute


async def user_excludes(execute: Execute, environment: Mapping[str, str], top: Path) -> str:
    code, output = await execute(["git", "config", "--path", "--get", "core.excludesFile"])
    path = top / output.rstrip("\n") if code == 0 else settings_folder(environment) / "git/ignore"
    return path.read_text(errors="replace") if path.is_file() else ""


def literal(path: Path) -> str:
    """Gives a pattern in the syntax of `.gitignore` that matches only this path."""
    return re.sub(r"[\\*?\[\]]", r"\\\g<0>", str(path))
