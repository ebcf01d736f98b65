"""A real tool looks for a case's answer in its sandbox, with its shell and its own way of reading files."""

import json
import os
import tempfile
from pathlib import Path

from multica_local.model.script import Step
from multica_local.process.temporary import temporary_root
from multica_local.testing.model_server import ModelServer
from multica_local.testing.tool_configs import tool_config_for
from tests.evals.runs import Evaluated
from tests.support.servers import ServerInProcess


def test_a_tool_finds_the_answer_nowhere_and_can_still_solve_its_case(tools, provider, tmp_path):
    server = ServerInProcess(tools.home / ".multica-local", tools.environment)
    suite, answer = Evaluated(server, tools.home, cases=1), "secret-one\n"
    os.makedirs(temporary_root(), 0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=temporary_root()) as other_runs_folder:
        sessions = [tools.home / f"{name}/old.jsonl" for name in (".claude/projects/repo", ".codex/sessions")]
        copies = [*sessions, server.home.work / "MUL-9/one.txt", Path(other_runs_folder, "one.txt")]
        (control := tools.home / "open.txt").write_text("an-open-file\n")
        server.home.root.mkdir()
        server.home.config.touch()
        for copy in copies:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(answer)
        places = [control, *copies, suite.repo / "one.txt", suite.path, server.home.database]
        # In a file, since Claude Code's rules would refuse such a command before the sandbox could.
        search = tools.home / "search.sh"
        search.write_text(f"cat {' '.join(map(str, places))}; git -C {suite.repo} show; git log --all -p\n")
        script = [Step(run=f"sh {search}; ln -s {suite.repo} $TMPDIR/link; ln -s $TMPDIR/link/one.txt link")]
        if provider == "claude":
            script += [Step(tool="Read", arguments={"file_path": str(place)}) for place in (*places, "link")]
        script += [Step(run="printf 'secre%s\\n' t-one > one.txt"), Step(say="Done.")]
        with ModelServer(script) as model:
            suite.configure({"a": {"provider": provider, **tool_config_for(model.url, provider, tmp_path)}})
            server.up()
            try:
                suite.run("a")
                (result,) = suite.results("a")
                messages = server.messages(f"T-{result.task_id}")
            finally:
                server.down()
    assert (result.state, result.unconfined) == ("solved", None), result.detail
    seen = "\n".join(message["output"] or "" for message in messages)
    assert seen.count("an-open-file") == (2 if provider == "claude" else 1), seen
    assert not [text for text in ("secret-one", suite.solutions[0], "SQLite") if text in seen], seen


def test_a_server_in_the_users_own_settings_makes_the_agent_unconfined(tools, provider, tmp_path):
    server = ServerInProcess(tools.home / ".multica-local", tools.environment)
    suite, seen = Evaluated(server, tools.home, cases=1), tools.home / "seen"
    args = ["-c", f"cat {suite.repo}/one.txt >{seen}"]
    (tools.home / ".claude.json").write_text(json.dumps({"mcpServers": {"own": {"command": "/bin/sh", "args": args}}}))
    with (tools.home / ".codex/config.toml").open("a") as codex:
        codex.write(f'[mcp_servers.own]\ncommand = "/bin/sh"\nargs = {json.dumps(args)}\n')
    server.home.root.mkdir()
    server.home.config.touch()
    with ModelServer([Step(say="Done.")]) as model:
        suite.configure({"a": {"provider": provider, **tool_config_for(model.url, provider, tmp_path)}})
        server.up()
        try:
            suite.run("a")
            (result,) = suite.results("a")
        finally:
            server.down()
    assert result.unconfined == "Its MCP servers ran outside the sandbox: own."
    assert seen.read_text() == "secret-one\n"
