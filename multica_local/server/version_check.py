"""Refuses a CLI of another version, which might misread our answers. Other clients name no version."""

from starlette.types import ASGIApp, Receive, Scope, Send

from multica_local import __version__
from multica_local.server.errors import VersionMismatch, refusal

# `down` is the way out, and `mcp` only passes messages on.
FOR_ANY_VERSION = ("/api/runtime/stop", "/mcp")


def same_version(app: ASGIApp) -> ASGIApp:
    async def check(scope: Scope, receive: Receive, send: Send) -> None:
        theirs = dict(scope["headers"]).get(b"multica-version", b"")[:40].decode("latin-1")
        if theirs in ("", __version__) or scope["path"] in FOR_ANY_VERSION:
            return await app(scope, receive, send)
        problem = VersionMismatch(
            f"This command is version {theirs}, but the running server is {__version__}, so nothing was done.",
            hint="Restart the server: `multica-local down`, then `up` or `service install`. Its runs will resume.",
        )
        return await refusal(problem)(scope, receive, send)

    return check
