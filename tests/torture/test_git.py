"""Git on a full disk, and what it leaves in a crash."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from multica_local.git.index import replace_index
from tests.upkeep.conftest import small_disk  # noqa: F401

AGENT = '[agents.a]\nprovider = "command"\ncommand = ["touch", "new"]'


@pytest.fixture
def before_git(tmp_path, repo, environ):
    """Sets a line of shell that runs before each git."""
    script = "git config user.name T; git config user.email t@example.com; git commit -qm First --allow-empty"
    subprocess.run(["sh", "-c", script], cwd=repo, env=environ, check=True)

    def set_line(line):
        (program := tmp_path / "bin/git").unlink()
        program.write_text(f'#!/bin/sh\n{line}\nexec {shutil.which("git")} "$@"\n')
        program.chmod(0o755)

    return set_line


def test_each_index_of_ours_is_in_the_folder_that_a_start_empties(server, repo, tmp_path, before_git):
    before_git(f'echo "$GIT_INDEX_FILE" >> {tmp_path}/indexes')
    server.home.config.write_text(AGENT)
    server.create(directory=repo, mode="worktree")
    assert server.ended("T-1")["status"] == "completed"
    assert {Path(index).parents[1] for index in (tmp_path / "indexes").read_text().split()} == {
        server.home.root / "snapshots"
    }


def test_a_full_disk_that_silences_git_is_named(small_disk, repo, before_git, tmp_path):  # noqa: F811
    disk = small_disk.home.root.parent
    before_git(f'[ "$1" = worktree ] && {{ cat /dev/zero > {disk}/filler 2>&-; echo No room >&2; exit 128; }}')
    small_disk.environ["TMPDIR"] = str(disk)
    small_disk.home = type(small_disk.home)(tmp_path / "roomy")
    small_disk.home.root.mkdir()
    small_disk.home.config.write_text(AGENT)
    small_disk.up().create(directory=repo, mode="worktree")
    assert "The disk is full" in small_disk.ended("T-1")["error"]


def test_no_lock_stands_while_a_worktrees_index_is_copied_and_one_of_gits_is_obeyed(tmp_path):
    """A crash or a full disk at that point would leave the lock, and the user's git would refuse to work there."""
    source, index, lock = tmp_path / "source", tmp_path / "index", tmp_path / "index.lock"
    os.mkfifo(source)
    with ThreadPoolExecutor() as pool:
        pool.submit(replace_index, source, index)
        with source.open("wb") as pipe:
            pipe.write(content := bytes(1 << 20))  # more than a pipe holds, so the copy has begun
            assert not lock.exists()
    assert index.read_bytes() == content
    lock.touch()
    with pytest.raises(FileExistsError):
        replace_index(lock, index)
    assert (index.read_bytes(), lock.exists()) == (content, True)
