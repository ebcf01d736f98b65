"""What goes wrong. Each fault lasts as long as its block."""

import os
import signal
import socket
import sqlite3
from contextlib import ExitStack, closing, contextmanager, suppress

import psutil

from tests.torture.environment import PORT


@contextmanager
def frozen_server(torture_env, rng):
    process = torture_env.process
    process.send_signal(signal.SIGSTOP)
    yield
    process.send_signal(signal.SIGCONT)


@contextmanager
def frozen_tool(torture_env, rng):
    """One in four never thaws, and is left to the watchdog."""
    tools, thaws = _some_tools(torture_env, rng), rng.random() < 0.75
    _signal(tools, signal.SIGSTOP)
    yield
    if thaws:
        _signal(tools, signal.SIGCONT)


@contextmanager
def killed_tool(torture_env, rng):
    _signal(_some_tools(torture_env, rng), signal.SIGKILL)
    yield


@contextmanager
def full_disk(torture_env, rng):
    filler = torture_env.disk / "filler"
    # SQLite would otherwise go on writing over its old log, which takes no room.
    with closing(sqlite3.connect(torture_env.home.database, timeout=0.2)) as db, suppress(sqlite3.OperationalError):
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    with filler.open("wb", buffering=0) as file, suppress(OSError):
        room = os.statvfs(torture_env.disk)
        os.posix_fallocate(file.fileno(), 0, max(1, room.f_bavail * room.f_frsize - (4 << 20)))
        file.seek(0, os.SEEK_END)
        while True:
            file.write(bytes(1 << 16))
    yield
    filler.unlink()


@contextmanager
def locked_database(torture_env, rng):
    with closing(sqlite3.connect(torture_env.home.database, timeout=1, isolation_level=None)) as db:
        with suppress(sqlite3.OperationalError):  # a frozen server has the lock, or the disk is full
            db.execute("BEGIN IMMEDIATE")
        yield


@contextmanager
def clock_jump(torture_env, rng):
    torture_env.jump(rng.choice([-3600, -300, -61, 61, 61, 61, 61, 300, 300, 3 * 3600]))
    yield


@contextmanager
def broken_configuration(torture_env, rng):
    config, good, broken = torture_env.home.config, torture_env.home.root / "good", torture_env.home.root / "broken"
    text = config.read_bytes()
    with suppress(OSError):  # on a full disk it stays empty, as an editor would leave it
        broken.write_bytes(rng.choice([text + b"\n[agents", text + b"\n[unknown]\n", b"\xff\xfe\0" + text]))
    os.link(config, good)
    broken.replace(config)
    yield
    good.replace(config)


@contextmanager
def stalled_readers(torture_env, rng):
    token = torture_env.home.token.read_text()
    request = f"GET /api/events?after=0 HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n\r\n"
    with ExitStack() as stack:
        for _ in range(2):
            reader = stack.enter_context(socket.socket())
            reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            reader.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)  # keeps the server's buffer small too
            with suppress(ConnectionError):
                reader.connect(("127.0.0.1", PORT))
                reader.sendall(request.encode())
        yield


def _some_tools(torture_env, rng):
    tools, place = torture_env.processes_of("tool.sh"), rng.random()
    return tools[int(place * len(tools)) :][:2]


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


AT_START = [full_disk, locked_database, broken_configuration, clock_jump]
FAULTS = [*AT_START, frozen_server, frozen_tool, killed_tool, stalled_readers]
