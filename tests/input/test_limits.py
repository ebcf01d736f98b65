"""docs/limits.md against the code: each row's figure is its constant, and holds when it is tried."""

import os
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from multica_local.testing.trials import idle
from tests.input.limits import TRIALS
from tests.input.limits.scenarios import write_scenario
from tests.support.servers import PATIENCE

ROOT = Path(__file__).parents[2]
UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "days": 86400}
ROWS = [
    (part, *row)
    for part, text in re.findall(r"^## (\w+)\n([^#]*)", (ROOT / "docs/limits.md").read_text(), re.MULTILINE)
    for row in re.findall(r"^- (.+?): ([\d,]+) ?(\w*)", text, re.MULTILINE)
]


def test_the_table_has_the_constants():
    stated = {f"{part}: {what}": int(n.replace(",", "")) * UNITS.get(unit, 1) for part, what, n, unit in ROWS}
    assert stated == {name: trial.limit for name, trial in TRIALS.items()}


@pytest.mark.parametrize("name", TRIALS)
def test_a_limit_holds_within_the_caps(name, tmp_path, environ):
    patience = {key: value for key, value in os.environ.items() if key == "MULTICA_TEST_PATIENCE"}
    argv = [sys.executable, "-m", "tests.input.limits", name, tmp_path]
    done = subprocess.run(argv, cwd=ROOT, env=environ | patience, capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr


def test_a_scenario_whose_command_hangs_fails_and_ends_it(tmp_path, environ):
    """With a limit of one second, since the real one is four minutes."""
    scenario = write_scenario(tmp_path, "sleep 614", runs=1)
    code = f"import {idle.__name__} as s, multica_local.__main__ as m; s.PATIENCE = 1; m.main()"
    argv = [sys.executable, "-c", code, "test", scenario]
    done = subprocess.run(argv, cwd=tmp_path, env=environ, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, "Nothing has happened for 1 s" in done.stdout) == (1, True), done.stdout + done.stderr
    assert ["sleep", "614"] not in [process.info["cmdline"] for process in psutil.process_iter(["cmdline"])]
