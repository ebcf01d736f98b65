"""The last step of a restore: moves the checked files into the home. Whoever opens the home next finishes it."""

import logging
import os
import shutil
from pathlib import Path

from multica_local.config.atomic_files import advice_for, replace_file
from multica_local.config.home import Home
from multica_local.model.errors import Invalid
from multica_local.store import database_file
from multica_local.upkeep.backups import saved_with_database
from multica_local.upkeep.home_lock import locked_home

READY = ".restore-ready"  # in backups/, from when a restore is decided until it is done
KEPT_NAME = "kept-name"

log = logging.getLogger(__name__)


def swap(home: Home, staged: Home) -> Path | None:
    """Moves the staged files into the locked home, and returns the folder that keeps the old ones."""
    replace_file(staged.root / KEPT_NAME, database_file.new_backup_path(home.backups, "replaced").name)
    staged.root.rename(home.backups / READY)
    return _move_in(home)


def finish_interrupted_restore(home: Home) -> None:
    """Completes a restore that was killed between its renames. It comes before any file of the home is read."""
    if not os.path.isdir(home.backups / READY):
        return
    with locked_home(home):
        if os.path.isdir(home.backups / READY):  # or its own process has just finished it
            kept = _move_in(home)
            log.warning(
                "A restore was interrupted, and is now finished.%s", f" What it replaced is in {kept}." if kept else ""
            )


def _move_in(home: Home) -> Path | None:
    """Makes the renames that are left. What is still staged shows how far an earlier try got."""
    ready, kept = Home(home.backups / READY), None
    try:
        if (ready.root / KEPT_NAME).exists():
            kept = home.backups / (ready.root / KEPT_NAME).read_text()
            for new in filter(Path.exists, (*saved_with_database(ready), ready.database)):
                # SQLite deletes a log that it finds alone, so the logs go first.
                logs = home.journals if new == ready.database else ()
                for old in filter(os.path.lexists, (*logs, home.root / new.name)):
                    kept.mkdir(0o700, exist_ok=True)
                    old.rename(kept / old.name)
                new.rename(home.root / new.name)
        shutil.rmtree(ready.root)
    except OSError as error:
        cause = f"The restore of {home.root} stopped halfway, at {error.filename}: {error.strerror}."
        raise Invalid(f"{cause} The next `up` finishes it.", hint=advice_for(error)) from None
    return kept if kept and kept.exists() else None
