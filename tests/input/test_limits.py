"""docs/limits.md against the code: each row's figure is its constant, and holds when it is tried."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import tomlkit

from multica_local.testing.trials import settling
from tests.input.limits import TRIALS
from tests.support.servers import PATIENCE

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


@pytest.mark.parametrize("runs", [4, 8])
def test_a_scenario_that_does_not_come_to_rest_fails(runs, tmp_path, environ):
    """With a limit of 5, since the real one takes a quarter of a minute."""
    assert f"after {settling.MOST_RUNS} runs with no rest" in (ROOT / "docs/limits.md").read_text()
    agent = {"provider": "command", "command": ["sh", "-c", "exit 1"]}
    config = {"agents": {"a": agent}, "runtime": {"attempts": {"process_failure": runs}}}
    expect = {"runs": [{"agent": "a", "reason": "process_failure"}] * runs}
    scenario = {"own_commands": ["command"], "events": [{"issue": {"title": "x"}}], "expect": expect}
    (tmp_path / "multica.toml").write_text(tomlkit.dumps(config))
    (tmp_path / "it.scenario.toml").write_text(tomlkit.dumps(scenario))
    code = f"import {settling.__name__} as s, multica_local.__main__ as m; s.MOST_RUNS = 5; m.main()"
    argv = [sys.executable, "-c", code, "test", "it.scenario.toml"]
    done = subprocess.run(argv, cwd=tmp_path, env=environ, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, "do not come to rest" in done.stdout) == (runs > 5, runs > 5), done.stdout + done.stderr
