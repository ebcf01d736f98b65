"""The least that a Starlette server can do for a job: take a POST, commit it, spawn it, commit its end.

`python floor.py PORT DATABASE` serves. It has no auth, locks, transcript or clean-up, and does not wait for the disk.
"""

import json
import math
import subprocess
import sys
from contextlib import asynccontextmanager

import anyio
import jinja2  # noqa: F401  With watchfiles, it stands for the rest of the stack in start-up time and memory.
import sqlite_utils
import uvicorn
import watchfiles  # noqa: F401
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

SLOTS = 4


def serve(port, path):
    db = sqlite_utils.Database(path).conn
    db.isolation_level = None
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
        "CREATE TABLE jobs (id INTEGER PRIMARY KEY, argv, state); CREATE INDEX by_state ON jobs (state);"
    )
    accepted, waiting = anyio.create_memory_object_stream(math.inf)

    async def accept(request):
        job = db.execute("INSERT INTO jobs VALUES (NULL, ?, 'queued')", [await request.body()]).lastrowid
        accepted.send_nowait(job)
        return JSONResponse({"id": job})

    async def count(request):
        return JSONResponse(dict(db.execute("SELECT state, count(*) FROM jobs GROUP BY state")))

    async def slot():
        async for job in waiting:
            ((argv,),) = db.execute("UPDATE jobs SET state = 'running' WHERE id = ? RETURNING argv", [job]).fetchall()
            await anyio.run_process(json.loads(argv), stdin=subprocess.DEVNULL, stderr=None, start_new_session=True)
            db.execute("UPDATE jobs SET state = 'done' WHERE id = ?", [job])

    @asynccontextmanager
    async def slots(app):
        async with anyio.create_task_group() as group:
            for _ in range(SLOTS):
                group.start_soon(slot)
            yield
            accepted.close()

    app = Starlette(routes=[Route("/jobs", accept, methods=["POST"]), Route("/status", count)], lifespan=slots)
    uvicorn.run(app, port=port, loop="asyncio", http="h11", ws="none", log_level="error", timeout_keep_alive=120)


if __name__ == "__main__":
    serve(int(sys.argv[1]), sys.argv[2])
