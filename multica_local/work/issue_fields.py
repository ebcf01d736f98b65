"""Checks the fields of an issue as they were typed, and gives the values to store."""

from collections.abc import Mapping
from datetime import datetime

from multica_local.config.home import Home
from multica_local.config.schema import Config
from multica_local.model.enums import (
    Mode,
)
from multica_local.model.errors import Invalid, NotFound, about_field
from multica_local.model.ids import ISSUE
from multica_local.model.records import Issue
from multica_local.store import issues
from multica_local.work.context import Context
from multica_local.work.directories import project_of, usable_directory

LATEST_START = 7_000_000_000  # in the year 2191


def usual_mode(config: Config, place: Mapping[str, str | None]) -> Mode:
    project = project_of(config, place["project"], place["directory"]) if place["directory"] else None
    return project.mode if project else Mode.IN_PLACE


def checked_title(typed: str) -> str:
    title = " ".join(typed.split())
    if not title:
        raise Invalid.at("title", "it is empty.", hint="Say in a line what the issue is about.")
    return title


def checked_assignee(ctx: Context, typed: str | None) -> str | None:
    with about_field("assignee"):
        return ctx.config.assignee_name(typed) if typed else None


def checked_reviewer(ctx: Context, typed: str | None) -> str | None:
    with about_field("reviewer"):
        return ctx.config.agent_name(typed) if typed else None


def checked_start_time(time: datetime | None) -> float | None:
    if time and not 0 <= time.timestamp() < LATEST_START:
        raise Invalid.at("start_at", f"the year {time.year} is out of range.", hint="Check the date.")
    return time.timestamp() if time else None


def checked_location(
    config: Config, home: Home, environ: Mapping[str, str], directory: str | None, project: str | None
) -> dict[str, str | None]:
    if directory and project:
        raise Invalid("An issue takes a directory or a project, not both.", "project", hint="Leave one out.")
    with about_field("project" if project else "directory"):
        if project:
            project = config.project_name(project)
            directory = config.projects[project].path
        return {
            "directory": usable_directory(home, environ, directory) if directory else None,
            "project": project or None,
        }


def named_issue(ctx: Context, key: str, typed: str | None) -> Issue | None:
    try:
        return issues.get(ctx.db, ISSUE.canonical(typed)) if typed else None
    except NotFound as problem:
        raise Invalid.at(key, problem.cause, hint=problem.hint) from None


def named_predecessors(ctx: Context, typed: str | list[str] | None) -> list[Issue]:
    names = typed.replace(",", " ").split() if isinstance(typed, str) else typed or ()
    return list(filter(None, (named_issue(ctx, "after", name) for name in names)))
