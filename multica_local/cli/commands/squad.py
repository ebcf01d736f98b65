"""The `squad` commands: list, show, create, update and remove squads."""

import click

from multica_local.cli import params, user_input
from multica_local.cli.base import connect, group
from multica_local.cli.client import Json
from multica_local.cli.commands._config_entries import remove_entry
from multica_local.cli.printing.terminal import fields, show, table


@group()
def squad() -> None:
    """Group agents under a leader, who is given the issue and shares out the work.

    Examples:
        multica-local squad create core --leader claude --member "codex=Writes the tests"
        multica-local issue create --title "Add paging" --assignee core
    """


squad_options = params.combine_options(
    click.option("--member", "members", multiple=True, metavar="AGENT[=ROLE]", help="Repeatable."),
    click.option("--instructions", help="For the leader."),
)


@squad.command("list")
def list_squads() -> None:
    """List the squads.

    Examples:
        multica-local squad list
    """

    def for_people(squads: Json) -> None:
        rows = ([row["name"], row["leader"], ", ".join(row["members"])] for row in squads)
        table(["SQUAD", "LEADER", "MEMBERS"], rows, "No squads. `squad create` makes one.")

    show(connect(or_offline=True).get("squads"), for_people)


@squad.command()
@click.argument("squad", type=params.SQUAD)
def get(squad: str) -> None:
    """Show a squad.

    Examples:
        multica-local squad get core
    """
    show(connect(or_offline=True).get("squads", squad), _print_squad)


@squad.command()
@click.argument("name")
@click.option("--leader", type=params.AGENT, required=True, help="Who is woken for the squad.")
@squad_options
def create(name: str, leader: str, members: tuple[str, ...], instructions: str | None) -> None:
    """Add a squad.

    Examples:
        multica-local squad create core --leader claude --member "codex=Writes the tests"
    """
    body = {"name": name, "leader": leader, "members": _roles(members), "instructions": instructions}
    show(connect(or_offline=True).post("squads", body=body), _print_squad)


@squad.command()
@click.argument("squad", type=params.SQUAD)
@click.option("--leader", type=params.AGENT, help="Who is woken for the squad.")
@click.option("--drop", multiple=True, type=params.AGENT, help="A member to take out. Repeatable.")
@squad_options
def update(squad: str, drop: tuple[str, ...], members: tuple[str, ...], **options: str | None) -> None:
    """Change a squad.

    Examples:
        multica-local squad update core --member "lint=Checks style" --drop codex
    """
    body, client = user_input.settings(**options), connect(or_offline=True)
    if members or drop:
        changes = _roles(members) | dict.fromkeys(drop)
        body["members"] = {client.get("agents", name)["name"]: role for name, role in changes.items()}
    show(client.call("PUT", "squads", squad, body=user_input.some(body)), _print_squad)


@squad.command()
@click.argument("squad", type=params.SQUAD)
@params.yes_option
def remove(squad: str, yes: bool) -> None:
    """Remove a squad. Its agents stay.

    Examples:
        multica-local squad remove core
    """
    remove_entry(connect(or_offline=True), "squad", squad, yes)


def _roles(members: tuple[str, ...]) -> dict[str, str | None]:
    return {name.strip(): role.strip() for name, _, role in (member.partition("=") for member in members)}


def _print_squad(found: Json) -> None:
    members = "\n".join(f"{name}  {role}" for name, role in found["members"].items())
    fields({key: found[key] for key in ("name", "leader", "members", "instructions")} | {"members": members})
