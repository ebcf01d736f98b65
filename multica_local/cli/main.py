"""The root command. It imports a command's module only when that command is used."""

import io
import json
import sys
from importlib import import_module
from typing import Any

import click

from multica_local import __version__
from multica_local.cli.base import Group, wants_json
from multica_local.cli.client import NoServer
from multica_local.cli.printing.terminal import plain
from multica_local.model.errors import Problem, did_you_mean

COMMANDS = str.split(  # in the order of `--help`
    "up down status open demo test eval run issue task chat autopilot agent squad project skill "
    "attachment inbox usage doctor mcp runtime sign-in config service logs backup restore export gc completion"
)
FAILURE, NO_SERVER = 1, 3


class WrongUsage(Problem):
    code = "usage"


class Root(Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            if not ctx.resilient_parsing:
                ctx.fail(f"There is no command {plain(name)!r}. {did_you_mean(name, COMMANDS)}")
            return None
        module = name.replace("-", "_")
        found: click.Command = getattr(import_module(f"multica_local.cli.commands.{module}"), module)
        return found

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on it
        except click.UsageError as error:
            if not wants_json():
                raise
            click.echo(json.dumps(WrongUsage(error.format_message()).to_json()), err=True)
            ctx.exit(error.exit_code)
        except (Problem, OSError) as error:
            problem = error if isinstance(error, Problem) else _as_problem(error)
            click.echo(json.dumps(problem.to_json()) if wants_json() else f"Error: {plain(str(problem))}", err=True)
            ctx.exit(NO_SERVER if isinstance(problem, NoServer) else FAILURE)


def _as_problem(error: OSError) -> Problem:
    from multica_local.config.atomic_files import advice_for

    cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error
    return Problem(f"{cause}.", hint=advice_for(error))


@click.group(cls=Root, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, message="multica-local %(version)s")
def cli() -> None:
    """Hand issues to the AI coding tools on your laptop, and walk away.

    Exit codes: 0 success, 1 failure, 2 wrong usage, 3 no server.

    Examples:
        multica-local up
        multica-local run "fix the failing test"
        multica-local issue create --title "Add retries to the client" --assignee codex
        multica-local status
    """
