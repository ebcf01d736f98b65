import logging
import os
import shutil
import signal
import subprocess

import pytest

from multica_local.testing.clock import moved_clock
from tests.support.puppets import Puppets
from tests.support.quick_spawns import quick_spawns
from tests.support.servers import ServerInProcess, ServerInThread

pytest_plugins = ["tests.pages.fixtures"]
# These take minutes. CI runs them, and so does naming one, as in `scripts/test tests/torture`.
LONG = [
    *("bench", "checkout_model", "confinement", "conformance", "github", "input", "packaging", "pages", "real"),
    *("evals", "manual", "review", "torture", "upkeep/test_upgrade.py"),
]
LONG += ["pages/test_every_page.py", "pages/test_morning_review.py", "review/test_crashes.py"]
LONG += ["scenarios/test_examples.py"]
collect_ignore = [] if os.environ.get("CI") else LONG
PROGRAMS = "bash bwrap cat chmod env git grep head ls mkdir nohup printf pwd rm seq setsid sh sleep touch tr true yes"


def pytest_configure():
    """A shell's background job ignores SIGINT, and `nohup` SIGHUP. So would each command that a test sends them to."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)  # unlike SIG_IGN, a handler is not inherited


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI allows no skip. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _quick_spawns():
    with quick_spawns():
        yield


@pytest.fixture
def environ(tmp_path):
    """Its PATH has no AI tool, whatever this computer has installed."""
    (tmp_path / "user").mkdir()
    (tmp_path / "bin").mkdir()
    for name in PROGRAMS.split():
        if found := shutil.which(name):
            (tmp_path / "bin" / name).symlink_to(found)
    return {"HOME": str(tmp_path / "user"), "PATH": str(tmp_path / "bin"), "LANG": "C.UTF-8", "TZ": "UTC"}


@pytest.fixture
def puppets(tmp_path):
    puppets = Puppets(tmp_path)
    yield puppets
    puppets.close()


@pytest.fixture
def stopped(tmp_path, environ, puppets, caplog):
    """A server that is not up yet, with two puppets as its agents."""
    with moved_clock() as clock:
        server = ServerInThread(tmp_path / "home", environ, clock)
        server.configure(agents={"a": puppets.agent(), "b": puppets.agent()})
        yield server
        if server.running:
            server.down()
    assert [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR] == []


@pytest.fixture
def server(stopped):
    return stopped.up()


@pytest.fixture
def process(tmp_path, environ, puppets):
    """The same, as a process of its own."""
    server = ServerInProcess(tmp_path / "home", environ)
    server.configure(agents={"a": puppets.agent(), "b": puppets.agent()})
    yield server
    if server.running:
        server.down()
    elif server.home.address():
        server.cli("down")


@pytest.fixture
def repo(tmp_path, environ):
    path = tmp_path / "repo"
    subprocess.run(["git", "init", "-q", path], check=True, env=environ)
    return path
