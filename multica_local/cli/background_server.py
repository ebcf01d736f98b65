"""Starts the server in the background."""

from collections.abc import Sequence
from contextlib import suppress

from multica_local.cli.base import connect, home
from multica_local.cli.client import Client, NoServer, reported_problem
from multica_local.cli.printing.terminal import say
from multica_local.config.executable import own_command
from multica_local.model.errors import Problem
from multica_local.process.spawn import DEVNULL, PIPE, UNCONFINED, Command, spawn


def connect_or_start() -> Client:
    with suppress(NoServer):
        return connect()
    # Or else the tasks that wait would start under other settings than they were queued with.
    config = home().last_config.read_text() if home().last_config.exists() else ""
    try:
        start_detached([f"--config={config}"] if config else [])
    except Problem:
        if home().address() is None:  # or else another command started it first
            raise
    say("Started the server in the background. `multica-local down` stops it.", dim=True, err=True)
    return connect()


def start_detached(flags: Sequence[str] = ()) -> None:
    """Starts the server as a background process, and waits until it is ready.

    The child closes its end of the pipe when it is ready, or writes on it, as JSON, why it cannot start.
    """
    argv = [*own_command(), "up", "--detached", "--output=json", f"--home={home().root}", *flags]
    child = spawn(Command(argv, "/"), UNCONFINED, stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE, start_new_session=True)
    assert child.stderr
    with child.stderr:
        complaint = child.stderr.read().decode(errors="replace").strip()
    problem = reported_problem(complaint.rpartition("\n")[2])
    if problem or home().address() is None:
        child.wait()
        raise problem or Problem(complaint or "The server did not start.", hint=f"See {home().logs}.")
    child.returncode = 0  # it is meant to outlive us, and Popen would warn of that
