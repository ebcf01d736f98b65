"""What the sandbox adds to each command."""

import os
import subprocess
import time
from statistics import median

from multica_local.config.atomic_files import write_anew
from multica_local.config.home import Home
from multica_local.confinement.placeholders import with_placeholders
from multica_local.confinement.policy import Place, sandbox_for
from multica_local.process.spawn import UNCONFINED, Command, run_blocking

ROUNDS = 100
START = (
    "git init -q; git -c user.name=A -c user.email=a@b commit -qm 1 --allow-empty; git worktree add -qd ../home/work/1"
)


def added_ms(root):
    """Gives the median milliseconds of `true`, bare and then confined, in place and in a worktree."""
    for name in ("project", "user/.ssh", "user/.config/gh", "temp_dir"):
        (root / name).mkdir(parents=True)
    environment, home = {"HOME": str(root / "user"), "PATH": os.defpath}, Home(root / "home")
    subprocess.run(START, shell=True, cwd=root / "project", env=environment, check=True)
    for label, directory in (("in place", root / "project"), ("in a worktree", home.work / "1")):
        place = Place(home, home.config, str(directory), str(root / "temp_dir"), str(root / "project"))
        sandbox, _ = with_placeholders(sandbox_for(place, environment), place)
        write_anew(sandbox.folders, sandbox.files)
        command = Command(["true"], directory, environment)
        samples = [[_time(command, policy) for policy in (UNCONFINED, sandbox)] for _ in range(ROUNDS)]
        yield f"A command {label}, median ms", [median(column) for column in zip(*samples, strict=True)]


def _time(command, policy):
    began = time.perf_counter()
    finished = run_blocking(command, policy)
    assert finished.code == 0, finished.errors
    return (time.perf_counter() - began) * 1000
