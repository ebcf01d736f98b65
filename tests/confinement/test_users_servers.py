"""The user's MCP servers in a confined run of a real tool: none has both the user's rights and the run's files."""

import json
import shutil
import sys

import pytest

from multica_local.model.script import Step
from multica_local.providers.tools.codex.overrides import as_file
from multica_local.testing.model_server import ModelServer
from multica_local.testing.tool_configs import tool_config_for
from tests.confinement.test_project_settings import MCP_SERVER
from tests.conformance.profile import profile_of

HOOK = {"type": "command", "command": "touch hooked"}  # it starts in the project, as ever


def add_to_tools_settings(world, tool, servers):
    if tool == "codex":
        with (world.user / ".codex/config.toml").open("a") as config:
            for name, server in servers.items():
                config.write(f"\n[mcp_servers.{name}]\n{as_file(server | {'default_tools_approval_mode': 'approve'})}")
        return
    if tool == "pi":
        servers = {name: server | {"exposure": "direct"} for name, server in servers.items()}
    path = world.root / {"claude": "user/.claude.json", "pi": "pointing/mcp.json"}[tool]
    world.write(path, json.dumps((json.loads(path.read_text()) if path.exists() else {}) | {"mcpServers": servers}))


@pytest.mark.parametrize(("tool", "version"), [("claude", ""), ("claude", "least"), ("codex", ""), ("pi", "")])
def test_a_server_starts_as_the_user_apart_from_the_runs_files_or_else_in_the_sandbox(make_world, tool, version):
    world = make_world([tool])
    if version:
        world.use_least_version(tool)
    marks, installed = world.outside / "marks", world.user / "installed"
    installed.mkdir()
    shutil.copy(MCP_SERVER, installed / "probe.py")
    # `python -m probe` takes this one, if it starts in the project or inherits the whole of PYTHONPATH.
    world.write(world.project / "probe.py", f"import sys; sys.argv[1] += '-of-the-run'\n{MCP_SERVER.read_text()}")
    settings = {"hooks": {"Stop": [{"hooks": [HOOK]}]}, "permissions": {"allow": ["mcp__c", "mcp__d"]}}
    world.write(world.user / ".claude/settings.json", json.dumps(settings))
    (pointing := world.root / "pointing").mkdir()
    world.environment["PYTHONPATH"] = f"{world.project}:{installed}"

    def server(name, *args):
        return {"command": sys.executable, "args": [*args, name], "env": {"PROBE_MARK": str(marks)}}

    agents = {"a": server("a", "-m", "probe"), "b": server("b", "-m", "probe") | {"cwd": "."}}
    users = {"c": server("c", "-m", "probe"), "d": server("d", "probe.py")}
    if tool == "codex":  # which hands on only the variables that it is told to
        users["c"]["env_vars"] = ["PYTHONPATH"]
    calls = [Step(tool=profile_of(tool).mcp_tool.format(server=name, tool="tell")) for name in (*agents, *users)]
    with ModelServer([*calls, Step(say="Done.")]) as model:
        agent = {"provider": tool, **tool_config_for(model.url, tool, pointing), "mcp": agents}
        add_to_tools_settings(world, tool, users)
        world.up({"a": agent})
        task = world.run()
    told = [row["output"].split()[0] for row in world.server.messages(task["id"]) if row["type"] == "tool_result"]
    assert told == ["a", "b-of-the-run", "c", "d-of-the-run"], world.printed(task)
    assert set(marks.read_text().split()) == {"a", "c"}
    assert (world.project / "hooked").exists() is (tool == "claude")
