import os
import sys
from pathlib import Path

import click

from multica_local.cli.base import command, home
from multica_local.cli.sizes import show_size
from multica_local.cli.terminal import show
from multica_local.config.home import replacing
from multica_local.model.errors import Invalid
from multica_local.model.text import count

PATH = click.Path(readable=False)


@command()
@click.argument("target", metavar="[PATH]", type=PATH, required=False)
def backup(target: str | None) -> None:
    """Copy the database, configuration, skills and diffs into one file, even while runs go on.

    PATH is a new file, or a folder for it: by default the home's backups/. What runs wrote in their directories
    and worktrees is not copied.

    Examples:
        multica-local backup
        multica-local backup /mnt/archive
    """
    from multica_local.upkeep.backups import back_up

    made = back_up(home(), _absolute(target) if target else None)
    size = made.path.stat().st_size
    show(
        {**made._asdict(), "path": str(made.path), "bytes": size},
        f"Saved {count(made.issues, 'issue')} and {count(made.tasks, 'task')} to {made.path} ({show_size(size)}).",
    )


@command()
@click.argument("source", metavar="PATH", type=PATH)
def restore(source: str) -> None:
    """Check a backup, and put it in place while the server is down. What it replaces is kept in backups/.

    PATH is a backup, a copy of multica.db or of a whole home, or the folder that an earlier restore kept.

    Examples:
        multica-local restore ~/.multica-local/backups/multica-20270104-093000.db
    """
    from multica_local.upkeep import restoring

    used, kept, paused = restoring.restore(home(), _absolute(source))
    lines = [f"Restored {count(used.issues, 'issue')} and {count(used.tasks, 'task')} from {used.path}."]
    if kept:
        lines.append(f"What that replaced is in {kept}. Restore that folder to undo this.")
    if paused:
        lines.append(
            "It has unfinished tasks, so the runtime is paused. After `up`, see `task list`, then `runtime resume`."
        )
    show({**used._asdict(), "path": str(used.path), "kept": kept and str(kept), "paused": paused}, "\n".join(lines))


@command()
@click.argument("target", metavar="[FILE]", type=PATH, required=False)
@click.option("--transcripts", is_flag=True, help="Add every message of every run.")
def export(target: str | None, transcripts: bool) -> None:
    """Write all issues, comments and runs as JSON, to a new FILE or to standard output.

    Examples:
        multica-local export work.json
        multica-local export --transcripts | jq '.runs[].status'
    """
    from multica_local import app
    from multica_local.server.export import export as pieces
    from multica_local.store.database import Database
    from multica_local.store.files import explaining

    here = home()
    with (
        explaining("export", here.database),
        app.at_rest(here, os.environ, Database(here.database, snapshot=True), needs_config=False) as ctx,
    ):
        if target is None or target == "-":
            sys.stdout.buffer.writelines(pieces(ctx, transcripts))
            return
        if os.path.lexists(path := _absolute(target)):
            raise Invalid(f"{path} exists already. Choose another name.")
        with replacing(path) as draft, draft.open("wb") as file:
            file.writelines(pieces(ctx, transcripts))
    show({"path": str(path)}, f"Exported to {path}.")


def _absolute(typed: str) -> Path:
    path = Path(os.path.abspath(os.path.expanduser(typed)))
    if typed.endswith("/") and not path.is_dir():  # such as a disk that is not mounted
        raise Invalid(f"There is no folder {path}. Make it, or name a file.")
    return path
