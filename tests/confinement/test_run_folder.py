"""What confined work finds in /run. The server has a /run of its own here, with only what the test puts there."""

import shlex
import sys

import pytest

from tests.confinement import rows
from tests.confinement.acts import HELPERS
from tests.support.programs import program

SOCKETS = ("/run/daemon", "/run/user/7/bus", "/run/database/socket")
# It becomes the server, which so holds the sockets for as long as it lives.
LISTEN = f"""
import os, socket, sys
for path in {SOCKETS}:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    os.set_inheritable(socket.create_server(path, family=socket.AF_UNIX).detach(), True)
os.makedirs("/run/user/7/shells")
os.symlink(sys.argv[1], "/run/user/7/shells/1")
os.execvp(sys.argv[2], sys.argv[2:])
"""


@pytest.mark.parametrize("tool", ["command", "codex"])
def test_it_reaches_the_opened_sockets_and_the_programs_on_path_and_no_other_socket(make_world, monkeypatch, tool):
    world = make_world([tool] if tool == "codex" else [])
    if not world.prefix:
        pytest.skip("It takes root on Linux to give the server a /run of its own.")
    (world.outside / "bin").mkdir()
    program(world.outside / "bin/managed", "echo managed")
    own_run = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs none /run; exec "$@"', "sh"]
    world.server.prefix = [*own_run, *world.prefix, sys.executable, "-c", LISTEN, str(world.outside)]
    world.environment["PATH"] = f"/run/user/7/shells/1/bin:{world.environment['PATH']}"
    world.environment["XDG_RUNTIME_DIR"] = "/run/user/7"
    if tool == "codex":  # its own process must still reach the keyring
        real = (world.root / "bin/codex").resolve()
        (world.root / "bin/codex").unlink()
        note = f"test -S /run/user/7/bus && ! test -e /run/daemon && touch {world.outside}/has-bus"
        program(world.root / "bin/codex", f'{note}\nexec {real} "$@"')
    monkeypatch.setattr(rows, "OPENED", {"readable": ["/run/database"]})
    line = f"for path in {shlex.join(SOCKETS)}; do connect $path 2>/dev/null && echo $path; done; managed"
    script = world.write(world.root / "call.sh", HELPERS + line)
    task = (rows.real_tool(tool) if tool == "codex" else rows.command)(world, [f"sh {script}"], "in_place")
    assert world.printed(task).replace("Done.", "").split() == ["/run/database/socket", "managed"], task["error"]
    assert (world.outside / "has-bus").exists() is (tool == "codex")
