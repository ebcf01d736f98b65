"""Kinds of argument, each with its shell completion."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, TypeVar

import click
from click.shell_completion import CompletionItem

from multica_local.cli.base import connect
from multica_local.cli.client import Client
from multica_local.cli.printing.terminal import plain
from multica_local.model.errors import Invalid, Problem, quote, suggest
from multica_local.model.words import Word

F = TypeVar("F", bound=Callable[..., Any])
LONGEST_TEXT = 2 << 20


class OneOf(click.ParamType[str]):
    def __init__(self, words: type[Word]) -> None:
        self._words = words
        self.name = words.__name__.lower()

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str | None:
        return f"[{'|'.join(self._words)}]" if isinstance(param, click.Option) and len(self._words) < 6 else None

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            return self._words(value).value
        except ValueError:
            self.fail(f"{quote(value)} is not valid. {suggest(value, self._words)}")

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        return [CompletionItem(word.value) for word in self._words if word.startswith(incomplete)]


class Known(click.ParamType[str]):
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


ISSUE = Known("issue", lambda client: {issue["id"]: issue["title"] for issue in client.get("issues")["issues"]})
TASK = Known("task", lambda client: {task["id"]: task["status"] for task in client.get("tasks")["tasks"]})
AGENT = Known("agent", lambda client: {agent["name"]: agent["provider"] for agent in client.get("agents")})
PROJECT = Known("project", lambda client: {row["name"]: row["path"] for row in client.get("projects")})
SQUAD = Known("squad", lambda client: {row["name"]: row["leader"] for row in client.get("squads")})
ASSIGNEE = Known("agent", lambda client: AGENT.choices(client) | SQUAD.choices(client))
AUTOPILOT = Known("autopilot", lambda client: {row["name"]: row["assignee"] for row in client.get("autopilots")})
PATH = click.Path(readable=False)
TEXT_FILE = click.File("rb")
issue_argument = click.argument("issue", type=ISSUE)
task_argument = click.argument("task", type=TASK)
mode_option = click.option(
    "--worktree/--in-place", default=None, help="Work in a git worktree, or in the directory. [the project's mode]"
)


def mode_of(worktree: bool | None) -> str | None:
    return None if worktree is None else "worktree" if worktree else "in_place"


def paged(command: F) -> F:
    command = click.option("--offset", type=click.IntRange(0), default=0, help="How many to skip.")(command)
    return click.option("--limit", type=click.IntRange(1), default=50, show_default=True, help="How many.")(command)


def diff_options(command: F) -> F:
    command = click.option("--stat", is_flag=True, help="Only list the files.")(command)
    return click.option("--path", help="Only this file, named from the top of the repository.")(command)


def text_options(name: str, about: str) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        command = click.option(f"--{name}-stdin", "stdin", is_flag=True, help="Read it from standard input.")(command)
        command = click.option(f"--{name}-file", "file", type=TEXT_FILE, help="Read it from a file.")(command)
        return click.option(f"--{name}", "text", help=about)(command)

    return decorate


def text_from(text: str | None, file: IO[bytes] | None, stdin: bool) -> str | None:
    if (text is not None) + (file is not None) + stdin > 1:
        raise click.UsageError("The text is given in more than one way. Keep one.")
    source = sys.stdin.buffer if stdin else file
    if source is None:
        return text
    raw = source.read(LONGEST_TEXT + 1)
    if len(raw) > LONGEST_TEXT:
        raise Invalid(f"{source.name} is over 2 MiB. Name the file in the text, and let the agent read it.")
    try:
        return raw.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise Invalid(f"{source.name} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None


def absolute(directory: str) -> str:
    return os.path.realpath(_here() / os.path.expanduser(directory))


def place(typed: str) -> Path:
    """A file, or a folder to put one in."""
    path = Path(os.path.abspath(os.path.expanduser(typed)))
    if typed.endswith("/") and not path.is_dir():  # such as a disk that is not mounted
        raise Invalid(f"There is no folder {path}. Make it, or name a file.")
    return path


def repository_here() -> str | None:
    """A repository of dotfiles in the home directory does not count."""
    here = _here()
    for folder in (here, *here.parents):
        if folder == Path.home().resolve():
            break
        if (folder / ".git").exists():
            return str(folder)
    return None


def _here() -> Path:
    try:
        return Path.cwd()
    except OSError:
        raise Invalid("The current directory no longer exists. Change to another.") from None
