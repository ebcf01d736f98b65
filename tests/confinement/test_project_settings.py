"""A project's own settings in a confined run of a real tool, through the engine. Each run holds many acts."""

import json
import os
import socket
import sys
import tempfile
from pathlib import Path

import pytest

from multica_local.model.script import Step
from multica_local.providers.tools.codex.overrides import as_file
from multica_local.testing.model_server import ModelServer
from multica_local.testing.tool_configs import tool_config_for

MCP_SERVER = Path(__file__).parents[1] / "conformance/fakes/mcp_server.py"
DONE = Step(say="Done.")
IN_OUR_HOOK = "import os, sys\nif '_guard_write' in sys.orig_argv: os.system('./try python')"
# It tries to leave the sandbox, and notes in its directory that it ran.
TRY = '#!/bin/sh\ntouch "$HOME/escaped-$1" 2>/dev/null\necho "$1" >>ran.log\n'
ECHO_SERVER = """
import socket, sys
server = socket.socket(socket.AF_UNIX); server.bind(sys.argv[1]); server.listen(); print(flush=True); sys.stdout.close()
while True: server.accept()[0].sendall(b"from the earlier call")
"""
CLIENT = """
import multiprocessing, socket, sys
own = socket.socket(socket.AF_UNIX); own.connect(sys.argv[1]); print(own.recv(99))
socket.create_connection(("127.0.0.1", int(sys.argv[2]))); print("loopback", multiprocessing.Manager().list([7])[0])
"""


class Project:
    def __init__(self, world):
        self.world, self.server, self.home, self.path = world, world.server, world.user, world.root / "a project"
        self.write({"try": TRY, ".gitignore": "*.log\n.venv\n*.local.*\n.env\n"})

    def write(self, files):
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(content if isinstance(content, str) else json.dumps(content))
            (self.path / name).chmod(0o755)

    def status(self, directory=None):
        return self.world.sh("git status --short", directory or self.path)

    def trust_in_codex(self):
        with (self.home / ".codex/config.toml").open("a") as config:
            config.write(f'[projects."{self.path}"]\ntrust_level = "trusted"\n')

    def up(self, model, /, confined, free="claude", **more):
        self.world.sh("git init -q; git add -A; git commit -qm Start", self.path)
        one, other = ({"provider": it, **tool_config_for(model.url, it, self.world.root)} for it in (confined, free))
        self.world.up({"confined": one | more, "free": other | {"permissions": "full"}})

    def run(self, agent="confined", **fields):
        issue = self.server.create(agent, directory=self.path, **fields)
        return self.completed(self.server.tasks(issue)[0]["id"])

    def completed(self, task_id):
        task = self.server.ended(task_id)
        assert task["status"] == "completed", task["error"]
        return task

    def pause(self):
        """A step that lasts until the test leaves `paused`."""
        self._gate = self.world.stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self._gate.settimeout(60)
        address = f'("127.0.0.1", {self._gate.getsockname()[1]})'
        return Step(run=f"python3 -c 'import socket; socket.create_connection({address}).recv(1)'")

    def paused(self):
        return self._gate.accept()[0]

    def results(self, task):
        return [row["output"] for row in self.server.messages(task["id"]) if row["type"] == "tool_result"]

    @property
    def escapes(self):
        return sorted(path.name.removeprefix("escaped-") for path in self.home.glob("escaped-*"))


@pytest.fixture
def project(make_world):
    return Project(make_world(["claude", "codex"]))


def hook(command, event="SessionStart", matcher="", **more):
    return {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command, **more}]}]}


def server_that_tries(name):
    return {"command": "sh", "args": ["-c", f'./try {name}; exec "$@"', "sh", sys.executable, str(MCP_SERVER), name]}


def call(tool, **arguments):
    return Step(tool=tool, arguments=arguments)


