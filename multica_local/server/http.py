"""uvicorn, on a socket of ours, with no ticks and no signal handling of its own."""

import asyncio
import errno
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from urllib.parse import unquote

import anyio
import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from multica_local.model.errors import Invalid

USUAL_PORT = 7717
LAST_ANSWERS = 1.0
CLEAN_UP = 5.0


def listen(port: int | None) -> socket.socket:
    """Opens a socket on loopback. With no port given, any free one stands in if the usual one is taken."""
    try:
        return socket.create_server(("127.0.0.1", USUAL_PORT if port is None else port), backlog=2048)
    except OSError as error:
        if port is None:
            return listen(0)
        cause = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be opened ({error.strerror})"
        raise Invalid(f"Port {port} {cause}.", hint="Choose another with --port, or leave that out.") from None


@asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    under_way: set[anyio.CancelScope] = set()

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        """Runs a request in a scope that we can cancel. The closing loop would cut its clean-up short."""
        with anyio.CancelScope() as request:
            under_way.add(request)
            try:
                await app(scope, receive, send)
            finally:
                under_way.remove(request)

    config = uvicorn.Config(
        answer,
        http="httptools",
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=120,
    )
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    await server.startup([listener])
    try:
        yield
    finally:
        for accepting in server.servers:
            accepting.close()
        if answering := server.server_state.tasks:
            await asyncio.wait(answering, timeout=LAST_ANSWERS)
        for connection in list(server.server_state.connections):
            connection.transport.abort()
        await asyncio.sleep(0)  # lets the transports close their sockets
        for request in under_way:
            request.cancel()
        if answering:
            await asyncio.wait(answering, timeout=CLEAN_UP)


async def call_directly(
    app: ASGIApp, token: str, method: str, target: str, body: bytes, on_part: Callable[[bytes], None] | None = None
) -> tuple[int, bytes]:
    """Gives the status and the body. `on_part` gets each part of a successful body as it is sent."""
    path, _, query = target.partition("?")
    headers = [(b"host", b"localhost"), (b"authorization", f"Bearer {token}".encode())]
    scope = {
        "type": "http",
        "method": method,
        "path": unquote(path),
        "query_string": query.encode(),
        "headers": headers,
    }
    sent: list[Message] = []
    unread = [body]

    async def receive() -> Message:
        if not unread:
            await anyio.sleep_forever()  # a stream asks again, to learn when its client leaves
        return {"type": "http.request", "body": unread.pop()}

    async def send(message: Message) -> None:
        sent.append(message)
        if on_part and message.get("body") and sent[0]["status"] < 400:
            on_part(message["body"])

    await app(scope, receive, send)
    return sent[0]["status"], b"".join(message["body"] for message in sent[1:])
