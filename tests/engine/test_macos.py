"""What differs on macOS. Elsewhere its behaviour is injected, as psutil's source and Apple's manuals give it."""

import errno
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import anyio
import psutil
import pytest

from multica_local.clock import Clock
from multica_local.config import atomic_files, real_paths
from multica_local.config.home import Home
from multica_local.git import command
from multica_local.process import helpers, relatives, tree
from multica_local.process.leaders import Leaders
from multica_local.process.marks import EnvironmentMarks, new_mark
from multica_local.process.relatives import is_alive
from multica_local.process.spawn import PIPE, UNCONFINED, Command
from multica_local.process.temporary import make_temporary_folder, new_temporary_path

SLEEPS = "echo $$ >&3; exec sleep 600"
DETACHES = f'import subprocess; subprocess.run(["sh", "-c", "{SLEEPS}"], start_new_session=True, close_fds=False)'
# Starts the server with marks as on macOS, where many processes show no variables.
AS_ON_MACOS = """
import runpy, sys, psutil
from multica_local.process import marks, tree
tree.marks_for, psutil.Process.environ = marks.EnvironmentMarks, lambda self: {}
sys.argv = sys.argv[sys.argv.index("multica_local"):]
runpy.run_module("multica_local", run_name="__main__")
"""


@pytest.fixture
def no_variables(monkeypatch):
    for module in (tree, command):
        monkeypatch.setattr(module, "marks_for", EnvironmentMarks)
    monkeypatch.delattr(os, "pidfd_open", raising=False)
    monkeypatch.setattr(psutil.Process, "environ", lambda self: {})


@pytest.fixture
def start():
    """Starts a shell with these marks. Gives it, and the process whose id it prints."""
    with ExitStack() as stack:

        def start(marks, line):
            leader = marks.spawn(Command(["sh", "-c", line], "/", os.environ), UNCONFINED, stdin=PIPE, stdout=PIPE)
            stack.enter_context(leader)
            stack.callback(leader.kill)
            named = psutil.Process(int(leader.stdout.readline()))
            stack.callback(lambda: is_alive(named) and named.kill())
            return leader, named

        yield start


@pytest.mark.usefixtures("no_variables")
@pytest.mark.parametrize("error", [SystemError, RuntimeError, PermissionError, psutil.AccessDenied])
def test_a_process_that_cannot_be_read_costs_no_run_its_answer(server, puppets, monkeypatch, error):
    def refuse(self):
        raise error

    for question in ("environ", "cpu_times", "num_threads"):
        monkeypatch.setattr(psutil.Process, question, refuse)
    server.create()
    run = puppets.next()
    child = run.spawn(SLEEPS)
    run.complete("Kept.")
    task = server.ended(run.task)
    assert (task["status"], task["output"], is_alive(child)) == ("completed", "Kept.", False)
    assert list(server.home.helper_marks.iterdir()) == []


@pytest.mark.usefixtures("no_variables")
def test_the_work_of_a_tool_that_shows_no_variables_is_seen():
    async def main():
        processes = tree.ProcessTree(new_mark(), Clock())
        child = processes.spawn(Command(["cat"], "/", os.environ), UNCONFINED, print, print)
        assert [pid for pid, *_ in processes.effort()] == [child.pid]
        await processes.end(1)

    anyio.run(main)


@pytest.mark.parametrize("how", ["shows no variables", *(["has shed its limit"] if psutil.LINUX else [])])
def test_after_a_crash_a_run_is_found_by_its_leader(process, puppets, how):
    if how == "shows no variables":
        process.prefix = [sys.executable, "-c", AS_ON_MACOS]
    process.up().create()
    run = puppets.next().begin()
    if how == "has shed its limit":
        run.do("import resource; resource.setrlimit(10, (-1, -1))")
    process.has_read(run)
    orphan = run.spawn(f"(sh -c '{SLEEPS}' &)")
    detached = run.spawn(f"exec {sys.executable} -c '{DETACHES}'")
    process.crash()
    assert run.responds()
    process.up()
    retry = puppets.next()
    assert (run.alive, is_alive(orphan), is_alive(detached)) == (False, False, False)
    retry.complete()
    process.ended(retry.task)
    assert list(process.home.helper_marks.iterdir()) == []


@pytest.mark.usefixtures("no_variables")
def test_after_a_crash_a_helper_is_ended_but_not_a_stranger_with_a_leaders_id(tmp_path, start):
    folder = helpers.folder_of_marks(database := tmp_path / "multica.db")
    line = "sleep 600 & echo $!; read _"
    ours, our_child = start(EnvironmentMarks(new_mark(), folder), line)
    stranger, their_child = start(EnvironmentMarks(new_mark()), line)
    (record,) = folder.iterdir()
    record.with_name(record.name.replace(f"-{ours.pid}-", f"-{stranger.pid}-")).touch()
    anyio.run(helpers.end_interrupted, database, Clock(), 5)
    assert (ours.wait(), is_alive(our_child), list(folder.iterdir())) == (-signal.SIGTERM, False, [])
    assert (stranger.poll(), is_alive(their_child)) == (None, True)


