"""A tool below its least version is refused, and its version is not asked at each run."""

import pytest

from multica_local.model.enums import ProviderName
from multica_local.providers.registry import provider_of
from tests.support.servers import ServerInProcess

TOOL = """#!/bin/sh
if [ "$1" = --version ]; then echo asked >>{folder}/asked; cat {folder}/version; exit; fi
cat >/dev/null; echo '{{"event": "result", "result": {{"status": "SUCCESS", "response": "Done."}}}}'
"""


def test_every_tool_has_a_least_version():
    assert all(provider.least_version for provider in map(provider_of, ProviderName) if provider.program)


@pytest.fixture
def server(tmp_path):
    (tmp_path / "agy").write_text(TOOL.format(folder=tmp_path))
    (tmp_path / "agy").chmod(0o755)
    server = ServerInProcess(tmp_path / "home", {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"})
    server.configure(agents={"a": {"provider": "antigravity", "executable": f"{tmp_path}/agy", "permissions": "full"}})
    server.up()
    yield server
    server.down()


def run(server):
    (task,) = server.settled(server.create())
    return task


def test_an_old_tool_is_refused_until_it_is_upgraded(server, tmp_path):
    (tmp_path / "version").write_text("agy 1.1.28 (build 7)")
    task = run(server)
    assert task["failure_reason"] == "agent_error.runtime_version_unsupported"
    assert "is version 1.1.28, and the least that works here is 1.2.3" in task["error"]
    assert f"a cannot run: {task['error']}" in server.get("status")["notices"]
    report = server.get("doctor")
    assert (report["healthy"], report["tools"][0]["support"]) == (False, "too old")

    (tmp_path / "version").write_text("1.10.0")  # behind a stub that stays the same
    assert run(server)["status"] == "completed"
    assert server.get("status")["notices"] == []


@pytest.mark.parametrize("told", ["1.2.3", "a build with no number"])
def test_the_version_is_asked_once_for_each_executable(server, tmp_path, told):
    (tmp_path / "version").write_text(told)
    assert run(server)["status"] == "completed"
    server.down()
    server.up()
    assert run(server)["status"] == "completed"
    assert (tmp_path / "asked").read_text() == "asked\n"

    (tmp_path / "version").write_text("1.0.0")
    (tmp_path / "agy").write_text(TOOL.format(folder=tmp_path) + "\n")
    assert run(server)["status"] == "failed"
