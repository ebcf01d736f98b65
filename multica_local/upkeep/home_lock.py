"""One process at a time may change a home: the server, or a command that works while it is down."""

import fcntl
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from multica_local.config.atomic_files import MAKE_WRITABLE
from multica_local.config.home import Home
from multica_local.model.errors import Conflict, Invalid
from multica_local.store.database_file import IF_DAMAGED

RIVAL_PATIENCE = 15.0

log = logging.getLogger(__name__)


def refuse_second_server(home: Home) -> None:
    if address := home.address():
        raise Conflict(
            f"multica-local is already running for {home.root}, as pid {address.pid} at {address.url}.",
            hint="Use that one, or stop it with `multica-local down`.",
        )


def refuse_emptied_database(home: Home) -> None:
    """Raises if a used home's database is empty: SQLite would take it for a new one, and delete its log.

    The token shows that the home was used, since it is made after the first migration. A missing database may be meant.
    """
    if home.token.exists() and not home.database.exists():
        log.warning("%s is gone, so this home starts empty. `multica-local restore` brings a backup in.", home.database)
    if home.token.exists() and home.database.exists() and not home.database.stat().st_size:
        raise Invalid(f"Cannot open the database {home.database}: the file is empty.", hint=IF_DAMAGED)


@contextmanager
def locked_home(home: Home, config: Path | None = None) -> Iterator[int]:
    """Locks the home. The lock is on the folder itself, and the system drops it however we end."""
    home.check_ours(config)
    try:
        home.root.mkdir(0o700, parents=True, exist_ok=True)
        folder = os.open(home.root, os.O_RDONLY)
    except OSError as error:
        raise Invalid(
            f"Cannot use {home.root} as the home: {error.strerror}.", hint="Choose another with --home."
        ) from None
    try:
        if not os.access(home.root, os.W_OK):
            raise Invalid(f"The home {home.root} is read-only.", hint=MAKE_WRITABLE)
        _lock(home, folder)
        home.root.chmod(0o700)
        home.server.unlink(missing_ok=True)
        for guarded in (home.logs, home.backups, home.kept, home.helper_marks):
            guarded.mkdir(exist_ok=True)  # a sandbox can only guard what exists when its run starts
        yield folder
    finally:
        os.close(folder)


def _lock(home: Home, folder: int) -> None:
    """Takes the lock, with a short wait: its holder may be a client taking a look, or a server that starts or stops."""
    deadline = time.monotonic() + RIVAL_PATIENCE
    while True:
        try:
            return fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.02)
            refuse_second_server(home)
            if time.monotonic() > deadline:
                raise Conflict(
                    f"Another process holds {home.root}.", hint="Wait for it, or use another --home."
                ) from None
