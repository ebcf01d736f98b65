"""The stylesheet, scripts and icons. Their address changes with their content, so a browser may keep them."""

from functools import cache
from hashlib import sha256
from pathlib import Path, PurePath

from starlette.responses import Response

from multica_local.model.errors import NotFound
from multica_local.server.routing import Call, Routes

route = Routes()
WEBUI = Path(__file__).parents[2] / "webui"
TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@cache
def _files() -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in sorted((WEBUI / "static").iterdir()) if path.suffix in TYPES}


@cache
def prefix() -> str:
    return "/static/" + sha256(b"".join(_files().values())).hexdigest()[:12]


@route("GET", "/static/{version}/{name}", public=True)
async def asset(call: Call, version: str, name: str) -> Response:
    if name not in _files():
        raise NotFound("There is no such file.", hint="Reload the page.")
    headers = {"cache-control": "max-age=31536000, immutable", "x-content-type-options": "nosniff"}
    if name == "worker.js":
        headers["service-worker-allowed"] = "/"
    return Response(_files()[name], media_type=TYPES[PurePath(name).suffix], headers=headers)
