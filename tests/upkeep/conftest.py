"""Stand-in programs, and a disk that can be filled."""

import shutil
import subprocess
import sys

import pytest

from tests.support.servers import ServerInProcess


@pytest.fixture
def program(tmp_path, environ):
    """Puts a shell script on the PATH of the server and the CLI."""

    def program(name, script):
        path = tmp_path / "bin" / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    return program


class SmallDisk(ServerInProcess):
    """Its home is on a real file system of 8 MiB, in a mount namespace. Only its own commands see that."""

    def shell(self, command):
        return subprocess.run([*self.prefix, "sh", "-c", command], env={"D": self.home.root.parent}).returncode

    def fill(self):
        assert self.shell("! cat /dev/zero > $D/filler 2>/dev/null") == 0

    def titles(self):
        return [issue["title"] for issue in self.cli_json("issue", "list", "--limit", 999)["issues"]][::-1]


@pytest.fixture
def small_disk(tmp_path, environ):
    if sys.platform != "linux":
        pytest.skip("It takes a mount namespace.")
    (disk := tmp_path / "disk").mkdir()
    mount = ["sh", "-c", 'mount -t tmpfs -o size=8m small "$0" && echo mounted && cat', disk]
    pipe = subprocess.PIPE
    with subprocess.Popen(["unshare", "--map-root-user", "--mount", *mount], stdin=pipe, stdout=pipe) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        server = SmallDisk(disk / "home", environ)
        server.prefix = [
            shutil.which("nsenter"),
            f"--target={holder.pid}",
            "--user",
            "--mount",
            "--preserve-credentials",
        ]
        yield server
        if server.running:
            server.down()
