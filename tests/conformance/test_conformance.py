"""What every provider must do, through the real engine. `-k gemini` picks one."""

import socket
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import pytest

from multica_local.model.enums import ProviderName
from multica_local.model.reasons import Reason
from multica_local.model.script import Step
from multica_local.process.relatives import is_alive
from multica_local.providers.registry import provider_of
from multica_local.testing.model_server.wire_format import REPLY_USAGE
from multica_local.testing.tool_configs import PRICES
from tests.conformance.own_settings import MARKS, write_own_settings
from tests.conformance.profile import PROVIDERS, profile_of
from tests.support.processes import descendants_once_running, wait_until_claude_saved, working_in

MCP_SERVER = Path(__file__).with_name("fakes") / "mcp_server.py"
PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")
KEY = "probe-key-0123456789"


def each(condition=lambda profile, provider: True):
    names = [name for name in PROVIDERS if condition(profile_of(name), provider_of(ProviderName(name)))]
    return pytest.mark.parametrize("name", names)


@each()
def test_answer_tool_calls_follow_up_and_usage(harness):
    work = [Step(say="Starting."), Step(write="made.txt", content="made\n"), Step(run="exit 3")]
    work.append(Step(run="tr a-z A-Z < made.txt"))
    issue = harness.start([[*work, Step(say="A 429 rate limit is handled now.")], [Step(say="Second answer.")]])
    first = harness.completed(issue)
    assert first["output"] == "A 429 rate limit is handled now."
    assert harness.git("status", "--porcelain", "--ignored") == "?? made.txt\n"
    (made,) = harness.server.get(f"tasks/{first['id']}/diff")["files"]
    by_shell = any("dirname" in str(message["input"]) for message in harness.server.messages(first["id"]))
    assert made["marks"] == (["not_named"] if by_shell and harness.provider.edit_tools else [])
    assert not harness.profile.asks_model or "MADE" in harness.model.turns(0)[-1].texts("result")[-1]
    if harness.profile.shows_calls:
        messages = harness.server.messages(first["id"])
        assert "Starting." in [message["content"] for message in messages]
        assert any("tr a-z" in str(message["input"]) for message in messages if message["type"] == "tool_use")
        assert any("MADE" in message["output"] for message in messages if message["type"] == "tool_result")
        assert sum(message["failed"] for message in messages) == harness.profile.tells_exit_codes

    harness.server.comment(issue, "One more thing.")
    second = harness.completed(issue)
    assert second["output"] == "Second answer."
    assert not harness.profile.resumes or second["session_id"] == first["session_id"] is not None
    if harness.profile.asks_model:
        history = harness.model.turns(1)[0]
        assert "One more thing." in history.text
        assert not harness.profile.resumes or first["output"] in "".join(history.texts("assistant"))
    for run, task in enumerate((first, second)):
        replies = len(harness.model.turns(run)) if "tokens" in harness.provider.reports else 0
        for key in ("input_tokens", "output_tokens", "cache_read_tokens"):
            assert task["usage"][key] == getattr(REPLY_USAGE, key) * replies
        assert bool(task["usage"]["cost_usd"]) is ("dollars" in harness.provider.reports)


@each(lambda _, provider: "dollars" in provider.reports and not provider.tells_cost_last)
def test_a_model_with_no_prices_cannot_run_on_under_a_cap_in_dollars(harness):
    with patch.dict(PRICES, input=0, output=0):
        issue = harness.start([Step(run="sleep 1")] * 2 + [Step(say="Done.")], {"budget": {"dollars_per_day": 5}})
    (task,) = harness.server.settled(issue)
    assert task["failure_reason"] == ("budget_exceeded" if harness.provider.reports_live else None)
    assert "prices are unknown" in harness.server.tasks(harness.server.create())[0]["waiting_reason"]


@pytest.mark.parametrize("name", ["opencode"])
@pytest.mark.parametrize(("budget", "offered"), [({"runs_per_day": 5}, True), ({"dollars_per_day": 5}, False)])
def test_sub_agents_whose_usage_is_not_told_are_off_under_a_cap_on_it(harness, budget, offered):
    harness.completed(harness.start([Step(say="Done.")], {"budget": budget}))
    assert ("task" in [tool["function"]["name"] for tool in harness.model.turns(0)[0].body["tools"]]) is offered


@each(lambda profile, _: profile.resumes and profile.asks_model)
def test_a_refused_id_gets_a_new_session_with_the_whole_issue(harness):
    issue = harness.start([Step(say="Done.")], description="The whole goal.")
    harness.completed(issue)
    with closing(sqlite3.connect(harness.server.home.database)) as db, db:
        db.execute("UPDATE sessions SET id = ?", [harness.profile.unknown_session])
    harness.server.comment(issue, "Again.")
    task = harness.completed(issue)
    assert (task["id"], task["attempt"]) == ("T-2", 1)
    assert task["session_id"] not in (None, harness.profile.unknown_session)
    last = [request for request in harness.model.requests if not request.aside][-1]
    assert ("The whole goal." in last.text, "Again." in last.text) == (True, True)


