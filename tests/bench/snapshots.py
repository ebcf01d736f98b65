"""What the snapshot before a run costs. It is the time from submit to start, less that outside a repository."""

import os
import subprocess
import time
from statistics import median

ROUNDS = 9


def repository(ours, name, files):
    path = ours.folder / name
    for number in range(files):
        (path / str(number // 100)).mkdir(parents=True, exist_ok=True)
        (path / f"{number // 100}/{number}.txt").write_text(f"{number}\n")
    time.sleep(1.1)  # or git would read each file again, as too new to judge by its time
    line = "git init -q && git add -A && git -c gc.auto=0 -c user.name=B -c user.email=b@example.com commit -qm Start"
    subprocess.run(
        f"{line} && echo edited >>0/0.txt && echo new >new", shell=True, cwd=path, env=ours.environ, check=True
    )
    return path


def idle(ours):
    while ours.ask_status()["holders"]:
        time.sleep(0.01)


def start_seconds(ours, directory=None):
    began = time.time()
    ours.submit(directory=directory and str(directory))
    return ours.next_stamp() - began


def timed(step):
    began = time.perf_counter()
    step()
    return time.perf_counter() - began


def snapshots(ours, files=50_000):
    """Takes the running server, and yields labelled values."""
    ours.configure(job=ours.job, quiet=["true"])
    plain, small, large = ours.folder / "plain", repository(ours, "small", 100), repository(ours, "large", files)
    plain.mkdir()
    starts, statuses, requests, others = {plain: [], small: [], large: []}, [], [], []
    for _ in range(ROUNDS):  # in turns, so that a busy moment falls on all alike
        for directory, samples in starts.items():
            samples.append(start_seconds(ours, directory))
            idle(ours)
        statuses.append(timed(lambda: subprocess.check_output(["git", "status"], cwd=large, env=ours.environ)))
        ours.submit("quiet", directory=str(large))
        requests.append(timed(ours.ask_status))
        others.append(start_seconds(ours))
        idle(ours)
    cost = {directory: median(samples) - median(starts[plain]) for directory, samples in starts.items()}
    yield f"The snapshot before a run, {files:,} files, median ms", cost[large] * 1000
    yield "  `git status` there, median ms", median(statuses) * 1000
    yield "  ÷ `git status`", cost[large] / median(statuses)
    yield "  the first one ÷ `git status`", (starts[large][0] - median(starts[plain])) / median(statuses)
    yield "  a request meanwhile, median ms", median(requests) * 1000
    yield "  another task's submit to start meanwhile, median ms", median(others) * 1000
    yield "The snapshot before a run, 100 files, median ms", cost[small] * 1000


def unignored_files(ours, files=300):
    """Times second runs in a repository with 300 MB of unignored files, and in one without."""
    ours.configure(job=ours.job)
    bare, heavy = repository(ours, "bare", 1000), repository(ours, "heavy", 1000)
    for number in range(files):
        (heavy / f"{number}.data").write_bytes(os.urandom(300_000_000 // files))
    time.sleep(0.1)  # or the last would be too new to judge by its time
    starts = {bare: [], heavy: []}
    for _ in range(ROUNDS + 1):
        for directory, samples in starts.items():
            samples.append(start_seconds(ours, directory))
            idle(ours)
    ratio = median(starts[heavy][1:]) / median(starts[bare][1:])
    yield "A later run's start beside 300 MB of unignored files ÷ without them", ratio
