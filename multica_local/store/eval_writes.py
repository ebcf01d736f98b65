"""Writes eval suites and their results."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from multica_local.model.evals import CaseResult, StoredCase, StoredSuite, SuiteAgent
from multica_local.model.events import EvalChanged
from multica_local.store import evals
from multica_local.store.database import Database


def save_suite(db: Database, path: str, **values: object) -> StoredSuite:
    if not db.update("eval_suites", {"path": path}, **values):
        db.insert("eval_suites", path=path, **values)
    suite = evals.suite_at(db, path)
    assert suite
    db.announce(EvalChanged(suite.id))
    return suite


def update_suite(db: Database, suite: StoredSuite, **values: Any) -> StoredSuite:
    db.update("eval_suites", {"id": suite.id}, **values)
    db.announce(EvalChanged(suite.id))
    return replace(suite, **values)


def set_cases(db: Database, suite_id: int, cases: Sequence[StoredCase], definitions: Sequence[str]) -> None:
    rows = ((case.digest, case.statement, text) for case, text in zip(cases, definitions, strict=True))
    db.execute_many(
        "INSERT INTO eval_cases VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET definition = excluded.definition", rows
    )
    db.execute("DELETE FROM eval_suite_cases WHERE suite_id = ?", (suite_id,))
    listed = ((suite_id, position, case.digest, case.name, case.flags) for position, case in enumerate(cases))
    db.execute_many("INSERT INTO eval_suite_cases VALUES (?, ?, ?, ?, ?)", listed)


def set_agents(db: Database, suite_id: int, agents: Sequence[SuiteAgent]) -> None:
    """Makes these the agents of a suite's run. Those of earlier runs stay, with no position."""
    db.update("eval_agents", {"suite_id": suite_id}, position=None)
    for it in agents:
        digest = it.settings_digest
        db.execute("INSERT OR IGNORE INTO eval_settings VALUES (?, ?, ?)", (digest, it.tool_version, it.settings))
        db.execute("INSERT OR REPLACE INTO eval_agents VALUES (?, ?, ?, ?)", (suite_id, it.agent, it.position, digest))


def add_result(db: Database, suite_id: int, **values: object) -> None:
    db.insert("eval_results", suite_id=suite_id, **values)
    db.announce(EvalChanged(suite_id))


def update_result(db: Database, result: CaseResult, **values: Any) -> CaseResult:
    db.update("eval_results", {"issue_id": result.issue_id}, **values)
    db.announce(EvalChanged(result.suite_id))
    return replace(result, **values)


def delete_result(db: Database, result: CaseResult) -> None:
    db.execute("DELETE FROM eval_results WHERE issue_id = ?", (result.issue_id,))
    db.announce(EvalChanged(result.suite_id))
