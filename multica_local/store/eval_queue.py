"""The reads that a suite's run needs: what is open, what comes next, and what it is likely to cost."""

from multica_local.model.evals import CaseResult, ResultState, StoredCase, StoredSuite
from multica_local.store.database import Database
from multica_local.store.evals import CASES

OPEN = "eval_results INDEXED BY eval_results_open WHERE ended_at IS NULL"
RECENT = 50  # results or tasks, from which a cost is foreseen


def case_count(db: Database, suite_id: int) -> int:
    return int(db.value("SELECT max(position) + 1 FROM eval_suite_cases WHERE suite_id = ?", suite_id) or 0)


def case_at(db: Database, suite_id: int, position: int) -> StoredCase:
    (case,) = db.all(StoredCase, f"{CASES} AND position = ?", suite_id, position)
    return case


def definition_of(db: Database, case_digest: str) -> str:
    """The JSON of a suite that has only this case."""
    return str(db.value("SELECT definition FROM eval_cases WHERE digest = ?", case_digest))


def result_for(db: Database, settings_digest: str, case_digest: str, repeat: int) -> CaseResult | None:
    source = "eval_results WHERE settings_digest = ? AND case_digest = ? AND repeat = ?"
    return db.one(CaseResult, source, settings_digest, case_digest, repeat)


def counted_cases(db: Database, settings_digest: str, repeats: int) -> list[str]:
    """The case of each result under these settings that can be reused."""
    sql = """SELECT case_digest FROM eval_results
        WHERE settings_digest = ? AND repeat <= ? AND state IN ('solved', 'failed')"""
    return [row[0] for row in db.execute(sql, (settings_digest, repeats))]


def open_results(db: Database, suite_id: int) -> list[CaseResult]:
    return db.all(CaseResult, f"{OPEN} AND suite_id = ? ORDER BY rowid", suite_id)


def has_begun(db: Database, suite: StoredSuite, result: CaseResult) -> bool:
    """Whether any agent's task was claimed, in the suite's present run, for this repeat of this case."""
    sql = """SELECT 1 FROM eval_agents CROSS JOIN eval_results USING (settings_digest) CROSS JOIN tasks USING (issue_id)
        WHERE eval_agents.suite_id = ? AND case_digest = ? AND repeat = ? AND dispatched_at IS NOT NULL
        AND (ended_at IS NULL OR ended_at >= ?) LIMIT 1"""
    return bool(db.value(sql, suite.id, result.case_digest, result.repeat, suite.started_at))


def last_ended(db: Database, agent: str, since: float, limit: int) -> list[CaseResult]:
    source = "eval_results WHERE agent = ? AND ended_at >= ? ORDER BY ended_at DESC LIMIT ?"
    return db.all(CaseResult, source, agent, since, limit)


def counts(db: Database, suite: StoredSuite) -> dict[ResultState, int]:
    """How many of the results that a suite's run asks for are in each state. One that it will try again is in none."""
    sql = """SELECT state, count(*) FROM eval_agents CROSS JOIN eval_results USING (settings_digest)
        WHERE eval_agents.suite_id = ?1 AND position IS NOT NULL AND repeat <= ?2
        AND case_digest IN (SELECT digest FROM eval_suite_cases WHERE suite_id = ?1)
        AND (state != 'left_out' OR ended_at >= ?3) GROUP BY state"""
    return {ResultState(state): count for state, count in db.execute(sql, (suite.id, suite.repeats, suite.started_at))}


def recent_case_costs(db: Database, agent: str) -> list[tuple[float | None, int]]:
    """The cost and the tokens of each of an agent's latest results that count."""
    sql = """SELECT cost_usd, tokens FROM eval_results WHERE agent = ? AND state IN ('solved', 'failed')
        ORDER BY ended_at DESC LIMIT ?"""
    return db.execute(sql, (agent, RECENT)).fetchall()


def recent_task_costs(db: Database, agent: str) -> list[tuple[float | None, int]]:
    """The cost and the tokens of each of an agent's latest completed tasks on issues."""
    sql = """SELECT cost_usd, input_tokens + output_tokens + cache_write_tokens FROM tasks INDEXED BY tasks_by_agent
        WHERE agent = ? AND issue_kind = 'issue' AND status = 'completed' ORDER BY id DESC LIMIT ?"""
    return db.execute(sql, (agent, RECENT)).fetchall()


def seconds_at_work(db: Database, issue_id: str) -> float:
    """How long a case's tool has run so far. A run that a crash cut short counts until its last message."""
    last_message = "(SELECT at FROM messages WHERE task_id = id ORDER BY seq DESC LIMIT 1)"
    ended = f"iif(failure_reason IS 'runtime_recovery', {last_message}, coalesce(completed_at, ?))"
    return float(
        db.value(f"SELECT total(max(0, {ended} - started_at)) FROM tasks WHERE issue_id = ?", db.now, issue_id)
    )