@each()
def test_a_run_goes_on_after_the_server_and_the_tool_are_killed(harness, name):
    issue = harness.start(
        [[Step(say="First words."), Step(run="true"), *harness.profile.long_work], [Step(say="Done.")]]
    )
    old = descendants_once_running(harness.server.process.pid, ["sleep", "602"])
    old += working_in(harness.project, ["sleep", "601"])
    if harness.profile.resumes:
        harness.server.until(lambda: harness.server.task("T-1")["session_id"])
    if name == "claude":
        wait_until_claude_saved(harness.root / "user", "First words.")
    harness.server.crash()
    old[0].kill()
    harness.server.up()
    assert [process for process in old if is_alive(process)] == []
    first, second = harness.server.tasks(issue)[0], harness.completed(issue)
    assert (first["failure_reason"], second["attempt"]) == ("runtime_recovery", 2)
    if harness.profile.resumes and harness.profile.resumes_after_kill:
        assert second["session_id"] == first["session_id"]
        assert not harness.profile.asks_model or "First words." in "".join(harness.model.turns(1)[0].texts("assistant"))
    assert harness.git("status", "--porcelain", "--ignored") == ""


@each()
def test_a_cancel_in_a_long_command_leaves_nothing_alive(harness):
    harness.start([*harness.profile.long_work])
    old = descendants_once_running(harness.server.process.pid, ["sleep", "602"])
    old += working_in(harness.project, ["sleep", "601"])
    harness.server.post("tasks/T-1/cancel")
    assert harness.server.ended("T-1")["status"] == "cancelled"
    assert [process for process in old if is_alive(process)] == []


@each(lambda profile, _: profile.asks_model)
def test_200_kb_that_start_with_a_slash_and_a_dash_arrive_whole(harness):
    description = "--help " + " ".join(f"word{number:05}" for number in range(20_000))
    harness.completed(harness.start([Step(say="Read it.")], title="/clear the cache", description=description))
    sent = harness.model.turns(0)[0].text
    assert ("/clear the cache" in sent, description in sent) == (True, True)


@each(lambda profile, _: profile.asks_model)
def test_the_agents_users_and_projects_settings_reach_the_tool_and_not_the_checkout(harness):
    skill = harness.root / "tidy-up"
    skill.mkdir()
    (skill / "SKILL.md").write_text("---\nname: tidy-up\ndescription: Tidies a project.\n---\nSweep.\n")
    harness.environment |= {"FROM_SERVER": "outer", "UNWANTED": "leaked", "THE_KEY": KEY}
    settings = {"instructions": "Speak softly.", "env": {"GIVEN": "${FROM_SERVER}-inner"}, "unset_env": ["UNWANTED"]}
    settings |= {"skills": [str(skill)], **harness.profile.settings}
    script = [Step(run='echo "[$GIVEN,$UNWANTED]"')]
    if "mcp" in harness.provider.honours:
        server = {
            "command": sys.executable,
            "args": [str(MCP_SERVER), "an argument"],
            "env": {"PROBE_KEY": "${THE_KEY}", "PROBE_MARK": str(harness.root / MARKS)},
        }
        settings["mcp"] = {"probe": server}
        script.append(Step(tool=harness.profile.mcp_tool.format(server="probe", tool="tell")))
    if harness.provider.calls_back_by_mcp:
        tool = harness.profile.mcp_tool.format(server="multica", tool="add_comment")
        script.append(Step(tool=tool, arguments={"content": "Calling back."}))
    with socket.socket() as dead_end:  # a callback that went through this proxy would not arrive
        dead_end.bind(("127.0.0.1", 0))
        harness.environment |= dict.fromkeys(PROXIES, f"http://127.0.0.1:{dead_end.getsockname()[1]}")
        issue = harness.start([*script, Step(say="Done.")], settings, assignee=None)
        own_words = write_own_settings(harness.name, harness.root)
        harness.git("add", "-A")
        harness.git("commit", "-qm", "Add settings", "--allow-empty")
        harness.server.update(issue, assignee="a")
        task = harness.completed(issue)
    last = harness.model.turns(0)[-1]
    assert [word for word in own_words if word not in str(last.body)] == []
    assert all(words in last.text for words in ("Speak softly.", "[outer-inner,]"))
    assert "tidy-up" in str(last.body)
    assert harness.profile.settings.keys() == {"model", "thinking"} & harness.provider.honours
    assert not harness.profile.settings or harness.profile.sent_settings(last.body)
    assert "mcp" not in settings or f"an argument and {KEY[::-1]}" in last.text
    if "mcp" in settings:  # the project's server stays in the sandbox
        as_user = set((harness.root / MARKS).read_text().splitlines())
        assert as_user == {"an argument", *{"usersserver"}.intersection(own_words)}
    assert not harness.provider.calls_back_by_mcp or harness.server.comments(issue)[0] == ("a", "Calling back.")
    command = str(harness.server.get(f"tasks/{task['id']}/launch")["command"])
    assert (KEY in command, "[secret]" in command) == (False, False)
    assert harness.git("status", "--porcelain", "--ignored") == ""


@each(lambda _, provider: "max_turns" in provider.honours)
def test_the_turn_cap_is_an_iteration_limit(harness):
    issue = harness.start([*(Step(run=f"echo {number}") for number in range(6)), Step(say="Done.")], {"max_turns": 2})
    assert harness.server.settled(issue)[0]["failure_reason"] == "iteration_limit"


@pytest.mark.parametrize(
    ("name", "reason"), [(name, r.value) for name in PROVIDERS for r in profile_of(name).played_faults]
)
def test_a_failure_has_its_reason(harness, reason):
    (task,) = harness.server.settled(harness.start([Step(fail=Reason(reason))]))
    assert task["failure_reason"] == reason, task["error"]
    assert task["error"]
