"""`python -m tests.bench` prints the figures of docs/performance.md. It needs Linux and the `bench` extra."""

import compileall
import tempfile
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import multica_local
from tests.bench import alone, compared
from tests.bench.subjects import Floor, Huey, Ours

ROUNDS = 3
COMPARED = {
    "Start to ready, ms": compared.start_to_ready_ms,
    "Submit to process start, median ms": compared.submit_to_start_ms,
    "Idle memory, MiB": compared.idle_memory_mib,
    "Tasks a second": compared.tasks_a_second,
    "Idle wake-ups a second": compared.idle_wake_ups_a_second,
    "`status` command, median ms": compared.status_command_ms,
}
ALONE = (alone.line_to_stream, alone.cancel_to_tool, alone.transcript, alone.long_queue, alone.cron, alone.watch)


@contextmanager
def running(kind):
    with tempfile.TemporaryDirectory(prefix="bench-") as folder, kind(Path(folder).resolve()) as subject:
        yield subject


def main():
    compileall.compile_dir(multica_local.__path__[0], quiet=1)  # as an install would have
    samples = {}
    for _ in range(ROUNDS):  # in turns, so that a busy moment falls on all alike
        for kind in (Ours, Floor, Huey):
            with running(kind) as subject:
                for label, measure in COMPARED.items():
                    samples.setdefault((label, kind), []).append(measure(subject))
    print("| | multica-local | Floor | huey | ÷ floor | ÷ huey |\n|---|--:|--:|--:|--:|--:|")
    for label in COMPARED:
        ours, floor, huey = (median(samples[label, kind]) for kind in (Ours, Floor, Huey))
        ratios = " | ".join(f"{ours / other:.2f}" if other else "-" for other in (floor, huey))
        print(f"| {label} | {ours:,.1f} | {floor:,.1f} | {huey:,.1f} | {ratios} |")
    print("\n| | multica-local |\n|---|--:|")
    for measure in ALONE:
        with running(Ours) as ours:
            for label, value in measure(ours):
                print(f"| {label} | {value:,.1f} |", flush=True)


main()
