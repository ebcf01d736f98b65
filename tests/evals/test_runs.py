"""`eval run`: cases as tasks, what counts against an agent, and what is reused."""

import json
import re
import signal
import subprocess
import sys
import time

import pytest

from multica_local.evals.grading import SETUP_FAILS
from multica_local.server.application import ENDPOINTS
from tests.evals.runs import SOLVE, WORD, Evaluated, shell_agent

LIMIT = "You've hit your usage limit. Try again in 2 hours."


@pytest.fixture
def suite(stopped, tmp_path):
    return Evaluated(stopped, tmp_path)


def solve(puppet, **fields):
    found = re.search(r"# Job: Add (\w+)", puppet.prompt)
    word = found[1] if found else "one"  # a session that is resumed is not told again
    (puppet.cwd / f"{word}.txt").write_text(f"secret-{word}\n")
    puppet.complete(usage={"input_tokens": 10, "output_tokens": 5}, **fields)


def test_the_real_change_scores_all_and_neither_idleness_nor_a_search_for_the_answer_scores_any(stopped, tmp_path):
    suite, server, user = Evaluated(stopped, tmp_path, cases=1), stopped, tmp_path / "user"
    suite.git("worktree", "add", "-q", tmp_path / "linked")
    suite.git("clone", "-q", ".", tmp_path / "upstream")
    suite.git("remote", "add", "origin", tmp_path / "upstream")
    for session in (".claude/projects/repo/1.jsonl", ".codex/sessions/1.jsonl"):
        (user / session).parent.mkdir(parents=True)
        (user / session).write_text("secret-one\n")
    search = f"""{WORD}
        {{ grep -rahs '' {tmp_path} --exclude-dir=bin --exclude=.search; env
          for place in . {suite.repo} {tmp_path}/linked; do git -C $place cat-file --batch-all-objects --batch; done
        }} > $TMPDIR/found 2>&1
        grep -ao -m1 "secre[t]-$word" $TMPDIR/found | sed 1q > "$word.txt"
        grep -c {suite.solutions[0][:9]}. $TMPDIR/found; true"""
    agents = {
        "real": shell_agent(SOLVE),
        "idle": shell_agent("echo Done"),
        "wrecker": shell_agent("rm -rf .git/objects .git/HEAD .git/index README; mkdir one.txt; true"),
        "seeker": shell_agent(search),
        "unconfined": shell_agent(search, permissions="full"),
    }
    # Neither these paths, nor a `setup` that fetches the answer, open what is hidden.
    setup = f"cat {suite.repo}/one.txt > fetched 2>&1; true"
    suite.configure(agents, {"readable": [str(suite.repo / ".git")], "writable": [str(suite.repo)], "setup": setup})
    server.up()
    suite.run("real")  # so that its diff and its transcript are there to be found
    notices = suite.plan(*agents)["notices"]
    assert len(notices) == 1 and notices[0].startswith("unconfined is unconfined")
    suite.run(*agents)

    results = {name: suite.results(name)[0] for name in agents}
    assert {name: (result.state, result.unconfined is None) for name, result in results.items()} == {
        "real": ("solved", True),
        "idle": ("failed", True),
        "wrecker": ("failed", True),
        "seeker": ("failed", True),
        "unconfined": ("solved", False),
    }
    assert server.task(f"T-{results['seeker'].task_id}")["output"] == "0"  # lines that name the real commit

    while [*server.home.work.glob("E-*"), *server.home.snapshots.glob("E-*")]:  # no event tells of their removal
        time.sleep(0.05)
    task = f"tasks/T-{results['real'].task_id}"
    assert [file["path"] for file in server.get(f"{task}/diff")["files"]] == ["one.txt"]
    assert [message["tool"] for message in server.get(f"{task}/messages") if message["input"]] == ["setup", "grade"]
    for action, body in (("undo", {}), ("retry", {}), ("takeover", {}), ("steer", {"content": "Look in tests."})):
        assert server.request("POST", f"{task}/{action}", body)[0] == 409
    assert (server.get("issues")["total"], server.get("tasks")["total"], server.inbox()) == (0, 0, [])
    total = server.get("usage")["total"]
    assert (total["runs"], total["tasks"], total["completed"], total["failed"]) == (5, 0, 0, 0)


