"""Reads `multica.toml`, and lays variables and flags over it."""

import os
import tomllib
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import fields, replace

from multica_local.config.home import Home
from multica_local.config.schema import Agent, Config, Limits
from multica_local.config.skill_sources import anchored_entry
from multica_local.model.errors import Invalid, about_field
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.model.validation import convert

MAX_BYTES = 1 << 20
VARIABLES = {
    "max_concurrent_tasks": "MULTICA_DAEMON_MAX_CONCURRENT_TASKS",
    "agent_timeout": "MULTICA_AGENT_TIMEOUT",
    "idle_watchdog": "MULTICA_AGENT_IDLE_WATCHDOG",
    "tool_watchdog": "MULTICA_AGENT_TOOL_WATCHDOG",
    "codex_semantic_inactivity_timeout": "MULTICA_CODEX_SEMANTIC_INACTIVITY_TIMEOUT",
}


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
        check_size(str(path), raw)
        return raw.decode("utf-8-sig")
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.", hint="Make it a readable file.") from None
    except UnicodeDecodeError as error:
        raise Invalid(f"{path} is not UTF-8 text (byte {error.start}).", hint="Save it as UTF-8.") from None


def check_size(place: str, raw: bytes) -> None:
    if len(raw) > MAX_BYTES:
        raise Invalid(f"{place} is over {MAX_BYTES >> 20} MiB.", hint="Shorten it.")


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise Invalid(f"not valid TOML: {error}.", hint=_fix_for(text, error)) from None
    except RecursionError:
        raise Invalid("lists or tables are nested too deeply.", hint="Flatten them.") from None


def _fix_for(text: str, error: ValueError) -> str:
    """Names the character at fault, if it is one that a word processor or a web page leaves, and that looks right.

    tomllib gives the place only in prose. So suspects are blanked out, until it no longer fails in the same way.
    """
    suspects = [character for character in dict.fromkeys(text) if not (character.isascii() or character.isalnum())]

    def changes_the_error(last: int) -> bool:
        try:
            tomllib.loads(text.translate(dict.fromkeys(map(ord, suspects[: last + 1]), " ")))
        except (ValueError, RecursionError) as other:
            return other.args != error.args
        return True

    found = bisect_left(range(len(suspects)), True, key=changes_the_error)
    if found == len(suspects):
        return "Mend that line; text needs quotes."
    name = unicodedata.name(suspects[found], "strange character").lower()
    return f"It has a {name} there. Type a plain space or quote."


def to_config(data: Mapping[str, Any], folder: Path) -> Config:
    """Validates parsed TOML as a `Config`. Paths in the file are relative to its folder."""

    def anchored(path: str) -> str:
        return os.path.join(folder, os.path.expanduser(path))

    config = convert(data, Config)
    for name, agent in config.agents.items():
        if agent.executable and "/" in agent.executable:
            config.agents[name] = replace(agent, executable=anchored(agent.executable))
        if agent.instructions_file:
            place = f"agents.{name}.instructions_file"
            if agent.instructions:
                raise Invalid.at(place, "the agent has both `instructions` and `instructions_file`.", hint="Keep one.")
            path = anchored(agent.instructions_file)
            if not os.path.isfile(path):
                raise Invalid.at(place, f"{path} is not a file.", hint="Create it, or mend the path.")
            config.agents[name] = replace(config.agents[name], instructions_file=path)
        with about_field(f"agents.{name}.skills", by_name=True):
            skills = tuple(anchored_entry(entry, folder) for entry in agent.skills)
        config.agents[name] = replace(config.agents[name], skills=skills)
    for name, project in config.projects.items():
        config.projects[name] = replace(
            project,
            path=anchored(project.path),
            writable=tuple(map(anchored, project.writable)),
            readable=tuple(map(anchored, project.readable)),
        )
    _resolve_names(config)
    return config


def _resolve_names(config: Config) -> None:
    """Checks that each name that one table gives of another exists, and gives it that table's spelling."""
    for name, agent in config.agents.items():
        fallback = [resolve_name(f"agents.{name}.fallback", config.agent_name, other) for other in agent.fallback]
        if name in fallback:
            raise Invalid.at(f"agents.{name}.fallback", f"{name} cannot take over from itself.", hint="Name another.")
        config.agents[name] = replace(agent, fallback=tuple(dict.fromkeys(fallback)))
    for name, project in config.projects.items():
        if project.reviewer is not None:
            reviewer = resolve_name(f"projects.{name}.reviewer", config.agent_name, project.reviewer)
            config.projects[name] = replace(project, reviewer=reviewer)
    for name, squad in config.squads.items():
        config.squads[name] = replace(
            squad,
            leader=resolve_name(f"squads.{name}.leader", config.agent_name, squad.leader),
            members={
                resolve_name(f"squads.{name}.members", config.agent_name, m): role for m, role in squad.members.items()
            },
        )
    for name, autopilot in config.autopilots.items():
        config.autopilots[name] = replace(
            autopilot,
            assignee=resolve_name(f"autopilots.{name}.assignee", config.assignee_name, autopilot.assignee),
            project=autopilot.project
            and resolve_name(f"autopilots.{name}.project", config.project_name, autopilot.project),
        )


def resolve_name(place: str, find: Callable[[str], str], typed: str) -> str:
    with about_field(place, by_name=True):
        return find(typed)


def with_instructions(agent: Agent, home: Home) -> Agent:
    """Returns the agent with its `instructions_file` read in.

    The file is read for each run, so an edit needs no reload.
    """
    if not agent.instructions_file:
        return agent
    path = Path(agent.instructions_file)
    try:
        if not path.is_file() or (home.token.exists() and path.samefile(home.token)):  # a run could have linked it
            raise Invalid(f"The agent's instructions are no longer in {path}.", hint="Put them back.")
        return replace(agent, instructions=read_text(path).replace("\r\n", "\n"))
    except Invalid as problem:
        raise RunFailed(Reason.MISSING_CONFIG, str(problem)) from None


def overrides(environ: Mapping[str, str], flags: Mapping[str, str]) -> dict[str, Any]:
    """Returns the limits that override the file's. A flag beats a variable."""
    overrides = {key: (name, environ[name]) for key, name in VARIABLES.items() if environ.get(name)}
    overrides |= {key: ("--" + key.replace("_", "-"), value) for key, value in flags.items()}
    types = {field.name: field.type for field in fields(Limits)}
    return {key: convert(value, types[key], strict=False, place=source) for key, (source, value) in overrides.items()}
