"""Pins what we use of libraries beyond their public interface. Each library's use is in one module, named here."""

import ast
import asyncio
import gc
import socket
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import anyio
import msgspec
import pytest

import multica_local
from multica_local.app import LOOP
from multica_local.server.http import listen, serving
from multica_local.triggers.watch.folders import DELETED
from multica_local.workspaces.file_events import STEP_MS, open_watcher

PACKAGE = Path(multica_local.__file__).parent
PUBLIC_DESPITE_THE_UNDERSCORE = {"_asdict", "_replace", "_fields", "_missing_"}


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in PUBLIC_DESPITE_THE_UNDERSCORE


def private_names(tree):
    own = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                yield from (each.name for each in names if any(map(is_private, each.name.split("."))))
            case ast.ImportFrom(module=str(module), names=names) if module.split(".")[0] != "multica_local":
                paths = (f"{module}.{each.name}" for each in names)
                yield from (path for path in paths if any(map(is_private, path.split("."))))
            case ast.Attribute(value=owner, attr=name) if is_private(name) or name == "server_state":
                if ast.unparse(owner) not in ("self", "cls") and name not in own:
                    yield name


def test_private_parts_are_used_only_where_this_file_pins_them():
    found = {
        (str(path.relative_to(PACKAGE)), name)
        for path in PACKAGE.rglob("*.py")
        for name in private_names(ast.parse(path.read_text()))
    }
    assert found == {
        ("triggers/watch/folders.py", "watchfiles._rust_notify.RustNotify"),  # as a type
        ("workspaces/file_events.py", "watchfiles._rust_notify.RustNotify"),
        ("server/http.py", "server_state"),
        ("testing/rest.py", "_fut_waiter"),
    }


def test_an_asyncio_task_names_the_future_that_it_waits_for_and_none_while_it_can_run():
    """`testing/rest.py` tells by this whether the loop is at rest."""

    async def main():
        future = asyncio.get_running_loop().create_future()

        async def wait():
            await future
            await asyncio.sleep(0)

        task = asyncio.create_task(wait())
        assert task._fut_waiter is None
        await asyncio.sleep(0)
        assert task._fut_waiter is future
        future.set_result(None)
        await asyncio.sleep(0)
        assert (task._fut_waiter, task.done()) == (None, False)
        await task

    anyio.run(main, backend_options=LOOP)


def test_watchfiles_watches_from_the_moment_that_it_is_opened_and_numbers_a_deletion_as_we_do(tmp_path):
    (tmp_path / "old").touch()
    with open_watcher([str(tmp_path)]) as watcher:
        (tmp_path / "old").unlink()
        stop = threading.Event()
        assert (DELETED, str(tmp_path / "old")) in watcher.watch(1, STEP_MS, 30_000, stop)
        stop.set()
        assert not isinstance(watcher.watch(1, STEP_MS, 0, stop), set)


@pytest.mark.skipif(sys.platform != "linux", reason="Only inotify watches folder by folder.")
def test_watchfiles_leaves_out_descendants_and_reports_a_folder_that_it_cannot_watch(tmp_path):
    (tmp_path / "below").mkdir()
    with open_watcher([str(tmp_path)]) as watcher:
        (tmp_path / "below/unseen").touch()
        (tmp_path / "seen").touch()
        assert {path for _, path in watcher.watch(1, STEP_MS, 30_000, threading.Event())} == {str(tmp_path / "seen")}
    with pytest.raises(FileNotFoundError):
        open_watcher([str(tmp_path / "missing")])


def test_uvicorn_serves_after_startup_alone_and_lets_us_end_its_requests_and_connections():
    """`server/http.py` calls `startup`, sets `lifespan`, and reads `servers` and `server_state`."""
    ended = []

    async def never_ending(scope, receive, send):
        await send({"type": "http.response.start", "status": 200})
        try:
            await anyio.sleep_forever()
        finally:
            ended.append(scope["path"])

    async def main():
        with listen(0) as listener, anyio.fail_after(30):
            address = listener.getsockname()
            async with serving(never_ending, listener):
                reader, writer = await asyncio.open_connection(*address)
                writer.write(b"GET /stream HTTP/1.1\r\nhost: localhost\r\n\r\n")
                assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 200")
            assert ended == ["/stream"]
            assert await reader.read() == b""
            writer.close()
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection(address)

    anyio.run(main)


def test_msgspec_gives_our_own_error_as_the_cause_of_its_own():
    """`model/validation.py` takes the message, the key and the hint from it."""
    ours = ValueError("ours")

    def refuse(*_):
        raise ours

    record = msgspec.defstruct("Record", [], namespace={"__post_init__": refuse})
    for data, shape, cause in (({}, record, ours), (1, complex, ours), ("x", int, None)):
        with pytest.raises(msgspec.ValidationError) as raised:
            msgspec.convert(data, shape, dec_hook=refuse)
        assert raised.value.__cause__ is cause


def test_popen_forgets_a_running_child_whose_return_code_is_set():
    """`start_detached` leaves the server running so."""
    child = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
    pipe, child.returncode = child.stdin, 0
    with pipe, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        del child
        gc.collect()
    assert not caught
