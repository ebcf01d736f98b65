"""The `eval` group. Each of its commands has a module here."""

from multica_local.cli.base import group
from multica_local.cli.commands.eval import run_commands
from multica_local.cli.commands.eval.mine_command import mine
from multica_local.cli.commands.eval.report_command import report


@group()
def eval() -> None:
    """Measure agents on past changes of your own repository.

    Examples:
        multica-local eval mine suite.toml --project api --test 'pytest {files}'
    """


eval.add_command(mine)
eval.add_command(report)
eval.add_command(run_commands.run)
eval.add_command(run_commands.stop)
