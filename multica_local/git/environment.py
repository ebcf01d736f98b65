"""The variables and settings under which git asks nothing, and runs nothing that a repository names."""

import re
from collections.abc import Mapping

UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
}
# A server that was started from a git hook has these, and they would point us at the user's repository.
ELSEWHERE = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|SHALLOW_FILE|\w*OBJECT_DIRECTOR\w+)")
INERT = {
    "core.hooksPath": "/dev/null",
    "core.fsmonitor": "false",
    "core.alternateRefsCommand": "true",
    "core.safecrlf": "false",
    "submodule.recurse": "false",
    "maintenance.auto": "false",
    "gc.auto": "0",
}


def unattended(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if not ELSEWHERE.fullmatch(name)} | UNATTENDED


def settings_variables(settings: Mapping[str, str], environment: Mapping[str, str]) -> dict[str, str]:
    """Gives git these settings, and keeps those that the environment already gives it."""
    taken = int(environment.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(taken + len(settings))}
    for number, (key, value) in enumerate(settings.items(), taken):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables
