"""`service`, against stand-ins for both managers, and `logs`."""

import json
import logging
import os
import plistlib
import re
import shutil
import socket
import stat
import subprocess
import sys
import tempfile
from contextlib import chdir
from logging.handlers import RotatingFileHandler
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from multica_local.cli.main import cli
from multica_local.config.home import Home
from multica_local.confinement import tool_sessions
from multica_local.upkeep import service_environment, services

MANAGER = Path(__file__).with_name("fake_service_manager.py")
AWKWARD = "my 100% $HOME"


@pytest.fixture(params=["linux", "darwin"])
def service(request, process, program, monkeypatch):
    """Runs a `service` command as on that system. Only the stand-ins are on its PATH."""
    monkeypatch.setattr(services, "sys", SimpleNamespace(platform=request.param))
    for name in ("systemctl", "launchctl"):
        program(name, f'exec "{sys.executable}" "{MANAGER}" "$@"')

    def service(*args, **variables):
        environ = dict.fromkeys(os.environ) | process.environ | variables
        with chdir(process.environ["HOME"]):
            done = CliRunner().invoke(
                cli, ["service", *args, f"--home={process.home.root}", "--output=json"], env=environ
            )
        return json.loads(done.stderr)["error"] if done.exit_code else json.loads(done.stdout) | {"notes": done.stderr}

    return service


def test_a_service_runs_tools_on_the_path_of_the_installing_shell(service, process, tmp_path):
    (versions := tmp_path / AWKWARD).mkdir()
    (versions / "interpreter").symlink_to(shutil.which("sh"))
    (tool := tmp_path / "tool").write_text('#!/usr/bin/env interpreter\necho "$GREETING"\n')
    tool.chmod(0o755)
    process.configure(agents={"a": {"provider": "command", "command": [str(tool)]}})
    assert service("status")["installed"] is False

    shell = {"PATH": f"{process.environ['PATH']}:{versions}", "GREETING": AWKWARD, "OPENAI_API_KEY": "not-to-be-kept"}
    state = service("install", "--port=0", "--env", "GREETING", **shell)
    file = Path(state["file"])
    assert (state["running"], state["url"], stat.S_IMODE(file.stat().st_mode)) == (True, process.url, 0o600)
    assert ("--env OPENAI_API_KEY" in state["notes"], "not-to-be-kept" in file.read_text()) == (True, False)
    assert process.settled(process.create())[0]["output"] == AWKWARD

    again = service("install", "--port=0")
    assert (again["running"], again["pid"] != state["pid"], process.status("MUL-1")) == (True, True, "in_review")
    assert "interpreter" in process.settled(process.create())[0]["error"]
    assert service("uninstall")["installed"] is service("uninstall")["running"] is False
    assert (file.exists(), process.home.address(), process.home.database.exists()) == (False, None, True)


def test_a_service_outlasts_the_links_that_fnm_makes_for_one_login(service, process, program, tmp_path):
    (tmp_path / "fnm/v22/bin").mkdir(parents=True)
    program(tmp_path / "fnm/v22/bin/tool", "echo Found.")
    (link := tmp_path / "fnm_multishells/123_456").parent.mkdir()
    link.symlink_to("../fnm/v22")
    process.configure(agents={"a": {"provider": "command", "command": ["tool"]}})
    state = service("install", "--port=0", PATH=f"{link}/bin:{process.environ['PATH']}")
    link.unlink()
    assert "fnm_multishells" not in Path(state["file"]).read_text()
    assert process.settled(process.create())[0]["output"] == "Found."
    assert ("Full Disk Access" in state["notes"]) is state["file"].endswith(".plist")
    service("uninstall")


def test_only_the_links_of_one_login_are_followed_and_what_may_go_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(service_environment, "TEMPORARY_FOLDERS", ())
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    links = {"run/shell": "alias", "state/fnm_multishells/1": "alias", "alias": "v22", "temp/loop": "temp/loop"}
    for link, target in links.items():
        (tmp_path / link).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / link).symlink_to(tmp_path / target)
    entries = [f"{tmp_path}/{name}/bin" for name in links]
    shell = {"PATH": ":".join([".", *entries, ""]), "XDG_RUNTIME_DIR": f"{tmp_path}/run", "SSH_AUTH_SOCK": entries[0]}
    kept = service_environment.kept_variables(shell, [])
    assert kept == {"PATH": f"{tmp_path}/alias/bin:{tmp_path}/temp/loop/bin"}
    (notice,) = service_environment.notices("", shell, kept)
    assert notice.startswith(f"PATH names {tmp_path}/temp/loop/bin, which may be gone")


def test_each_variable_that_runs_may_miss_is_named():
    needed = [
        "NO_PROXY",
        "no_proxy",
        "all_proxy",
        "HTTPS_PROXY",
        "NODE_EXTRA_CA_CERTS",
        "SSL_CERT_FILE",
        "REQUESTS_CA_BUNDLE",
        "AWS_PROFILE",
        "AWS_REGION",
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_VERTEX",
        "CLOUD_ML_REGION",
        "ANTHROPIC_MODEL",
        "GOOGLE_CLOUD_PROJECT",
        "GOOGLE_APPLICATION_CREDENTIALS",
        "AZURE_OPENAI_ENDPOINT",
        "GH_TOKEN",
        "GITHUB_TOKEN",
        "GH_HOST",
        "CODEX_HOME",
        "CURSOR_API_KEY",
        "XDG_CONFIG_HOME",
        "JAVA_HOME",
        "MULTICA_AGENT_TIMEOUT",
        "MINE",
    ]
    shell = dict.fromkeys([*needed, "TERM", "EDITOR", "CLAUDE_CODE_ENTRYPOINT", "CODEX_THREAD_ID", "AWS_KEPT"], "x")
    (notice,) = service_environment.notices("key = '${MINE}'", shell, {"AWS_KEPT": "x"})
    assert re.findall(r"--env (\w+)", notice) == sorted(needed)