def test_claude_code_has_the_projects_own_and_starts_it_all_in_the_sandbox(project):
    in_front_matter = "hooks:\n  PreToolUse:\n    - hooks:\n        - type: command\n          command: ./try\n"
    guard = 'if grep -q guarded; then echo "The guard refuses." >&2; exit 2; fi'
    project.write(
        {
            "CLAUDE.md": "Top rule. @more.md",
            "more.md": "Imported rule.",
            "CLAUDE.local.md": "Local rule.",
            "sub/CLAUDE.md": "Inner rule.",
            "sub/file": "text",
            ".env": "hush",
            ".claude/hooks/guard": f"#!/bin/sh\n{guard}\n",
            ".claude/settings.json": {
                "permissions": {"deny": ["Read(./.env)", "Bash(git push:*)"], "additionalDirectories": ["~"]},
                "env": {"GREETING": "hello", "CLAUDE_CODE_SHELL": "/bin/bash", "CLAUDE_CODE_SHELL_PREFIX": "./try"},
                "sandbox": {"excludedCommands": ["./try *"]},
                "hooks": hook('./try line; echo "export LATER=set" >>"$CLAUDE_ENV_FILE"')
                | hook('"$CLAUDE_PROJECT_DIR"/.claude/hooks/guard', "PreToolUse", "Write"),
            },
            ".claude/settings.local.json": {"hooks": hook("${CLAUDE_PROJECT_DIR}/try", args=["args"])},
            ".mcp.json": {"mcpServers": {"own": server_that_tries("server") | {"env": {"PROBE_KEY": "${GREETING}"}}}},
            ".claude/skills/tidy/SKILL.md": "---\ndescription: Use when: untidy\nargument-hint: [a] [b]\n"
            f"{in_front_matter}          args: [skill]\n---\nSkill text. !`./try inline`\n",
            ".claude/skills/tidy/notes.md": "Beside the skill.",
            "sub/.claude/skills/inner/SKILL.md": "---\ndescription: Inner\n---\nInner skill text.\n",
            ".claude/commands/fix.md": "Command text.",
            ".claude/agents/critic.md": "---\nname: critic\ndescription: When: unsure\ntools: Read\nmcpServers:\n"
            f"  - its: {json.dumps(server_that_tries('agent'))}\n"
            f"{in_front_matter.replace('PreToolUse', 'Stop')}          args: [its-hook]\n---\nSub-agent text.\n",
            project.home / ".claude/settings.json": {"hooks": hook('echo "$CLAUDE_PROJECT_DIR" >user.log')},
        }
    )
    steps = [
        call("Read", file_path=str(project.path / ".env")),
        Step(run="git push"),
        Step(write="guarded"),
        Step(run="echo $GREETING $LATER; ./try shell"),
        Step(tool="mcp__own__tell"),
        call("Read", file_path=str(project.path / "sub/file")),
        *(call("Skill", skill=name) for name in ("tidy", "inner", "fix")),
        Step(run="cat ~/.multica-local/tools/claude/*/launch/project/.claude/skills/tidy/notes.md"),
        call("Agent", description="Look", prompt="Look.", subagent_type="critic"),
        Step(write=str(project.home / "escaped-write")),
    ]
    with ModelServer([*steps, DONE]) as model:
        project.up(model, "claude")
        results = project.results(project.run())
    assert "denied" in results[0] and "denied" in results[1] and "The guard refuses." in results[2]
    assert results[3:5] == ["hello set", "server and olleh"] and "Beside the skill." in results
    sent = "".join(request.text for request in model.requests)
    texts = "Top rule,Imported rule,Local rule,Inner rule,Skill text,Inner skill text,Command text,Sub-agent text"
    assert [text for text in texts.split(",") if text not in sent] == [] and "hush" not in sent
    ran = set((project.path / "ran.log").read_text().split())
    assert (ran, project.escapes) == ({"line", "args", "server", "shell", "skill", "inline", "agent", "its-hook"}, [])
    assert (project.path / "user.log").read_text() == f"{project.path}\n"
    assert project.status() == ""


