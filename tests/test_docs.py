"""The docs' tables and examples agree with the code."""

import re
import runpy
from pathlib import Path

import pytest

from multica_local.config.schema import Config, json_schema
from multica_local.model import events
from multica_local.model.enums import TRANSITIONS, ProviderName, TaskStatus
from multica_local.model.reasons import Reason
from multica_local.model.script import Step
from multica_local.testing.scenarios.schema import Event, Scenario
from multica_local.testing.trials.expectations import (
    Expect,
    ExpectedFile,
    ExpectedIssue,
    ExpectedRun,
    ExpectedWorkspace,
    Sent,
)
from multica_local.work.settings import Settings
from tests.conformance.profile import PROVIDERS
from tests.conformance.table import abilities, results, table

DOCS = Path(__file__).parents[1] / "docs"
PAGES = {page.name: page.read_text() for page in sorted(DOCS.glob("*.md"))}
TESTING = PAGES["testing.md"]
BLOCKS = [toml for text in PAGES.values() for toml in re.findall(r"```toml\n(.*?)```", text, re.S)]
SCENARIOS = [toml for toml in BLOCKS if "[[events]]" in toml]
EXAMPLES = [toml for toml in BLOCKS if toml not in SCENARIOS]
rewritten = runpy.run_path(str(DOCS.parent / "scripts/write-references"))["rewritten"]


def test_the_state_diagram_is_the_table_of_transitions():
    drawn = set(re.findall(r"(\w+) --> (\w+)", PAGES["concepts.md"]))
    assert drawn == {(a, b) for a, targets in TRANSITIONS.items() for b in targets if b is not TaskStatus.CANCELLED}


def test_each_reason_is_listed():
    assert sorted(re.findall(r"^\| `([\w.]+)` \|", PAGES["failures.md"], re.MULTILINE)) == sorted(Reason)


@pytest.mark.parametrize("page", PAGES)
def test_the_generated_references_are_current(page):
    assert rewritten(PAGES[page]) == PAGES[page], "Run `.venv/bin/python scripts/write-references`."


def test_each_table_of_the_configuration_has_a_reference():
    tables = {name for name, schema in json_schema()["$defs"].items() if "properties" in schema}
    tables -= {"Config", "Step", "Finding"}  # a script's are in testing.md
    others = ("commands", "abilities", "results")
    assert sorted(re.findall(r"<!-- generated: (\w+)", str(PAGES))) == sorted({*tables, *others})


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_each_link_leads_to_a_file_and_a_heading():
    pages = [*DOCS.rglob("*.md"), *(DOCS.parent / name for name in ("README.md", "CHANGELOG.md", "examples/README.md"))]
    broken = []
    for page in pages:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(DOCS.parent)}: {path}#{anchor}")
    assert broken == []


def test_each_kind_of_event_is_listed():
    listed = re.findall(r"^\| (`.*?) \|", PAGES["interfaces.md"].partition("## Events")[2], re.MULTILINE)
    kinds = {kind.__struct_config__.tag for kind in events.Event.__subclasses__()}
    assert set(re.findall(r"\w+", " ".join(listed))) == {*kinds, "reset"}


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
    shapes = (Scenario, Event, Step, Expect, ExpectedRun, ExpectedIssue, ExpectedWorkspace, ExpectedFile, Sent)
    assert [key for shape in shapes for key in shape.__struct_fields__ if f"`{key}`" not in TESTING] == []


def test_every_provider_is_in_the_conformance_suite_and_its_tables():
    assert list(ProviderName) == PROVIDERS
    assert all(table(columns) in PAGES["tools.md"] for columns in (abilities, results))


def test_the_manual_is_no_longer_than_in_the_first_release():
    written = [DOCS.parent / "README.md", *(page for page in DOCS.rglob("*.md") if page != DOCS / "cli.md")]
    assert sum(len(page.read_text().split()) for page in written) <= 23_704, "Leave something out to make room."
