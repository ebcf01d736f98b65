from multica_local.cli.base import connect, group
from multica_local.cli.terminal import show


@group()
def config() -> None:
    """Work with multica.toml.

    Examples:
        multica-local config reload
    """


@config.command()
def reload() -> None:
    """Read the file again, and look for tools on PATH again.

    A saved change applies by itself, unless the file lies in a directory where agents work.

    Examples:
        multica-local config reload
    """
    state = connect().post("config", "reload")
    show(state, f"Loaded {state['config']}. Agents: {', '.join(state['agents']) or 'none'}.")
