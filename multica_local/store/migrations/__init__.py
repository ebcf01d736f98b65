"""The schema, a module for each step. Once a step is released, it never changes: add another.

The steps, and the library that runs them, load only when a database lacks one.
"""

import sqlite3
from importlib import import_module

NAMES = (
    "m001_issues",
    "m002_tasks",
    "m003_review",
    "m004_inbox",
    "m005_autopilots",
    "m006_search",
    "m007_usage",
    "m008_workspaces",
    "m009_diff_details",
    "m010_partial_undo",
    "m011_merges",
    "m012_history",
    "m013_confined_work",
    "m014_tool_settings",
    "m015_labels",
    "m016_delivery_events",
    "m017_merge_queue",
    "m018_reviews",
    "m019_steering",
    "m020_questions",
    "m021_attachments",
    "m022_autopilot_history",
    "m023_usage_limits",
    "m024_sign_ins",
    "m025_candidates",
    "m026_github",
    "m027_retry_places",
    "m028_verdicts",
    "m029_evals",
    "m030_reservations",
)


def applied(connection: sqlite3.Connection) -> list[str]:
    """The names of the steps that a database has had, from the table in which sqlite-utils records them."""
    if not connection.execute("SELECT 1 FROM sqlite_schema WHERE name = '_sqlite_migrations'").fetchall():
        return []
    sql = "SELECT name FROM _sqlite_migrations WHERE migration_set = 'multica_local'"
    return [name for (name,) in connection.execute(sql)]


def apply(connection: sqlite3.Connection) -> None:
    """Applies the steps that a database lacks."""
    from sqlite_utils import Database, Migrations

    steps = Migrations("multica_local")
    for name in NAMES:
        steps(name=name)(import_module(f"{__name__}.{name}").apply)
    steps.apply(Database(connection, execute_plugins=False))
