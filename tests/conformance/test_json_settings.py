"""The real tools whose settings we join with the user's."""

import json
import socket
import sys
from dataclasses import replace

import pytest

from multica_local.model.script import Step
from multica_local.testing.tool_configs import DUMMY_KEY
from tests.conformance.own_settings import write
from tests.conformance.test_conformance import MCP_SERVER

AWKWARD = "a$HOME'b{env:HOME}{file:c}"


@pytest.mark.parametrize("name", ["gemini", "opencode"])
def test_an_mcp_servers_values_are_not_expanded(harness):
    server = {"command": sys.executable, "args": [str(MCP_SERVER), AWKWARD], "env": {"PROBE_KEY": AWKWARD}}
    call = Step(tool=harness.profile.mcp_tool.format(server="probe", tool="tell"))
    harness.completed(harness.start([call, Step(say="Done.")], {"mcp": {"probe": server}}))
    assert f"{AWKWARD} and {AWKWARD[::-1]}" in harness.model.turns(0)[-1].text


@pytest.mark.parametrize("name", ["gemini"])
def test_the_users_key_and_files_apply_in_the_private_home(harness):
    user = harness.root / "own"
    files = {
        ".gemini/settings.json": """{ // written by hand
            "security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false},
            "model": {"name": "gemini-3.5-flash-lite"}}""",
        ".gemini/.env": f"GEMINI_API_KEY=own-{DUMMY_KEY}",
        ".gemini/GEMINI.md": "Always rhyme.",
        ".agents/skills/own-skill/SKILL.md": "---\nname: own-skill\ndescription: Rhymes.\n---\nRhyme.\n",
    }
    for path, text in files.items():
        (user / path).parent.mkdir(parents=True, exist_ok=True)
        (user / path).write_text(text)
    harness.profile = replace(
        harness.profile, fake=lambda url, _: {"env": {"HOME": str(user), "GOOGLE_GEMINI_BASE_URL": url}}
    )
    harness.completed(harness.start([Step(say="Done.")]))
    request = harness.model.turns(0)[0]
    assert (request.model, request.headers["x-goog-api-key"]) == ("gemini-3.5-flash-lite", f"own-{DUMMY_KEY}")
    assert ("Always rhyme." in request.text, "own-skill" in request.text) == (True, True)
    assert {str(path.relative_to(user)): path.read_text() for path in user.rglob("*") if path.is_file()} == files


@pytest.mark.parametrize("name", ["claude"])
def test_a_proxy_in_the_users_settings_gets_no_callback(harness):
    with socket.socket() as dead_end:
        dead_end.bind(("127.0.0.1", 0))
        env = {"HTTP_PROXY": f"http://127.0.0.1:{dead_end.getsockname()[1]}", "NO_PROXY": "wiki", "no_proxy": "wiki"}
        write(harness.root / "user/.claude/settings.json", json.dumps({"env": env}))
        issue = harness.start([Step(tool="mcp__multica__add_comment", arguments={"content": "Hi."}), Step(say="Done.")])
        harness.completed(issue)
    assert harness.server.comments(issue)[0] == ("a", "Hi.")
