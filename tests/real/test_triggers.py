"""Real tools, started by each other and by each kind of autopilot."""

from contextlib import ExitStack

import pytest

from multica_local.model.script import Step
from multica_local.testing.clock import moved_clock
from multica_local.testing.model_server import ModelServer
from multica_local.testing.tool_configs import tool_config_for
from tests.support.servers import ServerInThread


@pytest.fixture
def up(tools, tmp_path):
    (tmp_path / "project/specs").mkdir(parents=True)
    with ExitStack() as stack:
        server = ServerInThread(tmp_path / "home", tools.environment, stack.enter_context(moved_clock()))

        def up(scripts, **tables):
            models = {name: stack.enter_context(ModelServer(script)) for name, script in scripts.items()}
            agents = {
                name: {"provider": name, **tool_config_for(model.url, name, tmp_path)} for name, model in models.items()
            }
            server.configure(agents=agents, projects={"p": {"path": str(tmp_path / "project")}}, **tables)
            stack.callback(server.up().down)
            return server, models

        yield up


def test_claude_leads_codex_and_is_woken_by_its_answer(up):
    scripts = {
        "claude": [[Step(say="@codex please write hello.txt.")], [Step(run="cat hello.txt"), Step(say="It is done.")]],
        "codex": [Step(write="hello.txt", content="Hello from Codex\n"), Step(say="I wrote the greeting.")],
    }
    server, models = up(scripts, squads={"pair": {"leader": "claude", "members": {"codex": "Writes files"}}})
    done = server.cli("run", "Greet the world", "--agent", "pair", "--project", "p")
    assert (done.returncode, "It is done." in done.stdout) == (0, True), done.stdout
    first, member, second = server.tasks("MUL-1")
    assert [(task["agent"], task["trigger"]) for task in (member, second)] == [
        ("codex", "mention"),
        ("claude", "delegation"),
    ]
    assert (second["session_id"], server.status("MUL-1")) == (first["session_id"], "in_review")
    assert "codex: Writes files" in models["claude"].turns(0)[0].text
    assert "please write hello.txt" in models["codex"].turns(0)[0].text
    assert all(words in models["claude"].turns(1)[-1].text for words in ("I wrote the greeting.", "Hello from Codex"))


def test_a_save_a_tick_and_a_webhook_each_carry_a_tool_to_a_finished_run(up, provider, tmp_path):
    triggers = {"watch": ["specs/*.md"], "debounce": "50ms", "cron": "0 0 1 1 *", "webhook": True}
    autopilot = {"assignee": provider, "project": "p", "prompt": "Do the rounds.", **triggers}
    script = [Step(write="specs/notes.md", content="By the agent\n"), Step(say="Done.")]
    server, models = up({provider: script}, autopilots={"auto": autopilot})

    def finished(count):
        server.until(lambda: [run["status"] for run in server.runs()] == ["completed"] * count)

    server.until(lambda: server.get("autopilots/auto")["watching"])
    (tmp_path / "project/specs/api.md").write_text("New")
    finished(1)
    server.suspend(366 * 86400)
    server.advance(15)
    server.until(lambda: len(server.runs()) > 1 and server.runs()[-1]["status"] == "completed")
    server.call("POST", server.get("autopilots/auto")["webhook_url"].removeprefix(server.url), {"build": "failed"})
    server.until(
        lambda: [run["source"] for run in server.runs() if run["status"] == "completed"] == ["watch", "cron", "webhook"]
    )
    assert "specs/api.md" in models[provider].turns(0)[0].text
    assert '{"build": "failed"}' in models[provider].turns(2)[0].text
