"""The logs that the user's hooks keep, most of them in a tool's folder such as `~/.claude`."""

import logging
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

LOGS = "logs"  # the folder for them, in the tool's
SUFFIXES = (".log", ".jsonl", ".txt", ".csv")
NO_LOGS = ("history.jsonl", "session_index.jsonl", "requirements.txt")  # a program reads these back
APPENDED = re.compile(r"""(?:>>|\btee\s+-a)\s*"?(?:~|\$HOME|\$\{HOME})"?/([\w./-]+)""")
log = logging.getLogger(__name__)


def existing_logs(folder: Path) -> list[Path]:
    """Finds the logs at the top of the folder, and beside the hooks' scripts."""
    return _logs_among([*folder.glob("*"), *folder.glob("hooks/*")], folder)


def named_logs(lines: Iterable[str], home: Path) -> list[Path]:
    """Finds the logs in the user's home to which these shell lines append."""
    return _logs_among((home / name for line in lines for name in APPENDED.findall(line) if name[0] != "/"), home)


def hand_over(folders: Mapping[str, str]) -> None:
    """Appends the logs in each folder of ours to those of the user's folder. The run's processes must have ended."""
    for ours, users in folders.items():
        try:
            inner = () if Path(ours, LOGS).is_symlink() else Path(ours, LOGS).rglob("*")
            for path in _logs_among([*Path(ours).glob("*"), *inner], Path(ours)):
                if path.stat().st_size:
                    (target := users / path.relative_to(ours)).parent.mkdir(parents=True, exist_ok=True)
                    with path.open("rb") as written, target.open("ab") as kept:
                        shutil.copyfileobj(written, kept)
        except OSError as error:
            log.warning("A hook's log could not be added to %s: %s", users, error)


def _logs_among(paths: Iterable[Path], folder: Path) -> list[Path]:
    """Leaves out any that is reached through a link, which could lead to a file that is no log."""
    named = (path for path in paths if path.suffix in SUFFIXES and path.name not in NO_LOGS)
    return [path for path in named if path.is_file() and path.resolve() == folder.resolve() / path.relative_to(folder)]
