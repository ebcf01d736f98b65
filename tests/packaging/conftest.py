"""The built program, installed as a user would have it."""

import os
import shlex
import shutil
import sys
from glob import glob
from pathlib import Path

import pytest

from tests.packaging.artifacts import BINARY, ROOT, built
from tests.real.tools import isolate, tools_folder
from tests.support import servers

PYTHONS = ("/usr/bin/python*", "/usr/lib/python*", "/usr/local/bin/python*", "/usr/local/lib/python*")


@pytest.fixture
def installed(tmp_path):
    """A copy of the binary, as a user would have."""
    (tmp_path / "installed").mkdir()
    return Path(shutil.copy(built(BINARY), tmp_path / "installed/multica-local"))


@pytest.fixture
def bare(tmp_path, installed, monkeypatch):
    """The binary's server and CLI, in a mount namespace with no Python and no checkout. The real AI tools are there."""
    if sys.platform != "linux":
        pytest.skip("It takes a mount namespace.")
    moved = tmp_path / "tools"
    moved.mkdir()
    mounts = [["--bind", tools_folder().resolve().parent, moved]]
    hidden = {
        os.path.realpath(path) for path in (ROOT, sys.prefix, sys.base_prefix, *(p for g in PYTHONS for p in glob(g)))
    }
    for path in sorted(hidden - {"/usr", "/usr/local"}, reverse=True):
        mounts.append(["-t", "tmpfs", "none", path] if os.path.isdir(path) else ["--bind", "/dev/null", path])
    script = "".join(f"mount {shlex.join(map(str, words))}\n" for words in mounts) + 'exec "$@"'

    tools = isolate(tools_folder(), tmp_path)
    for program in tools.bin.iterdir():
        target = program.resolve()
        if program.name.startswith("python"):
            program.unlink()
        elif target.is_relative_to(tools_folder().resolve().parent):
            program.unlink()
            program.symlink_to(moved / target.relative_to(tools_folder().resolve().parent))
    (tmp_path / "tmp").mkdir()
    environ = {name: value for name, value in tools.environment.items() if "CACHE" not in name}
    server = servers.ServerInProcess(tools.home / ".multica-local", environ | {"TMPDIR": str(tmp_path / "tmp")})
    server.prefix = [
        "unshare",
        *([] if os.getuid() == 0 else ["--map-root-user"]),
        "--mount",
        "sh",
        "-ec",
        script,
        "sh",
    ]
    monkeypatch.setattr(servers, "CLI", [installed])
    yield server
    if server.running:
        server.down()
    elif server.home.address():
        server.cli("down")
