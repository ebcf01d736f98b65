"""What snapshots and diffs keep on the disk, and for how long."""

import os
import random

import pytest

from tests.review.user_repo import files_in


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("restart", [False, True])
def test_a_snapshot_is_kept_until_its_diff_is_stored(user_repo, restart):
    server = user_repo.server
    user_repo.sh("echo only copy >notes")
    before = files_in(user_repo.repo)
    server.home.diffs.write_text("in the way")
    assert user_repo.run("echo overwritten >notes")["diffstat"] is None
    if restart:
        server.down()
        server.up()
    assert "The snapshot is kept" in server.get("tasks/T-1/diff")["note"]
    assert "The snapshot is kept" in user_repo.refused("tasks/T-1/undo")
    assert "The snapshot is kept" in server.get("issues/MUL-1/diff")["note"]
    user_repo.sh("echo mine >later")
    server.home.diffs.unlink()
    assert user_repo.marked("T-1", "after_heartbeat") == ["later"]
    server.post("tasks/T-1/undo")
    assert files_in(user_repo.repo).items() > before.items()
    assert list(server.home.snapshots.iterdir()) == []


@pytest.mark.parametrize("edited", ["large", "b"])
def test_follow_ups_do_not_store_a_large_file_again(user_repo, edited):
    (user_repo.folder / "large").write_bytes(random.Random(1).randbytes(2 << 20))
    user_repo.run("mv ../large .")
    for number in range(3):
        user_repo.server.comment("MUL-1")
        user_repo.play(f"echo {number} >>{edited}")
    assert size_of(user_repo.server.home.diffs) + size_of(user_repo.server.home.snapshots) < 2.3 * 2**20
    for number in (4, 3, 2):
        user_repo.server.post(f"tasks/T-{number}/undo")
    assert (user_repo.repo / "large").read_bytes() == random.Random(1).randbytes(2 << 20)


def test_a_second_run_reuses_the_copies_of_unchanged_files_and_sees_every_change(user_repo):
    def copies():
        found = user_repo.server.home.snapshots.glob("*/objects/??/*")
        return {path.name: path.stat().st_mtime_ns for path in found if path.stat().st_size > 1 << 20}

    (user_repo.repo / "data").write_bytes(random.Random(1).randbytes(2 << 20))
    user_repo.sh("echo one >small; sleep 0.1")
    user_repo.run(":")
    first, times = copies(), (user_repo.repo / "small").stat()
    user_repo.sh("echo two >small")
    os.utime(user_repo.repo / "small", ns=(times.st_atime_ns, times.st_mtime_ns))
    before = files_in(user_repo.repo)
    run = user_repo.puppets.next(user_repo.create())
    assert copies() == first != {}
    user_repo.sh("rm data small")
    run.complete()
    user_repo.server.ended("T-2")
    user_repo.server.post("tasks/T-2/undo")
    assert files_in(user_repo.repo) == before
