"""The `config` commands: check, show, edit and reload `multica.toml`, and print its schema."""

import json
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from multica_local.cli.base import connect, group, home
from multica_local.cli.client import Json
from multica_local.cli.printing.status import print_offers
from multica_local.cli.printing.terminal import is_interactive, say, warn
from multica_local.cli.printing.terminal import show as show_value
from multica_local.config.atomic_files import replace_file
from multica_local.model.errors import Conflict, Invalid
from multica_local.model.text import fingerprint

if TYPE_CHECKING:
    from multica_local.work.settings import Settings


@group()
def config() -> None:
    """Work with multica.toml.

    Examples:
        multica-local config edit
        multica-local config check
    """


@config.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
@click.option("--config", "named", type=click.Path(dir_okay=False, path_type=Path), help="The same as FILE.")
def check(file: Path | None, named: Path | None) -> None:
    """Say what is wrong with a configuration file, if anything. It needs no server.

    Examples:
        multica-local config check
        multica-local config check team.toml
    """
    chosen = file or named
    if chosen and not chosen.exists():
        raise Invalid(f"{chosen} does not exist.", hint="Check its name.")
    path = chosen.absolute() if chosen else _path_in_use()
    settings = _load(path)
    loaded, notices = settings.config, [omission.text for omission in settings.omissions]
    state = "is valid" if path.exists() else "does not exist, so the defaults apply"
    result = {"path": str(path), "agents": list(loaded.agents), "projects": list(loaded.projects), "notices": notices}
    show_value(result, f"{path} {state}. Agents: {', '.join(loaded.agents) or 'none'}.")
    warn(notices)


@config.command()
def show() -> None:
    """Print the configuration in force, with flags and variables applied and secrets hidden.

    Examples:
        multica-local config show
    """

    def for_people(found: Json) -> None:
        import tomlkit

        say(f"# {found['path']}\n\n{tomlkit.dumps(found['config']).rstrip()}")
        warn([found["problem"]] if found["problem"] else [])

    show_value(connect(or_offline=True).get("config"), for_people)


@config.command()
def edit() -> None:
    """Open multica.toml in $VISUAL or $EDITOR. The file is replaced only by a valid one.

    Examples:
        multica-local config edit
    """
    import anyio

    from multica_local.config import saving
    from multica_local.config.load import read_text

    if not (is_interactive() or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise Invalid(
            "There is no terminal to edit in.", hint="Set $EDITOR, or change the file and run `config check`."
        )
    path = _path_in_use()
    # It may hold secrets, and no confined run can read or write `backups/`.
    draft, original = home().backups / f"draft-{fingerprint(str(path))}.toml", read_text(path)
    if draft.exists() and path.exists() and draft.stat().st_mtime_ns < path.stat().st_mtime_ns:
        warn([f"{path} has changed since your unfinished edit, which is now {_keep_draft_copy(draft)}."])
    if not draft.exists():
        replace_file(draft, original)

    def refuse_if_changed() -> None:
        if read_text(path) != original:
            raise Conflict(
                f"{path} changed while you were editing.", hint=f"Yours is {_keep_draft_copy(draft)}: merge the two."
            )

    async def save() -> None:
        async with saving.locked(path):
            refuse_if_changed()
            saving.save(path, read_text(draft))

    try:
        _edit_until_valid(draft, path.parent)
    except BaseException:
        refuse_if_changed()
        raise
    anyio.run(save)
    warn(omission.text for omission in _load(path).omissions)
    draft.unlink()
    _reload(f"Saved {path}.")


@config.command()
def reload() -> None:
    """Read the file again, and look for tools on PATH again.

    A saved change applies by itself, unless the file lies in a directory where agents work.

    Examples:
        multica-local config reload
    """
    connect()
    _reload("Reloaded.")


@config.command()
def schema() -> None:
    """Print the JSON Schema of multica.toml, with which an editor completes and checks it.

    Examples:
        multica-local config schema > ~/.multica-local/schema.json
    """
    from multica_local.config.schema import json_schema

    click.echo(json.dumps(json_schema(), indent=2))


def _edit_until_valid(draft: Path, folder: Path) -> None:
    while True:
        click.edit(filename=str(draft))
        try:
            _load(draft, folder)
            return
        except Invalid as problem:
            if not (is_interactive() and click.confirm(f"{problem}\nEdit it again?", default=True)):
                raise Invalid(
                    f"{problem}\nNothing was changed.", problem.field, hint="`config edit` goes on from that draft."
                ) from None


def _keep_draft_copy(draft: Path) -> Path:
    """Renames a stale draft, and returns its new path. Editing on from it would undo what has changed since."""
    return draft.rename(draft.with_stem(f"unfinished-{time.strftime('%Y%m%d-%H%M%S')}"))


def _reload(words: str) -> None:
    found = connect(or_offline=True).post("config", "reload")

    def for_people(found: Json) -> None:
        say(f"{words} Agents: {', '.join(found['config']['agents']) or 'none'}.")
        print_offers(found["offers"])

    show_value(found, for_people)


def _path_in_use() -> Path:
    return Path(connect().get("status")["config"]) if home().address() else home().config


def _load(path: Path, folder: Path | None = None) -> "Settings":
    from multica_local.work.settings import Settings

    return Settings(path, os.environ, {}, folder)
