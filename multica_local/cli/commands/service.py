"""The `service` commands, which install the server as a user service, remove it and show its state."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from multica_local.cli.base import group, home
from multica_local.cli.client import Json
from multica_local.cli.printing.terminal import fields, show, warn
from multica_local.cli.user_input import absolute

if TYPE_CHECKING:
    from multica_local.upkeep.services import Service


@group()
def service() -> None:
    """Run the server from login on, under systemd's user manager or launchd.

    Examples:
        multica-local service install
        multica-local service status
    """


@service.command()
@click.option("--port", type=click.IntRange(0, 65535), help="As for `up`.")
@click.option("--config", type=click.Path(dir_okay=False), help="As for `up`.")
@click.option("--env", "names", metavar="NAME", multiple=True, help="Also keep this variable of your shell.")
def install(port: int | None, config: str | None, names: tuple[str, ...]) -> None:
    """Install the service with this shell's PATH, and start it. Run it again after an upgrade, or a change of PATH.

    Examples:
        multica-local service install
        multica-local service install --env ANTHROPIC_API_KEY
    """
    from multica_local.upkeep.service_install import install as install_service

    managed = _service()
    notices = install_service(managed, os.environ, names, port, Path(absolute(config)) if config else None)
    show(_state(managed), _print_state)
    warn(notices)


@service.command()
def uninstall() -> None:
    """Stop the service and remove it. Your data stays.

    Examples:
        multica-local service uninstall
    """
    managed = _service()
    installed = managed.file.exists()
    if installed:
        managed.stop()
        managed.file.unlink()
        managed.forget()
    show(_state(managed), f"Removed {managed.file}." if installed else "No service is installed for this home.")


@service.command()
def status() -> None:
    """Show whether the service is installed and running.

    Examples:
        multica-local service status
    """
    show(_state(_service()), _print_state)


def _service() -> "Service":
    from multica_local.upkeep.services import service_for

    return service_for(home())


def _state(managed: "Service") -> Json:
    installed, address = managed.file.exists(), managed.home.address()
    return {
        "installed": installed,
        "running": installed and managed.is_running(),
        "file": str(managed.file),
        "url": address and address.url,
        "pid": address and address.pid,
    }


def _print_state(state: Json) -> None:
    idle = "stopped" if state["installed"] else "not installed"
    fields(
        {
            "Service": "running" if state["running"] else f"{idle}; `multica-local service install` starts it",
            "File": state["file"] if state["installed"] else None,
            "Server": state["url"] and f"{state['url']} (pid {state['pid']})",
        }
    )
