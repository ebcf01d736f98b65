"""The user's git objects, beside confined work in a worktree, which must be able to write where the loose ones are."""

import os
import threading

import pytest

from multica_local.workspaces.file_events import open_watcher
from multica_local.workspaces.loose_objects import MOST_PACKS
from tests.confinement.world import shell_agent


def wait_until_packed(world, commit):
    with open_watcher([str(world.project / ".git/objects/pack")]) as watcher:
        while commit not in world.attempt("for it in .git/objects/pack/*.idx; do git show-index <$it; done").stdout:
            watcher.watch(1, 20, 30_000, threading.Event())


@pytest.mark.parametrize("work", ["run", "check"])
def test_commits_that_the_user_makes_meanwhile_outlast_a_deletion_and_leave_few_packs(world, work):
    os.mkfifo(ready := world.outside / "ready")
    os.mkfifo(go := world.outside / "go")
    line = f"touch started; cat {ready} {go}; rm -rf $HOME/project/.git/objects/?? || true"
    check = {"check": f"test -e started || {{ {line}; }}"} if work == "check" else {}
    server = world.up({"a": shell_agent("touch new" if check else line)}, **check)
    task = server.tasks(server.create(project="p", mode="worktree"))[0]["id"]
    world.sh(f"echo >{ready}")
    for number in range(MOST_PACKS + 3 if work == "run" else 1):
        commit = world.sh(f"echo {number} >>notes.txt; git commit -qam {number}; git rev-parse HEAD")
        wait_until_packed(world, commit)
        world.sh("git prune-packed" if number == 1 else "true")  # so some are in our packs alone
    world.sh(f"echo >{go}")
    server.ended(task)
    assert not (world.project / ".git/objects" / commit[:2] / commit[2:]).exists()
    world.sh("git fsck --full; git log -p main")
    assert len([*(world.project / ".git/objects/pack").glob("loose-*.pack")]) <= MOST_PACKS
    assert not [*(world.project / ".git/objects/pack").glob("tmp*")]
