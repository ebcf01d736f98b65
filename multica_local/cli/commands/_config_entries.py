"""What the commands for agents, squads, projects and autopilots share."""

import json

from multica_local.cli.client import Client, Json
from multica_local.cli.printing.terminal import confirm, show


def remove_entry(client: Client, noun: str, typed: str, yes: bool, consequence: str = "") -> None:
    confirm(f"Remove the {noun} {typed}{consequence}?", yes)
    client.call("DELETE", f"{noun}s", typed)
    show({"removed": typed}, f"Removed {typed}.")


def readable(settings: Json) -> dict[str, str]:
    return {key: value if isinstance(value, str) else json.dumps(value) for key, value in settings.items()}
