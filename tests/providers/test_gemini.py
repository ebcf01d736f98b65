"""What is particular to the provider for Gemini CLI."""

import json
import subprocess

import anyio
import pytest

from multica_local.config.schema import Agent, McpServer
from multica_local.model.enums import Permissions, ProviderName
from multica_local.model.reasons import Reason
from multica_local.model.records import Denial, RunFailed, Usage
from multica_local.providers.base import Steer
from multica_local.providers.tools.gemini import PROVIDER
from multica_local.providers.tools.gemini.steering import SteerFiles, hooks
from tests.providers.driver import RUN_TOKEN, make_launch_request, replay

SUCCESS = {"type": "result", "status": "success", "stats": {"input_tokens": 140, "output_tokens": 20, "cached": 40}}
CALL = {"type": "tool_use", "tool_id": "1", "tool_name": "write_file", "parameters": {}}
QUOTA = "You exceeded your current quota."


def read(*events, stderr="", resume=None):
    return replay("gemini", [json.dumps(event) for event in events], stderr, resume)


def said(*fragments):
    return [{"type": "message", "role": "assistant", "content": text} for text in fragments]


def launch_with(tmp_path, settings, **changes):
    (tmp_path / ".gemini").mkdir(exist_ok=True)
    (tmp_path / ".gemini/settings.json").write_text(settings)
    environment = {"HOME": str(tmp_path), "PATH": ""}
    request = make_launch_request(
        Agent(provider=ProviderName.GEMINI, permissions=Permissions.FULL),
        tmp_path,
        tmp_path / "server",
        environment,
        **changes,
    )
    return request, anyio.run(PROVIDER.launch, request)


def test_fragments_are_joined_and_the_answer_follows_the_last_call():
    refusal = {"type": "tool_result", "tool_id": "1", "error": {"type": "policy_violation", "message": "No."}}
    reader = read(*said("Let me", " see"), CALL, refusal, [], {"type": "new"}, *said("All ", "done.", " Bye"), SUCCESS)
    assert [message.content for message in reader.messages if message.content] == ["Let me see", "All done. Bye"]
    assert (reader.judge(0).output, reader.usage) == ("All done. Bye", Usage(100, 20, 40))
    assert (reader.denied, reader.open_calls) == ([Denial("write_file", {})], {})


def test_a_killed_run_keeps_its_last_words():
    reader = read(*said("Half a sen"))
    reader.wrap_up()
    assert (reader.messages[0].content, reader.judge(-9).reason) == ("Half a sen", Reason.PROCESS_FAILURE)


@pytest.mark.parametrize(
    ("message", "report", "code", "reason"),
    [
        ("Something broke.", "", 500 % 256, Reason.PROVIDER_SERVER_ERROR),
        (QUOTA, "RetryableQuotaError", 429 % 256, Reason.PROVIDER_CAPACITY_OR_RATE_LIMIT),
        (QUOTA, "TerminalQuotaError", 429 % 256, Reason.PROVIDER_QUOTA_LIMIT),
        ("terminated", "Error: read ECONNRESET", 1, Reason.PROVIDER_NETWORK),
    ],
)
def test_a_failure_is_told_by_the_exit_code_and_the_report(message, report, code, reason):
    result = {"type": "result", "status": "error", "error": {"message": f"[API Error: {message}]"}}
    assert read(result, stderr=f"Error when talking to Gemini API {report}").judge(code).reason is reason


def test_a_loop_is_no_success():
    warning = {"type": "error", "severity": "warning", "message": "Loop detected, stopping execution"}
    assert read(*said("Again."), warning, SUCCESS).judge(0).reason is Reason.ITERATION_LIMIT


def test_what_only_stderr_tells():
    assert read(stderr="Please set an Auth method").judge(41).reason is Reason.MISSING_CONFIG
    assert read(stderr="Error resuming session: Invalid session identifier", resume="gone").refused


def test_the_private_home_has_the_users_login_and_settings_and_no_secret(tmp_path):
    (tmp_path / ".gemini/tmp").mkdir(parents=True)
    (tmp_path / ".gemini/oauth_creds.json").touch()
    theirs = '{"mcp": {"allowed": ["own"],}, /* note */ "mcpServers": {"own": {"url": "http://127.0.0.1:9"}}} // end'
    request, launch = launch_with(
        tmp_path, f"\ufeff{theirs}", mcp={"db": McpServer(command="db", env={"KEY": "hush-hush"})}
    )
    assert launch.links.keys() == {f"{request.state}/.gemini/{name}" for name in ("oauth_creds.json", "settings.json")}
    assert launch.links[f"{request.state}/.gemini/oauth_creds.json"] == str(tmp_path / ".gemini/oauth_creds.json")
    text = launch.files[launch.links[f"{request.state}/.gemini/settings.json"]]
    settings = json.loads(text)
    assert list(settings["mcpServers"]) == settings["mcp"]["allowed"] == ["own", "db", "multica"]
    assert ("hush-hush" in text, RUN_TOKEN in text) == (False, False)


@pytest.mark.parametrize("settings", ["{", "[]"])
def test_broken_settings_are_named(tmp_path, settings):
    with pytest.raises(RunFailed, match=r"settings\.json"):
        launch_with(tmp_path, settings)


def test_the_hook_keeps_a_message_from_a_sub_agent_and_gives_it_once(tmp_path):
    def hook(event, tool):
        argv = ["bash", "-c", hooks(str(tmp_path))[event][0]["hooks"][0]["command"]]
        told = json.dumps({"tool_name": tool}, separators=(",", ":"))
        return subprocess.run(argv, input=told, capture_output=True, text=True, check=True).stdout

    files, steer = SteerFiles(str(tmp_path)), Steer(7, "", 'Say "100%s" \\ $HOME\nin café.')
    hook("BeforeTool", "invoke_agent")
    files.offer(steer)
    assert (hook("AfterTool", "read_file"), files.taken()) == ("", [])
    assert (
        json.loads(hook("AfterTool", "invoke_agent"))["hookSpecificOutput"]["additionalContext"].strip() == steer.text
    )
    assert (hook("AfterTool", "read_file"), files.taken()) == ("", [steer])
