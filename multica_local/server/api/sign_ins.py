"""Sign-in links, and the browsers that are signed in through a proxy."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from multica_local.config.server import Server
from multica_local.model.errors import Forbidden, Invalid, did_you_mean, quote
from multica_local.model.ids import SIGN_IN
from multica_local.model.sign_ins import SignIn
from multica_local.model.times import as_datetime
from multica_local.model.validation import Schema, about
from multica_local.server.routing import Call, Routes
from multica_local.store import sign_ins as stored
from multica_local.work import sign_ins, transactions

route = Routes()
OwnPath = Annotated[str, Meta(pattern=r"^/([a-z]+(/[A-Za-z0-9-]+)*)?$", max_length=100)]
Host = Annotated[str, Meta(max_length=260)]  # a name's 253 characters, and a port


class NewLink(Schema, frozen=True):
    to: OwnPath = "/"
    qr: Annotated[bool, about("Makes it for another device, at the first of `[server] hosts`.")] = False
    host: Annotated[Host | None, about("Makes it for another device, at this one of them.")] = None


class Link(Struct, omit_defaults=True):
    url: str
    qr: Annotated[list[str] | None, about("The rows of its QR code and margin. A 1 is dark.")] = None


class SignInView(Struct):
    id: str
    host: str
    device: str
    current: bool  # it made this request
    created_at: datetime
    expires_at: datetime


@route("POST", "/api/sign-in-links", 201)
async def create_sign_in_link(call: Call, body: NewLink) -> Link:
    """Create a link that signs a browser in. It works once, within 15 minutes."""
    if call.sign_in:  # or it could renew itself, and outlast its own revocation
        raise Forbidden("A sign-in through a proxy cannot make another.", hint="Make the link on your computer.")
    host = _listed(call.ctx.config.server, body.host) if body.qr or body.host is not None else None
    origin = f"https://{host}" if host else call.ctx.runtime.url
    url = f"{origin}/sign-in?code={call.guard.new_code(host)}" + ("" if body.to == "/" else f"&to={body.to}")
    return Link(url, _qr_rows(url) if host else None)


@route("GET", "/api/sign-ins")
async def list_sign_ins(call: Call) -> list[SignInView]:
    """List the browsers that are signed in through a proxy, oldest first."""
    return [_view(call, each) for each in stored.current(call.ctx.db, call.guard.issuer, call.ctx.clock.now())]


@route("DELETE", "/api/sign-ins/{sign_in_id}")
async def revoke_sign_in(call: Call, sign_in_id: int) -> SignInView:
    """Sign one of them out, and end its event streams."""
    return _view(call, await transactions.commit(call.ctx, sign_ins.revoke, call.guard.issuer, sign_in_id))


def _listed(server: Server, named: str | None) -> str:
    if not server.hosts:
        fix = 'Put your HTTPS proxy\'s name in multica.toml, as `hosts = ["laptop.example.ts.net"]` under `[server]`.'
        raise Invalid("No other device can reach this server yet.", "host", hint=fix)
    if address := server.addresses[0] if named is None else server.address_for(named):
        return address
    cause = f"host: {quote(named)} is not in `[server] hosts`."
    raise Invalid(cause, "host", hint=did_you_mean(named or "", server.addresses))


def _qr_rows(url: str) -> list[str]:
    import segno  # only once a code is asked for

    return ["".join(map(str, row)) for row in segno.make_qr(url).matrix_iter()]


def _view(call: Call, sign_in: SignIn) -> SignInView:
    created, expires = as_datetime(sign_in.created_at), as_datetime(sign_in.expires_at)
    return SignInView(SIGN_IN.show(sign_in.id), sign_in.host, sign_in.device, sign_in == call.sign_in, created, expires)
