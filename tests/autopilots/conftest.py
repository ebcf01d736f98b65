"""A server with one autopilot."""

import pytest


@pytest.fixture
def with_autopilot(stopped, puppets, repo):
    """Sets up one autopilot, `auto`, and gives the running server."""

    def set_up(runtime=None, **settings):
        agents = {"a": puppets.agent(), "quick": {"provider": "command", "command": ["true"]}}
        autopilot = {"assignee": "a", "prompt": "Do the rounds.", "project": "p", **settings}
        limits = {"idle_watchdog": 0, **(runtime or {})}
        stopped.configure(
            runtime=limits, agents=agents, projects={"p": {"path": str(repo)}}, autopilots={"auto": autopilot}
        )
        server = stopped if stopped.running else stopped.up()
        server.get("status")
        server.advance(0)
        return server

    return set_up
