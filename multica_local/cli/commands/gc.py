"""The `gc` command, which frees disk space."""

import click

from multica_local.cli.base import command, connect, home
from multica_local.cli.client import Json
from multica_local.cli.printing.status import show_size
from multica_local.cli.printing.terminal import say, show
from multica_local.model.text import count, first_few


@command()
@click.option("--older-than", metavar="TIME", help="What counts as old. 0 means all that is not in use. [30d]")
@click.option(
    "--deleted-diffs", is_flag=True, help="Also the diffs of deleted issues. Their runs cannot be undone then."
)
@click.option("--dry-run", is_flag=True, help="Only show what would go.")
def gc(older_than: str | None, deleted_diffs: bool, dry_run: bool) -> None:
    """Clear old transcripts, unused caches and merge workspaces, and what closed issues no longer need.

    That is their tools' private homes, and their worktrees that hold no work.
    Issues, comments, results, diffs, backups and all that runs wrote stay. It works with or without the server.

    Examples:
        multica-local gc --dry-run
        multica-local gc --older-than 7d
    """
    age = {} if older_than is None else {"older_than": older_than}
    client = connect(or_offline=home().database.exists(), stored=True)
    show(client.post("gc", body={"dry_run": dry_run, "deleted_diffs": deleted_diffs, **age}), _print_cleaned)


def _print_cleaned(cleaned: Json) -> None:
    rows = [(leftover["bytes"], leftover["path"]) for leftover in cleaned["leftovers"]]
    if cleaned["transcripts"]:
        rows.append((cleaned["transcript_bytes"], count(cleaned["transcripts"], "transcript")))
    if refs := cleaned["replaced_refs"]:
        rows.append((0, f"{count(refs, 'ref')} under refs/multica-local/replaced/"))
    for size, what in rows:
        say(f"{show_size(size):>9}  {what}")
    total = f"{'Would clear' if cleaned['dry_run'] else 'Cleared'} {show_size(sum(size for size, _ in rows))}."
    say(total if rows else "Nothing is old enough to clear. `--older-than` sets the age.")
    if stay := cleaned["worktrees_with_work"]:
        say(f"These worktrees of closed issues hold work, and stay until `issue discard`: {first_few(stay)}.")
    if kept := cleaned["kept_diff_bytes"]:
        say(f"Deleted issues keep {show_size(kept)} of diffs, for `task undo`. `--deleted-diffs` clears those too.")
    if kept := cleaned["kept_file_bytes"]:
        say(f"{home().kept} has {show_size(kept)} of files from undos and removed worktrees. Only you delete those.")
