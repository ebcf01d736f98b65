"""Puts together what a provider is told. A real run and a dry run share it."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from multica_local.config.environment import agent_environment, mcp_servers, secrets_in
from multica_local.config.home import Home
from multica_local.config.schema import Agent
from multica_local.model.ids import ISSUE
from multica_local.model.words import Permissions
from multica_local.providers import registry
from multica_local.providers.base import TOKEN_VARIABLE, Job
from multica_local.runtime.processes.family import Processes
from multica_local.runtime.run.prompt import Briefing, write_prompt
from multica_local.work.rights import confinement

NEW_EACH_RUN = {"PWD", "TMPDIR", TOKEN_VARIABLE, "MULTICA_TASK_ID", "MULTICA_ISSUE_ID"}


class Site(NamedTuple):
    """What all the runs of one server have in common."""

    home: Home
    config_path: Path
    environ: Mapping[str, str]
    url: str


class Seat(NamedTuple):
    """What one run has to itself."""

    task_id: str
    token: str
    directory: str
    scratch: str
    processes: Processes


def make_job(site: Site, seat: Seat, briefing: Briefing, earlier_runs: int) -> Job:
    environment = agent_environment(briefing.agent, site.environ) | {
        "PWD": seat.directory,
        "TMPDIR": seat.scratch,
        "MULTICA_SERVER_URL": site.url,
        TOKEN_VARIABLE: seat.token,
        "MULTICA_TASK_ID": seat.task_id,
        "MULTICA_AGENT_NAME": briefing.name,
    }
    if briefing.kind is ISSUE:
        environment["MULTICA_ISSUE_ID"] = briefing.issue_id
    confined = confinement(briefing.agent) is not Permissions.FULL
    return Job(
        name=briefing.name,
        agent=briefing.agent,
        program=registry.locate(briefing.agent, environment, seat.directory),
        directory=seat.directory,
        scratch=seat.scratch,
        environment=environment,
        prompt=write_prompt(briefing),
        resume=briefing.resumed.id if briefing.resumed else None,
        earlier_runs=earlier_runs,
        callback_url=f"{site.url}/mcp",
        mcp=mcp_servers(briefing.agent, site.environ),
        skills=briefing.skills,
        state=state_of(site.home, briefing.agent, briefing.issue_id, briefing.name),
        in_worktree=briefing.worktree is not None,
        caches=site.home.cache,
        unreadable=[path for path in site.home.private_files if confined and path.exists()],
        unwritable=[site.config_path, *site.home.own_files],
        execute=partial(seat.processes.execute, seat.directory, environment),
    )


def state_of(home: Home, agent: Agent, issue_id: str, name: str) -> Path:
    return home.tools / f"{agent.provider}/{issue_id}-{name}"


def secrets_of(job: Job) -> Iterator[str]:
    """All but its token, which its run knows."""
    yield from secrets_in({name: value for name, value in job.environment.items() if name not in NEW_EACH_RUN})
    for server in job.mcp.values():
        yield from secrets_in({**server.env, **server.headers, "url": server.url or ""})
