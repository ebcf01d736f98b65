"""Where a request comes from: this computer, or the user's own proxy under one of `[server] hosts`.

Both connect from loopback, so only the headers tell. A header can take the rights of this computer away from a
request, but can never give them.
"""

import re

from starlette.requests import Request

from multica_local.config.server import LOOPBACK, Server
from multica_local.model.errors import Forbidden

ADDED_BY_PROXIES = re.compile(r"forwarded|via|x-forwarded-.*|x-real-ip|tailscale-.*|cf-connecting-ip")
FORWARDED_PAIR = re.compile(r'(?:^|[;,])\s*(\w+)="?([^";,]*)')
PASS_ON = "Have the proxy pass on the browser's Host header, and set X-Forwarded-Proto."


def remote_host(request: Request, server: Server) -> str | None:
    """Gives the listed host that a request came through, or None for this computer. It refuses any other."""
    host = request.headers.get("host", "")
    if not LOOPBACK.fullmatch(host):
        remote = _over_https(request, server, host)
    elif server.hosts and _was_forwarded(request):  # by a proxy that has put our own address in the header
        remote = _over_https(request, server, next(iter(_forwarded(request, "host")), ""))
    else:
        remote = None
    origin = request.headers.get("origin")
    if origin is not None and origin.lower() != (f"https://{remote}" if remote else f"http://{host.lower()}"):
        raise Forbidden("The Origin header names another site.", hint="Only this server's own pages may call it.")
    return remote


def _over_https(request: Request, server: Server, named: str) -> str:
    if not named and server.hosts:
        raise Forbidden("The request came through a proxy that does not say for which host.", hint=PASS_ON)
    if not (address := server.address_for(named)):
        fix = "Use 127.0.0.1 or localhost, or add your proxy's name to `hosts` under `[server]`."
        raise Forbidden("The Host header names neither this computer nor a listed host.", hint=fix)
    if set(_forwarded(request, "proto")) != {"https"}:
        fix = f"Use https://{address}, and have the proxy set X-Forwarded-Proto."
        raise Forbidden(f"{address} answers only over HTTPS.", hint=fix)
    return address


def _was_forwarded(request: Request) -> bool:
    """Whether a proxy sent this. By default nginx adds no header, but speaks HTTP/1.0, which no client of ours does."""
    return request.scope.get("http_version") == "1.0" or any(map(ADDED_BY_PROXIES.fullmatch, request.headers))


def _forwarded(request: Request, what: str) -> list[str]:
    """All that proxies say of the browser's `host` or `proto`, in either form of header."""
    plain = [value for line in request.headers.getlist(f"x-forwarded-{what}") for value in line.split(",")]
    pairs = FORWARDED_PAIR.findall(",".join(request.headers.getlist("forwarded")))
    return [value.strip().lower() for value in (*plain, *(value for name, value in pairs if name.lower() == what))]
