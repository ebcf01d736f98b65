"""The marks of the processes that are at work outside any run, such as `when` and `notify`."""

from multica_local.store.database import Database


def marks(db: Database) -> list[int]:
    return [row[0] for row in db.execute("SELECT mark FROM errands")]


def add(db: Database, mark: int) -> None:
    db.insert("errands", mark=mark)


def delete(db: Database, mark: int) -> None:
    db.execute("DELETE FROM errands WHERE mark = ?", (mark,))
