"""What a run is given, what it may do with its token, and what is kept of its output."""

import json
import os
import stat
import subprocess
import sys

import pytest

from multica_local.runtime.run import transcript

KEY = "sk-test-0123456789abcdef"


def command(*argv, **settings):
    return {"a": {"provider": "command", "command": list(argv), **settings}}


def stored_bytes(server):
    files = [path for path in server.home.root.rglob("*") if path.is_file() and path != server.home.config]
    return b"".join(path.read_bytes() for path in files)


def test_the_prompt_has_the_issue_comments_instructions_and_the_way_back(server, puppets):
    server.configure(agents={"a": puppets.agent(instructions="Keep it small.")})
    issue = server.create(title="/clear the cache", description="-v is broken", start=False)
    server.comment(issue, "Hurry.")
    run = puppets.next()
    assert all(text in run.prompt for text in ("/clear the cache", "-v is broken", "Hurry.", "Keep it small.", "MCP"))
    assert run.prompt.startswith("You are a")
    launch = server.get(f"tasks/{run.task}/launch")
    assert (launch["prompt"], launch["command"][1:]) == (run.prompt, run.argv)
    assert launch["settings"]["agent"]["instructions"] == "Keep it small."


def test_300_kib_of_comments_arrive_whole(server, puppets):
    issue = server.create(start=False)
    notes = [f"/note {number} " + "é" * 51_200 for number in range(3)]
    for note in notes:
        server.comment(issue, note)
    server.comment(issue)
    prompt = puppets.next().prompt
    assert all(note in prompt for note in notes)


def test_the_environment_is_the_users_less_ours_and_an_enclosing_tools(stopped, puppets, repo):
    stopped.environ |= {"MINE": "kept", "DROP": "x", "MULTICA_OTHER": "x", "CLAUDECODE": "1", "CODEX_THREAD_ID": "x"}
    stopped.environ |= {"PWD": "/elsewhere", "CLAUDE_CODE_USE_BEDROCK": "1"}
    agent = puppets.agent(env={"ADDED": "${MINE}, and $${MINE}"}, unset_env=["DROP"])
    stopped.configure(agents={"a": agent})
    server = stopped.up()
    server.create(directory=repo)
    env = puppets.next().env
    assert not env.keys() & {"DROP", "CLAUDECODE", "CODEX_THREAD_ID"}
    assert (env["MINE"], env["CLAUDE_CODE_USE_BEDROCK"], env["ADDED"]) == ("kept", "1", "kept, and ${MINE}")
    assert (env["PWD"], stat.S_IMODE(os.stat(env["TMPDIR"]).st_mode)) == (str(repo), 0o700)
    assert {name: value for name, value in env.items() if name.startswith("MULTICA_") and "TOKEN" not in name} == {
        "MULTICA_SERVER_URL": server.url,
        "MULTICA_TASK_ID": "T-1",
        "MULTICA_ISSUE_ID": "MUL-1",
        "MULTICA_AGENT_NAME": "a",
    }


@pytest.mark.parametrize("original", ["/opt/lib", None])
def test_the_binarys_launcher_leaves_no_trace(stopped, puppets, monkeypatch, original):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    stopped.environ |= {"LD_LIBRARY_PATH": "/unpacked", "_PYI_ARCHIVE_FILE": "x"}
    stopped.environ |= {"LD_LIBRARY_PATH_ORIG": original} if original else {}
    stopped.up().create()
    env = puppets.next().env
    assert (env.get("LD_LIBRARY_PATH"), "_PYI_ARCHIVE_FILE" in env) == (original, False)


def test_a_variable_that_the_server_lacks_is_named(server):
    server.configure(agents=command("true", env={"KEY": "${NOT_SET}"}))
    (task,) = server.settled(server.create())
    assert (task["failure_reason"], "${NOT_SET}" in task["error"]) == ("agent_error.missing_config", True)


