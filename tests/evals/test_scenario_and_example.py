"""An eval is played and expected in a scenario, and the example suite runs with no AI tool."""

import os
import subprocess
import sys

from tests.scenarios.conftest import EXAMPLES, UserFolder, format_findings
from tests.support.programs import program

CONFIG = """
agents = { builder.provider = "claude", idle.provider = "claude" }
projects.shop.path = "~/code/shop"
"""
SCENARIO = """
files."greet.sh" = "echo Helo"
files."suite.toml" = '''
project = "shop"
test = "sh {files}"
test_files = ["test_*.sh"]
cases = [{ id = "greeting", solution = "HEAD" }]
'''
scripts.builder = [[{ fail = "provider_network" }], [{ write = "greet.sh", content = "echo Hello" }, { say = "Done." }]]
scripts.idle = [{ say = "Done." }]
events = [
  { save = { "greet.sh" = "echo Hello", "test_greet.sh" = "sh greet.sh | grep Hello" } },
  { commit = "Fix the greeting" },
  { eval = { suite = "suite.toml", agents = ["builder", "idle"] } },
]

[expect]
inbox = []
evals."suite.toml" = { builder = { solved = ["greeting"], left_out = [] }, idle.solved = ["greeting"] }
"""
MINING = """
files."greet.sh" = "echo Helo"
events = [
  { save = { "greet.sh" = "echo Hello", "test_greet.sh" = "sh greet.sh | grep Hello" } },
  { commit = "Fix the greeting" },
  { mine = { suite = "suite.toml", test = "sh {files}" }, expect.cases."suite.toml" = ["Fix the greeting"] },
  { save = { "greet.sh" = "echo 'Hello'", "test_greet.sh" = "sh greet.sh | grep -q Hello" } },
  { commit = "Tidy" },
  { mine.suite = "suite.toml" },
]
expect.cases."suite.toml" = ["Fix the greeting", "Tidy"]
"""


def test_a_scenario_runs_a_suite_and_says_why_a_case_was_not_solved(tmp_path, environ):
    result = UserFolder(tmp_path, environ).play(CONFIG, SCENARIO)
    [failure] = result["failures"]
    assert (failure["place"], result["checks_passed"]) == ("expect.evals 'suite.toml'.idle.solved", 3)
    assert "greeting: The case's tests fail." in format_findings([failure])


def test_a_scenario_mines_a_suite_and_says_why_a_commit_was_dropped(tmp_path, environ):
    result = UserFolder(tmp_path, environ).play(CONFIG, MINING)
    [failure] = result["failures"]
    assert (failure["place"], result["checks_passed"]) == ("expect.cases 'suite.toml'", 1)
    assert "Tidy: Its tests pass before the change." in format_findings([failure])


def test_the_example_suite_runs_offline(tmp_path, environ):
    program(tmp_path / "bin/multica-local", f'exec {sys.executable} -P -m multica_local "$@"')
    path = os.pathsep.join([environ["PATH"], os.defpath])
    given = {"env": environ | {"PATH": path, "TMPDIR": str(tmp_path)}, "stdin": subprocess.DEVNULL, "text": True}
    done = subprocess.run(["sh", EXAMPLES / "eval/try.sh"], capture_output=True, **given)
    assert done.returncode == 0, done.stderr
    assert "careful against hasty: not enough to tell. Of 4 cases, it won 3 and lost 0" in done.stdout
    assert "4 of 4" in done.stdout and "unconfined" not in done.stdout
