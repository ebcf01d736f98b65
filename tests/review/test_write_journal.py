"""The writer is killed before each of its changes to the disk in turn, and so is the rollback after it."""

import errno
import os
import random
import shutil
from itertools import count

import pytest

from multica_local.git.checkout_write import CheckoutWrite, Places, contents, folders_above
from multica_local.git.write_journal import FOLDER, FastForward
from tests.review.user_repo import files_in

PATHS = ("a", "a/b", "a/b/c", "d", "e/f", "e/g", "h/i/j")
CHANGES = ("rename", "replace", "link", "unlink", "mkdir", "rmdir")


class Killed(BaseException):
    pass


def survives(steps, action):
    """Runs the action, of which only so many changes reach the disk. Gives whether that was all of them."""
    taken = count()

    def counted(real):
        def change(*args, **kwargs):
            if next(taken) >= steps:
                raise Killed
            return real(*args, **kwargs)

        return change

    with pytest.MonkeyPatch.context() as patch:
        for name in CHANGES:
            patch.setattr(os, name, counted(getattr(os, name)))
        try:
            action()
        except Killed:
            return False
    return True


def fill(folder, seed):
    chance, made = random.Random(seed), set()
    for path in chance.sample(PATHS, 5):
        if not (folder / path).exists() and made.isdisjoint(folders_above([path])):
            made.add(path)
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            if chance.random() < 0.25:
                (folder / path).symlink_to(f"to {seed}")
            else:
                (folder / path).write_text(f"{path} of {seed}")
                (folder / path).chmod(chance.choice([0o600, 0o644, 0o755]))


def begun(folder, seed):
    """A write that is to replace all of one random tree with another."""
    shutil.rmtree(folder, ignore_errors=True)
    (top := folder / "top").mkdir(parents=True)
    fill(top, seed)
    old, before = {path: stamp for path, stamp in contents(top) if stamp != FOLDER}, state(top)
    write = CheckoutWrite.of(top, Places(folder / "writes", folder / "kept"), FastForward("MUL-1", "main", "", ""))
    write.begin()
    fill(write.files, -seed - 100)
    after = state(write.files)
    write.plan(old, folders_above(old), {})
    write.keep_replaced()
    return write, before, after


def state(top):
    return files_in(top), [path for path, _ in contents(top)]


def recover(folder):
    for journal in folder.glob("writes/*.json"):
        write = CheckoutWrite.interrupted(journal)
        write.roll_back()
        write.close(succeeded=False)


@pytest.fixture(params=["hard links", "none"])
def folder(request, tmp_path, monkeypatch):
    def refuse(*args, **kwargs):
        raise OSError(errno.EPERM, "Operation not permitted")

    if request.param == "none":
        monkeypatch.setattr(os, "link", refuse)
    return tmp_path / "case"


@pytest.mark.parametrize("seed", range(6))
def test_a_write_that_is_killed_at_any_step_is_rolled_back(folder, seed):
    chance = random.Random(seed)
    for steps in count():
        write, before, after = begun(folder, seed)
        if survives(steps, write.swap):
            break
        survives(chance.randrange(2 * steps + 8), lambda: recover(folder))
        recover(folder)
        assert state(write.top) == before and list(folder.glob("writes/*")) == []
    write.close(succeeded=True)
    assert steps > 5 and state(write.top) == after and files_in(write.kept) == before[0]


@pytest.mark.parametrize("seed", range(6))
def test_a_rollback_loses_neither_the_old_files_nor_those_written_since(folder, seed):
    chance = random.Random(seed)
    for steps in count():
        write, (before, _), _ = begun(folder, seed)
        finished = survives(steps, write.swap)
        shutil.rmtree(write.kept)  # as for a merge, which keeps nothing beforehand
        mine = {}
        for path in chance.sample(PATHS, 3):
            file = write.top / path
            if file.parent.is_dir() and not file.is_dir():
                if files_in(write.top).get(path) == before.get(path):
                    before.pop(path, None)  # the user replaces it themselves
                file.unlink(missing_ok=True)
                file.write_text("written in the meantime")
                mine[path] = files_in(write.top)[path]
        recover(folder)
        now, kept = files_in(write.top), files_in(write.kept)
        assert now.items() >= mine.items() and now.keys() <= before.keys() | mine.keys()
        assert all(file in (now.get(path), kept.get(path)) for path, file in before.items())
        if finished:
            break
