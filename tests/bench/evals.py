"""How long `eval mine` takes, beside the bare time of the test commands that it runs, on all cores."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

TIMES = 2
SIZES = ((100, 12), (20_000, 12), (20_000, 60))  # files, and commits
GIT = "git -c user.name=B -c user.email=b@example.com -c gc.auto=0"
# Our own environment's plugins would make pytest several times slower, and so flatter the ratio.
TEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q {{files}}"
TEST_FILE = "def test_it():\n    import part{0}\n    assert part{0}.READY\n"


def mining_seconds(root, sizes=SIZES):
    """Gives the seconds that the commands take alone, and that mining takes, with the command's own start."""
    for files, commits in sizes:
        repo, home = root / f"repo{files}-{commits}", root / f"home{files}-{commits}"
        environment = {"HOME": str(root), "PATH": os.defpath, "MULTICA_LOCAL_HOME": str(home)}
        run = partial(subprocess.run, cwd=repo, env=environment, shell=True, capture_output=True)
        _make_history(repo, files, commits, run)
        home.mkdir()
        (home / "multica.toml").write_text(f'[projects.p]\npath = "{repo}"\n')
        # Each commit's own test fails twice before it and passes twice after it, and the older tests run twice.
        (repo / "unmet.py").write_text(TEST_FILE.format("_to_come"))
        lines = [
            TEST.format(files=names)
            for number in range(1, commits + 1)
            for names in ("unmet.py", f"test_{number}.py", " ".join(f"test_{older}.py" for older in range(number)))
        ] * TIMES
        began = time.perf_counter()
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(run, lines))
        bare = time.perf_counter() - began
        done = run(
            f"{sys.executable} -m multica_local eval mine {home}/s.toml --project p --test '{TEST}' --output json"
        )
        assert json.loads(done.stdout)["cases"] == commits, done.stderr
        yield f"{commits} commits mined, {files:,} files, s", [bare, time.perf_counter() - began - bare]


def _make_history(repo, files, commits, run):
    for number in range(files):
        (folder := repo / str(number // 100)).mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.txt").write_text(f"{number}\n" * 100)
    run("git init -q", check=True)
    for number in range(commits + 1):
        (repo / f"part{number}.py").write_text("READY = True\n")
        (repo / f"test_{number}.py").write_text(TEST_FILE.format(number))
        run(f"git add -A && {GIT} commit -qm 'Add part{number}'", check=True)
    run("git repack -adq", check=True)
