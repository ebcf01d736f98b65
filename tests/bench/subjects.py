"""The programs that are compared. Each runs the same shell command, with four slots."""

import json
import os
import signal
import socket
import subprocess
import sys
import sysconfig
import time
from contextlib import chdir
from http.client import HTTPConnection
from pathlib import Path
from runpy import run_path

import tomlkit

from multica_local.config.atomic_files import replace_file

HERE = Path(__file__).parent
SCRIPTS = Path(sysconfig.get_path("scripts"))
SLOTS = 4


class Subject:
    burst = 1000

    def __init__(self, folder):
        self.folder = folder
        self.job = ["sh", "-c", f"date +%s%N >> {folder}/stamps"]
        self.environ = {"PATH": "/usr/bin:/bin", "HOME": str(folder / "user"), "PYTHONPATH": str(HERE)}
        os.mkfifo(folder / "stamps")
        self.stamps = open(os.open(folder / "stamps", os.O_RDWR))  # noqa: SIM115

    def __enter__(self):
        began = time.perf_counter()
        self.process = subprocess.Popen(
            self.server_argv(), cwd=self.folder, env=self.environ, stdout=subprocess.DEVNULL, stderr=self.stderr
        )
        self.wait_until_ready()
        self.start_seconds = time.perf_counter() - began
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGINT)
        self.process.communicate()
        self.stamps.close()

    def next_stamp(self):
        return int(self.stamps.readline()) / 1e9


class HttpSubject(Subject):
    stderr = None
    headers = None

    def __init__(self, folder):
        super().__init__(folder)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.connection = HTTPConnection("127.0.0.1", self.port)

    def wait_until_ready(self):
        while self.process.poll() is None:
            try:
                return self.ask_status()
            except OSError:
                self.connection.close()
                time.sleep(0.002)
        raise RuntimeError(f"{self.name} did not start")

    def call(self, method, path, body=None):
        self.connection.request(method, path, body and json.dumps(body).encode(), self.headers or {})
        response = self.connection.getresponse()
        answer = json.loads(response.read() or "null")
        assert response.status < 300, answer
        return answer


class Floor(HttpSubject):
    name = "floor"

    def server_argv(self):
        return [sys.executable, HERE / "floor.py", str(self.port), "floor.db"]

    def status_argv(self):
        return [sys.executable, HERE / "floor_status.py", str(self.port)]

    def ask_status(self):
        return self.call("GET", "/status")

    def submit(self):
        self.call("POST", "/jobs", self.job)


class Ours(HttpSubject):
    name = "multica-local"
    program = SCRIPTS / "multica-local"

    def __init__(self, folder):
        super().__init__(folder)
        self.home = folder / "home"
        self.home.mkdir()
        self.configure(job=self.job)

    def configure(self, tables=None, **commands):
        agents = {name: {"provider": "command", "command": argv} for name, argv in commands.items()}
        text = tomlkit.dumps({"runtime": {"max_concurrent_tasks": SLOTS}, "agents": agents, **(tables or {})})
        replace_file(self.home / "multica.toml", text)

    def server_argv(self):
        return [self.program, "up", "--no-open", "--home", self.home, "--port", str(self.port)]

    def status_argv(self):
        return [self.program, "status", "--home", self.home]

    def ask_status(self):
        self.headers = self.headers or {"Authorization": f"Bearer {(self.home / 'token').read_text()}"}
        return self.call("GET", "/api/status")

    def submit(self, assignee="job", **fields):
        return self.call("POST", "/api/issues", {"title": "A job", "assignee": assignee, **fields})["id"]

    def events(self):
        stream = HTTPConnection("127.0.0.1", self.port)
        stream.request("GET", "/api/events", headers=self.headers)
        return (json.loads(line[5:]) for line in stream.getresponse() if line.startswith(b"data:"))


class Huey(Subject):
    name = "huey"
    stderr = subprocess.PIPE

    def server_argv(self):
        return [sys.executable, "-m", "huey.bin.huey_consumer", "huey_jobs.huey", f"--workers={SLOTS}", "-l", "log"]

    def status_argv(self):
        return [sys.executable, "-c", "from huey_jobs import huey; print(huey.pending_count())"]

    def wait_until_ready(self):
        log = self.folder / "log"
        while not (log.exists() and "spawn" in log.read_text()):
            assert self.process.poll() is None, self.process.stderr.read()
            time.sleep(0.002)

    def submit(self):
        if not hasattr(self, "spawn"):
            with chdir(self.folder):
                self.spawn = run_path(str(HERE / "huey_jobs.py"), run_name="huey_jobs")["spawn"]
                self.spawn.huey.pending_count()  # opens the database while it is in the working directory
        self.spawn(self.job)