def test_the_session_of_a_leader_that_has_gone_counts_only_with_one_of_ours_in_it(start):
    leader, first = start(EnvironmentMarks(new_mark()), "sleep 600 & echo $!; (sleep 600 & echo $!)")
    second = psutil.Process(int(leader.stdout.readline()))
    leader.wait()
    try:
        assert relatives.with_relatives([], {leader.pid}) == set()
        assert relatives.with_relatives([first], ()) == {first}
        assert relatives.with_relatives([first], {leader.pid}) >= {first, second}
    finally:
        second.kill()


@pytest.mark.usefixtures("no_variables")
def test_a_relative_that_we_may_not_signal_is_not_waited_for(start, monkeypatch):
    leader, as_root = start(marks := EnvironmentMarks(new_mark()), "sleep 600 & echo $!; read _")
    kill = os.kill

    def refuse(pid, number):
        if pid == as_root.pid:
            raise PermissionError
        kill(pid, number)

    with monkeypatch.context() as patch:
        patch.setattr(os, "kill", refuse)
        assert [found.pid for found in marks.find()] == [leader.pid]


def test_a_leader_is_known_to_another_process_after_the_clock_is_set(tmp_path):
    Leaders(tmp_path, 1).add(psutil.Process())
    script = """
import pathlib, sys, psutil
from multica_local.process.leaders import Leaders
psutil._psplatform.boot_time = lambda: 86400.0
print(*(found.pid for found in Leaders(pathlib.Path(sys.argv[1]), 1).survivors()))"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == f"{os.getpid()}\n"


def test_git_is_recorded_for_as_long_as_it_runs(tmp_path):
    git = command.Git.of(new_mark(), os.environ, tmp_path)
    waits = f'until ls "{tmp_path}" | grep -- "-$$-"; do :; done'
    assert anyio.run(git.start, ["sh", "-c", waits], b"", 1000).output.startswith(b"%x-" % git.mark)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("refusal", "calls"), [(None, ["full"]), (errno.ENOTSUP, ["full", "plain"]), (errno.EIO, [])])
def test_a_file_is_flushed_past_the_drives_cache_where_its_volume_can(tmp_path, monkeypatch, refusal, calls):
    made = []

    def request(descriptor, number):
        made.append(number)
        if refusal:
            raise OSError(refusal, os.strerror(refusal))

    monkeypatch.setattr(atomic_files, "fcntl", SimpleNamespace(F_FULLFSYNC="full", fcntl=request))
    monkeypatch.setattr(os, "fsync", lambda descriptor: made.append("plain"))
    if calls:
        atomic_files.replace_file(tmp_path / "file", "new")
        assert made == calls
    else:
        with pytest.raises(OSError, match=os.strerror(refusal)):
            atomic_files.replace_file(tmp_path / "file", "new")


def test_a_project_that_is_typed_in_another_case_is_the_same_folder(stopped, puppets, tmp_path, monkeypatch):
    (project := tmp_path / "Code/api").mkdir(parents=True)
    typed = tmp_path / "code/api"
    if sys.platform != "darwin":  # A link opens the folder by its other name, and `realpath` must not see through it.
        (tmp_path / "code").symlink_to("Code")
        realpath = os.path.realpath

        def path_of(descriptor, request, room):
            return os.fsencode(os.readlink(f"/proc/self/fd/{descriptor}")).ljust(len(room), b"\0")

        monkeypatch.setattr(os.path, "realpath", lambda p, **k: str(p) if "/code" in str(p) else realpath(p, **k))
        monkeypatch.setattr(real_paths, "fcntl", SimpleNamespace(F_GETPATH=50, fcntl=path_of))
    assert Home(tmp_path / "code/not/yet").root == tmp_path / "Code/not/yet"
    stopped.configure(agents={"a": puppets.agent()}, projects={"p": {"path": str(typed), "check": "touch checked"}})
    server = stopped.up()
    for place in ({"project": "p"}, {"directory": project}):
        issue = server.create(**place)
        assert server.get(f"issues/{issue}")["directory"] == str(project)
        (project / "new").write_text(issue)
        puppets.next().complete()
        server.settled(issue)
        (project / "checked").unlink()


@pytest.mark.parametrize("usual", ["/var/folders/zz/" + "x" * 30 + "/T", "link"])
def test_a_temporary_folder_is_a_real_path_with_room_for_a_socket(monkeypatch, usual):
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="") as short:
        Path(short, "link").symlink_to(short)
        monkeypatch.setattr(tempfile, "tempdir", os.path.join(short, usual))
        path = new_temporary_path(f"{new_mark():x}")
        assert path == os.path.realpath(path)
        assert len(f"{path}/pymp-12345678/listener-12345678") < 104


@pytest.mark.parametrize("planted", ["link", "open"])
def test_no_temporary_folder_is_made_where_another_user_could_swap_it(tmp_path, planted):
    (tmp_path / "link").symlink_to(tmp_path)
    (tmp_path / "open").mkdir()
    (tmp_path / "open").chmod(0o777)
    with pytest.raises(PermissionError, match="yours alone"):
        make_temporary_folder(str(tmp_path / planted / "run"))


def test_the_server_has_as_many_descriptors_as_on_linux(process, puppets):
    process.prefix = ["/bin/sh", "-c", 'ulimit -Sn 256 && exec "$@"', "sh"]
    process.up().create()
    assert puppets.next().do("import resource; result = resource.getrlimit(resource.RLIMIT_NOFILE)[0]") == 1024