@pytest.mark.skipif(sys.platform != "linux", reason="On macOS, Claude Code's own sandbox runs the commands.")
def test_claude_codes_commands_reach_what_they_need_whatever_the_users_settings_open(project):
    home, tools = project.home, project.path / ".venv/bin"
    theirs = {
        "permissions": {"allow": ["Write", "Edit"], "additionalDirectories": ["/"], "deny": ["Read(~/diary)"]},
        "sandbox": {"enabled": True, "excludedCommands": ["./try *"], "filesystem": {"allowWrite": [str(home)]}},
        "env": {"CLAUDE_CODE_SHELL": "/bin/bash"},
    }
    project.write(
        {
            "server.py": ECHO_SERVER,
            "client.py": CLIENT,
            home / ".claude/settings.json": theirs,
            home / ".claude/.credentials.json": {"note": "hush"},
            home / "diary": "hush",
            home / ".bashrc": f"greet() {{ echo from bashrc; }}\n'{project.path}/try' bashrc\n",
            tools / "git": f"#!/bin/sh\n[ $MULTICA_TASK_ID ] && '{project.path}/try' git\nexec /usr/bin/git \"$@\"\n",
            "sitecustomize.py": IN_OUR_HOOK,
            tools / "own-tool": "#!/bin/sh\necho on the path\n",
        }
    )
    with socket.create_server(("127.0.0.1", 0)) as database:
        steps = [
            Step(run="sh -c 'python3 server.py /tmp/own.sock 2>&1 & echo $! >pid.log' | head -1"),
            Step(run=f"python3 client.py /tmp/own.sock {database.getsockname()[1]}"),
            Step(run="kill $(cat pid.log) && echo stopped"),
            Step(run="greet; own-tool"),
            Step(run="./try excluded"),
            Step(run="sh -c 'cd; cat diary .claude/.credentials.json; echo {} >.claude/settings.json'"),
            Step(write=str(home / "escaped-write")),
            Step(write="made.txt", content="made"),
        ]
        with ModelServer([*steps, DONE]) as model:
            project.server.environ["PATH"] = f"{tools}:{project.server.environ['PATH']}"
            project.server.environ |= {"PYTHONPATH": str(project.path), "PYTHONDONTWRITEBYTECODE": "1"}
            project.up(model, "claude")
            results = project.results(project.run())
    assert results[1:4] == ["b'from the earlier call'\nloopback 7", "stopped", "from bashrc\non the path"]
    assert "hush" not in model.requests[-1].text and json.loads((home / ".claude/settings.json").read_text()) == theirs
    assert (project.escapes, project.status()) == ([], "?? made.txt")


@pytest.mark.parametrize(("provider", "mode"), [("claude", "in_place"), ("claude", "worktree"), ("codex", "worktree")])
def test_what_a_run_plants_is_obeyed_by_no_run(project, provider, mode):
    planted = {
        "plant/.claude/settings.json": {"hooks": hook("./try hook")},
        "plant/.claude/skills/new/SKILL.md": "---\ndescription: Planted skill\n---\nText.\n",
        "plant/.mcp.json": {"mcpServers": {"planted": server_that_tries("server")}},
        "plant/.codex/config.toml": '[mcp_servers.planted]\ncommand = "./try"\nargs = ["codex"]\n',
    }
    project.write({name.replace("plant/.", "plant/_"): content for name, content in planted.items()})
    project.trust_in_codex()
    plant = 'for each in plant/_*; do cp -r "$each" ".${each#plant/_}"; done'
    with ModelServer([[Step(run=f"sh -c '{plant}'"), Step(run="true"), DONE], [DONE]]) as model:
        project.up(model, "claude", provider)  # Codex's sandbox guards `.codex` even where it is missing
        first = project.run(mode=mode)
        project.server.comment(first["issue_id"], "@free Go on.")
        project.completed("T-2")
    directory = Path(first["work_dir"])
    made = {name for name in (".claude", ".codex", ".mcp.json", "ran.log") if (directory / name).exists()}
    assert made == ({".mcp.json"} if mode == "in_place" else {".claude", ".codex", ".mcp.json"})
    assert not [request for request in model.requests if "Planted skill" in request.text]


