"""Tells whether a suite's file still has the cases that were run."""

from pathlib import Path

from multica_local.evals.suite_cases import digest_of, load_suite
from multica_local.model.errors import Problem
from multica_local.model.evals import StoredSuite
from multica_local.store import evals
from multica_local.work.context import Context


async def file_change(ctx: Context, stored: StoredSuite) -> str | None:
    """Says why the stored results may not be those of the file's present cases, if they may not."""
    try:
        suite = await load_suite(ctx, Path(stored.path))
    except Problem as problem:
        return f"The suite cannot be compared with what was run. {problem}"
    if {digest_of(ctx, suite, case) for case in suite.cases} != {it.digest for it in evals.cases(ctx.db, stored.id)}:
        return "The suite's cases, or the way in which they are tested, have changed since it was run."
    return None
