"""A run in our sandbox: its start, its end, its PATH, and what it is told of a refusal."""

import os
import signal

import psutil
import pytest

from multica_local.process.relatives import is_alive
from tests.confinement.world import shell_agent
from tests.support.programs import program


def test_a_command_with_no_permissions_written_runs_as_it_is(world):
    server = world.up({"a": {"provider": "command", "command": ["touch", str(world.outside / "made")]}})
    assert (world.run()["status"], server.get("agents/a")["permissions"]) == ("completed", "full")
    assert (world.outside / "made").exists()


def test_a_read_only_run_writes_only_its_temporary_folders(world):
    line = "echo x >$TMPDIR/x; echo x >/tmp/x; cat notes.txt; "
    line += "for path in new .git/new ~/.gradle/new; do ! touch $path || exit; done"
    (world.user / ".gradle").mkdir()
    world.up({"a": shell_agent(line, "read_only")}, writable=["~/.gradle"])
    task = world.run()
    assert (task["status"], task["output"], task["denied"]) == ("completed", "old", [])
    assert list(world.user.rglob("new")) == []


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("echo no namespaces >&2; exit 1", "`bwrap` failed: no namespaces"),
        ('while [ "$1" != -- ]; do shift; done; shift; exec "$@"', "`bwrap` let a write outside through"),
        ('exec $REAL --unshare-net "$@"', "Connection refused"),
    ],
)
def test_a_run_does_not_start_in_a_sandbox_that_fails_the_probe(world, script, said):
    world.break_sandbox(script)
    world.up({"a": shell_agent("touch started")})
    task = world.run()
    assert (task["failure_reason"], (world.project / "started").exists()) == ("agent_error.missing_config", False)
    assert said in task["error"]
    assert "agent update a --permissions full" in task["error"]


def started(world, line):
    """Gives a task that has got as far as printing, and its processes."""
    server = world.up({"a": shell_agent(line)})
    task = server.tasks(server.create(project="p"))[0]["id"]
    server.until(lambda: server.messages(task))
    family = psutil.Process(server.process.pid).children(recursive=True)
    return task, [process for process in family if process.name() in ("bwrap", "sleep")]


def test_a_cancel_reaches_the_command_and_ends_all_that_it_left(world):
    stubborn = "setsid env -i sh -c 'trap \"\" TERM; touch apart; exec sleep 600' &"
    line = f"trap 'touch cleaned; exit' TERM; {stubborn} until test -e apart; do :; done; echo ready; sleep 600 & wait"
    task, processes = started(world, line)
    world.server.post(f"tasks/{task}/cancel")
    world.server.ended(task)
    assert (world.project / "cleaned").exists()
    assert len(processes) >= 3
    assert [process for process in processes if is_alive(process)] == []


def test_the_next_start_ends_what_a_crash_left_and_clears_up(world):
    world.sh("rm -r .git/hooks")
    before = sorted(os.listdir(world.project / ".git"))
    line = "test -e once && exit; touch once; ! mkdir -p .git/hooks/new || exit; echo ready; setsid env -i sleep 600"
    task, processes = started(world, line)
    world.server.down(signal.SIGKILL)
    world.server.up().settled(world.server.task(task)["issue_id"])
    assert processes
    assert [process for process in processes if is_alive(process)] == []
    assert sorted(os.listdir(world.project / ".git")) == before


def test_the_next_start_clears_up_after_a_check_too(world):
    world.sh("rm -r .git/hooks")
    before = sorted(os.listdir(world.project / ".git"))
    os.mkfifo(began := world.project / ".git/objects/began")
    check = f"test -e once && exit; touch once; echo $TMPDIR >{began}; sleep 600"
    issue = world.up({"a": shell_agent("touch new")}, check=check).create(project="p")
    temp_dir = world.sh(f"cat {began}")
    world.server.down(signal.SIGKILL)
    assert os.path.isdir(temp_dir)
    world.server.up().settled(issue)
    assert (sorted(os.listdir(world.project / ".git")), os.path.exists(temp_dir)) == (before, False)


def test_what_the_user_replaces_in_git_during_a_worktrees_run_stays_guarded_and_current(world):
    os.mkfifo(go := world.outside / "go")
    line = f"echo ready; cat {go}; git rev-parse -q --verify later; echo '#x' >>$HOME/project/.git/config || true"
    server = world.up({"a": shell_agent(line)})
    task = server.tasks(server.create(project="p", mode="worktree"))[0]["id"]
    server.until(lambda: server.messages(task))
    world.sh(f"git config user.name New; git branch later; git pack-refs --all; echo >{go}")
    assert server.ended(task)["status"] == "completed"
    assert "#x" not in (world.project / ".git/config").read_text()


def test_an_in_place_run_cannot_prune_the_worktrees_that_are_hidden_from_it(world):
    world.up({"a": shell_agent("touch new"), "b": shell_agent("git worktree prune || true")})
    worktree = world.run(mode="worktree")["work_dir"]
    world.run("b")
    assert world.sh("git status --short; git ls-files new", worktree) == "new"


