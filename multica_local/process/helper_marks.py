"""The marks of the processes that are at work outside any run, such as `when` and `notify`.

Each is an empty file beside the database, so that an errand needs no write to one that may be locked.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from multica_local.config.home import ERRANDS

MARK = "[23]" + "[0-9a-f]" * 15  # nothing else, since a process that carries one is ended


def marks(database: Path) -> list[int]:
    return [int(path.name, 16) for path in (database.parent / ERRANDS).glob(MARK)]


def add(database: Path, mark: int) -> None:
    _file(database, mark).parent.mkdir(exist_ok=True)
    _file(database, mark).touch()


def delete(database: Path, mark: int) -> None:
    with suppress(OSError):
        _file(database, mark).unlink()


@contextmanager
def noted(database: Path, mark: int) -> Iterator[None]:
    with suppress(OSError):  # a full disk must not refuse a diff, or `doctor`
        add(database, mark)
    try:
        yield
    finally:
        delete(database, mark)


def _file(database: Path, mark: int) -> Path:
    return database.parent / ERRANDS / f"{mark:x}"
