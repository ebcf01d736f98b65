from multica_local.cli.base import command
from multica_local.model.errors import Problem


@command()
def export() -> None:
    """Not built yet.

    Examples:
        multica-local task export
    """
    raise Problem("This command is not built yet.")
