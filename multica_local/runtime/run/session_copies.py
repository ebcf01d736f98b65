"""Copies a session that a `full` run made into a private home, where a confined run can resume it."""

import shutil
import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

import anyio.to_thread

# Where OpenCode and OpenClaw keep logins beside their sessions. The copy of one must never be refreshed.
LOGIN_TABLES = ("account_state", "account", "control_account", "credential", "auth_profile_store", "mcp_oauth_stores")


async def copy_sessions(copies: Mapping[str, str]) -> None:
    for target, source in copies.items():
        await anyio.to_thread.run_sync(_copy, Path(source), Path(target))


def _copy(source: Path, target: Path) -> None:
    """Copies a session's files. If that fails, the tool does not find its session, and the run starts a new one."""
    with suppress(OSError):
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, symlinks=True)
        elif source.suffix in (".db", ".sqlite"):
            _copy_database(source, target)
        else:
            shutil.copyfile(source, target)


def _copy_database(source: Path, target: Path) -> None:
    """Copies a database, less its logins. It uses a backup, since the user's own tool may be writing it."""
    try:
        with (
            closing(sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)) as theirs,
            closing(sqlite3.connect(target, isolation_level=None)) as ours,
        ):
            theirs.backup(ours)
            tables = {name for (name,) in ours.execute("SELECT name FROM sqlite_master")}
            for table in tables.intersection(LOGIN_TABLES):
                ours.execute(f"DELETE FROM {table}")
    except sqlite3.Error:
        target.unlink(missing_ok=True)
