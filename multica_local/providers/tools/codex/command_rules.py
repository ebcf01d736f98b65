"""The project's `.rules` files, by which Codex refuses commands. It reads only the user's own in a confined run."""

import os
import re
import sys
from pathlib import Path

from msgspec.structs import replace

from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.process.sandbox.rules import StandIns
from multica_local.providers.base import Launch, Request
from multica_local.providers.tools.codex import project_settings

REFUSAL = re.compile(rb"""["'](forbidden|prompt)["']""")  # nobody is there to answer a prompt


def refusing(request: Request) -> dict[Path, bytes]:
    """Finds the project's files that refuse something. The others only allow, which changes nothing in a run."""
    files = project_settings.approved_files(request, "rules/*.rules")
    return {path: content for path, content in files.items() if REFUSAL.search(content)}


def with_projects(launch: Launch, request: Request) -> tuple[Launch, StandIns]:
    """Adds a folder with the project's rules and the user's, for Codex to find in place of the user's folder."""
    if sys.platform == "darwin":
        _require_none(request)
        return launch, {}
    if not (projects := refusing(request)):
        return launch, {}
    users = Path(os.path.realpath(project_settings.codex_home(request) / "rules"))
    ours = request.launch_folder / "rules"
    contents = [*(path.read_bytes() for path in sorted(users.glob("*.rules")) if path.is_file()), *projects.values()]
    files = {f"{ours}/{number}.rules": content.decode(errors="replace") for number, content in enumerate(contents)}
    return replace(launch, folders=[*launch.folders, str(users)], files={**launch.files, **files}), {users: ours}


def _require_none(request: Request) -> None:
    """Raises `RunFailed` if the project has rules that the user's own folder lacks. Only Linux can add them to it."""
    users = {path.read_bytes() for path in project_settings.codex_home(request).glob("rules/*.rules") if path.is_file()}
    for path, content in refusing(request).items():
        if content not in users:
            raise RunFailed(
                Reason.MISSING_CONFIG,
                f"On macOS a confined Codex cannot be given {path}, so it would run what that file refuses. "
                f"Copy the file to {project_settings.codex_home(request) / 'rules'}.",
            )
