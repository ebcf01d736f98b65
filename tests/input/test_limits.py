"""docs/limits.md against the code: each row's figure is its constant, and holds when it is tried."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.input.limits import TRIALS

ROOT = Path(__file__).parents[2]
UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "days": 86400}
ROWS = re.findall(r"^\| (\w+) \| (.+?) \| ([\d,]+) ?(\w*) \|", (ROOT / "docs/limits.md").read_text(), re.MULTILINE)


def test_the_table_has_the_constants():
    stated = {f"{part}: {what}": int(n.replace(",", "")) * UNITS.get(unit, 1) for part, what, n, unit in ROWS}
    assert stated == {name: trial.limit for name, trial in TRIALS.items()}


@pytest.mark.parametrize("name", TRIALS)
def test_a_limit_holds_within_the_caps(name, tmp_path, environ):
    patience = {key: value for key, value in os.environ.items() if key == "MULTICA_TEST_PATIENCE"}
    argv = [sys.executable, "-m", "tests.input.limits", name, tmp_path]
    done = subprocess.run(argv, cwd=ROOT, env=environ | patience, capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
