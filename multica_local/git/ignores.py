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


def settings_variables(settings: Mapping[str, str], environment: Mapping[str, str]) -> dict[str, str]:
    """Gives git these settings, and keeps those that the environment already gives it."""
    taken = int(environment.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(taken + len(settings))}
    for number, (key, value) in enumerate(settings.items(), taken):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def literal(path: Path) -> str:
    """A pattern in the syntax of `.gitignore` that matches only this path."""
    return re.sub(r"[\\*?\[\]]", r"\\\g<0>", str(path))
