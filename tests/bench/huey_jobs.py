"""huey on SQLite, with its default settings. The database is in the working directory."""

import subprocess

from huey import SqliteHuey

huey = SqliteHuey(filename="huey.db")


@huey.task(name="spawn")
def spawn(argv):
    subprocess.run(argv, stdin=subprocess.DEVNULL, check=True)
