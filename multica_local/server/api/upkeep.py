"""The route that clears out old data."""

from multica_local.server.routing import Call, Routes
from multica_local.upkeep.garbage_collection import Cleaned, Cleaning, clean

route = Routes()


@route("POST", "/api/gc")
async def collect_garbage(call: Call, body: Cleaning) -> Cleaned:
    """Clear old transcripts, unused caches and workspaces, and closed issues' tool homes. Never a run's work."""
    cleaned = await clean(call.ctx, body)
    call.disk.forget()
    return cleaned
