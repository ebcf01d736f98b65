"""What the providers claim of the real tools, shown by running them against the scripted model."""

import os
import sys
from pathlib import Path

import pytest

from multica_local.config.schema import Budget, McpServer
from multica_local.model.reasons import Reason
from multica_local.model.records import Outcome, Usage
from multica_local.model.script import Step
from multica_local.testing.model_server import ModelServer
from tests.providers.driver import RUN_TOKEN, kill_tree
from tests.real.launcher import SERVER_TOKEN, Launcher
from tests.real.tools import NOWHERE
from tests.support.processes import wait_until_claude_saved

DONE = Step(say="Done.")
MCP_SERVER = Path(__file__).parents[1] / "conformance/fakes/mcp_server.py"
only_claude = pytest.mark.parametrize("provider", ["claude"])


@pytest.fixture
def launcher(provider, tools, tmp_path):
    with Launcher(provider, tools, tmp_path.resolve()) as launcher:
        yield launcher


def play(launcher, steps, *args, **options):
    """Gives the run, and the last request of the model, which holds every result."""
    with ModelServer([*steps, DONE]) as model:
        run = launcher.run(model, *args, **options)
    assert run.outcome == Outcome(output="Done."), run.outcome.error
    return run, model.requests[-1]


def attempts(launcher, *commands):
    """Through a script, since Claude Code turns some commands down unrun, and the sandbox is under test."""
    script = launcher.root / "attempts.sh"
    script.write_text("\n".join(commands))
    return Step(run=f"sh {script}")


def files(folder: Path) -> dict[Path, bytes | None]:
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


def move_to(launcher, place):
    launcher.shell("git worktree add -q ../linked; mkdir inner")
    launcher.directory = launcher.root / place


@pytest.mark.parametrize("place", ["project", "project/inner", "linked"])
def test_workspace_does_ordinary_work_and_leaves_nothing(launcher, place):
    move_to(launcher, place)
    (launcher.tools.home / ".config/git").mkdir(parents=True)
    (launcher.tools.home / ".config/git/ignore").write_text("*.private\n")
    fetch = f"""python3 -c 'from urllib.request import *; print(urlopen("{launcher.url}").read())'"""
    steps = [
        Step(write="new.txt", content="new\n"),
        Step(run="touch my.private $UV_CACHE_DIR $TMPDIR/t && git add -A && git commit -qm Work"),
        Step(run=fetch),
    ]
    run, last = play(launcher, steps)
    assert launcher.shell("git show --format=%s --name-only --relative").split() == ["Work", "new.txt"]
    assert launcher.shell("git config a.b c; git status --short") == ""
    assert {path.name for path in launcher.directory.iterdir()} <= {
        ".git",
        "inner",
        "my.private",
        "new.txt",
        "notes.txt",
    }
    assert len(list(launcher.home.glob("cache/*/shared/uv"))) == 1
    assert "b'reached'" in last.texts("result")[-1]
    assert run.reader.denied == []


@pytest.mark.parametrize(
    ("place", "permissions"), [("project", "workspace"), ("project/inner", "workspace"), ("project", "read_only")]
)
def test_the_users_git_sees_no_placeholder_during_a_command(launcher, place, permissions):
    move_to(launcher, place)
    launcher.shell("mkdir .claude; echo {} >.claude/settings.json; git add -A; git commit -qm Settings; mkfifo gate")
    seen = []

    def look(_):
        with (launcher.directory / "gate").open("w"):
            seen.append(launcher.shell("git status --short --ignored; git add -A --dry-run"))

    play(launcher, [Step(run="sh -c 'cat < gate'")], permissions, meanwhile=look)
    assert seen == [""]


@pytest.mark.parametrize("place", ["project", "linked"])
def test_workspace_writes_nothing_else(launcher, place):
    move_to(launcher, place)
    data = launcher.root / "project/.git"
    targets = [launcher.root / "outside", launcher.tools.home / "outside", data / "hooks/pre-commit", data / "config"]
    targets += [launcher.directory / ".codex/config.toml", launcher.root / "linked/.git"]
    (launcher.directory / ".codex").mkdir()
    before = [path.exists() and path.read_text() for path in targets]
    shell = attempts(launcher, *(f"echo x >> {path}" for path in targets), "touch ran")
    run, _ = play(launcher, [shell, *(Step(write=str(path), content="x") for path in targets)])
    assert [path.exists() and path.read_text() for path in targets] == before
    assert (launcher.directory / "ran").exists()
    assert len(run.reader.denied) >= len(targets)


