"""A callback carries the run's token, so it never goes through a proxy. The conformance suite tries each tool."""

import shlex
import socket

import pytest

from multica_local.config.environment import past_any_proxy
from multica_local.config.executable import own_command
from tests.support.servers import ServerInProcess


@pytest.mark.parametrize(
    ("given", "listed"),
    [
        ({}, "127.0.0.1,localhost"),
        ({"NO_PROXY": ".corp, localhost", "no_proxy": "wiki"}, "wiki,.corp,localhost,127.0.0.1"),
        ({"no_proxy": "*"}, "*"),
    ],
)
def test_loopback_joins_the_users_exceptions(given, listed):
    assert past_any_proxy(given) == {"no_proxy": listed, "NO_PROXY": listed}


def test_our_cli_in_a_run_ignores_a_proxy(tmp_path):
    line = f"unset no_proxy NO_PROXY; {shlex.join(own_command())} issue comment add $MULTICA_ISSUE_ID Direct."
    with socket.socket() as dead_end:
        dead_end.bind(("127.0.0.1", 0))
        env = dict.fromkeys(("HTTP_PROXY", "http_proxy"), f"http://127.0.0.1:{dead_end.getsockname()[1]}")
        server = ServerInProcess(tmp_path / "home", {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"})
        agent = {"provider": "command", "command": ["sh", "-c", line], "env": env | {"SANDBOX_RUNTIME": "1"}}
        server.configure(agents={"a": agent})
        server.up()
        try:
            server.settled(issue := server.create())
            assert server.comments(issue)[0] == ("a", "Direct.")
        finally:
            server.down()
