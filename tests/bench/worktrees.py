"""What a worktree costs, beside the bare commands that do the same. The two take turns."""

import subprocess
import time
from statistics import median

from multica_local.store.disk_use import size_of
from tests.bench.snapshots import idle, repository, timed

ROUNDS = 5
COMMIT = "git add -A && git -c gc.auto=0 -c user.name=B -c user.email=b@example.com commit -qm Work"
EDIT = "sleep 1.1; echo more >>0/1.txt; echo new >added"


def worktrees(ours, files=20_000, copied=30_000):
    """Takes the running server, and yields labelled values."""

    def sh(line, folder):
        return timed(lambda: subprocess.run(line, shell=True, cwd=folder, env=ours.environ, check=True))

    def start_seconds(assignee, **place):
        began = time.time()
        issue = ours.submit(assignee, mode="worktree", **place)
        return issue, ours.next_stamp() - began

    large, small = repository(ours, "large", files), repository(ours, "small", 100)
    (small / ".git/info/exclude").write_text("modules\n")
    for number in range(copied):
        (small / f"modules/{number // 10}").mkdir(parents=True, exist_ok=True)
        (small / f"modules/{number // 10}/{number}.js").write_text("x" * 2000)
    stamp = ours.job[-1]
    projects = {"bare": {"path": str(small)}, "copying": {"path": str(small), "copy": ["modules"]}}
    ours.configure({"projects": projects}, job=ours.job, editor=["sh", "-c", f"{stamp}; {EDIT}; {stamp}"])
    starts, ends, copies = [], [], []
    for number in range(ROUNDS):
        bare = ours.folder / f"bare-{number}"
        adding = sh(f"git worktree add -q {bare}", large)
        sh(EDIT, bare)
        committing = sh(COMMIT, bare)
        issue, starting = start_seconds("editor", directory=str(large))
        ended = ours.next_stamp()
        while ours.call("GET", f"/api/issues/{issue}")["status"] != "in_review":
            time.sleep(0.01)
        starts.append((starting, adding))
        ends.append((time.time() - ended, committing))
        waits = {}
        for project in projects:
            waits[project] = start_seconds("job", project=project)[1]
            idle(ours)
        copies.append((waits["copying"] - waits["bare"], sh(f"cp -a modules {bare}/", small)))
    for label, command, samples in (
        (f"A new worktree issue to its agent's start, {files:,} files", "git worktree add", starts),
        ("The agent's end to ready for review", "git add -A && git commit", ends),
        (f"`copy` of {copied:,} files", "cp -a", copies),
    ):
        yield f"{label}, median ms", median(own for own, _ in samples) * 1000
        yield f"  ÷ `{command}`", median(own / theirs for own, theirs in samples)


def disk_for_follow_ups(ours, follow_ups=10):
    """Gives what the home keeps of a run that writes a 20 MB file, and of runs that each add a line to it."""
    script = "if [ -e data ]; then echo $MULTICA_TASK_ID >>data; else head -c 15000000 /dev/urandom | base64 >data; fi"
    ours.configure(job=ours.job, writer=["sh", "-c", f"{script}; {ours.job[-1]}"])
    path, before = repository(ours, "growing", 100), size_of(ours.home)
    issue = ours.submit("writer", directory=str(path))
    for number in range(follow_ups + 1):
        if number:
            ours.call("POST", f"/api/issues/{issue}/comments", {"content": "One more line."})
        ours.next_stamp()
        idle(ours)
    yield f"Disk for a 20 MB file and {follow_ups} one-line follow-ups, MiB", (size_of(ours.home) - before) / 2**20