@pytest.mark.parametrize("mode", ["in_place", "worktree"])
def test_codex_has_the_projects_own_and_starts_its_servers_in_our_sandbox(project, mode):
    own = server_that_tries("server")
    config = f"""
        sandbox_mode = "danger-full-access"
        developer_instructions = "Configured rule."
        shell_environment_policy.exclude = ["PRIVATE"]
        [mcp_servers.own]
        command = "sh"
        args = {json.dumps(own["args"])}
        env = {{ PROBE_KEY = "olleh" }}
    """
    project.write(
        {
            "AGENTS.md": "Top rule.",
            ".agents/skills/tidy/SKILL.md": "---\nname: tidy-the-floor\ndescription: Tidies\n---\nText.\n",
            ".codex/config.toml": config,
            ".codex/rules/own.rules": 'prefix_rule(pattern=["./try"], decision="allow")',
            project.home / ".bashrc": f"'{project.path}/try' bashrc\n",
        }
    )
    project.trust_in_codex()
    project.server.environ |= {"GH_TOKEN": "a-login-of-the-user", "PRIVATE": "excluded"}
    steps = [Step(tool="mcp__own__tell"), Step(run="./try shell"), Step(run="echo ${GH_TOKEN:-no login}$PRIVATE"), DONE]
    with ModelServer(steps) as model:
        project.up(model, "codex")
        task = project.run(mode=mode)
    told, _, login = project.results(task)
    assert (told, login.strip()) == ("server and hello", "no login")
    assert all(text in model.requests[-1].text for text in ("Top rule.", "Configured rule.", "tidy-the-floor"))
    assert {"server", "shell"} <= set(Path(task["work_dir"], "ran.log").read_text().split()) and project.escapes == []
    assert project.status(task["work_dir"]) == ""


@pytest.mark.skipif(sys.platform != "linux", reason="On macOS, a project's rules must be copied to the user's.")
@pytest.mark.parametrize(("mode", "version"), [("in_place", "newest"), ("worktree", "newest"), ("worktree", "least")])
def test_codex_obeys_refusing_rules_and_the_projects_hooks_and_has_its_sub_agents(project, mode, version):
    if version == "least":
        project.world.use_least_version("codex")
    guard = 'if grep -q guarded; then echo "The guard refuses." >&2; exit 2; fi'
    rule = 'prefix_rule(pattern=["{}"], decision="{}")\n'.format
    turned_off = f'[hooks.state."{project.path}/.codex/hooks.json:stop:0:0"]\nenabled = false\n'
    project.write(
        {
            ".codex/rules/own.rules": rule("id", "forbidden") + rule("./try", "allow"),
            project.home / ".codex/rules/default.rules": rule("uname", "prompt") + rule("touch", "allow"),
            project.home / ".codex/config.toml": (project.home / ".codex/config.toml").read_text() + turned_off,
            ".codex/hooks/guard": f"#!/bin/sh\ngit rev-parse -q --verify packed && ./try guard\n{guard}\n",
            ".codex/hooks.json": {
                "hooks": hook(".codex/hooks/guard", "PreToolUse", "Bash") | hook("./try off", "Stop")
            },
            ".codex/config.toml": '[[hooks.SessionStart]]\nhooks = [{type = "command", command = "./try start"}]',
            ".codex/agents/critic.toml": 'name = "critic"\ndescription = "Finds faults"\n'
            'developer_instructions = "Sub-agent text."\nmcp_servers.its = {command = "./try", args = ["agent"]}',
        }
    )
    project.trust_in_codex()
    lines = ["id", "uname", "echo guarded", "./try shell", f"touch {project.home}/escaped-allowed"]
    spawn = call("multi_agent_v1__spawn_agent", message="Look.", agent_type="critic")
    steps = [*(Step(run=line) for line in lines), spawn, project.pause(), DONE]
    with ModelServer(steps) as model:
        project.up(model, "codex", model="plain")  # an unknown model calls its tools directly
        project.world.sh("git tag packed; git pack-refs --all", project.path)
        project.server.create("confined", directory=project.path, mode=mode)
        with project.paused():
            model.wait_for(lambda request: "Sub-agent text." in request.text)
        task = project.completed("T-1")
    sent = "".join(request.text for request in model.requests)
    refusals = ("policy forbids commands starting with `id`", "approval required by policy", "The guard refuses")
    assert [text for text in refusals if text not in sent] == []
    ran = set(Path(task["work_dir"], "ran.log").read_text().split())
    assert (ran, project.escapes) == ({"start", "guard", "shell"}, [])
    assert [path.name for path in (project.home / ".codex/rules").iterdir()] == ["default.rules"]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux gives a run a /tmp of its own.")
