"""Which logins a tool that is wrapped whole may use. No tool is started."""

import json
import sqlite3
import sys
from contextlib import closing, nullcontext

import anyio
import pytest

from multica_local.config.schema import Agent
from multica_local.model.enums import Permissions, ProviderName
from multica_local.providers.launch.tool_logins import NeedsFull
from multica_local.providers.registry import provider_of
from multica_local.runtime.run.session_copies import copy_sessions
from tests.providers.driver import make_launch_request

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="These tools are confined only on Linux.")
BOTH = json.dumps({"plan": {"type": "oauth", "refresh": "r"}, "keyed": {"type": "api", "key": "k"}})
POOL = json.dumps({"providers": {"plan": {"tokens": {"refresh_token": "r"}}}, "credential_pool": {"keyed": [{}]}})
PI, OPENCODE, HERMES = (
    {".pi/agent/auth.json": BOTH},
    {".local/share/opencode/auth.json": BOTH},
    {".hermes/auth.json": POOL},
)


def gemini(kind):
    return {".gemini/settings.json": json.dumps({"security": {"auth": {"selectedType": kind}}})}


def hermes(service):
    return HERMES | {".hermes/config.yaml": f"stt:\n  provider: local\nmodel:\n  default: m\n  provider: {service}\n"}


def check(tmp_path, provider, settings, permissions=Permissions.WORKSPACE):
    agent = Agent(ProviderName(provider), permissions=permissions, **settings)
    for folder in ("project", "home/temp_dir"):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    environment = {"HOME": str(tmp_path / "user"), "PATH": "/usr/bin:/bin"}
    request = make_launch_request(agent, tmp_path / "project", tmp_path / "home", environment)
    anyio.run(provider_of(agent.provider).check, request)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize(
    ("provider", "files", "settings", "works"),
    [
        ("gemini", gemini("oauth-personal"), {}, False),
        ("gemini", gemini("gemini-api-key"), {}, True),
        ("pi", PI, {}, False),
        ("pi", PI, {"model": "plan/m"}, False),
        ("pi", PI, {"model": "of-any-service"}, False),
        ("pi", PI, {"model": "keyed/m"}, True),
        ("pi", PI | {".pi/agent/settings.json": '{"defaultProvider": "keyed"}'}, {}, True),
        ("opencode", OPENCODE, {"model": "plan/m"}, False),
        ("opencode", OPENCODE, {"args": ("-m", "plan/m")}, False),
        ("opencode", OPENCODE, {"model": "keyed/m"}, True),
        ("hermes", hermes("plan"), {}, False),
        ("hermes", hermes("auto"), {}, False),
        ("hermes", hermes("keyed"), {}, True),
        ("hermes", hermes("plan"), {"model": "keyed:m"}, True),
        ("hermes", {".hermes/active_profile": "work\n", ".hermes/profiles/work/auth.json": POOL}, {}, False),
        ("openclaw", {".openclaw/openclaw.json": '{auth: {profiles: {a: {provider: "p", mode: "oauth"}}}}'}, {}, False),
        ("openclaw", {}, {"env": {"OPENCLAW_STATE_DIR": "~/.openclaw"}}, False),
        ("copilot", {}, {}, False),
        ("copilot", {}, {"env": {"GH_TOKEN": "t"}}, True),
        ("cursor", {}, {}, False),
        ("kiro", {}, {}, False),
        ("antigravity", {}, {}, False),
        ("acp", {".some/oauth_creds.json": BOTH}, {"command": ("npx", "-y", "@maker/some-acp@1")}, False),
        ("acp", {".other/oauth_creds.json": BOTH}, {"command": ("some", "--acp")}, True),
    ],
)
def test_a_login_that_cannot_be_saved_needs_full(tmp_path, provider, files, settings, works):
    write(tmp_path / "user", files)
    with nullcontext() if works else pytest.raises(NeedsFull, match="agent update builder --permissions full"):
        check(tmp_path, provider, settings)
    check(tmp_path, provider, settings, Permissions.FULL)


def test_openclaw_needs_full_for_a_login_that_only_its_database_shows(tmp_path):
    state = tmp_path / "user/.openclaw"
    write(state, {"openclaw.json": '{auth: {profiles: {a: {provider: "p", mode: "api_key"}}}}', "state/x": ""})
    with closing(sqlite3.connect(state / "state/openclaw.sqlite")) as database:
        database.execute("CREATE TABLE config_machine_state AS SELECT ? AS value", [BOTH])
    with pytest.raises(NeedsFull, match=r"openclaw\.sqlite"):
        check(tmp_path, "openclaw", {})


def test_the_copy_of_a_sessions_database_has_no_login(tmp_path):
    with closing(sqlite3.connect(tmp_path / "theirs.db")) as theirs:
        theirs.executescript("CREATE TABLE credential AS SELECT 1; CREATE TABLE session AS SELECT 2")
    anyio.run(copy_sessions, {str(tmp_path / "ours.db"): str(tmp_path / "theirs.db")})
    with closing(sqlite3.connect(tmp_path / "ours.db")) as ours:
        assert ours.execute("SELECT * FROM credential UNION SELECT * FROM session").fetchall() == [(2,)]
