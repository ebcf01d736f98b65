"""`up`, `down` and `status`."""

import json
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest


def snapshot(home):
    return {path: path.read_bytes() for path in home.root.rglob("*") if path.is_file()}


def test_with_no_server_a_command_says_how_to_start_one(process):
    for command in ("status", "down", "issue list"):
        done = process.cli(*command.split())
        assert (done.returncode, "multica-local up" in done.stderr) == (3, True)
    assert json.loads(process.cli("status", "--output", "json").stderr)["code"] == "no_server"


def test_a_crashed_servers_address_is_not_trusted(process):
    process.up().crash()
    assert process.home.server.exists()
    assert "No server is running" in process.cli("status").stderr


def test_a_second_up_names_the_first_and_touches_nothing(process):
    process.up("--no-open")
    before = snapshot(process.home)
    for flags in ((), ("--detach",)):
        done = process.cli("up", *flags)
        assert (done.returncode, f"pid {process.process.pid} at {process.url}" in done.stderr) == (1, True)
    assert snapshot(process.home) == before
    assert json.loads(process.home.server.read_text()) == {"url": process.url, "pid": process.process.pid}


def test_with_no_tool_up_starts_and_says_what_to_do(process):
    process.home.config.unlink()
    done = process.cli("up", "--detach", "--port", 0)
    assert (done.returncode, "agent create demo --provider scripted" in done.stderr) == (0, True)
    assert process.cli_json("status")["state"] == "online"


def test_a_port_in_use_is_named(process):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = process.cli("up", "--port", port)
    assert (done.returncode, f"Port {port} is in use" in done.stderr) == (1, True)
    assert list(snapshot(process.home)) == [process.home.config]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--idle-watchdog", "soon"], "--idle-watchdog: 'soon' is not a duration"),
        (["--config", "nowhere.toml"], "nowhere.toml does not exist"),
        (["--config", "wrong.toml", "--detach"], "Did you mean 'runtime'"),
        (["--home", "wrong.toml"], "Not a directory|File exists"),
    ],
)
def test_a_wrong_setting_stops_up_before_it_changes_anything(process, tmp_path, flags, complaint):
    (tmp_path / "user/wrong.toml").write_text("[runtim]")
    done = process.cli("up", "--port", 0, *flags)
    assert (done.returncode, any(words in done.stderr for words in complaint.split("|"))) == (1, True)
    assert list(snapshot(process.home)) == [process.home.config]


def test_a_database_from_a_newer_version_is_left_alone(process):
    process.up().down()
    with closing(sqlite3.connect(process.home.database)) as db, db:
        db.execute(
            "INSERT INTO _sqlite_migrations (migration_set, name, applied_at) VALUES ('multica_local', 'm999', '')"
        )
    before = snapshot(process.home)
    done = process.cli("up", "--port", 0)
    assert (done.returncode, "newer version" in done.stderr, snapshot(process.home)) == (1, True, before)


def test_a_file_that_is_no_database_is_left_alone(process):
    process.home.database.write_text("Not a database, but somebody's notes.")
    done = process.cli("up", "--port", 0)
    assert (done.returncode, "Cannot open the database" in done.stderr) == (1, True)
    assert process.home.database.read_text().startswith("Not a")


def test_what_was_acknowledged_survives_a_crash(process):
    process.up().cli_json("runtime", "pause")
    issue = process.create()
    process.comment(issue, "Kept.")
    process.crash()
    assert (process.up().comments(issue), process.statuses(issue)) == ([("user", "Kept.")], ["queued"])


def test_status_shows_holders_and_waiters(server, puppets, repo):
    server.create(directory=repo)
    server.create(directory=repo)
    shown = server.cli("status").stdout
    assert (f"T-1  MUL-1  a  {repo}" in shown, "1 for a directory" in shown) == (True, True)


def test_client_commands_do_not_import_the_engine():
    code = (
        "import sys, click; from multica_local.cli.main import cli, COMMANDS;"
        "[cli.get_command(click.Context(cli), name) for name in COMMANDS]; print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "multica_local.cli.commands.task" in loaded
    assert not loaded & {"asyncio", "sqlite3", "msgspec", "starlette", "psutil", "rich", "multica_local.app"}


def test_status_shows_disk_use(server):
    before = server.cli_json("status")["disk"]
    (server.home.logs / "big").write_bytes(b"x" * (3 << 20))
    assert server.cli_json("status")["disk"]["files"] - before["files"] >= 3 << 20
    assert "MiB" in server.cli("status").stdout.partition("Disk")[2]