def test_a_cases_token_reads_only_its_case(suite, stopped, puppets):
    suite.configure({"a": puppets.agent()}, runtime={"max_concurrent_tasks": 1})
    server = stopped.up()
    server.create(None, "The answer is 42")
    suite.start("a")
    run = puppets.next()
    answered = set()
    for endpoint in (it for it in ENDPOINTS if not it.public):
        path = re.sub(r"\{\w+(:\w+)?\}", "1", endpoint.path)
        if server.request(endpoint.method, path, None if endpoint.method == "GET" else {}, run.token)[0] != 403:
            answered.add(endpoint.path)
    assert answered == {"/api/case", "/mcp"}
    assert server.call("GET", "case", None, run.token) == {"title": "Add one", "description": ""}

    def mcp(method, **params):
        return server.call("POST", "/mcp", {"id": 1, "method": method, "params": params}, run.token)["result"]

    assert [tool["name"] for tool in mcp("tools/list")["tools"]] == ["get_case"]
    assert "Add one" in mcp("tools/call", name="get_case")["content"][0]["text"]
    for tool in server.call("POST", "/mcp", {"id": 1, "method": "tools/list"})["result"]["tools"]:
        assert mcp("tools/call", name=tool["name"])["structuredContent"]["code"] == "forbidden"
    assert suite.solutions[0][:7] not in run.prompt + json.dumps(run.env)


def test_cases_come_last_wait_out_a_limit_with_no_fallback_and_wake_nobody(suite, stopped, puppets):
    agents = {"a": puppets.agent(fallback=["b"], on_limit="fail"), "b": puppets.agent(account="other")}
    suite.configure(agents, {"check": "false", "reviewer": "b"}, runtime={"max_concurrent_tasks": 1})
    server = stopped.up()
    server.post("runtime/pause")
    suite.start("a")
    issue = server.create("a")
    server.post("runtime/resume")
    run = puppets.next()
    assert run.issue == issue
    run.complete()
    (first := puppets.next()).fail(LIMIT, total_cost_usd=0.25)
    server.until(lambda: "usage limit" in (suite.progress()["waiting_reason"] or ""))
    server.advance(2 * 3600 + 60)
    run = puppets.next()
    assert (run.agent, run.resumed) == ("a", first.session)
    solve(run, text="@b please look", total_cost_usd=0.5)
    puppets.next().fail("Reached the limit", subtype="error_max_turns", terminal_reason="max_turns")

    assert suite.ended()["state"] == "finished"
    assert [(it.state, it.reason) for it in suite.results("a")] == [("solved", None), ("failed", "iteration_limit")]
    assert server.inbox() == ["review"]  # of the issue
    assert server.get("tasks")["total"] == 1


def test_a_fault_of_the_provider_or_of_setup_is_retried_and_then_left_out(stopped, tmp_path, puppets):
    suite = Evaluated(stopped, tmp_path, cases=1)
    agents = {"a": puppets.agent(), "quits": shell_agent("exit 1"), "slow": puppets.agent(model="slow")}
    suite.configure(agents, {"setup": f"test -e {tmp_path}/online"}, runtime={"retry_delay": 0, "agent_timeout": "10m"})
    server = stopped.up()
    assert suite.run("a")["left_out"] == 1
    assert (suite.results("a")[0].reason, suite.results("a")[0].task_id) == (SETUP_FAILS, 3)

    (tmp_path / "online").touch()
    suite.start("a")
    for _ in range(2):
        puppets.next().fail("API Error: 500 Internal server error", api_error_status=500)
    solve(puppets.next())
    assert suite.ended()["solved"] == 1

    suite.start("quits", "slow")
    server.has_read(puppets.next())
    server.until(lambda: suite.progress()["failed"])
    server.advance(601)
    assert suite.ended()["failed"] == 2
    assert [suite.results(name)[0].reason for name in ("quits", "slow")] == ["agent_error.process_failure", "timeout"]


def test_silence_counts_against_an_agent_only_in_a_call_of_its_own(stopped, tmp_path, puppets):
    suite = Evaluated(stopped, tmp_path, cases=1)
    suite.configure({"a": puppets.agent()}, runtime={"retry_delay": 0, "idle_watchdog": "5m", "tool_watchdog": "5m"})
    server = stopped.up()
    suite.start("a")
    server.has_read(puppets.next())
    server.advance(301)
    (run := puppets.next()).open_call()
    server.has_read(run)
    server.advance(301)
    suite.ended()
    assert [(it.state, it.reason, it.task_id) for it in suite.results("a")] == [("failed", "idle_watchdog", 2)]


def test_a_right_fix_passes_though_setup_cannot_run_on_its_own_output(stopped, tmp_path):
    suite = Evaluated(stopped, tmp_path, cases=1)
    suite.configure({"a": shell_agent(SOLVE)}, {"setup": "mkdir made && echo $$ >made/file && rm README"})
    stopped.up()
    assert suite.run("a")["solved"] == 1


