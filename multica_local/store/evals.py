"""Reads of eval suites, and of their cases, agents and results. `eval_writes.py` has the writes."""

from multica_local.model.errors import NotFound
from multica_local.model.evals import CaseResult, StoredCase, StoredSuite, SuiteAgent, SuiteState
from multica_local.store.database import Database

CASES = "eval_suite_cases JOIN eval_cases USING (digest) WHERE suite_id = ?"
BRIEF_COLUMNS = ", ".join(name for name in CaseResult.__struct_fields__ if name != "detail")
WITHOUT_DETAILS = f"(SELECT {BRIEF_COLUMNS}, NULL AS detail FROM eval_results)"  # a detail is most of its row


def suites(db: Database) -> list[StoredSuite]:
    """Every suite that was mined or run, the latest first."""
    return db.all(StoredSuite, "eval_suites ORDER BY started_at DESC, id DESC")


def get_suite(db: Database, suite_id: int) -> StoredSuite:
    suite = db.one(StoredSuite, "eval_suites WHERE id = ?", suite_id)
    if suite is None:
        raise NotFound(f"There is no eval suite {suite_id}.", hint="The Evals page shows those that were run.")
    if suite.state is SuiteState.MINED:
        fix = f"Run it from the Evals page, or with `multica-local eval run {suite.path}`."
        raise NotFound(f"{suite.path} has not been run.", hint=fix)
    return suite


def suite_at(db: Database, path: str) -> StoredSuite | None:
    """The suite whose file has this real path."""
    return db.one(StoredSuite, "eval_suites WHERE path = ?", path)


def cases(db: Database, suite_id: int) -> list[StoredCase]:
    return db.all(StoredCase, f"{CASES} ORDER BY position", suite_id)


def agents(db: Database, suite_id: int) -> list[SuiteAgent]:
    """The agents that ever ran a suite. Those of its last run come first, in the order in which they were named."""
    source = """eval_agents JOIN eval_settings ON digest = settings_digest WHERE suite_id = ?
        ORDER BY position IS NULL, position, agent"""
    return db.all(SuiteAgent, source, suite_id)


def results(db: Database, suite_id: int, settings_digest: str, details: bool = True) -> list[CaseResult]:
    """The results under these settings for a suite's present cases. One that is not queued yet has no row."""
    source = f"""{"eval_results" if details else WITHOUT_DETAILS} WHERE settings_digest = ?
        AND case_digest IN (SELECT digest FROM eval_suite_cases WHERE suite_id = ?) ORDER BY case_digest, repeat"""
    return db.all(CaseResult, source, settings_digest, suite_id)


def result_of(db: Database, issue_id: str) -> CaseResult | None:
    """The result that a case's task works on. None once a later `eval run` has replaced one that was left out."""
    return db.one(CaseResult, "eval_results WHERE issue_id = ?", issue_id)
