from multica_local.cli.base import command
from multica_local.model.errors import Problem


@command()
def backup() -> None:
    """Not built yet.

    Examples:
        multica-local backup
    """
    raise Problem("This command is not built yet.")


@command()
def restore() -> None:
    """Not built yet.

    Examples:
        multica-local restore
    """
    raise Problem("This command is not built yet.")


@command()
def export() -> None:
    """Not built yet.

    Examples:
        multica-local export
    """
    raise Problem("This command is not built yet.")