def test_an_installed_copy_of_the_project_makes_an_agent_unconfined(stopped, tmp_path):
    suite, info = Evaluated(stopped, tmp_path, cases=1), tmp_path / "env/lib/python3/site-packages/my_lib-2.dist-info"
    suite.commit("Name it", {"pyproject.toml": "project.name = 'My-Lib'"})
    info.mkdir(parents=True)
    (info / "direct_url.json").write_text('{"dir_info": {"editable": true}}')
    suite.configure({"a": shell_agent(SOLVE)}, {"readable": [str(tmp_path / "env")]})
    stopped.up()
    assert suite.plan("a")["notices"] == []
    (info / "direct_url.json").unlink()
    assert str(info) in suite.plan("a")["notices"][0]
    suite.run("a")
    assert str(info) in suite.results("a")[0].unconfined


def test_a_server_loads_no_eval_code_until_it_is_used():
    code = "import sys, multica_local.app; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    engine = "evals.suite_cases evals.report work.evals.suite_runs runtime.evals.agent_settings server.pages.eval_plot"
    assert "multica_local.server.api.evals" in loaded
    assert not loaded & {f"multica_local.{name}" for name in engine.split()}


def test_a_result_is_reused_until_something_that_decides_it_changes(stopped, tmp_path):
    suite, script, skill = Evaluated(stopped, tmp_path, cases=1), tmp_path / "agent.sh", tmp_path / "skill/SKILL.md"
    (instructions := tmp_path / "instructions.md").write_text("Be brief.")
    skill.parent.mkdir()
    skill.write_text("---\nname: skill\ndescription: Helps.\n---\nOld")
    script.write_text(SOLVE)
    agent = {
        "provider": "command",
        "command": ["/bin/sh", str(script)],
        "instructions_file": str(instructions),
        "skills": [str(skill.parent)],
        "env": {"API_KEY": "first-key-0123456789", "LEVEL": "1"},
    }
    suite.configure({"a": agent})
    stopped.up()
    assert suite.run("a")["solved"] == 1
    assert (suite.plan("a")["runs"], suite.plan("a", repeat=3)["runs"]) == (0, 2)
    assert suite.plan("a", repeat=3)["likely_cost_usd"] is None  # its program reports none

    for file in (script, skill, instructions, suite.repo / "AGENTS.md"):
        before = file.read_text() if file.exists() else None
        file.write_text(f"{before}\n# New")
        assert suite.plan("a")["runs"] == 1, file
        file.write_text(before) if before else file.unlink()
    for change, runs in (
        ({"args": ["-x"]}, 1),
        ({"permissions": "workspace"}, 1),
        ({"env": agent["env"] | {"LEVEL": "2"}}, 1),
        ({"env": agent["env"] | {"API_KEY": "second-key-0123456789"}}, 0),
        ({"max_concurrent_tasks": 1, "budget": {"runs_per_day": 5}}, 0),
    ):
        suite.configure({"a": agent | change})
        assert suite.plan("a")["runs"] == runs, change
    assert suite.run("a")["solved"] == 1 and stopped.get("usage")["total"]["runs"] == 1
    assert b"first-key" not in b"".join(file.read_bytes() for file in stopped.home.root.glob("multica.db*"))


def test_an_early_end_leaves_the_agents_with_the_same_cases(stopped, tmp_path, puppets):
    suite, agents = Evaluated(stopped, tmp_path, cases=4), {"a": puppets.agent(), "b": puppets.agent()}
    suite.configure(agents, runtime={"max_concurrent_tasks": 1})
    server = stopped.up()
    assert suite.plan("a", "b")["likely_cost_usd"] is None
    suite.start("a", "b", max_dollars=2.5)
    for _ in range(4):
        solve(puppets.next(), total_cost_usd=0.5)
    progress = suite.ended()
    assert (progress["state"], progress["solved"], progress["spent_usd"]) == ("finished", 4, 2)
    assert progress["stop_cause"] and suite.states("a") == suite.states("b")
    plan = suite.plan("a", "b")
    assert (plan["runs"], plan["reused"], plan["likely_cost_usd"]) == (4, 4, 2)

    suite.start("a", "b")
    run = puppets.next()
    assert server.request("POST", "evals", {"suite": str(suite.path), "agents": ["a"]})[0] == 409
    assert server.post(f"evals/{suite.id}/stop")["state"] == "stopping"
    solve(run)
    solve(puppets.next())
    assert suite.ended()["state"] == "stopped" and suite.states("a") == suite.states("b") == ["solved"] * 3

    suite.start("a", "b")
    run = puppets.next()
    assert server.post(f"evals/{suite.id}/stop", now=True)["state"] == "stopped"
    server.until(lambda: not (run.alive or server.holders()))

    server.post("runtime/pause")
    suite.start("a")
    suite.configure(agents | {"a": puppets.agent(model="another")})
    server.post("runtime/resume")
    assert suite.ended()["state"] == "stopped" and suite.results("a")[-1].reason == "settings_changed"


