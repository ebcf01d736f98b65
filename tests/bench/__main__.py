"""`python -m tests.bench [PART]...` prints the figures of docs/performance.md. It needs Linux and the `bench` extra."""

import argparse
import compileall
import tempfile
from contextlib import ExitStack, contextmanager
from heapq import nlargest
from pathlib import Path
from statistics import median

import multica_local
from tests.bench import (
    binary,
    browser,
    compared_figures,
    evals,
    interfaces,
    large_review,
    merges,
    own_figures,
    sandbox,
    scenarios,
    snapshots,
    worktrees,
)
from tests.bench.growth import growth
from tests.bench.peers import Paperclip, Pueue
from tests.bench.seed_data import stock
from tests.bench.seeded_server import SeededServer
from tests.bench.subjects import Floor, Huey, Ours
from tests.packaging.artifacts import BINARY

ROUNDS = 5
SLOWEST = 3
COMPARED = {
    "Start to ready, ms": compared_figures.start_to_ready_ms,
    "Submit to process start, median ms": compared_figures.submit_to_start_ms,
    "Idle memory, MiB": compared_figures.idle_memory_mib,
    "Idle wake-ups a second": compared_figures.idle_wake_ups_a_second,
    "`status` command, median ms": compared_figures.status_command_ms,
    "Tasks a second": compared_figures.tasks_a_second,
}
ALONE = (
    *(
        own_figures.line_to_stream,
        own_figures.cancel_to_tool,
        own_figures.transcript,
        own_figures.long_queue,
        own_figures.cron,
        own_figures.watch,
        own_figures.watch_of_a_large_tree,
    ),
    *(
        snapshots.snapshots,
        worktrees.worktrees,
        worktrees.disk_for_follow_ups,
        snapshots.unignored_files,
        merges.merges,
        merges.merge_queue,
    ),
    browser.transcript,
    large_review.large_review,
)


@contextmanager
def running(kind, *args):
    """Its folder stays until the part ends: ext4 makes a folder slowly while it remembers thousands just removed."""
    with kind(Path(tempfile.mkdtemp(prefix="", dir=root)).resolve(), *args) as subject:
        yield subject


def table(headings, rows, ratios=lambda *_: (), title=""):
    print(f"\n| {title} | {' | '.join(headings)} |\n|---|{'--:|' * len(headings)}")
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
    programs = [Ours.program, BINARY] if BINARY.exists() else [Ours.program]
    with ExitStack() as stack:
        stocks = [stock(Path(root, str(size)), size, seed) for seed, size in enumerate(interfaces.SIZES, 7)]
        subjects = [
            stack.enter_context(running(SeededServer, each, program)) for program in programs for each in stocks
        ]
        timings = list(interfaces.timings(subjects))
    headings = ["Small, ms", "Large, ms", "Binary, small", "Binary, large"][: len(subjects)]
    groups = {name: [each for each in timings if each.interface == name] for name in interfaces.TIMES}
    medians = (
        (f"{name}: the median of {len(group)}", [*map(median, zip(*(each.figures for each in group), strict=True))])
        for name, group in groups.items()
    )
    runs = [each for each in timings if each.interface == interfaces.RUNS]
    table(headings, [*medians, *((each.label, each.figures) for each in runs)])
    slowest = [each for group in groups.values() for each in nlargest(SLOWEST, group, lambda each: each.figures[1])]
    parts = groups if options.every else {"The slowest": slowest}
    for title, shown in (parts | {"These miss a target": [each for each in timings if each.misses]}).items():
        rows = ((each.label, each.figures) for each in shown)
        table([*headings, *["Ratio", "Binary, ratio"][: len(programs)]], rows, interfaces.ratios, title)


def ten_times():
    with running(SeededServer, stock(Path(root, "stock"), interfaces.SIZES[0], 7)) as ours:
        table(["ms", "Ten times, ms", "Ratio"], growth(ours, BINARY if BINARY.exists() else None), interfaces.ratios)


def one_file():
    rows = ((label, values) for label, *values in binary.figures()) if BINARY.exists() else ()
    table(["The binary", "Bare PyInstaller", "Ratio"], rows, lambda ours, bare: [ours / bare])


def confined():
    table(["Bare", "Confined", "Added"], sandbox.added_ms(Path(root).resolve()), lambda bare, ours: [ours - bare])


def mining():
    table(
        ["Bare tests", "Mining", "Ratio"], evals.mining_seconds(Path(root).resolve()), lambda bare, ours: [ours / bare]
    )


PARTS = {
    "peers": peers,
    "alone": by_itself,
    "stored": stored,
    "growth": ten_times,
    "binary": one_file,
    "sandbox": confined,
    "mining": mining,
}
parser = argparse.ArgumentParser("python -m tests.bench", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"Any of {', '.join(PARTS)}. By default, all.")
parser.add_argument("--every", action="store_true", help="Show every page, route and command, and not the slowest.")
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"There is no part {unknown.pop()}. Use any of {', '.join(PARTS)}.")
compileall.compile_dir(multica_local.__path__[0], quiet=1)  # as an install would have
for part in options.parts or PARTS:
    with tempfile.TemporaryDirectory(prefix="bench-") as root:
        Path(root).chmod(0o711)  # Paperclip runs as another user
        PARTS[part]()
