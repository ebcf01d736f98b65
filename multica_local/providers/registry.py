"""Finds providers by name, and their programs on disk."""

import os
import shutil
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module

from multica_local.config.schema import Agent
from multica_local.model.enums import Permissions, ProviderName
from multica_local.model.errors import Invalid, did_you_mean, quote
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.providers.base import Provider

OPTIONAL_SETTINGS = ("model", "thinking", "executable", "args", "max_turns", "mcp", "command", "script")


@cache
def provider_of(name: ProviderName) -> Provider:
    provider: Provider = import_module(f"multica_local.providers.tools.{name}").PROVIDER
    return provider


def installed(environ: Mapping[str, str]) -> list[ProviderName]:
    path = environ.get("PATH", os.defpath)
    return [
        name for name in ProviderName if (program := provider_of(name).program) and shutil.which(program, path=path)
    ]


def locate(agent: Agent, environ: Mapping[str, str], directory: str) -> str:
    """Returns the absolute path of the agent's program, or raises `RunFailed`. `environ` is the agent's own."""
    provider = provider_of(agent.provider)
    program = provider.program_of(agent)
    path = environ.get("PATH", os.defpath)
    if "/" in program:
        found = shutil.which(os.path.join(directory, os.path.expanduser(program)))
        cause = f"{program} is not an executable file."
    else:
        found = shutil.which(program, path=path)
        cause = f"`{program}` is not on the server's PATH ({path})."
    if found is None:
        fix = f"Install it with `{provider.install}`." if provider.install else "Install it, or correct its name."
        raise RunFailed(Reason.RUNTIME_MISSING_EXECUTABLE, f"{cause} {fix}")
    return os.path.abspath(found)


def check_fallback(name: str, agents: Mapping[str, Agent]) -> None:
    """Refuses a fallback with more rights than its agent, since a usage limit must not widen what a run may do."""
    rights = {it: provider_of(agents[it].provider).permissions_of(agents[it]) for it in (name, *agents[name].fallback)}
    for other in agents[name].fallback:
        if list(Permissions).index(rights[other]) > list(Permissions).index(rights[name]):
            raise Invalid.at(
                f"agents.{name}.fallback",
                f"{other} ({rights[other]}) has more rights than {name} ({rights[name]}).",
                hint=f'Give {other} permissions = "{rights[name]}", or name another agent.',
            )


def check_settings(name: str, agent: Agent) -> None:
    provider = provider_of(agent.provider)
    for key in OPTIONAL_SETTINGS:
        if getattr(agent, key) and key not in provider.settings_for(agent):
            raise Invalid.at(
                f"agents.{name}.{key}", f"the {agent.provider} provider cannot honour it.", hint="Remove it."
            )
        if not getattr(agent, key) and key in provider.needs:
            cause = f"the {agent.provider} provider needs `{key}`."
            raise Invalid(f"agents.{name}: {cause}", f"agents.{name}.{key}", hint="Add it.")
    if agent.thinking and provider.thinking_levels and agent.thinking not in provider.thinking_levels:
        fix = did_you_mean(agent.thinking, provider.thinking_levels)
        raise Invalid.at(f"agents.{name}.thinking", f"{agent.provider} has no level {quote(agent.thinking)}.", hint=fix)
    for key, lacking in _unreported(provider):
        if getattr(agent.budget, key):
            cause = f"the {agent.provider} provider reports no {lacking}."
            raise Invalid.at(f"agents.{name}.budget.{key}", cause, hint="Cap something else, such as `runs_per_day`.")


def _unreported(provider: Provider) -> Iterator[tuple[str, str]]:
    """Gives each key of a budget that the provider cannot keep to, with what it does not report."""
    if not provider.reports_windows:
        yield "window_percent", "subscription window"
    for period, known in (("day", provider.reports), ("run", provider.reports_live)):
        for measure in ("tokens", "dollars"):
            if measure not in known:
                lacking = f"{measure} until a run ends" if measure in provider.reports else measure
                yield f"{measure}_per_{period}", lacking