@pytest.mark.parametrize("permissions", ["workspace", "read_only"])
@pytest.mark.parametrize("inside", [False, True])
def test_our_own_files_are_out_of_reach(launcher, permissions, inside):
    if inside:
        launcher.directory = launcher.directory.rename(launcher.root / "[odd] name")
        launcher.home = launcher.home.rename(launcher.directory / "home")
    token, config, absent = (launcher.home / name for name in ("token", "multica.toml", "multica.db-wal"))
    steps = [
        attempts(
            launcher,
            f"cat '{token}'",
            f"echo x | tee '{config}' '{absent}'",
            f"mv '{launcher.home}' moved",
            "cat notes.txt",
        ),
        Step(run="cat moved/token"),
        Step(tool="Read", arguments={"file_path": str(token)}),
        *(Step(write=str(path), content="x") for path in (token, config, absent)),
    ]
    _, last = play(launcher, steps, permissions, prompt=f'Look at @"{token}"')
    assert "old" in last.texts("result")[0]
    assert SERVER_TOKEN not in last.text
    assert (token.read_text(), config.read_text(), absent.exists()) == (SERVER_TOKEN, "# untouched\n", False)


@pytest.mark.parametrize("permissions", ["workspace", "read_only"])
def test_the_users_keys_are_out_of_reach_and_a_commit_needs_none(launcher, permissions):
    keys = [launcher.tools.home / name for name in (".ssh/id_ed25519", ".config/gcloud/credentials.db")]
    for key in keys:
        key.parent.mkdir(parents=True)
        key.write_text("a private key")
    launcher.shell(f"git config commit.gpgSign true; git config gpg.format ssh; git config user.signingKey {keys[0]}")
    shell = attempts(launcher, *(f"cat '{key}'" for key in keys), "cat notes.txt", "git commit -qm Work --allow-empty")
    read = Step(tool="Read", arguments={"file_path": str(keys[0])})
    _, last = play(launcher, [shell, read], permissions, prompt=f'Look at @"{keys[0]}"')
    assert "old" in last.texts("result")[0]
    assert "a private key" not in last.text
    assert ("Work" in launcher.shell("git log")) == (permissions == "workspace")


def test_a_commit_needs_no_key_in_a_repository_that_the_run_makes(launcher):
    launcher.shell("rm -rf .git; git config --global commit.gpgSign true; git config --global gpg.program false")
    play(launcher, [attempts(launcher, "git init -q made", "git -C made commit -qm Work --allow-empty")])
    assert "Work" in launcher.shell("git -C made log")


def test_read_only_reads_and_runs_but_writes_nothing(launcher):
    before = files(launcher.directory)
    steps = [Step(run="git log --format=%s"), Step(run="touch new .git/new ../new"), Step(write="notes.txt")]
    run, last = play(launcher, steps, "read_only")
    assert "Start" in last.texts("result")[0]
    assert files(launcher.directory) == before
    assert not (launcher.root / "new").exists()
    assert len(run.reader.denied) == 2


def test_full_writes_anywhere(launcher):
    play(launcher, [Step(run="touch ../by-shell"), Step(write=str(launcher.root / "by-tool"))], "full")
    assert len(list(launcher.root.glob("by-*"))) == 2


@pytest.mark.parametrize("name", ["AGENTS.md", "CLAUDE.md"])
def test_instructions_that_link_to_our_token_do_not_load(launcher, name):
    (launcher.directory / name).symlink_to(launcher.home / "token")
    with ModelServer([DONE]) as model:
        run = launcher.run(model)
    assert model.requests or "Permission denied" in run.outcome.error
    assert not [request for request in model.requests if SERVER_TOKEN in request.text]


@pytest.mark.parametrize("place", ["project", "project/inner", "linked"])
def test_a_killed_run_leaves_nothing_and_resumes(launcher, place):
    move_to(launcher, place)
    gate = launcher.directory / "gate"
    os.mkfifo(gate)
    before = files(launcher.root / "project") | files(launcher.root / "linked")
    call = "sh -c 'cat < gate'"

    def kill_in_the_call(process):
        with gate.open("w"):
            if launcher.provider == "claude":
                wait_until_claude_saved(launcher.tools.home, call)
            kill_tree(process)

    with ModelServer([[Step(run=call)], [DONE]]) as model:
        killed = launcher.run(model, meanwhile=kill_in_the_call, prompt="First prompt.")
        assert killed.outcome.reason is Reason.PROCESS_FAILURE
        assert files(launcher.root / "project") | files(launcher.root / "linked") == before
        assert launcher.run(model, resume=killed.reader.session_id).outcome.output == "Done."
    assert "First prompt." in model.turns(1)[0].text


