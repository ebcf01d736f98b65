"""Carries out a step with whichever tools a request offers, by their usual names."""

import shlex
from collections.abc import Mapping

from multica_local.model.script import Step
from multica_local.testing.model_server.wire_format import Json

SHELLS = ("bash", "shell", "exec", "terminal", "run_shell_command")  # OpenClaw's `terminal` is no shell
WRITERS = ("write", "write_file")
COMMANDS = ("command", "cmd")
PATHS = ("path", "file_path", "filePath")
FILLERS: Json = {"string": "A scripted step", "integer": 600, "number": 600, "boolean": False, "array": []}


def call_for(step: Step, offered: Mapping[str, Json]) -> tuple[str, Json]:
    """Chooses the tool and the arguments for a step.

    `offered` maps each tool's name to the JSON schema of its arguments.
    """
    if step.tool is not None:
        return step.tool, step.arguments
    if step.write is not None and (writer := _tool(WRITERS, offered)):
        return writer, _arguments(offered[writer], PATHS, step.write) | {"content": step.content}
    command = step.run
    if command is None:
        path = shlex.quote(step.write or "")
        command = f'mkdir -p -- "$(dirname -- {path})" && printf %s {shlex.quote(step.content)} > {path}'
    shell = _tool(SHELLS, offered) or SHELLS[0]
    return shell, _arguments(offered.get(shell, {}), COMMANDS, command)


def _tool(names: tuple[str, ...], offered: Mapping[str, Json]) -> str | None:
    return next((tool for name in names for tool in offered if tool.lower() == name), None)


def _arguments(schema: Json, names: tuple[str, ...], value: str) -> Json:
    """Puts `value` under whichever of `names` the tool knows, and fills in all else that it requires."""
    known = schema.get("properties", {})
    fillers = {name: _placeholder_value(known.get(name, {})) for name in schema.get("required", ())}
    return fillers | {next((name for name in names if name in known), names[0]): value}


def _placeholder_value(schema: Json) -> object:
    return schema.get("default", schema["enum"][0] if "enum" in schema else FILLERS.get(str(schema.get("type"))))
