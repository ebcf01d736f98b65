"""The HTTP client. `http.client` loads in a fraction of the time of its rivals."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from typing import IO, Any, TypeVar
from urllib.parse import quote, urlencode

from multica_local import __version__
from multica_local.model.errors import Problem

Json = Any
T = TypeVar("T")


class NoServer(Problem):
    code = "no_server"


def reported_problem(text: str) -> Problem | None:
    """Reads an error in our JSON form. Gives None for any other text, such as a proxy's or a traceback."""
    try:
        return Problem.from_json(json.loads(text))
    except (ValueError, LookupError, AttributeError, TypeError):
        return None


class Client:
    def __init__(self, url: str, token: str) -> None:
        self.url = url
        self._headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "Multica-Version": __version__,
        }

    def get(self, *path: str, **query: object) -> Json:
        return self.call("GET", *path, **query)

    def post(self, *path: str, body: Json = None) -> Json:
        return self.call("POST", *path, body=body or {})

    def call(self, method: str, *path: str, body: Json = None, **query: object) -> Json:
        with self._response(method, path, query, body) as response:
            return json.loads(self._guarded(response.read) or "null")

    @contextmanager
    def events(self, **query: object) -> Iterator[Iterator[Json]]:
        """Streams every event from the moment that the block is entered."""

        def parsed(response: IO[bytes]) -> Iterator[Json]:
            yield from self._events_in(response)
            raise self._gone()

        with self._response("GET", ("events",), query, None) as response:
            yield parsed(response)

    def stream(self, *path: str, body: Json, on_event: Callable[[Json], None]) -> None:
        """Posts to a route that answers with events, and hands over each as it comes."""
        with self._response("POST", path, {}, body) as response:
            for event in self._events_in(response):
                on_event(event)

    def _events_in(self, response: IO[bytes]) -> Iterator[Json]:
        while (line := self._guarded(response.readline)).endswith(b"\n"):
            if line.startswith(b"data:"):
                yield json.loads(line[5:])

    def upload(self, name: str, content: bytes) -> Json:
        return json.loads(self.relay(f"/api/attachments?{urlencode({'name': name}, errors='replace')}", content))

    def download(self, *path: str) -> bytes:
        with self._response("GET", path, {}, None) as response:
            return self._guarded(response.read)

    def relay(self, target: str, payload: bytes) -> bytes:
        with self._exchange("POST", target, payload) as (status, response):
            return self._guarded(self._accepted(status, response).read)

    @contextmanager
    def _response(
        self, method: str, path: tuple[str, ...], query: dict[str, object], body: Json
    ) -> Iterator[IO[bytes]]:
        target = "/api/" + "/".join(quote(part, safe="", errors="replace") for part in path)
        if parameters := {key: value for key, value in query.items() if value is not None}:
            target += "?" + urlencode(parameters, errors="replace")
        payload = None if body is None else json.dumps(body, ensure_ascii=False).encode(errors="replace")
        with self._exchange(method, target, payload) as (status, response):
            yield self._accepted(status, response)

    @contextmanager
    def _exchange(self, method: str, target: str, payload: bytes | None) -> Iterator[tuple[int, IO[bytes]]]:
        with closing(HTTPConnection(self.url.removeprefix("http://"))) as connection:
            self._guarded(lambda: connection.request(method, target, payload, self._headers))
            with self._guarded(connection.getresponse) as response:
                yield response.status, response

    def _accepted(self, status: int, response: IO[bytes]) -> IO[bytes]:
        if status < 400:
            return response
        text = self._guarded(response.read).decode(errors="replace")
        raise reported_problem(text) or Problem(text[:200], hint="Check the arguments.")

    def _guarded(self, step: Callable[[], T]) -> T:
        try:
            return step()
        except (OSError, HTTPException):
            raise self._gone() from None

    def _gone(self) -> NoServer:
        return NoServer(
            f"The server at {self.url} has gone.", hint="`multica-local up` starts it, and resumes its work."
        )
