"""The `agent` commands: list, show, create, update and remove agents."""

import json
import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from multica_local.cli import params, user_input
from multica_local.cli.base import connect, group
from multica_local.cli.client import Json
from multica_local.cli.commands._config_entries import readable, remove_entry
from multica_local.cli.printing.status import print_offers
from multica_local.cli.printing.terminal import fields, show, table, warn
from multica_local.config.skill_sources import anchored_entry
from multica_local.model.enums import OnLimit, Permissions, ProviderName

LISTS = ("unset_env", "skills")

PROVIDERS = f"One of {', '.join(ProviderName)}."


@group()
def agent() -> None:
    """List and edit the agents of multica.toml. Your comments in the file are kept.

    Examples:
        multica-local agent list
        multica-local agent create reviewer --provider codex --permissions read_only
    """


agent_options = params.combine_options(
    click.option("--instructions", help="Sent with every issue."),
    click.option("--instructions-file", type=click.Path(dir_okay=False), help="Read for each run."),
    click.option("--model", help="[the tool's own choice]"),
    click.option("--thinking", metavar="LEVEL", help="The tool's own name for a level of reasoning effort."),
    click.option("--permissions", type=params.OneOf(Permissions), help="What a run may write. [workspace]"),
    click.option("--executable", metavar="PATH", help="The tool, if it is not on PATH."),
    click.option("--max-concurrent-tasks", type=int, metavar="N", help="Its most runs at once. [6]"),
    click.option("--max-turns", type=int, metavar="N", help="The tool's turn cap."),
    click.option("--account", metavar="NAME", help="A name for its login. A tool's agents share limits by account."),
    click.option("--on-limit", type=params.OneOf(OnLimit), help="What a task does at a usage limit. [wait]"),
    click.option("--fallback", multiple=True, metavar="AGENT", help="Who takes over at a limit, in order. Repeatable."),
    click.option(
        "--budget", multiple=True, metavar="CAP=N", help="Such as dollars_per_day=5 or window_percent=80. Repeatable."
    ),
    click.option("--skill", "skills", multiple=True, metavar="SKILL", help="Add a skill. Repeatable."),
    click.option("--env", multiple=True, metavar="NAME=VALUE", help="Give it a variable. Repeatable."),
    click.option("--unset-env", multiple=True, metavar="NAME", help="Keep a variable from it. Repeatable."),
    click.option("--command", help="For command and acp: a program and its arguments, in quotes."),
)


@agent.command("list")
def list_agents() -> None:
    """List the agents. `run` uses the first, unless it is told another.

    Examples:
        multica-local agent list
    """

    client = connect(or_offline=True)

    def for_people(agents: Json) -> None:
        rows = ([row["name"], row["provider"], row["permissions"], row["settings"].get("model")] for row in agents)
        table(["AGENT", "PROVIDER", "PERMISSIONS", "MODEL"], rows, "No agents. `agent create` makes one.")
        warn(notice for row in agents for notice in row["notices"])
        print_offers(client.get("config")["offers"])

    show(client.get("agents"), for_people)


@agent.command()
@click.argument("agent", type=params.AGENT)
def get(agent: str) -> None:
    """Show an agent's settings.

    Examples:
        multica-local agent get claude
    """
    show(connect(or_offline=True).get("agents", agent), _print_agent)


@agent.command()
@click.argument("name")
@click.option("--provider", type=params.OneOf(ProviderName), metavar="TOOL", required=True, help=PROVIDERS)
@agent_options
def create(**options: Any) -> None:
    """Add an agent.

    Examples:
        multica-local agent create builder --provider claude --instructions "Keep changes small."
        multica-local agent create lint --provider command --command "ruff check ."
        multica-local agent create demo --provider scripted
    """
    show(connect(or_offline=True).post("agents", body=_body(**options)), _print_agent)


@agent.command()
@click.argument("agent", type=params.AGENT)
@click.option("--provider", type=params.OneOf(ProviderName), metavar="TOOL", help=PROVIDERS)
@agent_options
def update(agent: str, **options: Any) -> None:
    """Change an agent, from its next run on. An empty value removes a setting.

    Examples:
        multica-local agent update claude --permissions full
        multica-local agent update claude --unset-env ANTHROPIC_API_KEY
    """
    body, client = user_input.some(_body(**options)), connect(or_offline=True)
    for key in filter(body.get, LISTS):
        body[key] = list(dict.fromkeys([*client.get("agents", agent)["settings"].get(key, []), *body[key]]))
    show(client.call("PUT", "agents", agent, body=body), _print_agent)


@agent.command()
@click.argument("agent", type=params.AGENT)
@params.yes_option
def remove(agent: str, yes: bool) -> None:
    """Remove an agent, and cancel its active tasks.

    Examples:
        multica-local agent remove demo
    """
    remove_entry(connect(), "agent", agent, yes, ", and cancel its active tasks")


def _body(command: str | None, env: tuple[str, ...], budget: tuple[str, ...], **options: Any) -> Json:
    try:
        options["command"] = command and shlex.split(command)
    except ValueError as error:
        raise click.BadParameter(f"{error}. Quote it as for a shell.", param_hint="--command") from None
    options["skills"] = tuple(
        skill and anchored_entry(skill, Path(user_input.absolute("."))) for skill in options["skills"]
    )
    if "/" in (options["executable"] or ""):
        options["executable"] = os.path.abspath(os.path.expanduser(options["executable"]))
    options["instructions_file"] = options["instructions_file"] and user_input.absolute(options["instructions_file"])
    options["env"] = _pairs("--env", env, str) or None
    options["budget"] = _pairs("--budget", budget, lambda text: json.loads(text.strip("$%"))) or None
    body = user_input.settings(**options)
    if body.get("instructions") or body.get("instructions_file"):  # either takes the other's place
        body = {"instructions": None, "instructions_file": None} | body
    return body


def _pairs(flag: str, pairs: tuple[str, ...], parse: Callable[[str], object]) -> dict[str, object]:
    try:
        return {key: parse(value) if value else None for key, value in (pair.split("=", 1) for pair in pairs)}
    except ValueError:
        example = "NAME=VALUE" if parse is str else "runs_per_day=20"
        raise click.BadParameter(f"Write it like {example}.", param_hint=flag) from None


def _print_agent(found: Json) -> None:
    fields({"agent": found["name"], **readable(found["settings"]), "permissions": found["permissions"]})
    warn(found["notices"])
