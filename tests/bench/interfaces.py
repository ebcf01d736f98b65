"""Times every page, route and command, on a small database and on one a hundred times its size."""

from statistics import median
from typing import NamedTuple

from tests.bench import timed_calls
from tests.bench.own_figures import line_to_stream
from tests.bench.seeded_server import REQUEST, SeededServer

SIZES = (100, 10_000)
MOST_MS, MOST_RATIO = 50, 2
SLOW_MS = 2000  # for one turn of all the subjects
PAGES, READS, WRITES, COMMANDS, RUNS = "Pages", "Routes that read", "Routes that write", "Commands", "Runs"
TIMES = {PAGES: 15, READS: 15, WRITES: 3, COMMANDS: 3}


class Timing(NamedTuple):
    interface: str
    label: str
    figures: list[float]  # small and large, from the package and then from the binary

    @property
    def misses(self):
        """Writes and commands have no target."""
        has_target = self.interface in (PAGES, READS, RUNS)
        return has_target and (max(self.figures) >= MOST_MS or max(ratios(*self.figures)) > MOST_RATIO)


def ratios(*figures):
    return [large / small for small, large in zip(figures[::2], figures[1::2], strict=True)]


def interface_of(line):
    if not REQUEST.fullmatch(line):
        return COMMANDS
    return READS if line.startswith("GET /api/") else PAGES if line.startswith("GET") else WRITES


def in_turns(subjects, measure, times=15):
    """So that a busy moment falls on all alike. What is slow gets one turn."""
    turns = [[*map(measure, subjects)]]
    if sum(turns[0]) < SLOW_MS:
        turns += ([*map(measure, subjects)] for _ in range(times - 1))
    return [median(samples) for samples in zip(*turns, strict=True)]


def timings(subjects, most_times=15):
    def timed(line, times, settles):
        def measure(subject):
            took = subject.line_ms(line)
            if settles:
                subject.settle()
            return took

        interface, request = interface_of(line), REQUEST.fullmatch(line)
        label = f"{request[1]} {request[2]}".removeprefix("GET ") if request else line
        return Timing(interface, f"`{label}`", in_turns(subjects, measure, min(times, TIMES[interface])))

    for line in timed_calls.lines(timed_calls.STORED):
        yield timed(line, most_times, settles=False)
    yield Timing(RUNS, "Submit to process start", in_turns(subjects, SeededServer.claim_ms, most_times))
    yield Timing(RUNS, "A tool's line to the event stream", [next(line_to_stream(each))[1] for each in subjects])
    for line in timed_calls.lines(timed_calls.LIVE):
        yield timed(line, most_times, settles=interface_of(line) in (WRITES, COMMANDS))
    for line in timed_calls.lines(timed_calls.ONCE):
        yield timed(line, 1, settles=False)
