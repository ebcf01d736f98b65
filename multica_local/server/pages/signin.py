"""Signs a browser in through a one-time link."""

from typing import Annotated

from msgspec import Meta, Struct
from starlette.responses import Response

from multica_local.model.errors import Unauthorized
from multica_local.model.validation import Schema
from multica_local.server.guard import HOW_TO_SIGN_IN
from multica_local.server.pages.rendering import render
from multica_local.server.routing import Call, Routes

route = Routes()
OwnPath = Annotated[str, Meta(pattern=r"^/([a-z]+(/[A-Za-z0-9-]+)*)?$", max_length=100)]


class Destination(Schema, frozen=True):
    to: OwnPath = "/"


class Visit(Destination, frozen=True):
    code: str = ""


class Link(Struct):
    url: str


@route("POST", "/api/sign-in-links", 201)
async def create_sign_in_link(call: Call, body: Destination) -> Link:
    """Create a link that signs a browser in. It works once, within 15 minutes."""
    to = "" if body.to == "/" else f"&to={body.to}"
    return Link(f"{call.dispatcher.server_env.url}/sign-in?code={call.guard.new_code()}{to}")


@route("GET", "/sign-in", public=True)
async def sign_in(call: Call, query: Visit) -> Response:
    guard = call.guard
    if not guard.spend_code(query.code):
        raise Unauthorized("This link has been used, or has expired.", hint=HOW_TO_SIGN_IN)
    return render(call.request, "sign_in", key=guard.key, to=query.to)