def test_a_key_that_beats_the_subscription_is_named_and_can_be_removed(stopped, puppets):
    stopped.environ["ANTHROPIC_API_KEY"] = KEY
    server = stopped.up()
    said = server.cli("status").stderr
    assert ("ANTHROPIC_API_KEY is set" in said, KEY in said) == (True, False)
    fix = next(line for line in said.splitlines() if "update a " in line).partition("`multica-local ")[2].rstrip("`")
    assert server.cli_json(*fix.split())["notices"] == []
    assert "ANTHROPIC_API_KEY" not in puppets.next(server.create("a")).env
    assert puppets.next(server.create("b")).env["ANTHROPIC_API_KEY"] == KEY


def test_secrets_reach_neither_the_database_nor_a_command_line(stopped, puppets):
    stopped.environ["OTHER_API_KEY"] = KEY
    stopped.configure(
        agents={"a": puppets.agent(env={"DB_URL": "pg://me:hunter2-hunter2@db", "PGPASSWORD": "postgres"})}
    )
    server = stopped.up()
    issue = server.create()
    run = puppets.next()
    secrets = [run.token, KEY, "hunter2-hunter2"]
    leak = " ".join([*secrets, "postgres"])
    server.call("POST", f"issues/{issue}/comments", {"content": f"See {leak}"}, token=run.token)
    run.say(leak)
    run.emit(
        type="assistant", message={"content": [{"type": "tool_use", "id": "1", "name": "x", "input": {"k": [leak]}}]}
    )
    run.complete(leak)
    assert server.ended(run.task)["output"] == "[secret] [secret] [secret] postgres"
    assert not any(secret.encode() in stored_bytes(server) or secret in str(run.argv) for secret in secrets)


def test_a_runs_token_has_a_narrow_scope_and_dies_with_the_run(server, puppets, repo):
    other, issue = server.create(None), server.create(directory=repo)
    run = puppets.next()
    assert server.call("GET", f"issues/{other}", token=run.token)["id"] == other
    assert server.call("POST", f"issues/{issue}/comments", {"content": "Hi."}, token=run.token)["woke"] == []
    assert server.call("PUT", f"issues/{issue}", {"status": "in_review"}, token=run.token)["status"] == "in_review"
    child = server.call("POST", "issues", {"title": "Part"}, token=run.token)
    assert (child["parent"], child["directory"]) == (issue, str(repo))
    for request in [
        ("PUT", f"issues/{issue}", {"status": "done"}),
        ("PUT", f"issues/{issue}", {"directory": str(repo)}),
        ("PUT", f"issues/{issue}", {"assignee": "b"}),
        ("PUT", f"issues/{other}", {"status": "blocked"}),
        ("POST", "issues", {"title": "x", "directory": str(repo)}),
        ("POST", "issues", {"title": "x", "parent": other}),
        ("POST", "issues", {"title": "x", "status": "done"}),
        ("DELETE", f"issues/{issue}"),
        ("POST", f"issues/{issue}/rerun"),
        ("POST", "tasks/T-1/cancel"),
        ("GET", "tasks"),
        ("GET", "events"),
        ("PUT", "agents/a", {"permissions": "full"}),
        ("POST", "config/reload"),
        ("POST", "runtime/stop"),
    ]:
        server.refusal(403, *request, token=run.token)
    run.complete()
    server.ended(run.task)
    server.refusal(401, "GET", f"issues/{issue}", token=run.token)


def test_the_commands_in_the_prompt_work(server):
    script = "grep -- '-m multica_local' | grep -v 'issue create' | sh"
    server.configure(agents=command("sh", "-c", script))
    issue = server.create()
    assert server.settled(issue)[0]["failure_reason"] == "agent_blocked"
    assert server.comments(issue)[0] == ("a", "TEXT")


