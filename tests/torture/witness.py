"""Logs what the stand-ins report. It can hold one in the middle of a report, so that a kill meets it right there."""

import json
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Event, Lock, Thread
from typing import NamedTuple

PORT = 7718  # stand_ins/report.sh has it too


class Report(NamedTuple):
    what: str
    task: int = 0
    agent: str = ""
    issue: str = ""
    launch: str = ""
    session: str = ""
    text: str = ""


class Trap:
    """Holds the first report that has these fields, until it is released."""

    def __init__(self, **fields):
        self.fields, self.sprung, self.released = fields, Event(), Event()

    def fits(self, report):
        return all(getattr(report, name) == value for name, value in self.fields.items())


class Witness(ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 256

    def __init__(self, log):
        super().__init__(("127.0.0.1", PORT), Handler)
        self.reports, self.trap = [], None
        self._log, self._lock = log.open("a", buffering=1), Lock()
        Thread(target=self.serve_forever, daemon=True).start()

    def take(self, report):
        with self._lock:
            self._log.write(json.dumps(report._asdict()) + "\n")
            self.reports.append(report)
            trap = self.trap
            if not trap or trap.sprung.is_set() or not trap.fits(report):
                return
            trap.sprung.set()
        trap.released.wait()


class Handler(BaseRequestHandler):
    def handle(self):
        """A stand-in that is killed halfway has reported nothing."""
        received = b""
        with suppress(ConnectionError):
            while received.count(0) < len(Report._fields):
                if not (part := self.request.recv(1 << 16)):
                    return
                received += part
            what, task, *rest = received.decode(errors="replace").split("\0")[:-1]
            self.server.take(Report(what, int(task), *rest))
            self.request.sendall(b"\n")