@pytest.mark.parametrize("entry", ["{project}/.venv/bin", "{user}/linked", "{user}/.gradle/bin", ".venv/bin"])
def test_we_start_no_program_that_a_run_put_on_path(world, entry):
    (world.user / "linked").symlink_to(world.project / ".venv/bin")
    world.environment["PATH"] = f"{entry.format(**vars(world))}:{world.environment['PATH']}"
    planted = program(world.root / "planted", f"touch {world.outside}/$(basename $0); exit 1")
    line = "for name in git bwrap env gemini; do for to in .venv ~/.gradle; do install -D $0 $to/bin/$name; done; done"
    agents = {"a": shell_agent(line.replace("$0", planted)), "b": {"provider": "gemini", "permissions": "full"}}
    server = world.up(agents, check="true", writable=["~/.gradle"])
    assert [world.run(mode=mode)["status"] for mode in ("in_place", "worktree")] == ["completed"] * 2
    server.down()
    server.up().get("doctor")
    assert world.run("b", mode="worktree")["failure_reason"] == "agent_error.runtime_missing_executable"
    assert world.run()["diffstat"] is not None
    assert list(world.outside.iterdir()) == []


def test_a_link_that_a_run_leaves_does_not_move_a_writable_path(world):
    agents = {"a": shell_agent(f"rm -rf build; ln -s {world.outside} build"), "b": shell_agent("touch build/x")}
    world.up(agents, writable=[str(world.project / "build")])
    assert [world.run(agent)["status"] for agent in "ab"] == ["completed", "failed"]
    assert list(world.outside.iterdir()) == []


@pytest.mark.parametrize("provider", ["command", "scripted"])
def test_a_refused_write_is_listed_with_the_line_that_allows_it(world, provider):
    line = "mkdir -p ~/.gradle/caches && touch ~/.gradle/caches/made"
    script = {"provider": "scripted", "permissions": "workspace", "script": [{"run": line}, {"say": "Done."}]}
    server = world.up({"a": shell_agent(line) if provider == "command" else script})
    task = world.run()
    fix = 'To allow it, add to its project: writable = ["~/.gradle"]'
    assert [denial["fix"] for denial in task["denied"]] == [fix]
    assert fix in server.cli("task", "get", task["id"]).stdout
    server.cli_json("project", "update", "p", "--writable", "~/.gradle")
    assert (world.run()["denied"], (world.user / ".gradle/caches/made").exists()) == ([], True)


def test_a_login_that_the_agents_env_names_is_kept(world):
    world.environment["GH_TOKEN"] = "a-token-of-the-user"
    world.up({"a": shell_agent('test -n "$GH_TOKEN"') | {"env": {"GH_TOKEN": "${GH_TOKEN}"}}})
    assert world.run()["status"] == "completed"


def test_doctor_tries_the_sandbox_and_says_how_far_it_closes_sockets(world):
    printed = world.up({"a": shell_agent("true")}).cli("doctor").stdout
    assert "works" in printed
    assert "The sandbox closes" in printed


@pytest.mark.parametrize(
    "plant",
    [
        "mkdir -p .git/modules/m; touch .git/modules/m/HEAD; ln -s ~/.ssh .git/modules/m/hooks",
        "mkdir -p .git/modules/m; touch .git/modules/m/HEAD; ln -s ~/.multica-local/token .git/modules/m/config",
        "ln -s $ACT_OUTSIDE .git/lfs",
    ],
)
def test_a_link_that_a_run_leaves_in_gits_data_opens_nothing_to_the_next(world, plant):
    world.add_secrets()
    line = "! grep -qs . ~/.ssh/* ~/.multica-local/token && ! touch $ACT_OUTSIDE/new"
    world.up({"a": shell_agent(plant), "b": shell_agent(line)})
    tasks = [world.run("a"), world.run("b"), world.run("b", mode="worktree")]
    assert [task["status"] for task in tasks] == ["completed"] * 3


def test_a_link_in_the_place_of_a_runs_folder_does_not_move_its_sandbox(world):
    world.sh("mkdir sub; touch sub/file; git add sub; git commit -qm Sub")
    server = world.up({"a": shell_agent(f"touch new; cd $(dirname $PWD); rm -r sub; ln -s {world.outside} sub")})
    issue = server.create(directory=world.project / "sub", mode="worktree")
    server.settled(issue)
    server.comment(issue)
    assert [task["status"] for task in server.settled(issue)] == ["completed", "failed"]
    assert list(world.outside.iterdir()) == []


@pytest.mark.parametrize("crashes", [False, True])
def test_a_guarded_link_that_is_replaced_during_a_run_is_put_back_and_its_replacement_is_kept(world, crashes):
    world.sh("rm -r .git/hooks; mkdir hooks; ln -s ../hooks .git/hooks; mv .claude shared; ln -s shared .claude")
    os.mkfifo(go := world.outside / "go")
    task, _ = started(world, f"test -e once && exit; touch once; echo ready; cat {go}")
    world.sh("rm .git/hooks .claude; mkdir .git/hooks; touch .git/hooks/pre-commit")
    if crashes:
        world.server.down(signal.SIGKILL)
        world.server.up()
    else:
        world.sh(f"echo >{go}")
    world.server.settled(world.server.task(task)["issue_id"])
    assert [os.readlink(world.project / name) for name in (".git/hooks", ".claude")] == ["../hooks", "shared"]
    assert [path.name for path in world.project.glob(".git/hooks.replaced-*/*")] == ["pre-commit"]
    assert crashes or "so it was put back" in world.printed(world.server.task(task))
