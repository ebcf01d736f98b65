"""The benchmark leaves out no page, route or command, and each of its lines works."""

import sys

import click
import pytest
from starlette.routing import compile_path

from multica_local.cli.main import cli
from multica_local.server.application import ENDPOINTS
from tests.bench import interfaces, timed_calls
from tests.bench.seed_data import stock
from tests.bench.seeded_server import REQUEST, SeededServer

TIMED = timed_calls.lines(timed_calls.STORED, timed_calls.LIVE, timed_calls.ONCE)
ROUTES = {f"{endpoint.method} {endpoint.path}": compile_path(endpoint.path)[0] for endpoint in ENDPOINTS}


def commands(command=cli, *words):
    if not isinstance(command, click.Group):
        return [] if command.hidden else [" ".join(words)]
    context = click.Context(command)
    names = command.list_commands(context)
    return [found for name in names for found in commands(command.get_command(context, name), *words, name)]


def reaches(line, name):
    if request := REQUEST.fullmatch(line):
        matching = (route for route, pattern in ROUTES.items() if pattern.match(request[2].partition("?")[0]))
        return name == next(route for route in matching if route.startswith(request[1]))
    return f"{line} ".startswith(f"{name} ")


def test_everything_is_timed_or_has_a_reason():
    untimed = {name for name in (*ROUTES, *commands()) if not any(reaches(line, name) for line in TIMED)}
    assert untimed == set(timed_calls.UNTIMED), "Add a line to tests/bench/timed_calls.py."


@pytest.mark.skipif(sys.platform != "linux", reason="The benchmark needs Linux.")
@pytest.mark.filterwarnings("ignore::ResourceWarning")  # an event stream is left for the server to end
def test_every_line_works(tmp_path):
    with SeededServer(tmp_path, stock(tmp_path / "stock.db", 10, seed=1)) as ours:
        assert len(list(interfaces.timings([ours], most_times=1))) == len(TIMED) + 2