def test_each_variable_that_moves_a_tools_folder_is_named():
    variables = sorted(variable for variable, _, _ in tool_sessions.SESSIONS.values() if variable)
    (notice,) = service_environment.notices("", dict.fromkeys(variables, "x"), {})
    assert re.findall(r"--env (\w+)", notice) == variables


def test_launchd_names_the_places_that_macos_guards(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "link").symlink_to(tmp_path / "Desktop")
    guarded = [f"{tmp_path}/Documents/api", f"{tmp_path}/link/app", "/Volumes/Disk/code"]
    (notice,) = services.Launchd(Home(tmp_path / "home")).notices([f"{tmp_path}/Documents-old", *guarded])
    assert f"That concerns {', '.join(guarded)}. " in notice


def test_a_second_install_keeps_what_the_first_was_given(service, process, tmp_path):
    config = tmp_path / f'{AWKWARD} "$$%%\\.toml'
    process.configure(config, agents={"mine": {"provider": "command", "command": ["sh", "-c", 'echo "$ONE, $TWO"']}})
    service("install", "--port=0", f"--config={config}", "--env=ONE", "--env=TWO", ONE=config.name, TWO="old")
    assert "--port=0" in Path(service("install", TWO="new")["file"]).read_text()
    assert process.settled(process.create("mine"))[0]["output"] == f"{config.name}, new"
    Path(service("status")["file"]).write_text('<?xml version="1.0"?><plist><\nExecStart="')
    assert "is damaged" in service("install")
    assert service("uninstall")["installed"] is False


def test_an_install_that_cannot_work_says_why(service, process, program):
    assert "no variable 'NOPE'" in service("install", "--env", "NOPE")
    assert "line break" in service("install", "--env", "X", X="a\nExecStart=b")
    assert "does not exist" in service("install", "--config", "nowhere.toml")
    process.up()
    assert "Stop it with `multica-local down` first" in service("install")
    process.down()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "has not started. See `multica-local logs`" in service("install", f"--port={taken.getsockname()[1]}")
    assert "is in use" in process.cli("logs").stdout
    service("uninstall")
    for name in ("systemctl", "launchctl"):
        program(name, "echo Failed to connect to bus >&2; exit 1")
    assert "Failed to connect to bus. With no service manager, use `multica-local up --detach`" in service("install")
    assert service("status")["installed"] is False


def test_systemd_reads_the_unit_as_it_was_meant(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("It takes systemd-analyze.")
    (program := tmp_path / AWKWARD).symlink_to(shutil.which("true"))
    service = services.Systemd(Home(tmp_path / f"{AWKWARD} home"))
    value = f'/a b/"c"\\d:{AWKWARD}'
    (unit := tmp_path / service.file.name).write_text(service.definition([str(program), "up"], {"PATH": value}))

    def verify(**variables):
        environ = {"PATH": os.environ["PATH"], "HOME": tmp_path, "XDG_RUNTIME_DIR": tmp_path, **variables}
        argv = ["systemd-analyze", "--user", "--generators=no", "--man=no", "verify", unit]
        return subprocess.run(argv, env=environ, capture_output=True, text=True, check=True)

    assert service.name not in verify().stderr
    understood = verify(SYSTEMD_LOG_LEVEL="debug").stdout
    assert (f"Environment: PATH={value}\n" in understood, str(service.home.log) in understood) == (True, True)


def test_the_launchd_job_restarts_after_a_crash_only(tmp_path):
    service = services.Launchd(Home(tmp_path))
    job = plistlib.loads(service.definition(["/a <&> b", "up"], {"PATH": AWKWARD}).encode())
    assert (job["ProgramArguments"], job["EnvironmentVariables"]) == (["/a <&> b", "up"], {"PATH": AWKWARD})
    assert (f"{job['Label']}.plist", job["RunAtLoad"], job["KeepAlive"]) == (
        service.file.name,
        True,
        {"SuccessfulExit": False},
    )
    assert services.Launchd(Home(tmp_path / "other")).file != service.file


def test_logs_follows_across_rotations(process):
    assert "Nothing is logged" in process.cli("logs").stderr
    process.home.logs.mkdir()
    file = RotatingFileHandler(process.home.log, maxBytes=30, backupCount=2)
    for number in range(7):
        file.emit(logging.makeLogRecord({"msg": f"line {number}\a"}))
    assert process.cli("logs", "-n", 5).stdout.splitlines() == [f"line {number}\\x07" for number in range(2, 7)]
    with process.start_cli("logs", "-f", "-n", 1, "--output", "json") as logs:
        for number in range(6, 14):
            assert json.loads(logs.stdout.readline()) == {"line": f"line {number}\a"}
            file.emit(logging.makeLogRecord({"msg": f"line {number + 1}\a"}))
        logs.terminate()
    file.close()
