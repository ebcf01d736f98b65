"""The docs' tables and examples agree with the code."""

import re
from pathlib import Path

import pytest

from multica_local.config.schema import Agent, Config, Limits
from multica_local.model.reasons import ADVICE
from multica_local.model.script import Step
from multica_local.model.words import TRANSITIONS, ProviderName, Status
from multica_local.testing.scenarios.files import Event, Scenario
from multica_local.testing.trials.expectations import Expect, ExpectedFile, ExpectedIssue, ExpectedRun, Sent
from multica_local.work.settings import Settings
from tests.conformance.rig import PROVIDERS
from tests.conformance.table import abilities, results, table

DOCS = Path(__file__).parents[1] / "docs"
CONFIGURATION = (DOCS / "configuration.md").read_text()
TESTING = (DOCS / "testing.md").read_text()
BLOCKS = [
    toml for page in sorted(DOCS.glob("*.md")) for toml in re.findall(r"```toml\n(.*?)```", page.read_text(), re.S)
]
SCENARIOS = [toml for toml in BLOCKS if "[[events]]" in toml]
EXAMPLES = [toml for toml in BLOCKS if toml not in SCENARIOS]


def test_the_state_diagram_is_the_table_of_transitions():
    drawn = set(re.findall(r"(\w+) --> (\w+)", (DOCS / "concepts.md").read_text()))
    assert drawn == {(a, b) for a, targets in TRANSITIONS.items() for b in targets if b is not Status.CANCELLED}


def test_each_reason_is_listed_with_its_advice():
    listed = dict(re.findall(r"^\| `([\w.]+)` \|.*\| (.*\.) \|$", (DOCS / "failures.md").read_text(), re.MULTILINE))
    assert listed == ADVICE


def test_each_setting_is_listed():
    assert [
        key for key in (*Limits.__struct_fields__, *Agent.__struct_fields__) if f"| `{key}`" not in CONFIGURATION
    ] == []


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda _: "")
def test_each_example_loads(example, tmp_path):
    (tmp_path / "multica.toml").write_text(example)
    assert Settings(tmp_path / "multica.toml", {"PATH": ""}, {}).config != Config()


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda _: "")
def test_each_scenario_passes(scenario, tmp_path, process):
    process.configure(agents={"builder": {"provider": "claude", "instructions": "Keep changes small."}})
    (tmp_path / "it.toml").write_text(scenario)
    assert [result["status"] for result in process.cli_json("test", tmp_path / "it.toml")] == ["passed"]


def test_each_key_of_a_scenario_is_listed():
    shapes = (Scenario, Event, Step, Expect, ExpectedRun, ExpectedIssue, ExpectedFile, Sent)
    assert [key for shape in shapes for key in shape.__struct_fields__ if f"`{key}`" not in TESTING] == []


def test_every_provider_is_in_the_conformance_suite_and_its_tables():
    assert list(ProviderName) == PROVIDERS
    assert all(table(columns) in (DOCS / "tools.md").read_text() for columns in (abilities, results))
