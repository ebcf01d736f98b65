from multica_local.cli.base import command
from multica_local.model.errors import Problem


@command()
def test() -> None:
    """Not built yet.

    Examples:
        multica-local test
    """
    raise Problem("This command is not built yet.")
