"""The project's sub-agents, as filtered copies of their files."""

from pathlib import Path

from msgspec.structs import replace

from multica_local.providers.base import Launch, Request
from multica_local.providers.tools.codex import project_settings
from multica_local.providers.tools.codex.overrides import as_file
from multica_local.providers.tools.codex.project_settings import Table

DESCRIBING = ("description", "nickname_candidates")


def with_projects(launch: Launch, request: Request) -> tuple[Launch, Table]:
    """Gives the launch with the copies, and the settings that name them."""
    agents, files = Table(), {}
    for number, (name, definition) in enumerate(_declared(request).items()):
        copy = f"{request.launch_folder}/agents/{number}.toml"
        files[copy] = as_file(project_settings.harmless(definition))
        agents[name] = {key: definition[key] for key in DESCRIBING if key in definition} | {"config_file": copy}
    return replace(launch, files={**launch.files, **files}), {"agents": agents} if agents else {}


def _declared(request: Request) -> dict[str, Table]:
    """Each sub-agent's settings by its name, which its own file gives, or else a table that names that file."""
    files = project_settings.approved_files(request, "agents/*.toml")
    own = {path: project_settings.parsed(content) for path, content in files.items()}
    found = {str(definition["name"]): definition for definition in own.values() if "name" in definition}
    for path, content in project_settings.approved_files(request).items():
        tables = project_settings.parsed(content).get("agents")
        for name, table in tables.items() if isinstance(tables, dict) else ():
            if isinstance(table, dict):
                found[name] = table | own.get(path.parent / Path(str(table.get("config_file"))), found.get(name, {}))
    return found
