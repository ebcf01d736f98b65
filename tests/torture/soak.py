"""python -m tests.torture.soak --tasks 20000"""

import argparse
import json
import signal
import sys
import time
from contextlib import ExitStack
from random import Random

import psutil

from tests.torture.environment import TortureEnvironment, enter
from tests.torture.faults import stalled_readers

SAMPLES = 20
BATCH = 50
WARM_AFTER = 5  # samples, by which caches have filled
ALLOWANCE = {"memory_mib": 4, "descriptors": 0, "threads": 4, "temporary_files": 0, "processes": 0}
LOG_MIB = 16
WORK = 'cat >/dev/null; echo litter >"$TMPDIR/file"; seq 5; echo $MULTICA_TASK_ID >work.txt'
SCRIPTS = {"plain": WORK, "failing": f"{WORK}; echo no >&2; exit 1", "straying": f"{WORK}; setsid sleep 1000 &"}


def soak(torture_env, tasks):
    agents = {name: {"provider": "command", "command": ["sh", "-c", script]} for name, script in SCRIPTS.items()}
    torture_env.configure(agents=agents, inbox={"notify": "cat"})
    folders = [torture_env.places / str(number) for number in range(8)]
    for folder in folders:
        folder.mkdir()
    repository, rng, made = torture_env.repository("repository"), Random(1), 0
    torture_env.launch()
    assert torture_env.comes_up()
    with ExitStack() as stack:
        stack.enter_context(stalled_readers(torture_env, rng))
        for sample in range(1, SAMPLES + 1):
            while made < tasks * sample // SAMPLES:
                for _ in range(BATCH - 2):
                    agent = rng.choices(list(SCRIPTS), [18, 1, 1])[0]
                    issue = torture_env.create(agent, directory=rng.choice([*folders, None]))
                torture_env.create("plain", directory=repository)
                torture_env.settled(issue)
                torture_env.comment(issue)
                torture_env.until(lambda: not any(torture_env.get("status")["tasks"].values()))
                made += BATCH
            yield measure(torture_env)


def measure(torture_env):
    """At rest. The least of a few looks, since a `notify` or a closed connection may take a moment to go."""
    server, looks = psutil.Process(torture_env.process.pid), []
    while len(looks) < 5 or (torture_env.others() and len(looks) < 100):
        time.sleep(0.05)
        looks.append(
            {
                "memory_mib": round(server.memory_info().rss / 2**20, 1),
                "descriptors": server.num_fds(),
                "threads": server.num_threads(),
                "temporary_files": len(torture_env.temporary_files()),
                "processes": len(torture_env.others()),
                "log_mib": round(torture_env.home.journals[0].stat().st_size / 2**20, 1),
            }
        )
    least = {name: min(look[name] for look in looks) for name in looks[0]}
    return {"tasks": torture_env.get("tasks?limit=1")["total"], **least}


def growth(samples):
    """What did not stay flat."""
    early, late = samples[:WARM_AFTER], samples[-WARM_AFTER:]
    for name, allowance in ALLOWANCE.items():
        before, after = max(sample[name] for sample in early), min(sample[name] for sample in late)
        if after > before + allowance:
            yield f"{name} grew from {before} to {after}"
    if (largest := max(sample["log_mib"] for sample in samples)) > LOG_MIB:
        yield f"the write-ahead log reached {largest} MiB"


def main():
    parser = argparse.ArgumentParser(description="Runs many tasks on one server, which must not grow.")
    parser.add_argument("--tasks", type=int, default=20_000)
    tasks = parser.parse_args().tasks
    root = enter("tests.torture.soak", disk_mib=64 + tasks // 25)
    torture_env, samples = TortureEnvironment(root, root), []
    for sample in soak(torture_env, tasks):
        samples.append(sample)
        print(json.dumps(sample), flush=True)
    assert torture_env.end(signal.SIGTERM) == 0
    assert "Traceback" not in (log := (root / "server.log").read_text()), log
    sys.exit("\n".join(growth(samples)) or 0)


if __name__ == "__main__":
    main()
