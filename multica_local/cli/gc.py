from multica_local.cli.base import command
from multica_local.model.errors import Problem


@command()
def gc() -> None:
    """Not built yet.

    Examples:
        multica-local gc
    """
    raise Problem("This command is not built yet.")
