"""Who may ask: only this computer's own pages and programs, and only with a token."""

import re
from collections.abc import Iterable
from secrets import compare_digest

from starlette.datastructures import Headers

from multica_local.model.errors import Forbidden, Unauthorized
from multica_local.runtime.runner import Run

# A fixed list: a hostile page can make its own name resolve to loopback, but cannot change that name.
LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)


def check_source(headers: Headers) -> None:
    host = headers.get("host", "")
    if not LOOPBACK.fullmatch(host):
        raise Forbidden("The Host header does not name this computer. Use 127.0.0.1 or localhost.")
    origin = headers.get("origin")
    if origin is not None and origin.lower() != f"http://{host.lower()}":
        raise Forbidden("The Origin header names another site. Only this server's own pages may call it.")


def identify(headers: Headers, owner_token: str, runs: Iterable[Run]) -> Run | None:
    """The run whose token this is, or None for the owner."""
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        given = token.strip().encode()
        if compare_digest(given, owner_token.encode()):
            return None
        for run in runs:
            if compare_digest(given, run.token.encode()) and not run.over:
                return run
    raise Unauthorized("The token is missing, wrong or expired. Send `Authorization: Bearer` with the home's `token`.")
