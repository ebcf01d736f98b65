"""What is particular to the provider for OpenClaw."""

import json
from pathlib import Path

import anyio
import pytest

from multica_local.config.schema import Agent, McpServer
from multica_local.model.enums import Permissions, ProviderName
from multica_local.model.reasons import Reason
from multica_local.model.records import Usage
from multica_local.providers.tools.openclaw import PROVIDER
from multica_local.runtime.run.launch_files import write_files
from tests.providers.driver import make_launch_request, replay

USAGE = {"input": 7, "output": 2, "cacheRead": 3, "cacheWrite": 1}
LOGGED = "[model-fallback/decision] model fallback decision: decision=candidate_failed reason=timeout detail="
STORED_LOGIN = "{auth: {profiles: {'acme:default': {provider: 'acme', mode: 'api_key'}}}}"


def printed(document):
    return json.dumps(document, indent=2).splitlines()


def answered(*payloads, cost=0):
    about = {"sessionId": "told", "usage": USAGE | {"cost": {"total": cost}}}
    return printed({"payloads": payloads, "meta": {"agentMeta": about}})


@pytest.fixture
def users(tmp_path):
    (tmp_path / ".openclaw").mkdir()
    return tmp_path / ".openclaw"


@pytest.fixture
def start(tmp_path):
    def start(env=None, **changes):
        agent = Agent(ProviderName.OPENCLAW, permissions=Permissions.FULL, env=env or {})
        request = make_launch_request(agent, tmp_path, tmp_path, {"PATH": "", "HOME": str(tmp_path)}, **changes)
        launch = anyio.run(PROVIDER.launch, request)
        write_files(launch)
        return launch, PROVIDER.reader_for(request, launch)

    return start


def config_of(launch):
    return json.loads(launch.files[launch.env["OPENCLAW_CONFIG_PATH"]])


def test_the_document_is_found_among_other_lines():
    lines = answered({"text": "Hm.", "isReasoning": True}, {"text": "{\n}"}, cost=0.5)
    reader = replay("openclaw", ["{ odd", '{"level": "info"}', *lines[:3], "[plugin] loaded", *lines[3:], "}"])
    assert (reader.judge(0).output, reader.session_id, reader.usage) == ("{\n}", "told", Usage(7, 2, 3, 1, 0.5))


def test_a_model_without_prices_has_no_cost():
    assert replay("openclaw", answered({"text": "Done."})).usage.cost_usd is None


def test_a_logged_failure_that_a_retry_got_over_is_only_shown():
    reader = replay("openclaw", answered({"text": "Done."}), f"{LOGGED}500 Oops")
    assert (reader.judge(0).reason, reader.messages[-1].type) == (None, "error")


@pytest.mark.parametrize(
    ("message", "log", "reason"),
    [
        ("LLM request timed out.", f"{LOGGED}terminated", Reason.PROVIDER_NETWORK),
        ("LLM request timed out.", "", Reason.PROVIDER_NETWORK),
        ("Something failed.", f"{LOGGED}402 Pay up.", Reason.PROVIDER_QUOTA_LIMIT),
        ("No route-compatible authentication source is configured for acme.", "", Reason.MISSING_CONFIG),
        ("failed to acquire gateway state ownership", "", Reason.PROCESS_FAILURE),
    ],
)
def test_the_services_words_come_before_openclaws(message, log, reason):
    reader = replay("openclaw", printed({"ok": False, "error": {"type": "cli_error", "message": message}}), log)
    assert reader.judge(1).reason is reason


def test_only_a_session_that_it_has_is_resumed(start):
    _, first = start()
    chosen = first.session_id
    for line in answered({"text": "Done."}):
        first.read(line)
    first.wrap_up()
    assert [start(resume=session)[1].refused for session in (chosen, "told", "unknown")] == [False, False, True]


def test_the_users_settings_apply_in_our_state_folder(start, users):
    assert "$include" not in config_of(start()[0])
    (users / "openclaw.json").write_text("{gateway: {auth: {mode: 'token'}}}")
    (users / ".env").write_text("ACME_API_KEY=theirs")
    launch, _ = start()
    assert config_of(launch)["$include"] == str(users / "openclaw.json")
    assert Path(launch.env["OPENCLAW_STATE_DIR"], ".env").resolve() == (users / ".env").resolve()


def test_with_a_stored_login_no_session_is_kept(start, users):
    (users / "openclaw.json").write_text(STORED_LOGIN)
    launch, reader = start()
    reader.read(json.dumps({"ok": True, "payloads": [{"text": "Done."}], "sessionId": "told", "usage": USAGE}))
    assert (launch.argv[2], "OPENCLAW_STATE_DIR" in launch.env) == ("exec", False)
    assert (reader.judge(0).output, reader.session_id, reader.usage) == ("Done.", None, Usage(7, 2, 3, 1))
    assert start(resume="earlier")[1].refused


def test_an_agent_that_names_a_state_folder_runs_in_it(start, users):
    (users / "openclaw.json").write_text(STORED_LOGIN)
    launch, _ = start({"OPENCLAW_STATE_DIR": "~/.openclaw"})
    assert (launch.argv[2], "OPENCLAW_STATE_DIR" in launch.env, launch.links) == ("--local", False, {})
    assert config_of(launch)["$include"] == str(users / "openclaw.json")


def test_a_servers_values_are_not_filled_in_again(start):
    launch, _ = start(mcp={"docs": McpServer("serve", env={"KEY": "a${HOME}$b"})})
    assert config_of(launch)["mcp"]["servers"]["docs"]["env"] == {"KEY": "a$${HOME}$b"}
