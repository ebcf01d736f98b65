"""Tries one limit under the caps: `python -m tests.input.limits NAME FOLDER`."""

import os
import resource
import sys
from pathlib import Path

from multica_local.testing.clock import moved_clock
from tests.input.limits import TRIALS
from tests.input.limits.harness import LimitServer

MEMORY, CPU_SECONDS = 1 << 30, 60

if sys.platform == "linux":  # macOS has no cap on memory
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
trial = TRIALS[sys.argv[1]]
for size, fits in ((trial.limit - trial.slack, True), (trial.limit + (trial.slack or 1), False)):
    folder = Path(sys.argv[2], str(size))
    folder.mkdir()
    with moved_clock() as clock:
        server = LimitServer(folder, dict(os.environ), clock)
        try:
            assert trial.fits(server, size) is fits, f"{size:,} {'does not fit' if fits else 'fits'}"
        finally:
            if server.running:
                server.down()
