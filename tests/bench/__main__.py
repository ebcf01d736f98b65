"""`python -m tests.bench [PART]...` prints the figures of docs/performance.md. It needs Linux and the `bench` extra."""

import compileall
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import multica_local
from tests.bench import alone, binary, browser, compared, interfaces, scenarios, snapshots
from tests.bench.interfaces import SIZES, Stocked
from tests.bench.peers import Paperclip, Pueue
from tests.bench.subjects import Floor, Huey, Ours
from tests.packaging.built import BINARY

ROUNDS = 3
COMPARED = {
    "Start to ready, ms": compared.start_to_ready_ms,
    "Submit to process start, median ms": compared.submit_to_start_ms,
    "Idle memory, MiB": compared.idle_memory_mib,
    "Idle wake-ups a second": compared.idle_wake_ups_a_second,
    "`status` command, median ms": compared.status_command_ms,
    "Tasks a second": compared.tasks_a_second,
}
ALONE = (
    *(alone.line_to_stream, alone.cancel_to_tool, alone.transcript, alone.long_queue, alone.cron, alone.watch),
    *(snapshots.snapshots, browser.transcript),
)


@contextmanager
def running(kind, *args):
    with tempfile.TemporaryDirectory(prefix="bench-") as folder, kind(Path(folder).resolve(), *args) as subject:
        yield subject


def table(headings, rows, ratios=lambda *_: ()):
    print(f"\n| | {' | '.join(headings)} |\n|---|{'--:|' * len(headings)}")
    for label, values in rows:
        cells = [*(f"{value:,.1f}" for value in values), *(f"{ratio:.2f}" for ratio in ratios(*values))]
        print(f"| {label} | {' | '.join(cells)} |", flush=True)


def peers():
    kinds = [Ours, Floor, Huey, *(peer for peer in (Pueue, Paperclip) if peer.program)]
    samples = {(label, kind): [] for label in COMPARED for kind in kinds}
    for turn in range(ROUNDS):  # in turns, so that a busy moment falls on all alike
        for kind in (kind for kind in kinds if not turn or kind is not Paperclip):
            with running(kind) as subject:
                for label, measure in COMPARED.items():
                    samples[label, kind].append(measure(subject))
    table(
        [*(kind.name for kind in kinds), *(f"÷ {kind.name}" for kind in kinds[1:])],
        ((label, [median(samples[label, kind]) for kind in kinds]) for label in COMPARED),
        lambda ours, *others: (ours / other if other else float("inf") for other in others),
    )


def by_itself():
    def rows():
        for measure in ALONE:
            with running(Ours) as ours:
                yield from measure(ours)
        yield from scenarios.scenarios()

    table(["multica-local"], ((label, [value]) for label, value in rows()))


def stored():
    with ExitStack() as stack:
        subjects = [stack.enter_context(running(Stocked, size, seed)) for seed, size in enumerate(SIZES, 7)]
        table(["Small, ms", "Large, ms", "Ratio"], interfaces.reads(subjects), lambda small, large: [large / small])
        headings = ["Small, ms", "Large, ms"]
        if BINARY.exists():
            headings += ["Binary, small", "Binary, large"]
            subjects += [subject.by_binary(BINARY) for subject in subjects]
        table(headings, interfaces.commands(subjects))
    with running(Stocked, 1, 1) as ours:
        table(["ms", "Ten times, ms", "Ratio"], interfaces.growth(ours), lambda small, large: [large / small])


def one_file():
    rows = ((label, values) for label, *values in binary.figures()) if BINARY.exists() else ()
    table(["The binary", "Bare PyInstaller", "Ratio"], rows, lambda ours, bare: [ours / bare])


PARTS = {"peers": peers, "alone": by_itself, "stored": stored, "binary": one_file}
compileall.compile_dir(multica_local.__path__[0], quiet=1)  # as an install would have
for part in sys.argv[1:] or PARTS:
    PARTS[part]()
