"""With stand-ins for the systems' inhibitors, which note their arguments and run the command that they are given."""

import os
import sys
from types import SimpleNamespace

import psutil
import pytest

from multica_local.model.text import rfc3339
from multica_local.upkeep import sleep_inhibitor
from tests.support.servers import PATIENCE


@pytest.fixture
def inhibitors(program, tmp_path):
    """Gives the next one's process and command line."""
    os.mkfifo(notes := tmp_path / "notes")
    for name in ("systemd-inhibit", "caffeinate"):
        program(name, f'echo $$ {name} "$@" > {notes}\nfor last; do :; done\nexec "$last"')

    def next_one():
        pid, command = notes.read_text().split(maxsplit=1)
        return psutil.Process(int(pid)), command

    return next_one


@pytest.mark.parametrize(("system", "start"), [("linux", "systemd-inhibit --what=idle "), ("darwin", "caffeinate -i ")])
def test_one_inhibitor_lasts_as_long_as_any_run(server, puppets, inhibitors, monkeypatch, system, start):
    monkeypatch.setattr(sleep_inhibitor, "sys", SimpleNamespace(platform=system))
    for _ in range(2):
        first, second = (puppets.next(server.create()) for _ in range(2))
        server.advance(sleep_inhibitor.DELAY)
        inhibitor, command = inhibitors()
        first.complete()
        server.ended(first.task)
        server.advance(0)
        assert (command.startswith(start), inhibitor.is_running()) == (True, True)
        server.post(f"tasks/{second.task}/cancel")
        while inhibitor.is_running():
            server.advance(0.1)


@pytest.mark.parametrize("waits_for", ["its time", "a usage limit"])
def test_work_that_starts_tonight_keeps_it_awake_while_it_is_plugged_in(
    server, puppets, inhibitors, monkeypatch, waits_for
):
    battery, start = SimpleNamespace(power_plugged=True), server.clock.now() + 13 * 3600
    monkeypatch.setattr(psutil, "sensors_battery", lambda: battery)
    if waits_for == "its time":
        server.create(start_at=rfc3339(start))
    else:
        server.create()
        puppets.next().fail("You've hit your usage limit · resets in 13 hours")
        server.ended("T-1")
    for seconds in (1800, sleep_inhibitor.DELAY):
        server.advance(seconds)
    assert "systemd-inhibit" not in [child.name() for child in psutil.Process().children()]
    for seconds in (3600, sleep_inhibitor.DELAY):
        server.advance(seconds)
    inhibitor, _ = inhibitors()
    battery.power_plugged = False
    while inhibitor.is_running():
        server.advance(10)
    assert server.clock.now() < start


def test_it_does_not_outlive_a_crash(process, puppets, inhibitors):
    process.up().create()
    run, (inhibitor, command) = puppets.next(), inhibitors()
    assert command.startswith(sleep_inhibitor.INHIBITORS[sys.platform][0])
    process.crash()
    inhibitor.wait(PATIENCE)
    run.exit(0)
    process.up()


def test_runs_go_on_where_the_system_refuses(server, puppets, program):
    for name in ("systemd-inhibit", "caffeinate"):
        program(name, "echo Failed to connect to bus >&2; exit 1")
    server.create()
    run = puppets.next()
    server.advance(sleep_inhibitor.DELAY)
    run.complete()
    assert server.ended("T-1")["status"] == "completed"
