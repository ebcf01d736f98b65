"""The routes that mine a project's history for an eval suite's cases."""

from collections.abc import Awaitable, Callable
from math import inf

import anyio
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from multica_local.model.errors import Problem
from multica_local.model.eval_mining import MiningRequest, Progress, SuitePath
from multica_local.model.validation import Schema
from multica_local.server.api.events import EventStream
from multica_local.server.routing import Call, Routes, encode

route = Routes()


class MinedSuite(Schema, frozen=True):
    path: SuitePath


@route("POST", "/api/evals/mine")
async def mine_suite(call: Call, body: MiningRequest) -> Response:
    """Mine cases until the client leaves. Streams a `plan`, a `finding` for each commit tested, and the `result`."""
    from multica_local.evals.mining import Mining

    return _Progress((await Mining(call.ctx, body).plan()).run)


@route("POST", "/api/evals/mine/stop", status=204)
async def stop_mining(call: Call, body: MinedSuite) -> None:
    """Stop mining a suite, and answer once its processes are gone. What was found is kept."""
    from multica_local.evals import mining

    await mining.stop_mining(call.ctx, body.path)


class _Progress(EventStream):
    """Mines for as long as it is being sent. A slow reader holds up no test."""

    def __init__(self, run: Callable[[Callable[[Progress], None]], Awaitable[None]]) -> None:
        self._run = run
        self._sender, self._frames = anyio.create_memory_object_stream[bytes](inf)
        super().__init__(self._frames)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._frames:
            async with anyio.create_task_group() as group:
                group.start_soon(self._mine)
                await super().__call__(scope, receive, send)
                group.cancel_scope.cancel()

    async def _mine(self) -> None:
        with self._sender:
            try:
                await self._run(self._tell)
            except Problem as problem:
                self._tell({"type": "error", **problem.to_json()})

    def _tell(self, progress: object) -> None:
        self._sender.send_nowait(b"data: %s\n\n" % encode(progress))
