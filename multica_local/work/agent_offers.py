"""Which installed tools have no agent yet, and which agents nobody has asked for."""

from itertools import count

from msgspec import Struct

from multica_local.config.schema import HOW_TO_GET_AN_AGENT
from multica_local.model.enums import ProviderName
from multica_local.providers import registry
from multica_local.store import issues, tasks
from multica_local.work.context import Context


class Offer(Struct):
    """An agent that could be added for a tool that is installed."""

    name: str
    provider: ProviderName
    command: str


def offers(ctx: Context) -> list[Offer]:
    used = {agent.provider for agent in ctx.config.agents.values()}
    taken = {name.casefold() for name in ctx.config.assignees}
    found = []
    for tool in (tool for tool in registry.installed(ctx.environ) if tool not in used):
        name = next(name for n in count(1) if (name := f"{tool}-{n}" if n > 1 else tool.value) not in taken)
        found.append(Offer(name, tool, f"multica-local agent create {name} --provider {tool}"))
    return found


def no_agent_notice(ctx: Context) -> str:
    for offer in offers(ctx):
        fix = f"Add it on the Agents page, or with `{offer.command}`."
        return f"There is no agent yet, but {offer.provider} is installed. {fix}"
    return f"There is no agent yet. {HOW_TO_GET_AN_AGENT}"


def is_in_use(ctx: Context, name: str) -> bool:
    """Whether an agent's faults matter. For one that was only found on PATH, some work must depend on it."""
    config = ctx.config
    return bool(
        not config.agents[name].found_on_path
        or name == config.default_agent()
        or config.users_of(name)
        or tasks.active_of_agent(ctx.db, name)
        or issues.open_for(ctx.db, name)
    )
