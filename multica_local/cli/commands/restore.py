"""The `restore` command, which restores a backup."""

import click

from multica_local.cli import params, user_input
from multica_local.cli.base import command, home
from multica_local.cli.printing.terminal import show
from multica_local.model.text import count


@command()
@click.argument("source", metavar="PATH", type=params.PATH)
def restore(source: str) -> None:
    """Check a backup, and put it in place while the server is down. What it replaces is kept in backups/.

    PATH is a backup, a copy of multica.db or of a whole home, or the folder that an earlier restore kept.

    Examples:
        multica-local restore ~/.multica-local/backups/multica-20270104-093000.db
    """
    from multica_local.upkeep import restore

    used, kept, paused = restore.restore(home(), user_input.place(source))
    lines = [f"Restored {count(used.issues, 'issue')} and {count(used.tasks, 'task')} from {used.path}."]
    if kept:
        lines.append(f"What that replaced is in {kept}. Restore that folder to undo this.")
    if paused:
        lines.append(
            "It has unfinished tasks, so the runtime is paused. After `up`, see `task list`, then `runtime resume`."
        )
    show({**used._asdict(), "path": str(used.path), "kept": kept and str(kept), "paused": paused}, "\n".join(lines))
