"""`doctor` asks the real tools whether they are signed in, in a home that has no login."""

import json

from tests.support.servers import ServerInProcess

KEY = "dummy-key"


def test_doctor_finds_the_agents_that_have_neither_a_login_nor_a_key(tools, tmp_path):
    for name, text in {
        "login/auth.json": f'{{"OPENAI_API_KEY": "{KEY}"}}',
        "local/config.toml": 'model_provider = "ollama"',
    }.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    agents = {
        "claude-bare": ("claude", {}),
        "claude-key": ("claude", {"ANTHROPIC_API_KEY": KEY}),
        "codex-bare": ("codex", {}),
        "codex-key": ("codex", {"CODEX_API_KEY": KEY}),
        "codex-login": ("codex", {"CODEX_HOME": str(tmp_path / "login")}),
        "codex-local": ("codex", {"CODEX_HOME": str(tmp_path / "local")}),
    }
    server = ServerInProcess(tmp_path / "home", {"HOME": str(tmp_path), "PATH": tools.environment["PATH"]})
    server.configure(
        agents={name: {"provider": tool, "permissions": "full", "env": env} for name, (tool, env) in agents.items()}
    )
    done = server.cli("doctor", "--output", "json")
    found = {row["agent"]: [each["text"] for each in row["problems"]] for row in json.loads(done.stdout)["tools"]}

    assert {name: problems for name, problems in found.items() if name and problems} == {
        "claude-bare": ["Claude Code is signed out. Run `claude auth login`, or set ANTHROPIC_API_KEY."],
        "codex-bare": ["Codex is signed out. Run `codex login`, or set CODEX_API_KEY."],
    }
    assert done.returncode == 1
