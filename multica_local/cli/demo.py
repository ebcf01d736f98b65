from multica_local.cli.base import command
from multica_local.model.errors import Problem


@command()
def demo() -> None:
    """Not built yet.

    Examples:
        multica-local demo
    """
    raise Problem("This command is not built yet.")
