"""python -m tests.torture.soak --tasks 20000"""

import argparse
import json
import signal
import sys
import time
from contextlib import ExitStack
from random import Random

import psutil

from tests.torture.environment import World, enter
from tests.torture.faults import stalled_readers

SAMPLES = 20
BATCH = 50
WARM_AFTER = 5  # samples, by which caches have filled
ALLOWANCE = {"memory_mib": 4, "descriptors": 0, "threads": 4, "temporary_files": 0, "processes": 0}
LOG_MIB = 16
WORK = 'cat >/dev/null; echo litter >"$TMPDIR/file"; seq 5; echo $MULTICA_TASK_ID >work.txt'
SCRIPTS = {"plain": WORK, "failing": f"{WORK}; echo no >&2; exit 1", "straying": f"{WORK}; setsid sleep 1000 &"}


def soak(world, tasks):
    agents = {name: {"provider": "command", "command": ["sh", "-c", script]} for name, script in SCRIPTS.items()}
    world.configure(agents=agents, inbox={"notify": "cat"})
    folders = [world.places / str(number) for number in range(8)]
    for folder in folders:
        folder.mkdir()
    repository, rng, made = world.repository("repository"), Random(1), 0
    world.launch()
    assert world.comes_up()
    with ExitStack() as stack:
        stack.enter_context(stalled_readers(world, rng))
        for sample in range(1, SAMPLES + 1):
            while made < tasks * sample // SAMPLES:
                for _ in range(BATCH - 2):
                    agent = rng.choices(list(SCRIPTS), [18, 1, 1])[0]
                    issue = world.create(agent, directory=rng.choice([*folders, None]))
                world.create("plain", directory=repository)
                world.settled(issue)
                world.comment(issue)
                world.until(lambda: not any(world.get("status")["tasks"].values()))
                made += BATCH
            yield measure(world)


def measure(world):
    """At rest. The least of a few looks, since a `notify` or a closed connection may take a moment to go."""
    server, looks = psutil.Process(world.process.pid), []
    while len(looks) < 5 or (world.others() and len(looks) < 100):
        time.sleep(0.05)
        looks.append(
            {
                "memory_mib": round(server.memory_info().rss / 2**20, 1),
                "descriptors": server.num_fds(),
                "threads": server.num_threads(),
                "temporary_files": len(list(world.temporary.iterdir())),
                "processes": len(world.others()),
                "log_mib": round(world.home.journals[0].stat().st_size / 2**20, 1),
            }
        )
    least = {name: min(look[name] for look in looks) for name in looks[0]}
    return {"tasks": world.get("tasks?limit=1")["total"], **least}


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
    world, samples = World(root, root), []
    for sample in soak(world, tasks):
        samples.append(sample)
        print(json.dumps(sample), flush=True)
    assert world.end(signal.SIGTERM) == 0
    assert "Traceback" not in (log := (root / "server.log").read_text()), log
    sys.exit("\n".join(growth(samples)) or 0)


if __name__ == "__main__":
    main()
