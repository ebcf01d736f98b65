"""The `skill` commands: add, list, update and remove skills."""

from pathlib import Path

import click

from multica_local.cli import params, user_input
from multica_local.cli.base import connect, group
from multica_local.cli.client import Json
from multica_local.cli.printing.terminal import say, show, table, warn
from multica_local.config.skill_sources import parse_source
from multica_local.model.errors import Problem

SKILL = params.ServerName("skill", lambda client: {row["name"]: row["description"] for row in client.get("skills")})


@group()
def skill() -> None:
    """Keep skills: folders with a SKILL.md, which agents name in their `skills`.

    Examples:
        multica-local skill add ~/skills/release-notes
        multica-local skill list
    """


@skill.command()
@click.argument("source", type=params.PATH)
@click.option("--name", help="What to call it. In a source with several skills, the one to add.")
def add(source: str, name: str | None) -> None:
    """Add the skills in a folder, a zip or a git repository (URL, URL#REF or URL#REF:FOLDER).

    Examples:
        multica-local skill add ~/skills/release-notes
        multica-local skill add review.zip --name strict-review
        multica-local skill add https://github.com/anthropics/skills#main:skills/pdf
    """

    def for_people(skills: Json) -> None:
        _print_skills(skills)
        say(f'Give one to an agent with skills = ["{skills[0]["name"]}"] in multica.toml.', dim=True, err=True)

    body = {"source": str(parse_source(source, Path(user_input.absolute(".")))), "name": name}
    show(connect(or_offline=True).post("skills", body=body), for_people)


@skill.command("list")
def list_skills() -> None:
    """List the skills, and the agents that use them.

    Examples:
        multica-local skill list
    """
    show(connect(or_offline=True).get("skills"), _print_skills)


@skill.command()
@click.argument("skill", type=SKILL, required=False)
def update(skill: str | None) -> None:
    """Fetch a skill again, or all of them. One that cannot be fetched keeps its copy.

    Examples:
        multica-local skill update
        multica-local skill update pdf
    """

    def for_people(updates: Json) -> None:
        rows = ([row["name"], row["result"], row["source"]] for row in updates)
        table(["SKILL", "RESULT", "SOURCE"], rows, "No skills.")

    updates = connect(or_offline=True).call("PUT", "skills", body={"name": skill})
    show(updates, for_people)
    if errors := dict.fromkeys(row["error"] for row in updates if row["error"]):
        raise Problem("\n".join(errors))


@skill.command()
@click.argument("skill", type=SKILL)
def remove(skill: str) -> None:
    """Remove a skill that no agent names. Its source is not touched.

    Examples:
        multica-local skill remove pdf
    """
    connect(or_offline=True).call("DELETE", "skills", skill)
    show({"removed": skill}, f"Removed {skill}.")


def _print_skills(skills: Json) -> None:
    rows = ([row["name"], ", ".join(row["agents"]), row["source"], row["description"]] for row in skills)
    table(["SKILL", "AGENTS", "SOURCE", "DESCRIPTION"], rows, "No skills. `skill add` adds one.")
    warn(dict.fromkeys(f"Left out: {note}" for row in skills for note in row["left_out"]))
