"""Who may ask: only this computer's own pages and programs, and only with a token or the browser's key."""

import hmac
import re
from collections.abc import Iterable
from secrets import compare_digest, token_urlsafe

from starlette.datastructures import Headers
from starlette.requests import Request

from multica_local.clock import Clock
from multica_local.model.errors import Forbidden, Unauthorized
from multica_local.runtime.run.state import Run

# A fixed list: a hostile page can make its own name resolve to loopback, but cannot change that name.
LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
LINK_LIFE = 15 * 60
HOW_TO_SIGN_IN = "Run `multica-local open` for a new sign-in link."


def check_source(headers: Headers) -> None:
    host = headers.get("host", "")
    if not LOOPBACK.fullmatch(host):
        raise Forbidden("The Host header does not name this computer.", hint="Use 127.0.0.1 or localhost.")
    origin = headers.get("origin")
    if origin is not None and origin.lower() != f"http://{host.lower()}":
        raise Forbidden("The Origin header names another site.", hint="Only this server's own pages may call it.")


class Guard:
    """Tells who sent a request, from its token or the browser's key.

    No cookie opens anything: a browser sends cookies to every port of a host, and so to any server that a run starts.
    """

    def __init__(self, owner_token: str, clock: Clock) -> None:
        self.owner_token = owner_token
        self.key = hmac.new(owner_token.encode(), b"browser key", "sha256").hexdigest()
        self._clock = clock
        self._codes: dict[str, float] = {}

    def identify(self, request: Request, runs: Iterable[Run]) -> Run | None:
        """Returns the run whose token signed the request, or None for the owner."""
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            if _same(token.strip(), self.owner_token) or _same(token.strip(), self.key):
                return None
            for run in runs:
                if _same(token.strip(), run.token) and not run.over:
                    return run
        if "sec-fetch-site" in request.headers:
            raise Unauthorized("This browser is not signed in.", hint=HOW_TO_SIGN_IN)
        raise Unauthorized(
            "The token is missing, wrong or expired.", hint="Send `Authorization: Bearer` with the home's `token`."
        )

    def new_code(self) -> str:
        now = self._clock.now()
        self._codes = {code: until for code, until in self._codes.items() if until > now}
        self._codes[code := token_urlsafe(24)] = now + LINK_LIFE
        return code

    def spend_code(self, code: str) -> bool:
        return self._codes.pop(code, 0) > self._clock.now()


def _same(typed: str, secret: str) -> bool:
    return compare_digest(typed.encode(), secret.encode())
