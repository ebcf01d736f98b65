"""`gc`, and the disk use that `status` shows."""

import os
from pathlib import Path

from multica_local.config.home import Home
from multica_local.model.text import digest
from multica_local.store import disk_use
from multica_local.store.garbage import CLEARED
from tests.upkeep.test_storage_faults import complaint

MONTH = 31 * 86400


def plant(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "file").write_bytes(os.urandom(10_000))
    return folder


def test_old_transcripts_go_and_the_database_shrinks(server):
    server.configure(agents={"a": {"provider": "command", "command": ["seq", "-f", "%0200.0f", "20000"]}})
    (old,) = server.settled(server.create())
    server.suspend(MONTH)
    server.configure(agents={"a": {"provider": "command", "command": ["seq", "3"]}})
    server.settled(server.create())
    size, comments = disk_use.size_of(server.home.database, *server.home.journals), server.comments("MUL-1")
    planned = server.cli_json("gc", "--dry-run")
    assert (planned["transcripts"], planned["transcript_bytes"], len(server.messages("T-1"))) == (1, 4_000_000, 20000)
    assert server.cli_json("gc") == planned | {"dry_run": False}
    assert [message["content"] for message in server.messages("T-1")] == [CLEARED]
    assert (len(server.messages("T-2")), server.task("T-1"), server.comments("MUL-1")) == (3, old, comments)
    assert disk_use.size_of(server.home.database, *server.home.journals) < min(size - 4_000_000, 2_000_000)
    assert "Nothing is old enough" in server.cli("gc").stdout


def test_short_and_long_transcripts_are_all_counted_and_cleared(server):
    lengths = (1, 1500, 2000, 3, 4001, 2)
    for length in lengths:
        server.configure(agents={"a": {"provider": "command", "command": ["seq", "-f", "%010.0f", str(length)]}})
        server.settled(server.create())
    server.suspend(MONTH)
    cleared = server.cli_json("gc")
    assert (cleared["transcripts"], cleared["transcript_bytes"]) == (6, 10 * sum(lengths))
    assert [[row["content"] for row in server.messages(f"T-{n}")] for n in range(1, 7)] == [[CLEARED]] * 6


def test_kept_files_are_named_and_never_cleared(server):
    assert "kept" not in server.cli("gc").stdout
    folder = plant(server.home.kept / "MUL-1")
    assert f"{server.home.kept} has " in server.cli("gc", "--older-than", "0", "--deleted-diffs").stdout
    assert (server.cli_json("gc")["kept_file_bytes"] > 10_000, (folder / "file").exists()) == (True, True)


def test_leftovers_go_and_never_work_or_what_is_in_use(server, puppets, tmp_path):
    home, places = server.home, {}
    for issue in ("MUL-1", "MUL-2", "MUL-3"):
        server.create()
        run = puppets.next()
        run.say("Working.")
        places[issue] = [
            plant(home.cache / digest(str(run.cwd))),
            plant(home.tools / f"gemini/{issue}-a"),
            plant(run.cwd),
        ]
        if issue != "MUL-3":
            run.complete()
            server.ended(run.task)
    server.has_read(run)
    for issue in ("MUL-1", "MUL-3"):
        server.update(issue, status="done")
    outside = plant(tmp_path / "outside")
    (places["MUL-1"][1] / "login").symlink_to(outside)
    (home.cache / ("0" * 16)).symlink_to(outside)
    (home.tools / "linked").symlink_to(plant(tmp_path / "elsewhere/MUL-9-a").parent)
    others = [
        outside,
        tmp_path / "elsewhere/MUL-9-a",
        *map(plant, (home.cache / "mine", home.work / "A-1", home.backups)),
    ]
    (home.work / "A-2").mkdir()
    going = [*places["MUL-1"][:2], places["MUL-2"][0], home.work / "A-2", plant(home.backups / ".restoring-x")]

    assert [Path(row["path"]) for row in server.cli_json("gc", "--dry-run")["leftovers"]] == going[-2:]
    planned = server.cli_json("gc", "--older-than", "0", "--dry-run")
    assert ({Path(row["path"]) for row in planned["leftovers"]}, all(map(Path.exists, going))) == (set(going), True)
    assert "2 transcripts" in server.cli("gc", "--older-than", "0").stdout
    staying = {*others, *(path for paths in places.values() for path in paths)} - set(going)
    assert (any(map(Path.exists, going)), all((path / "file").exists() for path in staying)) == (False, True)
    assert server.messages("T-3")[0]["content"] == "Working."


def test_gc_needs_no_server_and_starts_no_task(process, puppets):
    assert process.cli("gc").returncode == 3
    process.up().create()
    puppets.next().say("Interrupted.")
    process.until(lambda: process.messages("T-1"))
    process.down()
    for wrong in ("old", "never"):
        assert "Write it like" in complaint(process.cli("gc", "--older-than", wrong))
    assert process.cli_json("gc", "--older-than", "0")["transcripts"] == 1
    assert [run["status"] for run in process.cli_json("export")["runs"]] == ["failed", "queued"]


def test_a_small_home_is_measured_at_once_and_a_large_one_meanwhile(tmp_path):
    home = Home(tmp_path / "home")
    plant(home.work)
    home.database.write_bytes(os.urandom(1 << 20))
    (home.work / "link").symlink_to(home.database)
    small = disk_use.DiskMeter(home).use()
    assert (small.database, 10_000 < small.files < 100_000, small.free > 0) == (1 << 20, True, True)

    for number in range(disk_use.FEW_FILES):
        plant(home.work / str(number))
    meter = disk_use.DiskMeter(home)
    meter.use()
    (counting := meter.counting).join()
    assert (meter.use().files > 10_000 * disk_use.FEW_FILES, meter.counting) == (True, counting)


def test_a_deleted_issues_run_can_be_undone_until_its_diffs_are_asked_to_go(server, repo):
    server.configure(agents={"a": {"provider": "command", "command": ["sh", "-c", "echo $MULTICA_ISSUE_ID >> notes"]}})
    for _ in range(3):
        server.settled(server.create(directory=repo))
        server.suspend(MONTH / 3)
    for issue in ("MUL-1", "MUL-3"):
        server.call("DELETE", f"issues/{issue}")
    assert "`--deleted-diffs` clears those too" in server.cli("gc", "--older-than", "0").stdout
    assert "+MUL-1" in server.cli("task", "diff", "T-1").stdout
    cleared = server.cli_json("gc", "--deleted-diffs")
    assert ([row["path"] for row in cleared["leftovers"]], cleared["kept_diff_bytes"]) == (
        [f"{server.home.diffs}/MUL-1"],
        0,
    )
    assert "were removed" in complaint(server.cli("task", "undo", "T-1"))
    server.cli_json("task", "undo", "T-3")
    assert ((repo / "notes").read_text(), "+MUL-2" in server.cli("task", "diff", "T-2").stdout) == (
        "MUL-1\nMUL-2\n",
        True,
    )