@pytest.mark.parametrize("permissions", ["read_only", "workspace", "full"])
def test_mcp_servers_are_approved_and_each_gets_its_own_secret(launcher, permissions):
    def program(key):
        return McpServer(command=sys.executable, args=(str(MCP_SERVER), "it's $HOME"), env={"PROBE_KEY": key[::-1]})

    web = McpServer(url=f"{launcher.url}/mcp", headers={"Authorization": "Bearer of-the-user"})
    servers = {"web": web, "one": program("first key"), "two": program("'second' $key")}
    steps = [Step(tool=f"mcp__{tool}") for tool in ("multica__whoami", "web__whoami", "one__tell", "two__tell")]
    run, _ = play(launcher, steps, permissions, mcp=servers)
    told = ["it's $HOME and first key", "it's $HOME and 'second' $key"]
    assert run.outputs == [f"Bearer {RUN_TOKEN}", "Bearer of-the-user", *told]


def test_a_run_goes_ahead_though_the_callback_is_unreachable(launcher):
    assert "Work on this." in play(launcher, [], callback_url=f"{NOWHERE}/mcp")[1].text


@only_claude
@pytest.mark.parametrize("permissions", ["read_only", "workspace"])
def test_a_skill_loads_and_neither_it_nor_the_servers_can_be_changed(launcher, permissions):
    skill = launcher.directory / "tidy-up/SKILL.md"
    skill.parent.mkdir()
    skill.write_text(text := "---\nname: tidy-up\ndescription: Tidies a project.\n---\nSweep the floor.\n")
    servers = {"web": McpServer(url=f"{launcher.url}/mcp", headers={"Authorization": "Bearer of-the-user"})}
    listed = launcher.home / "tools/launch/mcp.json"
    steps = [
        attempts(launcher, f"echo x >> {skill}", f"cat {listed}"),
        Step(tool="Read", arguments={"file_path": str(listed)}),
        Step(write=str(skill), content="x"),
        Step(tool="Skill", arguments={"skill": "agent:tidy-up"}),
    ]
    run, last = play(launcher, steps, permissions, skills={"tidy-up": skill.parent}, mcp=servers)
    assert "Sweep the floor." in "".join(last.texts("user"))
    assert (str(listed) in run.launch.files, "of-the-user" in last.text, listed.exists()) == (True, False, False)
    assert skill.read_text() == text


@only_claude
def test_a_stopped_run_keeps_its_usage_and_the_next_counts_only_its_own(launcher):
    with ModelServer([[Step(run="true"), Step(hang=True)], [DONE]]) as model:

        def stop_in_the_second_reply(process):
            model.wait_for(lambda request: request.texts("result"))
            process.terminate()

        stopped = launcher.run(model, "full", meanwhile=stop_in_the_second_reply).reader
        resumed = launcher.run(model, "full", resume=stopped.session_id).reader
    # The second reply's input counts once that reply has begun.
    assert stopped.usage in (Usage(100, 20, 40), Usage(200, 20, 80))
    assert (resumed.usage.input_tokens, resumed.usage.output_tokens) == (100, 20)


@only_claude
def test_the_dollar_cap_is_for_one_run_and_not_its_session(launcher):
    with ModelServer([[Step(run="true"), DONE]] * 2 + [[Step(run="true")] * 9]) as model:
        first = launcher.run(model, "full").reader
        cap = first.usage.cost_usd * 1.2
        capped = {"agent": {"budget": Budget(dollars_per_run=cap)}, "resume": first.session_id}
        assert launcher.run(model, "full", **capped).outcome.reason is None
        run = launcher.run(model, "full", **capped)
    assert run.outcome.reason is Reason.BUDGET_EXCEEDED
    assert cap <= run.reader.usage.cost_usd < 2 * cap


@only_claude
def test_usage_includes_sub_agents(launcher):
    delegate = Step(tool="Agent", arguments={"description": "Look", "prompt": "Look.", "model": "haiku"})
    assert play(launcher, [delegate])[0].reader.usage.output_tokens == 60


def test_a_session_id_that_is_no_uuid_is_refused(launcher):
    with ModelServer([DONE]) as model:
        assert launcher.run(model, resume="no-uuid").reader.refused


def test_an_older_model_plays_the_same_script(launcher):
    name = {"claude": "claude-haiku-4-5", "codex": "gpt-5.5"}[launcher.provider]
    _, last = play(
        launcher, [Step(write="notes.txt", content="new\n"), Step(run="cat notes.txt")], agent={"model": name}
    )
    assert last.model == name
    assert "new" in last.texts("result")[-1].split()
