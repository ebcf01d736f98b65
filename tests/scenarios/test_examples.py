"""The examples pass both ways, and a configuration that is broken on purpose turns the right one red."""

import shlex
import subprocess
import sys
from xml.etree import ElementTree

import jsonschema
import pytest
import tomlkit
import yaml

from tests.scenarios.conftest import EXAMPLES, format_findings

SCENARIOS = sorted(EXAMPLES.rglob("*.scenario.toml"))


def test_the_workflows_commands_pass_on_every_example(any_user_folder):
    """With stand-ins, the folder has only git and a shell."""
    steps = yaml.safe_load((EXAMPLES / "ci/agents.yml").read_text())["jobs"]["scenarios"]["steps"]
    commands = [shlex.split(step["run"])[1:] for step in steps if step.get("run", "").startswith("multica-local")]
    is_real = bool(any_user_folder.flags)
    (command,) = (command for command in commands if ("--real-tools" in command) is is_real)
    for name in {path.parents[1].name for path in SCENARIOS}:
        any_user_folder.example(name)
    done = any_user_folder.server.cli(*command, cwd=any_user_folder.folder)
    assert done.returncode == 0, done.stdout
    assert done.stdout.count("PASS  ") == len(SCENARIOS) > 0
    suite = ElementTree.parse(any_user_folder.folder / command[-1]).find("testsuite")
    assert int(suite.get("skipped")) == (1 if is_real else 5)  # Codex does not tell which file it refused to write


def test_the_pytest_example_passes(any_user_folder):
    flags = ["--multica-real-tools"] if any_user_folder.flags else []
    argv = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", EXAMPLES / "pytest", *flags]
    done = subprocess.run(argv, env=any_user_folder.environ, capture_output=True, text=True)
    assert "2 passed" in done.stdout, done.stdout


def test_the_schema_accepts_the_examples_and_refuses_an_unknown_key(user_folder):
    validator = jsonschema.Draft202012Validator(user_folder.server.cli_json("test", "--schema"))
    for path in SCENARIOS:
        validator.validate(tomlkit.loads(path.read_text()).unwrap())
    assert not validator.is_valid({"events": [{"isue": {"title": "A"}}]})


@pytest.mark.parametrize(
    ("example", "old", "new", "red", "green", "cause"),
    [
        ("solo", '"./skills/house-style"', "", "equipment", "fix", "agents.builder.skills lacks house-style"),
        ("solo", "mcp.glossary", "mcp.glosary", "equipment", "fix", "agents.builder.mcp has no server glossary"),
        (
            "solo",
            '"claude"',
            '"claude"\npermissions = "read_only"',
            "fix",
            "equipment",
            'agents.builder.permissions is "read_only", so T-1 was denied',
        ),
        ("squad", 'reviewer = "Reviews every change"', "", "review", "hands-off", "squads.pair.members lacks reviewer"),
    ],
    ids=["skill", "mcp", "read_only", "member"],
)
def test_a_broken_configuration_turns_the_right_scenario_red(any_user_folder, example, old, new, red, green, cause):
    any_user_folder.example(example, old, new)
    results = any_user_folder.results(*(f"{example}/scenarios/{name}.scenario.toml" for name in (red, green)))
    assert (results[red]["status"], results[green]["status"]) == ("failed", "passed")
    assert cause in format_findings(results[red]["failures"])


def test_only_the_real_tool_shows_that_a_server_does_not_start(any_user_folder):
    any_user_folder.example("solo", "tools/glossary.py", "tools/gone.py")
    result = any_user_folder.results("solo/scenarios/equipment.scenario.toml")["equipment"]
    if any_user_folder.flags:
        assert "agents.builder.mcp.glossary did not start" in format_findings(result["failures"])
    else:
        assert "sent.mcp 'glossary'" in format_findings(result["not_checked"])
