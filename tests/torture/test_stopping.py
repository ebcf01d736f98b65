"""Stopping the server while a request is under way."""

import asyncio

import anyio

from multica_local.server import http


def test_a_request_that_outlasts_a_stop_gets_to_clean_up(caplog):
    steps = []

    async def stop_during_a_request():
        began = anyio.Event()

        async def app(scope, receive, send):
            try:
                began.set()
                await anyio.sleep_forever()
            finally:
                with anyio.CancelScope(shield=True):
                    await anyio.sleep(0.01)
                    steps.append("cleaned up")

        with http.listen(0) as listener:
            async with http.serving(app, listener):
                _, writer = await asyncio.open_connection(*listener.getsockname())
                writer.write(b"GET / HTTP/1.1\r\n\r\n")
                await began.wait()
        steps.append("stopped")
        writer.close()
        await writer.wait_closed()

    anyio.run(stop_during_a_request)
    assert (steps, caplog.messages) == (["cleaned up", "stopped"], [])
