"""Peers that are programs of their own, found on the PATH."""

import os
import shutil
import subprocess
import time

from tests.bench.subjects import SLOTS, HttpSubject, Subject


class Pueue(Subject):
    name = "pueue"
    program = shutil.which("pueue")
    stderr = subprocess.DEVNULL
    burst = 100

    def server_argv(self):
        (self.folder / "user").mkdir()
        self.environ |= {"XDG_RUNTIME_DIR": str(self.folder), "USER": "bench"}
        return [f"{self.program}d"]

    def status_argv(self):
        return [self.program, "status"]

    def run(self, *words):
        return subprocess.run([self.program, *words], cwd=self.folder, env=self.environ, capture_output=True)

    def wait_until_ready(self):
        while self.run("parallel", str(SLOTS)).returncode:
            assert self.process.poll() is None

    def submit(self):
        self.run("add", "--", self.job[-1]).check_returncode()  # pueue gives it to `sh -c`


class Paperclip(HttpSubject):
    """Its embedded PostgreSQL refuses root, so root runs it as `nobody`."""

    name = "Paperclip"
    program = shutil.which("paperclipai")
    stderr = subprocess.DEVNULL
    burst = 40

    def __init__(self, folder):
        super().__init__(folder)
        self.headers = {"Content-Type": "application/json"}
        self.as_user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.getuid() == 0 else []
        self.environ |= {"PATH": os.environ["PATH"], "PORT": str(self.port), "DO_NOT_TRACK": "1", "CI": "true"}
        (folder / "user").mkdir()
        for path in (folder, folder / "user", folder / "stamps"):
            path.chmod(0o777)

    def __enter__(self):
        """The first start makes its database, and is not timed."""
        self.command = ["onboard", "--yes"]
        super().__enter__()
        self.company = self.call("POST", "/api/companies", {"name": "Bench"})["id"]
        agent = {
            "name": "job",
            "adapterType": "process",
            "adapterConfig": {"command": self.job[0], "args": self.job[1:]},
            "runtimeConfig": {"heartbeat": {"maxConcurrentRuns": SLOTS}},
        }
        self.agent = self.call("POST", f"/api/companies/{self.company}/agents", agent)["id"]
        self.process.terminate()
        self.process.wait()
        self.command = ["run"]
        return super().__enter__()

    def server_argv(self):
        return [*self.as_user, self.program, *self.command]

    def status_argv(self):
        return [*self.as_user, self.program, "company", "list", "--api-base", f"http://127.0.0.1:{self.port}"]

    def ask_status(self):
        return self.call("GET", "/api/companies")

    def submit(self):
        """A wake-up with a key of its own: an issue that a run leaves open would be run again."""
        self.connection.close()  # it drops one that is idle
        wake = {"source": "on_demand", "payload": {"taskKey": str(time.time())}}
        self.call("POST", f"/api/agents/{self.agent}/wakeup", wake)
