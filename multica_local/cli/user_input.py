"""Turns what was typed into what the API takes: texts, paths and changes."""

import os
import sys
from pathlib import Path
from typing import IO

import click

from multica_local.cli.client import Json
from multica_local.model.errors import Invalid

LONGEST_TEXT = 2 << 20


def settings(**options: object) -> Json:
    """Turns options into a merge patch: one that was not given is left out, and an empty one removes its key."""
    typed = {key: value for key, value in options.items() if value not in (None, ())}
    typed |= {key: [*filter(None, value)] for key, value in typed.items() if isinstance(value, tuple)}
    return {key: None if value in ("", []) or value is False else value for key, value in typed.items()}


def some(changes: Json) -> Json:
    if not changes:
        raise click.UsageError("Nothing to change. Give at least one option.")
    return changes


def mode_of(worktree: bool | None) -> str | None:
    return None if worktree is None else "worktree" if worktree else "in_place"


def text_from(text: str | None, file: IO[bytes] | None, stdin: bool) -> str | None:
    if (text is not None) + (file is not None) + stdin > 1:
        raise click.UsageError("The text is given in more than one way. Keep one.")
    source = sys.stdin.buffer if stdin else file
    if source is None:
        return text
    raw = source.read(LONGEST_TEXT + 1)
    if len(raw) > LONGEST_TEXT:
        raise Invalid(f"{source.name} is over 2 MiB.", hint="Name the file in the text, and let the agent read it.")
    try:
        return raw.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise Invalid(f"{source.name} is not UTF-8 text (byte {error.start}).", hint="Save it as UTF-8.") from None


def absolute(directory: str) -> str:
    return os.path.realpath(_here() / os.path.expanduser(directory))


def place(typed: str) -> Path:
    """Returns the absolute path of a file, or of a folder to put one in."""
    path = Path(os.path.abspath(os.path.expanduser(typed)))
    if typed.endswith("/") and not path.is_dir():  # such as a disk that is not mounted
        raise Invalid(f"There is no folder {path}.", hint="Make it, or name a file.")
    return path


def repository_here() -> str | None:
    """Returns the repository around the current directory, if any.

    A repository of dotfiles in the home directory does not count.
    """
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
        raise Invalid("The current directory no longer exists.", hint="Change to another.") from None
