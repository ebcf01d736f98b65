"""Kinds of argument, each with its shell completion."""

import time
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

from multica_local.cli.base import connect
from multica_local.cli.client import Client
from multica_local.cli.printing.terminal import plain
from multica_local.model.enums import LenientEnum
from multica_local.model.errors import Problem, did_you_mean, quote

F = TypeVar("F", bound=Callable[..., Any])


class OneOf(click.ParamType[str]):
    def __init__(self, words: type[LenientEnum]) -> None:
        self._words = words
        self.name = words.__name__.lower()

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str | None:
        return f"[{'|'.join(self._words)}]" if isinstance(param, click.Option) and len(self._words) < 6 else None

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            return self._words(value).value
        except ValueError:
            self.fail(f"{quote(value)} is not valid. {did_you_mean(value, self._words)}")

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        return [CompletionItem(word.value) for word in self._words if word.startswith(incomplete)]


class ServerName(click.ParamType[str]):
    """A name that the server knows, and checks."""

    def __init__(self, name: str, choices: Callable[[Client], dict[str, str]]) -> None:
        self.name, self.choices = name, choices

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return str(value)

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        try:
            with ctx.scope(cleanup=False):
                choices = self.choices(connect())
        except Problem:
            return []
        typed = incomplete.lower()
        return [
            CompletionItem(key, help=plain(about)) for key, about in choices.items() if key.lower().startswith(typed)
        ]


class When(click.ParamType[str]):
    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        from multica_local.model.times import parse_time

        try:
            return parse_time(value, time.time()).isoformat() if value not in ("", "now") else ""
        except ValueError as error:
            self.fail(str(error))


class Day(click.ParamType[str]):
    name = "day"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        from multica_local.model.times import parse_day

        try:
            return parse_day(value, time.time()).isoformat()
        except ValueError as error:
            self.fail(str(error))


def combine_options(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    return lambda command: reduce(lambda inner, decorate: decorate(inner), reversed(decorators), command)


ISSUE = ServerName("issue", lambda client: {issue["id"]: issue["title"] for issue in client.get("issues")["issues"]})
TASK = ServerName("task", lambda client: {task["id"]: task["status"] for task in client.get("tasks")["tasks"]})
AGENT = ServerName("agent", lambda client: {agent["name"]: agent["provider"] for agent in client.get("agents")})
PROJECT = ServerName("project", lambda client: {row["name"]: row["path"] for row in client.get("projects")})
SQUAD = ServerName("squad", lambda client: {row["name"]: row["leader"] for row in client.get("squads")})
ASSIGNEE = ServerName("agent", lambda client: AGENT.choices(client) | SQUAD.choices(client))
AUTOPILOT = ServerName("autopilot", lambda client: {row["name"]: row["assignee"] for row in client.get("autopilots")})
PATH = click.Path(readable=False)
TEXT_FILE = click.File("rb")
LABEL = ServerName("label", lambda client: {row["name"]: str(row["issues"]) for row in client.get("labels")})
issue_argument = click.argument("issue", type=ISSUE)
task_argument = click.argument("task", type=TASK)
mode_option = click.option(
    "--worktree/--in-place", default=None, help="Work in a git worktree, or in the directory. [the project's mode]"
)
plan_option = click.option(
    "--plan/--no-plan", default=None, help="Only read, until you approve a plan. [as the project says]"
)
reviewer_option = click.option("--reviewer", type=AGENT, help="The agent that reviews the work. [the project's]")
project_option = click.option("--project", type=PROJECT, help="A project of multica.toml, in place of --dir.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask.")
paged = combine_options(
    click.option("--limit", type=click.IntRange(1), default=50, show_default=True, help="How many."),
    click.option("--offset", type=click.IntRange(0), default=0, help="How many to skip."),
)
diff_options = combine_options(
    click.option("--path", help="Only this file, named from the top of the repository."),
    click.option("--stat", is_flag=True, help="Only list the files."),
    click.option("--ignore-whitespace", "-w", is_flag=True, help="Leave out lines in which only that changed."),
)


def text_options(name: str, about: str) -> Callable[[F], F]:
    return combine_options(
        click.option(f"--{name}", "text", help=about),
        click.option(f"--{name}-file", "file", type=TEXT_FILE, help="Read it from a file."),
        click.option(f"--{name}-stdin", "stdin", is_flag=True, help="Read it from standard input."),
    )
