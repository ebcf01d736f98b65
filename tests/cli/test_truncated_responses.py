"""A server can be killed at any byte of its answer."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from http.client import parse_headers

import pytest

from multica_local.cli.client import Client, NoServer
from tests.support.servers import PATIENCE, Server

HEAD = b"HTTP/1.1 201 Created\r\ncontent-length: 15\r\n\r\n"


@pytest.fixture(params=[b"", HEAD, HEAD + b'{"id": '], ids=["nothing", "the head", "half the body"])
def url(request):
    def answer():
        connection, _ = listener.accept()
        with connection, connection.makefile("rb") as asked:
            asked.readline()
            asked.read(int(parse_headers(asked)["content-length"]))
            connection.sendall(request.param)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(PATIENCE)
        pool.submit(answer)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


def test_the_cli_says_that_the_server_has_gone(url):
    with pytest.raises(NoServer, match="has gone"):
        Client(url, "token").post("issues")


def test_a_crash_test_goes_on(url, tmp_path):
    server = Server(tmp_path, {})
    server.home.server.write_text(json.dumps({"url": url}))
    server.home.token.write_text("token")
    assert server.post_and_maybe_crash("issues") is None
