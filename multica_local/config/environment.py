"""The variables that a run inherits, and which of their values are secret."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path

from multica_local.config.bootloader import before_bootloader
from multica_local.config.schema import Agent, McpServer
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed

NOT_INHERITED = re.compile(
    r"""MULTICA_.* | OLDPWD
    # A tool that finds these takes itself for a child of another, and refuses to run or joins its session.
    | AI_AGENT | CLAUDECODE | CLAUDE_PID | CLAUDE_EFFORT | CLAUDE_TMPDIR | SANDBOX_RUNTIME | CLAUDE_AGENT_SDK_VERSION
    | CLAUDE_CODE_(ENTRYPOINT | EXECPATH | SSE_PORT | CHILD_.* | SESSION.* | MESSAGING_.* | TMPDIR)
    | CLAUDE_CODE_(HOST_.*_PROXY_PORT | STARTER_.* | PERSONS_.*)
    | CODEX_(CI | SANDBOX.* | THREAD_ID | SESSION_ID | INTERNAL_.* | PERMISSION_PROFILE)
    | CODEX_(VERSION | TOOL_CALL_ID | MANAGED_.* | APPLY_PATCH_.*)
    | COPILOT_CLI | CURSOR_AGENT | GEMINI_CLI | OPENCODE""",
    re.VERBOSE,
)
NO_PROXY, LOOPBACK = ("no_proxy", "NO_PROXY"), ("127.0.0.1", "localhost")
REFERENCE = re.compile(r"\$(\$?)\{(?:env:)?(\w+)(?::-([^{}]*))?\}")  # an escape, a name and a default
SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASS|CREDENTIAL|AUTH|AUTHORIZATION|_PAT)S?(_|$)", re.I)
# In any value: what follows an HTTP scheme, a URL's password, and a token that stands as a URL's user.
EMBEDDED = re.compile(r"\b(?:bearer|basic) (\S{12,})|://[^/:@\s]*:([^/@\s]+)@|://([^/:@\s]{20,})@", re.I)
# Blanking a path, a number or a plain word such as "postgres" would garble answers and hide nothing.
HARMLESS = re.compile(r".{0,7}|[a-z]{0,11}|[0-9]{0,11}")


def user_environment(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in before_bootloader(environ).items() if not NOT_INHERITED.fullmatch(name)}


def settings_folder(environment: Mapping[str, str]) -> Path:
    """Where the user's programs keep their settings, usually ~/.config."""
    return Path(environment.get("XDG_CONFIG_HOME") or users_home(environment) / ".config")


def users_home(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("HOME") or Path.home())


def agent_environment(
    agent: Agent, inherited: Mapping[str, str], named: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Applies the agent's settings. A `${NAME}` in them is looked up in `named`, or else in what is inherited."""
    environment = dict(inherited)
    for name in agent.unset_env:
        environment.pop(name, None)
    return environment | {name: expand(value, named or inherited) for name, value in agent.env.items()}


def past_any_proxy(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that keep requests to loopback, which carry a run's token, away from a proxy.

    They are set even with no proxy in sight, since a tool's own settings may name one.
    """
    hosts = [host for name in NO_PROXY for host in environment.get(name, "").replace(",", " ").split()]
    return dict.fromkeys(
        NO_PROXY, "*" if hosts and set(hosts) == {"*"} else ",".join(dict.fromkeys([*hosts, *LOOPBACK]))
    )


def mcp_servers(agent: Agent, inherited: Mapping[str, str]) -> dict[str, McpServer]:
    """Returns the servers that a run gets, in the form that every tool takes."""
    return {name: plain_server(server, inherited) for name, server in agent.mcp.items() if not server.disabled}


def plain_server(server: McpServer, inherited: Mapping[str, str]) -> McpServer:
    """Returns the server with `${NAME}` filled in, and with its `cwd` as part of its command."""
    values = {key: expand(value, inherited) for key, value in (server.env or server.headers).items()}
    if server.url:
        return McpServer(
            url=expand(server.url, inherited), headers=values, type="sse" if server.type == "sse" else None
        )
    argv = [expand(word, inherited) for word in (server.command or "", *server.args)]
    if server.cwd:
        folder = os.path.join(os.curdir, os.path.expanduser(expand(server.cwd, inherited)))
        argv = ["/bin/sh", "-c", f"cd {shlex.quote(folder)} && exec {shlex.join(argv)}"]
    return McpServer(argv[0], tuple(argv[1:]), values)


def expand(text: str, inherited: Mapping[str, str]) -> str:
    def value_of(found: re.Match[str]) -> str:
        if found[1]:
            return found[0][1:]
        if found[3] is not None:
            return inherited.get(found[2]) or found[3]
        if found[2] not in inherited:
            error = f"The agent's settings use {found[0]}, which the server lacks. Export it before `multica-local up`."
            raise RunFailed(Reason.MISSING_CONFIG, error)
        return inherited[found[2]]

    return REFERENCE.sub(value_of, text)


def secrets_in(environment: Mapping[str, str]) -> Iterator[str]:
    for name, value in environment.items():
        yield from _secrets_of(name, value)


@lru_cache(maxsize=4096)
def _secrets_of(name: str, value: str) -> tuple[str, ...]:
    candidates = [found[found.lastindex or 0] for found in EMBEDDED.finditer(value)]
    if SECRET_NAME.search(name) and not os.path.exists(os.path.expanduser(value)):
        candidates += value.splitlines()
    return tuple(candidate for candidate in candidates if not HARMLESS.fullmatch(candidate))
