"""Where a run takes place: its own processes, network and small disk, and a server to start and kill there."""

import json
import mmap
import os
import shlex
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import psutil

from tests.support.servers import PATIENCE, Server
from tests.torture.hosting import WatchedGitHub
from tests.torture.witness import Witness

HERE = Path(__file__).parent
STAND_INS = HERE / "stand_ins"
DEV_SERVER = "torture-dev"  # in the command line of each of its processes
INSIDE = "MULTICA_TORTURE_ROOT"
PORT = 7717
PROGRAMS = "bash bwrap cat env flock git mkdir rm seq setsid sh sleep tee tr yes"
UNSHARE = "unshare --map-root-user --mount --net --pid --fork --kill-child --mount-proc"


def enter(module, disk_mib):
    """Runs this program again in namespaces, whose every process is its own and ends with it. Gives its folder."""
    if INSIDE in os.environ:
        return Path(os.environ[INSIDE])
    # A short path, or the server would not take its temporary folder from there.
    with tempfile.TemporaryDirectory(prefix="t", dir="/tmp") as root:
        disk = f"mkdir $0/d && mount -t tmpfs -o size={disk_mib}m small $0/d"
        init = f'ip link set lo up && {disk} && "$@"; exit $?'  # the shell stays, to reap orphans
        argv = [*UNSHARE.split(), "sh", "-c", init, root, sys.executable, "-m", module, *sys.argv[1:]]
        sys.exit(subprocess.run(argv, env={**os.environ, INSIDE: root}).returncode)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class TortureEnvironment(Server):
    def __init__(self, root, evidence, without=None):
        self.disk, self.evidence, self._without = root / "d", evidence, without
        self.temporary, self.places = self.disk / "tmp", self.disk / "places"
        for folder in (self.temporary, self.places, root / "user", root / "bin"):
            folder.mkdir()
        for name in PROGRAMS.split():
            (root / "bin" / name).symlink_to(shutil.which(name))
        environ = {"HOME": root / "user", "PATH": root / "bin", "TMPDIR": self.temporary, "TZ": "UTC"}
        super().__init__(self.disk / "home", {name: str(value) for name, value in environ.items()})
        self.environ |= {"LANG": "C.UTF-8", "PYTHONPATH": str(HERE.parent.parent)}
        self._lead_file = root / "lead"
        self._lead_file.write_bytes(bytes(8))
        with self._lead_file.open("r+b") as file:
            self._lead = mmap.mmap(file.fileno(), 8)
        self.process = None

    @contextmanager
    def watched(self):
        """Adds the witness and the mock of GitHub."""
        self.witness = Witness(self.evidence / "reports.jsonl")
        with closing(WatchedGitHub(self.disk.parent, self.witness)) as self.github:
            self.github.set_up(self.environ)
            (pushes := self.evidence / "pushes").mkdir()
            self.environ |= {"HOSTED": str(self.github.folder / "hosted"), "PUSHES": str(pushes)}
            self.environ["GIT_SSH_COMMAND"] = shlex.quote(str(STAND_INS / "ssh.sh"))
            yield self

    @property
    def url(self):
        return f"http://127.0.0.1:{PORT}"

    @property
    def lead(self):
        """How far the server's wall clock is ahead of the real one."""
        return struct.unpack("d", self._lead)[0]

    def jump(self, seconds):
        self._lead[:] = struct.pack("d", self.lead + seconds)

    def repository(self, name):
        path = self.places / name
        (path / "src").mkdir(parents=True)
        (path / "src" / "kept.txt").write_text("kept\n")
        who = "git config user.name Torture && git config user.email torture@example.invalid"
        self.sh(f"git init -qb main && {who} && git add -A && git commit -qm First", path)
        return path

    def sh(self, script, folder):
        subprocess.run(["sh", "-c", script], cwd=folder, env=self.environ, check=True)

    def launch(self):
        argv = [sys.executable, HERE / "patched_server.py", self._lead_file, self._without or ""]
        argv += ["up", "--no-open", "--port", str(PORT), "--home", self.home.root]
        with (self.evidence / "server.log").open("ab") as log:
            self.process = subprocess.Popen(
                argv, env=self.environ, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=log
            )

    def comes_up(self, within=PATIENCE):
        deadline = time.monotonic() + within
        while self.process.poll() is None and time.monotonic() < deadline:
            if self._named_pid() == self.process.pid:
                return True
            time.sleep(0.02)
        return False

    def end(self, number=signal.SIGKILL):
        self.process.send_signal(number)
        return self.process.wait(PATIENCE)

    def temporary_files(self):
        """All that is in TMPDIR, apart from the folder in which the server makes its temporary ones."""
        root = self.temporary / f"multica-{os.getuid()}"
        return [path.name for path in self.temporary.rglob("*") if path != root]

    def others(self):
        """Every live process but the first shell, this program and the server."""
        ours = (1, os.getpid(), self.process.pid)
        everyone = psutil.process_iter(["status", "cmdline", "name"])
        return [p for p in everyone if p.pid not in ours and p.info["status"] != psutil.STATUS_ZOMBIE]

    def processes_of(self, word):
        """The processes that have this in their command line."""
        return [process for process in self.others() if word in " ".join(process.info["cmdline"] or ())]

    def _named_pid(self):
        """Not `Home.address`, which takes the home's lock for a moment."""
        try:
            return json.loads(self.home.server.read_text())["pid"]
        except FileNotFoundError:
            return None
