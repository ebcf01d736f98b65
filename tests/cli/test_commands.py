"""The commands, run as a person types them."""

import fcntl
import json
import os
import pty
import struct
import subprocess
import termios
import time
from datetime import datetime

import click
import pytest
from rich.cells import cell_len

from multica_local.cli.main import cli
from multica_local.model.times import parse_day, parse_time
from tests.support.servers import CLI


def commands(group, path=()):
    for name in group.list_commands(click.Context(group)):
        command = group.get_command(click.Context(group), name)
        yield (*path, name), command
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))


def test_every_command_has_examples_and_json_output():
    for path, command in commands(cli):
        text = command.get_help(click.Context(command))
        assert f"multica-local {' '.join(path)}" in text.partition("Examples:")[2], path
        assert "--output" in text


def test_an_issues_life_from_the_command_line(server, puppets, repo):
    (repo / "notes.md").write_bytes(b"\xef\xbb\xbfOne.\r\nTwo.")
    issue = server.cli_json("issue", "create", "--title", "Go", "--description-file", "notes.md", cwd=repo)
    assert (issue["id"], issue["directory"], issue["description"]) == ("MUL-1", str(repo), "One.\nTwo.")
    server.cli_json("issue", "assign", "MUL-1", "--to", "a")
    puppets.next().say("Halfway.")
    assert "cancelled" in server.cli("task", "cancel", "T-1").stdout
    assert server.cli("task", "wait", "T-1").returncode == 1
    assert server.cli_json("task", "retry", "T-1")["id"] == "T-2"
    with server.start_cli("task", "logs", "-f", "T-2", "--output", "json") as logs:
        run = puppets.next()
        run.say("Again.")
        assert json.loads(logs.stdout.readline())["content"] == "Again."
        run.complete("Answer.")
        assert logs.wait() == 0
    assert server.cli("task", "wait", "T-2").returncode == 0
    assert "Answer." in server.cli("issue", "get", "MUL-1").stdout
    assert "It woke a." in server.cli("issue", "comment", "add", "MUL-1", "--content", "More.").stdout
    assert [task["trigger"] for task in server.cli_json("issue", "runs", "MUL-1")] == ["assignment", "retry", "comment"]
    assert server.cli_json("issue", "status", "MUL-1", "In-Review")["status"] == "in_review"
    assert server.cli_json("issue", "rerun", "MUL-1")["trigger"] == "rerun"
    assert server.cli_json("issue", "delete", "MUL-1") == {"deleted": "MUL-1"}
    assert server.cli_json("task", "list", "--status", "cancelled")["total"] == 3


def test_outside_a_repository_an_issue_has_no_directory(server, tmp_path):
    (tmp_path / "user/.git").mkdir()
    (tmp_path / "user/notes").mkdir()
    assert server.cli_json("issue", "create", "--title", "x", cwd=tmp_path / "user/notes")["directory"] is None


@pytest.mark.parametrize(
    ("line", "code", "complaint"),
    [
        ("isue list", 2, "Did you mean 'issue'"),
        ("issue create", 2, "--title"),
        ("chat a --dir . --no-dir", 2, "Keep one"),
        ("issue create --title x --priority hihg", 2, "Did you mean 'high'"),
        ("issue create --title x --at someday", 2, "is not a time"),
        ("issue create --title x --at 2020-01-31T18:00", 2, "has passed"),
        ("issue create --title x --assignee c", 1, "no agent 'c'"),
        ("issue get MUL-9", 1, "no issue MUL-9"),
        ("issue get ../status", 1, "There is no"),
        ("issue update MUL-9", 2, "Nothing to change"),
        ("task logs T-9", 1, "no task T-9"),
    ],
)
def test_a_mistake_gets_its_cause_and_the_right_exit_code(server, line, code, complaint):
    done = server.cli(*line.split())
    assert (done.returncode, complaint in done.stderr, done.stdout) == (code, True, "")


def test_text_cannot_drive_the_terminal_and_a_table_fits_it(server):
    server.create(None, title="\x1b]0;pwned\x07 [bold]" + "長" * 200)
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 70, 0, 0))
    subprocess.run([*CLI, "--home", server.home.root, "issue", "list"], stdout=theirs, env=server.environ, check=True)
    shown = click.unstyle(os.read(ours, 10_000).decode())
    os.close(ours)
    os.close(theirs)
    assert (r"\x1b]0;pwned\x07 [bold]長" in shown, "\x1b" in shown) == (True, False)
    assert max(map(cell_len, shown.splitlines())) == 70


@pytest.mark.parametrize(
    ("line", "offered"),
    [("iss", "issue"), ("issue get M", "MUL-1"), ("issue status MUL-1 bl", "blocked"), ("run --agent b", "b")],
)
def test_bash_completes_commands_and_what_the_server_knows(server, tmp_path, line, offered):
    server.create(None)
    (tmp_path / "bin/multica-local").write_text(f'#!/bin/sh\nexec {" ".join(CLI)} "$@"\n')
    (tmp_path / "bin/multica-local").chmod(0o755)
    script = (
        f'eval "$(multica-local completion bash)"; COMP_WORDS=(multica-local {line}); COMP_CWORD={len(line.split())};'
        '_multica_local_completion multica-local; echo "${COMPREPLY[@]}"'
    )
    environ = server.environ | {"MULTICA_LOCAL_HOME": str(server.home.root)}
    assert subprocess.check_output(["bash", "-c", script], env=environ, text=True).split() == [offered]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("18:00", "2027-03-27T18:00+01:00"),
        ("9 AM", "2027-03-28T09:00+02:00"),
        ("tomorrow 12:30pm", "2027-03-28T12:30+02:00"),
        ("in 2 hours", "2027-03-27T14:00+01:00"),
        ("2027-04-01 08:00", "2027-04-01T08:00+02:00"),
        ("2027-04-01t08:00z", "2027-04-01T08:00Z"),
    ],
)
def test_start_times_are_local_and_the_next_to_come(monkeypatch, typed, expected):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Europe/Paris")
        time.tzset()
        parsed = parse_time(typed, datetime.fromisoformat("2027-03-27T12:00+01:00").timestamp())
    time.tzset()
    assert parsed == datetime.fromisoformat(expected)


def test_a_day_is_a_date_or_a_duration_that_ends_today():
    now = datetime(2027, 3, 27, 12).timestamp()
    typed = ["Today", "1d", "yesterday", "2d", "2027-03-26", "2027/3/26", "20270326", "1000d"]
    assert [str(parse_day(text, now)) for text in typed] == [*["2027-03-27"] * 2, *["2027-03-26"] * 5, "2024-07-01"]


def test_an_error_is_json_on_request_even_for_wrong_usage(server):
    def refusal(*words):
        done = server.cli(*words, "--output", "json")
        return done.returncode, *map(json.loads(done.stderr).get, ("code", "field"))

    assert refusal("issue", "create", "--title", "x", "--priority", "hihg") == (2, "usage", None)
    assert refusal("issue", "create", "--title", "x", "--assignee", "c") == (1, "invalid", "assignee")
    assert refusal("chat", "a", "-m", "") == (1, "invalid", "content")


def test_a_start_time_is_shown_as_it_was_typed_in_any_zone(server):
    create = ("issue", "create", "--title", "Later", "--no-dir", "--assignee", "a", "--at", "2099-01-02T03:00")
    for command in (create, ("task", "get", "T-1"), ("task", "list")):
        assert "due at 2099-01-02 03:00." in server.cli(*command, env={"TZ": "EST5"}).stdout
    assert server.task("T-1")["waiting_reason"] == "It is due at 2099-01-02T08:00:00Z."
