"""Saves a file that a person edits too, such as `multica.toml`, one process at a time."""

import codecs
import fcntl
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio

from multica_local.config.atomic_files import advice_for, replace_file
from multica_local.config.load import check_size
from multica_local.model.errors import Conflict, Invalid

PATIENCE = 30.0


@asynccontextmanager
async def locked(path: Path) -> AsyncIterator[None]:
    """Locks the file from its reading to its saving. A missing one is made, empty, for as long as the lock lasts."""
    real = path.resolve()
    was_missing = not real.exists()
    try:
        real.parent.mkdir(0o700, parents=True, exist_ok=True)
        with anyio.fail_after(PATIENCE):
            while (lock := _try_to_lock(real)) is None:
                await anyio.sleep(0.02)
    except TimeoutError:
        raise Conflict(f"Another process has locked {path}.", hint="Wait for it, and try again.") from None
    except OSError as error:
        raise _unwritable(path, error) from None
    try:
        yield
    finally:
        if was_missing and _is_at(lock, real) and not os.fstat(lock).st_size:
            real.unlink()
        os.close(lock)


def save(path: Path, text: str) -> None:
    """Replaces the text of a file that a person edits. A byte order mark stays, and so does a link to the file."""
    try:
        with suppress(FileNotFoundError), path.open("rb") as file:
            text = "\ufeff" * (file.read(3) == codecs.BOM_UTF8) + text
        check_size(f"With this change, {path}", text.encode())
        replace_file(path.resolve(), text)
    except OSError as error:
        raise _unwritable(path, error) from None


def _try_to_lock(path: Path) -> int | None:
    lock = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
    with suppress(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if _is_at(lock, path):  # the last holder may have replaced the file that we opened
            return lock
    os.close(lock)
    return None


def _is_at(descriptor: int, path: Path) -> bool:
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(descriptor), path.stat())
    return False


def _unwritable(path: Path, error: OSError) -> Invalid:
    return Invalid(f"Cannot write {path}: {error.strerror}.", hint=advice_for(error))
