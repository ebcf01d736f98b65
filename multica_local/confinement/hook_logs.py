"""The logs that the user's hooks keep, most of them in a tool's folder such as `~/.claude`."""

import logging
import os
import re
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path

LOGS = "logs"  # the folder for them, in the tool's
SUFFIXES = (".log", ".jsonl", ".txt", ".csv")
NO_LOGS = ("history.jsonl", "session_index.jsonl", "requirements.txt")  # a program reads these back
APPENDED = re.compile(r"""(?:>>|\btee\s+-a)\s*"?(?:~|\$HOME|\$\{HOME})"?/([\w./-]+)""")
MOST_LOGS, MOST_BYTES = 100, 16 << 20  # that hooks are shown, and that one launch adds
log = logging.getLogger(__name__)


def existing_logs(folder: Path) -> list[Path]:
    """Finds the newest logs at the top of the folder, and beside the hooks' scripts."""
    beside = (path for path in folder.glob("hooks/*") if "log" in path.name)  # another may be a guard's list
    found = _logs_among([*folder.glob("*"), *beside], folder)
    return sorted(found, key=os.path.getmtime)[-MOST_LOGS:]


def named_logs(lines: Iterable[str], home: Path) -> list[Path]:
    """Finds the logs in the user's home to which these shell lines append."""
    return _logs_among((home / name for line in lines for name in APPENDED.findall(line) if name[0] != "/"), home)


def hand_over(folders: Mapping[str, str]) -> None:
    """Appends the logs in each folder of ours to those of the user's folder. The run's processes must have ended."""
    for ours, users in folders.items():
        try:
            _append_logs(Path(ours), Path(users))
        except OSError as error:
            log.warning("A hook's log could not be added to %s: %s", users, error)


def _append_logs(ours: Path, users: Path) -> None:
    inner = () if (ours / LOGS).is_symlink() else (ours / LOGS).rglob("*")
    written = (path for path in _logs_among([*ours.glob("*"), *inner], ours) if path.stat().st_size)
    room = MOST_BYTES
    for path in islice(written, MOST_LOGS):
        target = users / path.relative_to(ours)
        if not room or (os.path.lexists(target) and not _logs_among([real := target.resolve()], real.parent)):
            continue  # such as a link of the user's to a file that is no log
        target.parent.mkdir(parents=True, exist_ok=True)
        with path.open("rb") as new, target.open("ab") as kept:
            room -= kept.write(new.read(room))


def _logs_among(paths: Iterable[Path], folder: Path) -> list[Path]:
    """Leaves out any that is reached through a link, which could lead to a file that is no log."""
    named = (path for path in paths if path.suffix in SUFFIXES and path.name not in NO_LOGS)
    return [path for path in named if path.is_file() and path.resolve() == folder.resolve() / path.relative_to(folder)]
