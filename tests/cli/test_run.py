"""`run`, which creates an issue and follows it to its end."""

import json
import signal

import pytest


def read_through(process, words):
    lines = []
    while not lines or words not in lines[-1]:
        lines.append(process.stdout.readline())
        assert lines[-1], lines
    return lines


def test_run_says_who_where_and_how_and_shows_the_work_live(server, puppets, repo):
    (repo / "src").mkdir()
    with server.start_cli("run", "Fix it.\nThen test it.", cwd=repo / "src") as cli:
        run = puppets.next()
        run.say("Looking.")
        run.open_call()
        lines = read_through(cli, "> Bash make test")
        assert lines[0] == f"Agent a (claude) in {repo}, with full permissions\n"
        assert ("Looking.\n" in lines, "Then test it." in run.prompt, run.cwd) == (True, True, repo)
        run.complete()
        assert ("T-1 completed" in cli.stdout.read(), cli.wait()) == (True, 0)
    assert server.get("issues/MUL-1")["title"] == "Fix it."


def test_run_follows_a_retry_and_exits_with_the_last_outcome(server, puppets, repo):
    with server.start_cli("run", "--agent", "b", "Fix it.", cwd=repo) as cli:
        puppets.next().lose_network()
        puppets.next().fail("Invalid API key", api_error_status=401)
        shown, _ = cli.communicate()
    assert cli.returncode == 1
    assert all(words in shown for words in ("attempt 2 of 3", "provider_auth_or_access", "Sign in to the tool"))


@pytest.mark.parametrize("waiting", [False, True])
def test_ctrl_c_cancels(server, puppets, repo, waiting):
    if waiting:
        server.create(directory=repo)
    with server.start_cli("run", "Fix it.", cwd=repo) as cli:
        run = puppets.next()
        if waiting:
            read_through(cli, "is held by MUL-1")
        cli.send_signal(signal.SIGINT)
        assert ("cancelled" in cli.communicate()[0], cli.returncode) == (True, 1)
    assert (server.ended("T-2" if waiting else "T-1")["status"], run.alive) == ("cancelled", waiting)


def test_run_starts_the_server_if_need_be(process, repo):
    process.configure(agents={"echo": {"provider": "command", "command": ["grep", "Issue"]}})
    task = process.cli_json("run", "-", cwd=repo, stdin="\ufeffFrom a pipe\r\n")
    assert (task["status"], task["output"]) == ("completed", "# Issue MUL-1: From a pipe")
    assert process.cli_json("status")["state"] == "online"


def test_run_says_so_when_the_server_dies(process, puppets, repo):
    with process.up().start_cli("run", "Fix it.", cwd=repo) as cli:
        puppets.next()
        process.crash()
        assert ("multica-local up" in cli.communicate()[1], cli.returncode) == (True, 3)
    process.up()


@pytest.mark.parametrize("running", [True, False])
def test_a_dry_run_prints_the_prompt_and_command_line_and_starts_nothing(stopped, puppets, repo, running):
    server = stopped.up() if running else stopped
    done = server.cli("run", "--dry-run", "Fix it.", cwd=repo)
    assert done.returncode == 0
    assert all(words in done.stdout for words in (f"{puppets.program} -p", "Fix it.", str(repo)))
    assert server.get("issues")["total"] == 0 if running else not server.home.database.exists()


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [([], "home directory"), (["--dir", "nowhere"], "does not exist"), (["--agent", "c"], "no agent 'c'")],
)
def test_run_refuses_before_it_creates_anything(server, flags, complaint):
    done = server.cli("run", "Fix it.", "--output", "json", *flags)
    assert (done.returncode, complaint in json.loads(done.stderr)["error"]) == (1, True)
    assert server.get("issues")["total"] == 0


def test_work_of_an_earlier_attempt_is_offered_for_review(server, repo):
    script = [[{"write": "notes.txt", "content": "Hi"}, {"fail": "provider_network"}], [{"run": "false"}, {"say": "."}]]
    server.configure(agents={"a": {"provider": "scripted", "script": script}})
    shown = server.cli("run", "Go", cwd=repo).stdout
    assert ("To review: multica-local issue diff MUL-1\n" in shown, "shell failed." in shown) == (True, True)


def test_a_failure_shows_its_error_and_the_way_to_retry(server, puppets, repo):
    with server.start_cli("run", "Fix it.", cwd=repo) as cli:
        puppets.next().fail("Not logged in\nA second line")
        assert "To try again: multica-local task retry T-1" in cli.stdout.read()
    listed = server.cli("inbox", "list").stdout
    assert "Error: Not logged in\n" in listed and "A second line" not in listed
