"""A standard stream that is closed counts as the null device."""

import os
import subprocess
import sys

import pytest

from tests.support.servers import PATIENCE


def closing(redirection):
    return ["/bin/sh", "-c", f'exec "$@" {redirection}', "sh"]


@pytest.mark.parametrize("command", ["mcp", "issue import -", "chat a"])
def test_a_closed_input_is_an_empty_one(server, command):
    empty = server.cli(*command.split())
    server.prefix = closing("<&-")
    closed = server.cli(*command.split())
    assert (closed.returncode, closed.stdout) == (empty.returncode, empty.stdout)


def test_an_export_to_a_closed_output_succeeds(server):
    server.prefix = closing(">&-")
    assert server.cli("export", "-").returncode == 0


@pytest.mark.parametrize("redirection", ["2>&-", "<&- >&- 2>&-"])
def test_the_server_detaches_with_streams_closed(process, redirection):
    process.prefix = closing(redirection)
    assert process.cli("up", "--detach", "--no-open", "--port", 0).returncode == 0
    assert process.get("status")["state"] == "online"


def test_the_server_stops_cleanly_with_its_input_closed(process):
    process.prefix = closing("<&-")
    assert process.up().down()[0] == 0


def test_a_child_inherits_the_null_device(environ):
    code = (
        "import os; from multica_local.__main__ import _fill_closed_streams; _fill_closed_streams();"
        f"os.execv('/bin/sh', ['sh', '-c', 'for n in 0 1 2; do [ /dev/fd/$n -ef {os.devnull} ] || exit 1; done'])"
    )
    argv = [*closing("<&- >&- 2>&-"), sys.executable, "-c", code]
    assert subprocess.run(argv, env=environ, timeout=PATIENCE).returncode == 0
