"""The demo, and its tour."""

import json
import re
import signal
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from multica_local.cli.client import Client
from multica_local.cli.commands.demo.tour import answer_if_open
from tests.support.servers import Server


@pytest.fixture
def demo(user_folder):
    """Afterwards nothing is left, in the temporary folder or the user's."""
    (temporary := user_folder.folder / "tmp").mkdir()
    started = []

    def start(*flags):
        started.append(user_folder.server.start_cli("demo", "--no-open", *flags, env={"TMPDIR": str(temporary)}))
        return started[0]

    yield start
    with started[0] as process:
        process.terminate()
        assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, [*temporary.iterdir(), *Path(user_folder.environ["HOME"]).iterdir()]) == (0, [])
    assert not user_folder.server.home.root.exists()


def test_the_tour_shows_each_thing_and_then_answers_the_visitor(demo, environ):
    process = demo("--output", "json")
    tour = json.loads(process.stdout.readline())
    fix, wait, network, watchdog, squad, asks, steered, watch, cron = (chapter["tasks"] for chapter in tour["chapters"])
    server = Server(Path(tour["home"]), environ)
    assert "1 passed" in [message["output"] for message in server.messages(fix[0]["id"])][-2]
    assert "waiting_local_directory" in [step["status"] for step in wait[0]["history"]]
    assert [task["failure_reason"] for task in network] == ["agent_error.provider_network", None]
    assert network[0]["session_id"] == network[1]["session_id"]
    assert watchdog[0]["failure_reason"] == "idle_watchdog"
    assert [task["agent"] for task in squad] == ["lead", "tester", "lead"]
    assert [task["session_id"] for task in asks] == [asks[0]["session_id"]] * 2
    assert "Euro" in server.get(f"tasks/{asks[1]['id']}/launch")["prompt"]
    assert [task["output"] for task in steered] == ["The quick test passes."]
    assert {task["status"] for task in (*fix, *wait, *squad, *watch, *cron)} == {"completed"}
    assert [server.runs(name)[0]["source"] for name in ("specs", "rounds")] == ["watch", "cron"]

    assert "+  total=$((total + price))" in server.cli("issue", "diff", "MUL-1").stdout

    mine = server.create("sleeper")
    server.comment("MUL-1")
    assert "scripted" in server.cli("chat", "commuter", "--no-dir", "-m", "Hello?").stdout
    assert all("scripted" in server.settled(issue)[-1]["output"] for issue in (mine, "MUL-1"))
    assert server.cli("down").returncode == process.wait() == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_it_is_labelled_and_can_be_left_in_the_middle_of_a_run(demo, number):
    process = demo()
    assert "scripted demo" in process.stdout.readline()
    link = process.stdout.readline().split()[-1]
    browser = build_opener(ProxyHandler({}))
    with browser.open(link) as page:
        key = re.search(r'data-key="(\w+)"', page.read().decode())[1]
    with browser.open(Request(urljoin(link, "/"), headers={"Authorization": f"Bearer {key}"})) as page:
        assert b"scripted demo" in page.read()
    next(line for line in process.stdout if line.startswith("> shell"))
    process.send_signal(number)
    assert process.wait() == 0


def test_the_tour_goes_on_whatever_the_visitor_deletes_or_pauses(demo, user_folder):
    process = demo("--output", "json")
    assert "scripted demo" in process.stderr.readline()
    server = Server(next((user_folder.folder / "tmp").glob("*/home")), user_folder.environ)
    server.post("autopilots/specs/pause")
    server.call("DELETE", "autopilots/rounds")
    server.call("DELETE", "agents/reporter")
    server.until(lambda: any(issue["assignee"] == "sleeper" for issue in server.get("issues")["issues"]))
    server.call("DELETE", "issues/" + server.get("issues?assignee=sleeper")["issues"][0]["id"])
    *_, squad, _, _, watch, cron = (chapter["tasks"] for chapter in json.loads(process.stdout.readline())["chapters"])
    assert (len(squad), watch, cron) == (3, [], [])
    assert "scripted" in server.settled(server.create("builder"))[0]["output"]


def test_the_tour_leaves_a_question_that_the_visitor_has_answered(server, puppets):
    issue = server.create()
    question = server.call("POST", f"issues/{issue}/ask", {"question": "Which?"}, puppets.next().token)
    client = Client(server.url, server.home.token.read_text().strip())
    assert [answer_if_open(client, question, content) for content in ("Pound", "Euro")] == [True, False]