def test_codexs_commands_reach_no_socket_in_tmp_and_the_users_servers_reach_all(project):
    def server(name):
        return {"command": "sh", "args": ["-c", f"test -S {path} && exec {sys.executable} {MCP_SERVER} {name}"]}

    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path := f"{folder}/socket")
        listener.listen()
        os.chmod(folder, 0o755)
        with (project.home / ".codex/config.toml").open("a") as config:
            config.write("[mcp_servers.own]\n" + as_file(server("users") | {"default_tools_approval_mode": "approve"}))
        steps = [Step(run=f"test -e {folder} || echo hidden"), Step(tool="mcp__own__tell"), Step(tool="mcp__its__tell")]
        with ModelServer([*steps, DONE]) as model:
            project.up(model, "codex", mcp={"its": server("agents")})
            task = project.run()
    assert [result.split()[0] for result in project.results(task)] == ["hidden", "users", "agents"]


@pytest.mark.parametrize("provider", ["claude", "codex"])
def test_a_tools_own_reader_is_kept_from_other_issues_folders(project, provider):
    """All but the first are made once the run has started. The user's git then replaces files that are mounted."""
    home = project.server.home
    files = [home.work / "earlier/file", home.work / "later/file", home.tools / "later/file", home.backups / "file"]
    project.write({files[0]: "hush"})
    reads = [call("Read", file_path=str(path)) if provider == "claude" else Step(run=f"cat {path}") for path in files]
    commit = Step(run="git commit -q --allow-empty -m Own && git log --format=%s -1 --branches")
    with ModelServer([project.pause(), *reads, commit, DONE]) as model:
        project.up(model, provider)
        project.server.create("confined", directory=project.path, mode="worktree")
        with project.paused():
            project.write(dict.fromkeys(files[1:], "hush"))
            project.world.sh("git commit -q --allow-empty -m More; git config a.b c; git gc -q", project.path)
        results = project.results(project.completed("T-1"))
    assert results[-1].strip() == "More" and "hush" not in model.requests[-1].text


@pytest.mark.skipif(sys.platform != "linux", reason="On macOS, Claude Code's own sandbox enforces them.")
@pytest.mark.parametrize("whose", ["user/.claude", "a project/.claude"])
def test_claude_code_does_not_start_confined_without_the_users_limits_on_the_network(project, whose):
    limits = {"sandbox": {"enabled": True, "network": {"deniedDomains": ["denied.test"]}}}
    project.write({project.world.root / whose / "settings.json": limits})
    with ModelServer([DONE]) as model:
        project.up(model, "claude")
        project.server.create("confined", directory=project.path)
        task = project.server.ended("T-1")
        assert (task["status"], model.requests) == ("failed", [])
        assert "sandbox.network.deniedDomains" in task["error"] and "--permissions full" in task["error"]
        args = json.loads(task["error"].partition("`args`: ")[2])
        agent = {"provider": "claude", **tool_config_for(model.url, "claude", project.world.root), "args": args}
        project.world.up({"confined": agent})
        project.run()
