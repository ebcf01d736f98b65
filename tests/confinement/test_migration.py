"""What a confined run of 0.1.0 left is still known to be confined work."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from multica_local.store import confined_work, tasks
from multica_local.store.database import Database
from tests.upkeep.make_format import FORMATS


@pytest.mark.parametrize("confined", [True, False])
def test_the_migration_goes_by_the_permissions_of_each_launch(tmp_path, confined):
    path = tmp_path / "multica.db"
    shutil.copy(FORMATS / "0.1.0.db", path)  # all its runs had `full`
    with closing(sqlite3.connect(path)) as old, old:
        default = "UPDATE launches SET settings = json_remove(settings, '$.agent.permissions') WHERE task_id = 1 AND ?"
        old.execute(default, [confined])
    with closing(Database(path)) as db:
        task = tasks.get(db, 1)
        assert confined_work.is_in(db, task.workspace_id) is confined
        assert confined_work.folders(db) == ([task.work_dir] if confined else [])
