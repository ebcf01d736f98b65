"""`issue path`, `issue exec`, a project's `dev`, and `$PORT`."""

import json
import os
import shlex
import socket
import sys
from http.client import HTTPConnection
from urllib.request import urlopen

import psutil
import pytest

from multica_local.config.editor import Editor
from multica_local.model.errors import BadValue
from multica_local.process import ports
from multica_local.process.relatives import is_alive
from tests.support.servers import PATIENCE

PYTHON = shlex.quote(sys.executable)
SERVE = f"exec {PYTHON} -u -m http.server --bind 127.0.0.1"
DEV = f"setsid sleep 9999 & echo pids $$ $!; {SERVE} $PORT"


def start(server, issue, **body):
    """Gives the dev server, and its processes: the command's own, and one that has left its session."""
    found = server.post(f"issues/{issue}/dev", **body)
    assert found["status"] == "running", found
    return found, [psutil.Process(int(pid)) for pid in found["output"].splitlines()[0].split()[1:]]


def read(dev, name):
    with urlopen(f"{dev['url']}/{name}", timeout=PATIENCE) as response:
        return response.read().decode()


def ending(server, issue):
    """Why it ended, once its processes are gone. The reason is there before that."""
    server.until(lambda: server.get(f"issues/{issue}/dev")["status"] == "stopped")
    return server.get(f"issues/{issue}/dev")["ending"]


def test_each_workspace_is_served_on_a_port_of_its_own_until_it_goes(user_repo):
    server = user_repo.server
    user_repo.project(dev=DEV)
    issue = user_repo.in_worktree("echo first >new")
    server.post(f"issues/{issue}/rerun")
    user_repo.play("echo second >new")
    (old, old_processes), (new, new_processes) = start(server, issue, task="T-1"), start(server, issue)
    assert (read(old, "new"), read(new, "new")) == ("first\n", "second\n")
    assert server.cli("issue", "dev", issue).stdout == f"{new['url']}\n"
    server.until(lambda: "GET /new" in server.get(f"issues/{issue}/workspaces")[1]["dev"]["output"])

    server.post(f"issues/{issue}/discard", task="T-1")
    assert not any(map(is_alive, old_processes)) and all(map(is_alive, new_processes))
    assert "is discarded" in server.refusal(409, "POST", f"issues/{issue}/dev", {"task": "T-1"})
    assert server.cli_json("issue", "dev", issue, "--stop")["ending"] == "You stopped it."
    assert not any(map(is_alive, new_processes))

    _, processes = start(server, issue)
    user_repo.merge(issue)
    assert not any(map(is_alive, processes)) and not user_repo.worktree(issue).exists()


@pytest.mark.parametrize("how", ["closed", "deleted", "down"])
def test_in_place_it_ends_with_its_issue_or_the_server(user_repo, how):
    server = user_repo.server
    user_repo.project(dev=DEV)
    issue = user_repo.run("echo x >new")["issue_id"]
    _, processes = start(server, issue)
    if how == "down":
        server.down()
    else:
        with server.events() as events:
            server.update(issue, status="done") if how == "closed" else server.call("DELETE", f"issues/{issue}")
            next(event for event in events if event["type"] == "dev" and event.get("status") == "stopped")
    assert not any(map(is_alive, processes))


def test_nothing_of_it_outlives_a_crash_even_with_no_next_start(crashable):
    crashable.project(dev=DEV)
    server = crashable.server.up()
    _, processes = start(server, crashable.in_worktree("echo x >new"))
    server.crash()
    _, left = psutil.wait_procs(processes, timeout=PATIENCE)
    assert not any(map(is_alive, left))


def test_it_ends_after_an_hour_without_a_client_and_sets_no_other_alarm(user_repo):
    server = user_repo.server
    user_repo.project(dev=f"{DEV} --protocol HTTP/1.1")
    used, unused = (user_repo.in_worktree("echo x >new") for _ in range(2))
    dev, _ = start(server, used)
    _, processes = start(server, unused)
    client = HTTPConnection("127.0.0.1", dev["port"])
    client.connect()
    server.advance(200)
    server.advance(200)
    alarms = [
        alarm for alarm in server.clock.alarms if alarm.owner and alarm.owner.get_name().endswith("dev_servers._serve")
    ]
    assert [alarm.deadline - server.clock.monotonic() > 2500 for alarm in alarms] == [True, True]
    server.advance(3300)
    assert ending(server, unused) == "Nobody used it for 1h."
    assert not any(map(is_alive, processes))
    assert server.get(f"issues/{used}/dev")["status"] == "running"
    client.close()


