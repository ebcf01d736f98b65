"""The command lines, variables and files with which tools are launched."""

import json
import os
import subprocess
import sys
from pathlib import Path

import anyio
import pytest
from msgspec.structs import replace

from multica_local.config.schema import Agent, McpServer
from multica_local.git.layout import Layout, layout_of
from multica_local.model.enums import Permissions, ProviderName
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.model.tool_settings import SettingsChange, ToolSettings
from multica_local.providers.registry import provider_of
from tests.providers.driver import RUN_TOKEN, make_launch_request

both = pytest.mark.parametrize("provider", [ProviderName.CLAUDE, ProviderName.CODEX])


@pytest.fixture
def root(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "home/temp_dir").mkdir(parents=True)
    git(tmp_path, "init", "project")
    git(tmp_path / "project", "commit", "--allow-empty", "-m", "Start")
    return tmp_path.resolve()


@pytest.fixture
def on_linux(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")


def git(directory, *args):
    settings = ["-c", "user.name=T", "-c", "user.email=t@example.com", "-c", "protocol.file.allow=always"]
    subprocess.run(
        ["git", *settings, *args], cwd=directory, env={"PATH": os.environ["PATH"]}, check=True, capture_output=True
    )


def program(root, name, code=0):
    path = root / "bin" / name
    path.write_text(f"#!/bin/sh\necho {name} >> '{root}/called'\necho no namespaces\nexit {code}\n")
    path.chmod(0o755)


def call(method, root, provider, environment=None, **settings):
    environment = {"PATH": str(root / "bin"), "HOME": str(root)} | (environment or {})
    agent = Agent(provider=provider, **settings)
    request = make_launch_request(agent, root / "project", root / "home", environment, mcp=agent.mcp)
    return anyio.run(getattr(provider_of(provider), method), request)


@both
@pytest.mark.parametrize("permissions", Permissions)
def test_a_launch_changes_nothing_and_holds_no_secret(root, provider, permissions):
    before = sorted(root.rglob("*"))
    launch = call("launch", root, provider, {"PATH": os.defpath}, permissions=permissions, env={"KEY": "hush"})
    shown = json.dumps([launch.argv, launch.files])
    assert sorted(root.rglob("*")) == before
    assert "Work on this." in launch.stdin
    assert not [secret for secret in (RUN_TOKEN, "hush", "Work on this.") if secret in shown]
    assert not any(map(os.path.exists, launch.placeholders.if_empty))


@both
@pytest.mark.parametrize("permissions", Permissions)
def test_no_secret_of_an_mcp_server_is_on_the_command_line(root, provider, permissions):
    servers = {
        "program": McpServer(command="serve", args=("--key=hush",), env={"KEY": "hush"}),
        "web": McpServer(url="http://127.0.0.1:9/mcp", headers={"X-Key": "hush"}),
    }
    launch = call("launch", root, provider, permissions=permissions, mcp=servers)
    assert "hush" not in json.dumps(launch.argv)
    assert all(path in launch.placeholders.always for path, text in launch.files.items() if "hush" in text)


@pytest.mark.parametrize(
    ("server", "fix"),
    [
        (McpServer(url="http://127.0.0.1:9/mcp?key=hush-0123456789"), "Use `headers`"),
        (McpServer(url="http://127.0.0.1:9/sse", type="sse"), "cannot use SSE"),
        (McpServer(command="serve", env={"A-B": "c"}), "Use letters"),
    ],
)
def test_codex_refuses_a_server_that_it_cannot_be_given_safely(root, server, fix):
    with pytest.raises(RunFailed, match=f"agents.builder.mcp.docs: .*{fix}"):
        call(
            "launch",
            root,
            ProviderName.CODEX,
            {"DOCS_KEY": "hush-0123456789"},
            mcp={"docs": server},
            permissions=Permissions.FULL,
        )


@both
@pytest.mark.usefixtures("on_linux")
@pytest.mark.parametrize("has_bwrap", [True, False])
def test_a_broken_sandbox_stops_the_run_and_names_the_fixes(root, provider, has_bwrap):
    program(root, provider, code=1)
    if has_bwrap:
        program(root, "bwrap", code=1)
    with pytest.raises(RunFailed, match=r"(?s)bwrap.*multica-local agent update builder --permissions full") as caught:
        call("check", root, provider)
    assert caught.value.outcome.reason is Reason.MISSING_CONFIG
    call("check", root, provider, permissions=Permissions.FULL)


def test_on_macos_codex_does_not_start_without_the_projects_refusals(root, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    rule = b'prefix_rule(pattern=["id"], decision="forbidden")'
    (root / ".codex/rules").mkdir(parents=True)
    (root / ".codex/config.toml").write_text(f'projects."{root}/project".trust_level = "trusted"')
    environment = {"HOME": str(root), "PATH": ""}
    request = make_launch_request(Agent(ProviderName.CODEX), root / "project", root / "home", environment)
    request = replace(request, settings=ToolSettings({root / "project/.codex/rules/a.rules": rule}))
    with pytest.raises(RunFailed, match=r"a\.rules.*Copy the file"):
        anyio.run(provider_of(ProviderName.CODEX).launch, request)
    (root / ".codex/rules/copy.rules").write_bytes(rule)
    anyio.run(provider_of(ProviderName.CODEX).launch, request)


@pytest.mark.parametrize(
    ("permissions", "changed"), [(Permissions.WORKSPACE, "hooks/guard"), (Permissions.FULL, "config.toml")]
)
def test_codex_does_not_start_where_a_runs_change_would_cost_it_the_projects_hooks(root, permissions, changed):
    folder, hooks = root / "project/.codex", {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}
    (root / ".codex").mkdir()
    (root / ".codex/config.toml").write_text(f'projects."{root}/project".trust_level = "trusted"')
    change = SettingsChange(
        path=str(folder / changed),
        origin=str(folder / changed),
        written="new",
        approved=b"old",
        issue_id="MUL-7",
        task_id=1,
        confined=True,
    )
    settings = ToolSettings({folder / "hooks.json": json.dumps(hooks).encode()}, {}, {folder / changed: change})
    agent, environment = Agent(ProviderName.CODEX, permissions=permissions), {"HOME": str(root), "PATH": ""}
    request = replace(make_launch_request(agent, root / "project", root / "home", environment), settings=settings)
    with pytest.raises(RunFailed, match=f"A run of MUL-7 changed .*{changed}.*mark MUL-7 done"):
        anyio.run(provider_of(ProviderName.CODEX).launch, request)


@pytest.mark.parametrize("system", ["linux", "darwin"])
def test_an_agents_settings_are_merged_and_cannot_turn_the_sandbox_off(root, monkeypatch, system):
    if system == "linux" != sys.platform:
        pytest.skip("Its plan reads /proc.")
    monkeypatch.setattr(sys, "platform", system)
    theirs = {"env": {"A": "b", "CLAUDE_CODE_SHELL": "/bin/bash"}, "sandbox": {"enabled": system == "linux"}}
    launch = call("launch", root, ProviderName.CLAUDE, args=(f"--settings={json.dumps(theirs)}",))
    merged = json.loads(launch.argv[launch.argv.index("--settings") + 1])
    assert (merged["env"]["A"], merged["sandbox"]["enabled"]) == ("b", system == "darwin")
    assert ("bwrap" in launch.programs[merged["env"]["CLAUDE_CODE_SHELL"]]) == (system == "linux")
    with pytest.raises(RunFailed, match="JSON object"):
        call("launch", root, ProviderName.CLAUDE, args=("--settings", "settings.json"))


def test_a_link_in_place_of_codexs_folder_reveals_no_key(root):
    (root / ".ssh").mkdir()
    (root / "project/.codex").symlink_to(root / ".ssh")
    assert f'"{root}/.ssh"="deny"' in " ".join(call("launch", root, ProviderName.CODEX).argv)


def test_the_users_git_settings_are_kept(root):
    (root / "ignored").write_text("*.private")
    theirs = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.excludesFile", "GIT_CONFIG_VALUE_0": "~/ignored"}
    launch = call("launch", root, ProviderName.CODEX, theirs | {"PATH": os.defpath})
    assert launch.env["GIT_CONFIG_COUNT"] == "6"
    ours = {launch.env[f"GIT_CONFIG_KEY_{n}"]: launch.env[f"GIT_CONFIG_VALUE_{n}"] for n in range(1, 6)}
    assert {"*.private", "/.codex"} < set(launch.files[ours["core.excludesFile"]].splitlines())


def test_git_data_is_found_from_sub_folders_worktrees_and_submodules(root):
    project, data = root / "project", root / "project/.git"
    git(project, "worktree", "add", "../linked")
    git(project, "submodule", "add", str(root / "linked"), "libs/one")
    module = data / "modules/libs/one"
    assert layout_of(project / "libs") == Layout(project, data, data)
    assert layout_of(root / "linked") == Layout(root / "linked", data / "worktrees/linked", data)
    assert layout_of(project / "libs/one") == Layout(project / "libs/one", module, module)
    assert {module / "config", module / "hooks", root / "linked/.git"} < {*layout_of(root / "linked").controls()}


@pytest.mark.parametrize("plant", [lambda link, to: link.write_text(f"gitdir: {to}\n"), Path.symlink_to])
def test_a_planted_pointer_opens_no_other_repository(root, plant):
    plant(root / "bin/.git", root / "project/.git")
    assert layout_of(root / "bin") is None