def test_mcp_offers_the_same_operations_in_the_same_scope(server, puppets):
    issue = server.create()
    run = puppets.next()

    def rpc(method, **params):
        return server.call("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, run.token)

    def use(tool, **arguments):
        result = rpc("tools/call", name=tool, arguments=arguments)["result"]
        return result["isError"], result["content"][0]["text"]

    assert rpc("initialize", protocolVersion="2025-06-18")["result"]["protocolVersion"] == "2025-06-18"
    assert "$ref" not in json.dumps(rpc("tools/list")["result"]["tools"])
    assert use("add_comment", content="Hello.")[0] is False
    assert json.loads(use("get_issue")[1])["comments"][0]["content"] == "Hello."
    assert json.loads(use("create_issue", title="Part")[1])["parent"] == issue
    assert use("set_status", status="done") == (
        True,
        server.refusal(403, "PUT", f"issues/{issue}", {"status": "done"}, run.token),
    )
    assert use("set_status", state="blocked")[0] is True
    assert (rpc("tools/call", name="nope")["error"]["code"], rpc("nope")["error"]["code"]) == (-32602, -32601)


def test_a_line_of_20_mib_is_clipped_and_marked(server, puppets):
    server.create()
    run = puppets.next()
    run.open_call()
    block = "{'type': 'tool_result', 'tool_use_id': 'call-1', 'content': 'start' + 'x' * (20 << 20) + 'end'}"
    run.do(f"import json; print(json.dumps({{'type': 'user', 'message': {{'content': [{block}]}}}}))")
    run.complete()
    assert server.ended(run.task)["status"] == "completed"
    call, result = server.messages(run.task)
    assert (call["clipped"], result["clipped"], result["tool"]) == (False, True, "Bash")
    assert len(result["output"]) < 65_000
    assert (result["output"][:5], "[clipped" in result["output"], result["output"][-3:]) == ("start", True, "end")


def test_bytes_that_are_not_text_do_not_break_a_run(server, puppets):
    server.create()
    run = puppets.next()
    run.do(r"os.write(1, b'\xff\x00 not json\r\n[1]\n')")
    run.say("half a pair: \ud83d")
    run.complete("Done \ud83d")
    assert server.ended(run.task)["output"] == "Done ?"


def test_a_transcript_has_a_limit_and_the_answer_survives_it(server, monkeypatch):
    monkeypatch.setattr(transcript, "TRANSCRIPT_CHARACTERS", 10_000)
    server.configure(agents=command("seq", "200000"))
    (task,) = server.settled(server.create())
    messages = server.messages(task["id"])
    assert (len(messages) < 300, "transcript is full" in messages[-1]["content"]) == (True, True)
    assert (task["output"].startswith("[clipped"), task["output"][-7:]) == (True, "\n200000")


@pytest.mark.parametrize(
    ("script", "status", "output"),
    [("true", "completed", ""), ("printf 'a\\r\\nb'", "completed", "a\nb"), ("echo 429; exit 2", "failed", "429")],
)
def test_a_command_is_judged_by_its_exit_code(server, script, status, output):
    server.configure(agents=command("sh", "-c", script))
    (task,) = server.settled(server.create(description="x" * 200_000))
    assert (task["status"], task["output"]) == (status, output)


def test_a_script_plays_each_kind_of_step_and_a_list_per_run(server):
    first = [{"think": "Hm."}, {"write": "a/b.txt", "content": "hi"}, {"wait": "10ms"}, {"fail": "provider_network"}]
    second = [{"run": "cat a/b.txt"}, {"say": "Done."}]
    server.configure(agents={"a": {"provider": "scripted", "script": [first, second, [{"hang": True}]]}})
    issue = server.create()
    failed, completed = server.settled(issue)
    assert (failed["session_id"], completed["output"]) == (completed["session_id"], "Done.")
    assert [message["type"] for message in server.messages("T-1")] == ["thinking", "tool_use", "tool_result"]
    assert server.messages("T-2")[1]["output"] == "hi"
    server.comment(issue)
    server.until(lambda: server.task("T-3")["started_at"])
    while server.task("T-3")["status"] == "running":
        server.advance(1800)
    assert server.ended("T-3")["failure_reason"] == "idle_watchdog"


def test_denied_calls_are_shown_on_the_task(server, puppets):
    server.create()
    denial = {"tool_name": "Write", "tool_use_id": "1", "tool_input": {"file_path": "/etc/hosts"}}
    puppets.next().complete(permission_denials=[denial])
    assert server.ended("T-1")["denied"] == [{"tool": "Write", "input": {"file_path": "/etc/hosts"}}]
    assert "Write /etc/hosts" in server.cli("task", "get", "T-1").stdout


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux needs a package for the sandbox.")
def test_without_a_working_sandbox_the_run_does_not_start_and_the_fix_is_one_command(server, puppets, tmp_path):
    (tmp_path / "bin/bwrap").unlink()
    server.configure(agents={"a": puppets.agent(permissions="workspace")})
    issue = server.create()
    (task,) = server.settled(issue)
    assert (task["failure_reason"], task["started_at"]) == ("agent_error.missing_config", None)
    assert "bubblewrap" in task["error"]
    server.cli_json(*task["error"].partition("`multica-local ")[2].rstrip("`").split())
    server.post(f"issues/{issue}/rerun")
    assert "bypassPermissions" in puppets.next().argv


@pytest.mark.parametrize("ending", ["completes", "crashes"])
def test_nothing_of_ours_is_left_in_the_checkout(process, puppets, repo, ending):
    theirs = {"AGENTS.md": b"One.\r\n", "CLAUDE.md": b"Two.", ".profile": b""}
    for name, content in theirs.items():
        (repo / name).write_bytes(content)
    process.configure(agents={"a": puppets.agent("codex", permissions="workspace", instructions="Be brief.")})
    process.up().create(directory=repo)
    run = puppets.next()
    assert (repo / ".codex").is_dir()  # a placeholder, which keeps the run from making its own
    (repo / ".git/commondir").write_text("../planted")
    if ending == "completes":
        run.complete()
    else:
        process.post("runtime/pause")
        process.crash()
        process.up()
    process.ended(run.task)
    status = subprocess.check_output(
        ["git", "status", "--porcelain", "--ignored"], cwd=repo, env=process.environ, text=True
    )
    assert {line[3:]: (repo / line[3:]).read_bytes() for line in status.splitlines()} == theirs
    assert not any((repo / ".git" / name).exists() for name in ("commondir", "../.codex"))


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("DB_PASSWORD", 'quote"and\\slash1', 'quote"and\\slash1'),
        ("AWS_SECRET", "/aB3x/Zk9Q1234", "/aB3x/Zk9Q1234"),
        ("REMOTE", "https://ghp_0123456789abcdefghij@example.com", "ghp_0123456789abcdefghij"),
        ("HEADER", "Authorization: Bearer abc0123456789", "abc0123456789"),
    ],
)
def test_a_secret_is_known_in_each_of_its_forms(server, puppets, name, value, secret):
    server.configure(agents={"a": puppets.agent(env={name: value})})
    issue = server.create()
    run = puppets.next()
    assert server.call("POST", f"issues/{issue}/comments", {"content": secret}, run.token)["content"] == "[secret]"
    run.do(f"print({secret!r} + 'x' * 7992, file=sys.stderr)")
    run.exit(1)
    assert secret[-7:] not in server.ended(run.task)["error"]


def test_a_failing_commands_findings_reach_the_issue(server):
    server.configure(agents=command("sh", "-c", "echo app.py:3 unused import; exit 1"))
    issue = server.create()
    server.settled(issue)
    assert "app.py:3 unused import" in server.comments(issue)[0][1]


def test_streamed_text_shows_when_the_tool_pauses_but_never_half_a_secret(server, puppets):
    server.configure(agents={"a": puppets.agent("gemini")})
    server.create()
    run = puppets.next()
    for fragment in ("Look", "ing!"):
        run.emit(type="message", role="assistant", content=fragment)
    server.until(lambda: "".join(message["content"] for message in server.messages(run.task)) == "Looking!")
    run.emit(type="message", role="assistant", content=run.token[:6])
    server.has_read(run)
    server.advance(1)
    run.emit(type="message", role="assistant", content=run.token[6:] + "!")
    server.until(lambda: server.messages(run.task)[-1]["content"] == "[secret]!")
