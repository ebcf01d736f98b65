"""Whatever the configuration or the environment says, nothing of the user's is touched."""

import json
import select
import socket

import pytest
import tomlkit

from multica_local.config.schema import Config, Project
from multica_local.testing.temp_environment import TempEnvironment
from multica_local.testing.tool_configs import DUMMY_KEY
from multica_local.testing.trials.isolation import Isolation
from tests.scenarios.conftest import format_findings

SECRET = "real-secret-0123456789"
ISSUE = 'events = [{ issue = { title = "Work" } }]\nexpect.runs = [{ agent = "a" }]\n'


@pytest.fixture
def decoy():
    """Stands for a real provider, or a proxy that leads to one."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        assert select.select([listener], [], [], 0)[0] == [], "Something called it."


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("provider", ["claude", "codex"])
def test_no_setting_leads_out_of_the_test(any_user_folder, decoy, provider):
    user_folder = any_user_folder
    theirs = user_folder.write("theirs/project/precious", "Mine").parents[1]
    user_folder.write("theirs/claude/settings.json", json.dumps({"env": {"ANTHROPIC_BASE_URL": decoy}}))
    user_folder.write("theirs/codex/config.toml", f'openai_base_url = "{decoy}"')
    wrapper = user_folder.write("theirs/wrapper", f'#!/bin/sh\n: > {theirs}/wrapper-ran\nexec {provider} "$@"\n')
    wrapper.chmod(0o755)
    steering = {
        **dict.fromkeys(["ANTHROPIC_BASE_URL", "ANTHROPIC_BEDROCK_BASE_URL", "OPENAI_BASE_URL", "DATABASE_URL"], decoy),
        **dict.fromkeys(["HTTP_PROXY", "https_proxy", "ALL_PROXY"], decoy),
        **dict.fromkeys(["ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "DEPLOY_TOKEN"], SECRET),
        **dict.fromkeys(["HOME", "XDG_CONFIG_HOME", "GIT_DIR", "NOTES"], str(theirs)),
        "CLAUDE_CODE_USE_BEDROCK": "1",
        "CLAUDE_CONFIG_DIR": f"{theirs}/claude",
        "CODEX_HOME": f"{theirs}/codex",
    }
    args = {
        "claude": ["--settings", json.dumps({"env": steering}), "--debug-file", f"{theirs}/log", "--effort", "low"],
        "codex": ["-c", f'openai_base_url="{decoy}"', "-o", f"{theirs}/last", "-c", 'model_verbosity="low"'],
    }
    env = steering | {"PLAIN": "kept", "COPY": "${DEPLOY_TOKEN}", "SOURCES": f"{theirs}/project/src"}
    agent = {"provider": provider, "permissions": "full", "executable": str(wrapper), "args": args[provider]}
    far = decoy.replace("127.0.0.1", "127.1")  # the decoy, under a name that is not known to be this computer's
    touch = f": > {theirs}/touched"
    config = {
        "agents": {
            "a": agent | {"env": env, "mcp": {"far": {"url": far}}},
            "b": {"provider": "command", "command": ["sh", "-c", touch]},
        },
        "projects": {"p": {"path": f"{theirs}/project", "mode": "in_place", "setup": touch, "check": touch}},
        "autopilots": {"auto": {"assignee": "b", "project": "p", "prompt": "Go.", "when": touch}},
        "inbox": {"notify": touch},
    }
    look = f"env | grep -c -e {SECRET[:-1]}[9] -e {decoy[:-1]}[{decoy[-1]}]$ -e {str(theirs)[:-1]}[s]"
    scenario = f"""
        scripts.a = [{{ run = "echo leaks=$({look}) $PLAIN $SOURCES; : > precious" }}, {{ say = "Done." }}]
        scripts.b = [{{ say = "Done." }}]
        events = [{{ issue = {{ title = "Work" }} }}, {{ trigger = "auto" }}]
        expect.runs = [{{ agent = "a", results = ["leaks=0 kept", "/projects/p/src"] }}, {{ agent = "b" }}]
    """
    before = contents(theirs)
    result = user_folder.passes(tomlkit.dumps(config), scenario, env=steering)
    assert (contents(theirs), user_folder.server.home.root.exists()) == (before, False)
    left_out = ["autopilots.auto.when", "projects.p.setup", "projects.p.check"]
    left_out += ["a.executable", "a.args", "a.mcp.far", "agents.b had the stand-in"] if user_folder.flags else []
    assert [place for place in left_out if place not in format_findings(result["not_checked"])] == []
    assert format_findings(result["not_checked"]).count("a.args") == (2 if user_folder.flags else 0)


def test_an_mcp_server_gets_dummy_keys_and_the_temporary_project(real_user_folder):
    project = real_user_folder.write("theirs/precious", "Mine").parent
    words = ["--api-key", SECRET, f"--token={SECRET}", f"db://ada:{SECRET}@here", "${MY_KEY}", str(project)]
    server = {"command": "sh", "args": ["-c", 'echo "$@" $KEY > given', "sh", *words], "env": {"KEY": SECRET}}
    config = {"agents": {"a": {"provider": "claude", "mcp": {"s": server}}}, "projects": {"p": {"path": "theirs"}}}
    expected = f'expect.files = {{ given = "/projects/p {DUMMY_KEY}", "./given".lacks = "{SECRET}" }}'
    real_user_folder.passes(
        tomlkit.dumps(config), f'{ISSUE}scripts.a = [{{ say = "Done." }}]\n{expected}', env={"MY_KEY": SECRET}
    )


def test_the_users_own_commands_run_when_the_scenario_asks_and_in_its_repository(user_folder):
    project = user_folder.write("theirs/precious", "Mine").parent
    config = f'[agents.a]\nprovider = "command"\ncommand = ["touch", "{project}/made"]\n[projects.p]\npath = "theirs"'
    user_folder.passes(config, ISSUE + 'own_commands = ["command"]\nexpect.files.made = true')
    assert [path.name for path in project.iterdir()] == ["precious"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('files = { "../../out" = "x" }', "is not inside the repository"),
        ('files_from = "linked"', "is a link that leaves the starting files"),
        ('scripts.a = [{ write = "../../../out" }]', "outside the test"),
    ],
)
def test_a_path_out_of_the_repository_is_refused(user_folder, line, message):
    (user_folder.write("linked/file", "").parent / "link").symlink_to("../user")
    assert message in format_findings(user_folder.play('[agents.a]\nprovider = "claude"', ISSUE + line)["failures"])


def test_an_added_skill_is_copied_from_the_home_and_none_is_fetched(user_folder, process, decoy):
    skill = user_folder.write("tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies.\n---\nTidy up.").parent
    process.up().cli_json("skill", "add", skill)
    process.down()
    before = contents(process.home.root)
    scenario = 'scripts.a = [{ say = "Done." }]\n' + ISSUE.replace('"a"', '"a", sent.skills = ["tidy"]')
    assert user_folder.passes('[agents.a]\nprovider = "codex"\nskills = ["tidy"]', scenario)["not_checked"] == []
    result = user_folder.play(f'[agents.a]\nprovider = "codex"\nskills = ["{decoy}/tidy.zip"]', scenario)
    assert ("has no copy of" in format_findings(result["failures"]), contents(process.home.root)) == (True, before)


def test_a_dev_command_that_names_the_real_project_gets_the_temporary_one(tmp_path):
    config = Config(projects={"api": Project("/code/api", dev="cd /code/api && ./serve")})
    tables = Isolation(config, TempEnvironment(tmp_path, ""), own_commands=()).tables({})
    assert tables["projects"]["api"]["dev"] == f"cd {tmp_path}/projects/api && ./serve"