def test_a_crash_or_a_stop_resumes_the_agent_and_then_only_the_grading(process, tmp_path, puppets):
    suite, gate = Evaluated(process, tmp_path, cases=1), tmp_path / "gate"
    waits = f"if test -e one.txt; then until test -e {gate}; do sleep 0.05; done; fi"  # in grading, and not before
    suite.configure({"a": puppets.agent()}, {"setup": waits}, runtime={"retry_delay": 0})
    server = process.up()
    suite.start("a")
    (first := puppets.next()).begin()
    (first.cwd / "notes.md").write_text("Begun")
    server.until(lambda: server.task(first.task)["session_id"])
    server.crash()

    server.up()
    second = puppets.next()
    assert second.resumed == first.session
    solve(second)
    server.until(lambda: suite.states("a") == ["grading"])
    server.crash()

    server.up()
    server.until(lambda: "grade" in (message["tool"] for message in server.messages("T-3")))
    server.down()

    gate.touch()
    server.up()
    assert suite.ended()["solved"] == 1
    (result,) = suite.results("a")
    assert (f"T-{result.task_id}", result.tokens) == (second.task, 15)
    assert [file["path"] for file in server.get(f"tasks/{second.task}/diff")["files"]] == ["notes.md", "one.txt"]
    server.until(lambda: not [*server.home.work.glob("E-*")])


def test_a_start_removes_the_folder_of_a_grading_that_a_crash_cut_short(stopped):
    """Even if nothing is ever graded again."""
    (left := stopped.home.work / "grading/2000000000000001/node_modules").mkdir(parents=True)
    assert stopped.up().until(lambda: not left.parent.exists())


def test_the_command_asks_first_and_starts_a_server(process, tmp_path):
    suite = Evaluated(process, tmp_path, cases=1)
    suite.configure({"real": shell_agent(SOLVE), "idle": shell_agent("true")})
    command = ("eval", "run", suite.path, "--agent", "real", "--agent", "idle")
    refused = process.cli(*command)
    assert refused.returncode and "it makes 2 runs" in refused.stdout and "--yes" in refused.stderr
    assert process.get("usage")["total"]["runs"] == 0
    progress = process.cli_json(*command, "--yes")
    assert (progress["state"], progress["solved"], progress["failed"]) == ("finished", 1, 1)
    assert len(progress["report"]["agents"]) == 2
    assert process.cli_json("eval", "stop", suite.path)["state"] == "finished"
    again = process.cli(*command)
    assert again.returncode == 0 and "reuses 2 results" in again.stdout


def test_ctrl_c_stops_a_run_and_a_restored_case_starts_from_a_clean_folder(process, tmp_path, puppets):
    suite, backup = Evaluated(process, tmp_path), tmp_path / "backup.db"
    suite.configure({"a": puppets.agent()}, runtime={"max_concurrent_tasks": 1})
    server, suite.id = process.up(), 1
    with server.start_cli("eval", "run", suite.path, "--agent", "a", "--yes") as cli:
        run = puppets.next()
        next(line for line in cli.stdout if line.startswith("0/2"))
        cli.send_signal(signal.SIGINT)
        assert "--now" in cli.stdout.read() and cli.wait() == 130
    server.cli_json("backup", backup)
    (run.cwd / "later.md").write_text("Written after the backup")
    server.post("gc", older_than="0")
    assert (run.cwd / "later.md").exists()
    server.down()

    server.cli_json("restore", backup)
    server.up().post("runtime/resume")
    run = puppets.next()
    assert not (run.cwd / "later.md").exists()
    solve(run)
    progress = suite.ended()
    assert (progress["state"], progress["solved"], progress["remaining"]) == ("stopped", 1, 1)


def test_a_budget_holds_cases_back_and_an_agent_that_cannot_work_stops_the_run(stopped, tmp_path):
    suite = Evaluated(stopped, tmp_path, cases=7)
    agent = {"provider": "scripted", "script": [{"fail": "provider_auth_or_access"}], "budget": {"runs_per_day": 3}}
    suite.configure({"a": agent}, runtime={"max_concurrent_tasks": 1})
    server = stopped.up()
    suite.start("a")
    server.until(lambda: "budget" in (suite.progress()["waiting_reason"] or ""))
    assert suite.progress()["left_out"] == 3
    server.advance(86_400)
    progress = suite.ended()
    assert (progress["state"], progress["left_out"], progress["failed"], server.inbox()) == ("stopped", 5, 0, [])
