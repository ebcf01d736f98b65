"""How soon a merge with no check to run answers, beside `git merge` of a like commit in the same repository."""

import subprocess
import time
from functools import partial
from statistics import median

from tests.bench.snapshots import idle, repository, timed

ROUNDS = 5
GIT = "git -c user.name=B -c user.email=b@example.com -c gc.auto=0"


def merges(ours, files=20_000):
    """Takes the running server, and yields labelled values. Both are fast-forwards, which git does fastest."""
    ours.configure(job=ours.job, writer=["sh", "-c", "sleep 1.1; echo $$ >>1/100.txt"])
    path = repository(ours, "merged", files)
    sh = partial(subprocess.run, shell=True, cwd=path, env=ours.environ, check=True)
    sh(f"git add -A && {GIT} commit -qm Clean")
    answers, bare = [], []
    for _ in range(ROUNDS):  # in turns, so that a busy moment falls on both alike
        issue = ours.submit("writer", directory=str(path), mode="worktree")
        while ours.call("GET", f"/api/issues/{issue}")["status"] != "in_review":
            time.sleep(0.1)
        idle(ours)
        answers.append(timed(partial(ours.call, "POST", f"/api/issues/{issue}/merge", {"squash": False})))
        sh(f"git switch -qC side && echo more >>3/300.txt && {GIT} commit -qm Side 3/300.txt && git switch -q -")
        while ours.call("GET", "/api/worktrees"):
            time.sleep(0.1)
        bare.append(timed(partial(sh, f"exec {GIT} merge -q side")))
    yield f"A merge answers, {files:,} files, median ms", median(answers) * 1000
    yield "  `git merge` there, median ms", median(bare) * 1000
    yield "  ÷ `git merge`", median(answers) / median(bare)
