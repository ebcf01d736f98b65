"""The HTTP client. `http.client` loads in a fraction of the time of its rivals."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from multica_local.model.errors import Problem

Json = Any
T = TypeVar("T")


class NoServer(Problem):
    code = "no_server"


class Client:
    def __init__(self, url: str, token: str) -> None:
        self.url = url
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def get(self, *path: str, **query: object) -> Json:
        return self.call("GET", *path, **query)

    def post(self, *path: str, body: Json = None) -> Json:
        return self.call("POST", *path, body=body or {})

    def call(self, method: str, *path: str, body: Json = None, **query: object) -> Json:
        with self._response(method, path, query, body) as response:
            return json.loads(self._guarded(response.read) or "null")

    @contextmanager
    def events(self, **query: object) -> Iterator[Iterator[Json]]:
        """Every event from the moment that the block is entered."""

        def parsed(response: HTTPResponse) -> Iterator[Json]:
            while (line := self._guarded(response.readline)).endswith(b"\n"):
                if line.startswith(b"data:"):
                    yield json.loads(line[5:])
            raise self._gone()

        with self._response("GET", ("events",), query, None) as response:
            yield parsed(response)

    @contextmanager
    def _response(
        self, method: str, path: tuple[str, ...], query: dict[str, object], body: Json
    ) -> Iterator[HTTPResponse]:
        target = "/api/" + "/".join(quote(part, safe="", errors="replace") for part in path)
        if given := {key: value for key, value in query.items() if value is not None}:
            target += "?" + urlencode(given, errors="replace")
        payload = None if body is None else json.dumps(body, ensure_ascii=False).encode(errors="replace")
        with closing(HTTPConnection(self.url.removeprefix("http://"))) as connection:
            self._guarded(lambda: connection.request(method, target, payload, self._headers))
            with self._guarded(connection.getresponse) as response:
                if response.status >= 400:
                    refusal = json.loads(self._guarded(response.read))
                    problem = Problem(refusal["error"])
                    problem.code, problem.status = refusal["code"], response.status
                    raise problem
                yield response

    def _guarded(self, step: Callable[[], T]) -> T:
        try:
            return step()
        except (OSError, HTTPException):
            raise self._gone() from None

    def _gone(self) -> NoServer:
        return NoServer(f"The server at {self.url} has gone. `multica-local up` starts it, and resumes its work.")
