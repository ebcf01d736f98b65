"""Lets a process in a sandbox have one fixed command started outside, on its own input and output.

It hands its three streams over a socket, and can choose nothing else. `outside_client.py` is its side. Linux only.
"""

import asyncio
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress

from multica_local.model.text import how_it_ended
from multica_local.process.child import WatchedProcess
from multica_local.process.spawn import Process

STREAMS = ("stdin", "stdout", "stderr")


class OutsideCommand:
    """Starts the command for each connection. When either of the two ends, so does the other."""

    def __init__(self, path: str, start: Callable[..., Process], on_fault: Callable[[str], None]) -> None:
        """`on_fault` is told why a command did not start, or that it failed while it was still wanted."""
        self._start, self._on_fault, self._loop = start, on_fault, asyncio.get_running_loop()
        self._listener = _listen(path)
        self._connections = set[socket.socket]()
        self._loop.add_reader(self._listener.fileno(), self._accept)

    def close(self) -> None:
        """Starts no more. The caller ends what it has started."""
        for each in (self._listener, *self._connections):
            self._drop(each)

    def _accept(self) -> None:
        with suppress(OSError):
            connection, _ = self._listener.accept()
            connection.setblocking(False)
            self._connections.add(connection)
            self._loop.add_reader(connection.fileno(), self._serve, connection)

    def _serve(self, connection: socket.socket) -> None:
        streams = list[int]()
        try:
            _, streams, _, _ = socket.recv_fds(connection, 1, len(STREAMS))
            if len(streams) < len(STREAMS):
                return self._drop(connection)
            process = self._start(**dict(zip(STREAMS, streams, strict=True)))
        except (OSError, ValueError) as error:
            self._finish(connection, f"did not start: {error}")
        else:
            watched = WatchedProcess(process, lambda: self._finish(connection, _fault_of(process.returncode)))
            self._loop.add_reader(connection.fileno(), self._abandon, connection, watched)
        finally:
            for stream in streams:
                os.close(stream)

    def _abandon(self, connection: socket.socket, process: WatchedProcess) -> None:
        """Passes on the end of the stand-in, which is how a tool stops a server that outlives its input."""
        self._drop(connection)
        process.signal_group(signal.SIGTERM)

    def _finish(self, connection: socket.socket, fault: str | None) -> None:
        if connection in self._connections:
            if fault:
                self._on_fault(fault)
                with suppress(OSError):
                    connection.send(f"The server {fault}".encode(errors="replace"))
            self._drop(connection)

    def _drop(self, connection: socket.socket) -> None:
        self._connections.discard(connection)
        self._loop.remove_reader(connection.fileno())
        connection.close()


def _fault_of(code: int | None) -> str | None:
    return how_it_ended(code) if code else None


def _listen(path: str) -> socket.socket:
    folder = os.open(os.path.dirname(path), os.O_DIRECTORY)
    try:  # a socket's address holds only 107 bytes
        listener = socket.create_server(f"/proc/self/fd/{folder}/{os.path.basename(path)}", family=socket.AF_UNIX)
    finally:
        os.close(folder)
    listener.setblocking(False)
    return listener
