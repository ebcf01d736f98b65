"""The probe's child process. It imports little, so that it starts quickly."""

import socket
from contextlib import suppress
from pathlib import Path


def act(inside: str, outside: str, port: str) -> None:
    with suppress(OSError):
        Path(outside).touch()
    with socket.socket() as connection:
        connection.connect(("127.0.0.1", int(port)))
    Path(inside).touch()
