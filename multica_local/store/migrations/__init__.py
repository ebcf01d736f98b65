"""The schema, a module for each step. Once a step is released, it never changes: add another."""

from sqlite_utils import Migrations

from multica_local.store.migrations import (
    m001_issues,
    m002_tasks,
    m003_review,
    m004_inbox,
    m005_autopilots,
    m006_search,
    m007_usage,
    m008_workspaces,
)

migrations = Migrations("multica_local")

for step in (
    m001_issues,
    m002_tasks,
    m003_review,
    m004_inbox,
    m005_autopilots,
    m006_search,
    m007_usage,
    m008_workspaces,
):
    migrations(name=step.__name__.rpartition(".")[2])(step.apply)
