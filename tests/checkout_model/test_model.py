"""A few seeds of the model of a checkout, and proof that it fails on 0.1.0."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.upkeep.test_upgrade import WHEEL

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux" or not shutil.which("git-lfs"), reason="It takes namespaces and LFS."),
    pytest.mark.timeout(900),
]
SEED_THAT_UNHIDES_A_FILE = 7  # its run edits a .gitignore, and is undone. Find another if the acts change.


def play(*options):
    """Gives each seed's report, and the steps of those that broke a rule."""
    argv = [sys.executable, "-m", "tests.checkout_model", *map(str, options)]
    done = subprocess.run(argv, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    reports = [json.loads(line) for line in done.stdout.splitlines()]
    assert reports and done.returncode == any(report["breaches"] for report in reports), done.stderr
    return reports, done.stderr


def test_random_work_with_kills_and_full_disks_loses_nothing():
    reports, steps = play("--seeds", 1001, 1008)
    assert not any(report["breaches"] for report in reports), steps
    counts = sum((Counter(report["counts"]) for report in reports), Counter())
    assert counts.keys() >= {"undone", "redone", "merged", "discard", "gc", "kill", "full disk", "read-only folder"}


def test_the_first_release_deletes_a_file_of_the_users_where_this_one_does_not(tmp_path):
    with ZipFile(WHEEL) as wheel:
        wheel.extractall(tmp_path)
    options = ["--seeds", SEED_THAT_UNHIDES_A_FILE, SEED_THAT_UNHIDES_A_FILE, "--steps", 3, "--no-faults"]
    [old], steps = play(*options, "--old-code", tmp_path, "--until", "lost")
    assert "lost" in [breach["rule"] for breach in old["breaches"]], steps
    [new], steps = play(*options)
    assert new["breaches"] == [] and new["counts"]["undo"], steps