def test_a_command_that_fails_or_ignores_its_port_says_so(user_repo):
    server = user_repo.server
    issue = user_repo.in_worktree("echo x >new")
    assert "has no `dev` command" in server.refusal(409, "POST", f"issues/{issue}/dev", {})
    user_repo.project(dev="printf '\\033[31mNo such module\\033[0m\\n'; exit 3")
    done = server.cli("issue", "dev", issue)
    assert (done.returncode, done.stdout) == (1, "No such module\nIt exited with code 3.\n")
    user_repo.project(dev=["no-such-program"])
    missing = server.post(f"issues/{issue}/dev")
    assert (missing["status"], "no-such-program" in missing["output"]) == ("failed", True)
    user_repo.project(dev=f"{SERVE} 0")
    dev = server.post(f"issues/{issue}/dev")
    assert (dev["ignores_port"], read(dev, "new")) == (True, "x\n")


def test_path_and_exec_choose_a_workspace_and_leave_the_checkout_out(user_repo):
    server = user_repo.server
    issue = user_repo.in_worktree("echo first >new", directory=user_repo.repo / "sub")
    first = user_repo.worktree(issue) / "sub"
    server.post(f"issues/{issue}/rerun")
    user_repo.play("echo second >new")
    assert server.cli("issue", "path", issue, "--task", "T-1").stdout == f"{first}\n"
    line, env = 'cat new -; echo "[$VIRTUAL_ENV] $((PORT > 0))"; exit 7', {"VIRTUAL_ENV": f"{user_repo.repo}/.venv"}
    done = server.cli("issue", "exec", issue, "--", "sh", "-c", line, stdin="typed\n", env=env)
    assert (done.returncode, done.stdout) == (7, "second\ntyped\n[] 1\n")
    done = server.cli("issue", "exec", issue, "--task", "T-1", "--output", "json", "--", "cat", "new")
    assert json.loads(done.stdout) == {"path": str(first), "exit_code": 0, "stdout": "first\n", "stderr": ""}
    assert "Cannot start nothing" in server.cli("issue", "exec", issue, "nothing").stderr
    unstarted = user_repo.create(mode="worktree", status="backlog")
    assert "next run makes it" in server.refusal(409, "GET", f"issues/{unstarted}/path")


def test_each_run_and_command_has_another_port(user_repo, tmp_path):
    note = f"echo $PORT >>{tmp_path}/ports"
    user_repo.project(setup=note, check=note)
    user_repo.server.post("agents", name="c", provider="command", command=["sh", "-c", f"{note}; touch new"])
    for issue in [user_repo.create(assignee="c", mode="worktree") for _ in range(2)]:
        user_repo.server.settled(issue)
    assert len({int(port) for port in (tmp_path / "ports").read_text().split()}) == 6


def test_a_port_that_is_taken_is_passed_over():
    with socket.create_server(("127.0.0.1", taken := ports.free_port())):
        assert taken not in {ports.free_port() for _ in ports.PORTS}


@pytest.mark.parametrize(
    ("link", "folder", "line"),
    [
        ("vscode", "vscode://file/a%20b/%7Bline%7D", "vscode://file/a%20b/{file}:{line}"),
        ("idea", "idea://open?file=/a%20b/%7Bline%7D", "idea://open?file=/a%20b/{file}&line={line}"),
        ("my://x{path}#L{line}", "my://x/a%20b/%7Bline%7D", "my://x/a%20b/{file}#L{line}"),
    ],
)
def test_editor_links(link, folder, line):
    links = Editor(link=link).links("/a b/{line}", "/a b")
    assert (links.folder, links.line) == (folder, line)


@pytest.mark.parametrize("link", ["vim", "my://x", "JavaScript://{path}"])
def test_a_link_that_opens_no_file_is_refused(link):
    with pytest.raises(BadValue):
        Editor(link=link)


@pytest.fixture(params=[0o022, 0o027, 0o077], ids=oct)
def umask(request):
    usual = os.umask(request.param)
    yield
    os.umask(usual)


def test_what_a_dev_server_makes_is_no_part_of_the_change_but_what_others_make_meanwhile_is(umask, user_repo):
    server = user_repo.server
    user_repo.project(dev=f"mkdir data; touch data/rows routes; {DEV} 2>access")
    issue = user_repo.in_worktree("echo first >new")
    folder = user_repo.worktree(issue)
    dev, _ = start(server, issue)
    user_repo.sh("echo mine >by-hand; git add routes", folder)
    server.comment(issue)
    user_repo.play("echo second >by-a-run")
    assert read(dev, "new") == "first\n"
    assert "The dev server made these, so they are left out: access" in server.get(f"issues/{issue}/diff")["note"]
    before = set(user_repo.sh("git ls-files").split())
    user_repo.merge(issue)
    assert set(user_repo.sh("git ls-files").split()) - before == {"new", "by-hand", "by-a-run", "routes"}
    assert (server.home.kept / issue / "data/rows").exists()
