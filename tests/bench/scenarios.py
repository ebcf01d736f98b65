"""How long scenarios take, as `multica-local test` itself is run."""

import json
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from multica_local.config.executable import own_command

COUNT = 50
CONFIG = '[agents.builder]\nprovider = "claude"\n'
SCENARIO = """\
files = { "test.sh" = "echo passed" }
scripts.builder = [{ say = "Testing." }, { run = "sh test.sh", takes = "3h" }]
events = [
  { issue = { title = "Run the tests" } },
  { advance = "1h59m", expect.runs = [{ agent = "builder", status = "running" }] },
  { advance = "1m" },
]
expect.runs = [{ agent = "builder", reason = "idle_watchdog" }]
"""


def scenarios():
    """Yields labelled values. It needs no server."""
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        Path(folder, "multica.toml").write_text(CONFIG)
        for number in range(COUNT):
            Path(folder, f"{number}.scenario.toml").write_text(SCENARIO)
        began = time.perf_counter()
        results = json.loads(subprocess.check_output([*own_command(), "test", folder, "--output", "json"]))
        took = time.perf_counter() - began
    assert [result["status"] for result in results] == ["passed"] * COUNT
    yield "A scenario that crosses a 2-hour limit, median ms", median(result["seconds"] for result in results) * 1000
    yield f"{COUNT} of them, with the program's start, s", took
