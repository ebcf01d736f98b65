"""Remote repositories that skills are fetched from."""

import shutil
import socket
import sys

import psutil
import pytest

from tests.skills.builders import Remote


@pytest.fixture
def remote(tmp_path, environ):
    return Remote(tmp_path / "remote", environ)


class Gate:
    """Stands before git, and holds each `git fetch` until the test lets it go."""

    def __init__(self, program, listener):
        self._listener, self.held = listener, []
        git = shutil.which("git")
        wait = (
            "import os, socket;"
            f"line = socket.create_connection({listener.getsockname()});"
            "line.send(str(os.getpid()).encode()); line.recv(1)"
        )
        program.unlink()
        program.write_text(
            f'#!/bin/sh\ncase " $* " in *" fetch "*) "{sys.executable}" -IS -c "{wait}";; esac\nexec "{git}" "$@"\n'
        )
        program.chmod(0o755)

    def next(self):
        """The process that waits, once there is one."""
        self.held.append(self._listener.accept()[0])
        return psutil.Process(int(self.held[-1].recv(20)))

    def release(self):
        while self.held:
            self.held.pop().close()


@pytest.fixture
def gate(tmp_path, environ):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        gate = Gate(tmp_path / "bin/git", listener)
        yield gate
        gate.release()
