"""Where in the home tests are run for grading and mining, and which of those folders are in use."""

import os
from pathlib import Path

from multica_local.config.home import Home
from multica_local.config.schema import Project
from multica_local.process import helpers
from multica_local.work.context import Context

FOLDERS = "grading"  # in the home's `work/`


def folder_for(home: Home, mark: int) -> Path:
    """The folder of the helper with this mark."""
    return home.work / FOLDERS / f"{mark:x}"


def cache_key(project: Project) -> str:
    """Names caches apart from the project's, from which an agent could read a build of the real change."""
    return os.path.join(project.path, FOLDERS)


def left_by_a_crash(ctx: Context) -> list[Path]:
    return list(set((ctx.home.work / FOLDERS).glob("*")) - _of_live_helpers(ctx))


def cache_keys_in_use(ctx: Context) -> list[str]:
    is_grading = any(folder.exists() for folder in _of_live_helpers(ctx))
    return [cache_key(project) for project in ctx.config.projects.values()] if is_grading else []


def _of_live_helpers(ctx: Context) -> set[Path]:
    return {folder_for(ctx.home, mark) for mark in helpers.marks(ctx.db.path)}
