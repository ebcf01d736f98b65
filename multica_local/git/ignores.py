"""The user's own ignore patterns, and how to add to them for one process."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path

Execute = Callable[[Sequence[str]], Awaitable[tuple[int, str]]]


async def user_excludes(execute: Execute, environment: Mapping[str, str], top: Path) -> str:
    code, output = await execute(["git", "config", "--path", "--get", "core.excludesFile"])
    settings = environment.get("XDG_CONFIG_HOME") or Path(environment.get("HOME", ""), ".config")
    path = top / output.rstrip("\n") if code == 0 else Path(settings, "git/ignore")
    return path.read_text(errors="replace") if path.is_file() else ""


def excludes_variables(path: str, environment: Mapping[str, str]) -> dict[str, str]:
    """Makes git use this excludes file, and keeps the settings that the environment already gives it."""
    taken = int(environment.get("GIT_CONFIG_COUNT") or 0)
    return {
        "GIT_CONFIG_COUNT": str(taken + 1),
        f"GIT_CONFIG_KEY_{taken}": "core.excludesFile",
        f"GIT_CONFIG_VALUE_{taken}": path,
    }


def literal(path: Path) -> str:
    """A pattern in the syntax of `.gitignore` that matches only this path."""
    return re.sub(r"[\\*?\[\]]", r"\\\g<0>", str(path))
