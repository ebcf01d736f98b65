"""Where everything is stored. The CLI imports this, so it stays light."""

import fcntl
import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

HOME_VARIABLE = "MULTICA_LOCAL_HOME"
DEFAULT_HOME = "~/.multica-local"


class Address(NamedTuple):
    url: str
    pid: int


class Home:
    def __init__(self, root: str | Path) -> None:
        self.root = Path(os.path.realpath(os.path.expanduser(root)))
        self.config = self.root / "multica.toml"
        self.database = self.root / "multica.db"
        self.token = self.root / "token"
        self.server = self.root / "server.json"
        self.work = self.root / "work"
        self.cache = self.root / "cache"
        self.skills = self.root / "skills"
        self.tools = self.root / "tools"
        self.logs = self.root / "logs"
        self.log = self.logs / "server.log"
        self.last_config = self.root / "last-config"
        journals = (self.root / "multica.db-wal", self.root / "multica.db-shm")
        self.private_files = (self.token, self.config, self.database, *journals)
        self.own_files = (self.server, self.last_config, self.logs)

    def address(self) -> Address | None:
        """Of the server, once it is ready. A crashed one leaves its file, but not its lock on the folder."""
        try:
            if self.is_free():
                return None
            return Address(**json.loads(self.server.read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def is_free(self, wait: bool = False) -> bool:
        folder = os.open(self.root, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_SH | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            return False
        finally:
            os.close(folder)
        return True


def replace_file(path: Path, text: str) -> None:
    """A reader, or a power cut, finds the old content or the new, and never a part."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    mode = path.stat().st_mode if path.exists() else 0o600
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
        file.write(text.encode())
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def own_command() -> list[str]:
    """How to start this program again. `-P` keeps the working directory's modules out of it."""
    return [sys.executable] if getattr(sys, "frozen", False) else [sys.executable, "-P", "-m", "multica_local"]
