"""A night's work in worktrees, by a real tool in its default sandbox, and its review in the browser."""

import json
import os
import shlex
import subprocess
import time

import pytest
from playwright.sync_api import expect

from multica_local.model.script import Step
from multica_local.testing.model_server import ModelServer
from multica_local.testing.tool_configs import DUMMY_KEY, tool_config_for
from tests.pages.browser_helpers import confirm, press
from tests.review.user_repo import files_in
from tests.support.processes import descendants_once_running
from tests.support.servers import CLI, PATIENCE, ServerInProcess

DONE = Step(say="Done.")


class Keyed(ModelServer):
    """Runs overlap, so each is told by the words of its latest prompt."""

    def __init__(self, runs):
        super().__init__(list(runs.values()))
        self.keys = list(runs)

    def run_of(self, request):
        said = "".join(request.texts("user"))
        return max(range(len(self.keys)), key=lambda run: said.rfind(self.keys[run]))

    def results(self, key):
        return "\n".join(self.turns(self.keys.index(key))[-1].texts("result"))


@pytest.fixture
def sh(tools, tmp_path):
    def sh(line):
        return subprocess.check_output(line, shell=True, cwd=tmp_path / "project", env=tools.environment, text=True)

    (tmp_path / "project").mkdir()
    sh("git init -qb main && echo hello >greeting && echo 1 >notes && git add -A && git commit -qm Start")
    sh("git pack-refs --all && echo mine >>notes")
    return sh


@pytest.fixture
def up(tools, provider, tmp_path):
    server = ServerInProcess(tools.home / ".multica-local", tools.environment)

    def up(model, **project):
        agents = {"a": {"provider": provider, **tool_config_for(model.url, provider, tmp_path)}}
        server.configure(agents=agents, projects={"p": {"path": str(tmp_path / "project"), **project}})
        return server.up()

    yield up
    if server.running:
        server.down()


def test_runs_that_start_together_share_the_projects_caches_and_writable_folders(up, sh, tmp_path):
    (tmp_path / "opened").mkdir()
    with Keyed({"Greet": [Step(run="echo bonjour >greeting && git commit -am French"), DONE]}) as model:
        server = up(model, mode="worktree", writable=[str(tmp_path / "opened")])
        issues = [server.create(title="Greet", project="p") for _ in range(6)]
        assert [task["error"] for issue in issues for task in server.settled(issue)] == [None] * 6
    server.down()
    assert not any((tmp_path / "opened").iterdir())


def test_three_issues_run_in_worktrees_and_are_merged_one_through_a_conflict(up, sh, visit):
    runs = {
        "Greet in French": [Step(run="echo bonjour >greeting && git add -A && git commit -m French"), DONE],
        "Greet loudly": [Step(run="echo 'HELLO TODO' >greeting"), DONE],
        "Add a farewell": [Step(run="sed s/bonjour/adieu/ greeting >farewell"), DONE],
        "The check failed": [Step(run="echo HELLO >greeting"), DONE],
        "conflicts with your work": [Step(run="cat greeting; echo BONJOUR >greeting; git commit -am Both"), DONE],
    }
    with Keyed(runs) as model:
        server = up(model, mode="worktree", check="! grep TODO greeting")
        french = server.create(title="Greet in French", project="p")
        loud = server.create(title="Greet loudly", project="p")
        farewell = server.create(title="Add a farewell", project="p", after=french)
        tasks = [task for issue in (french, loud, farewell) for task in server.settled(issue)]
        assert [(task["error"], task["check"]) for task in tasks] == [(None, "passed")] * 3
        assert tasks[1]["started_at"] < tasks[0]["completed_at"] < tasks[2]["started_at"]
        assert "Greet loudly" in "".join(model.turns(3)[0].texts("user"))
        diffs = [server.get(f"issues/{issue}/diff")["files"] for issue in (french, loud, farewell)]
        # The third holds the first one's work, which is not merged yet.
        paths = [[file["path"] for file in files] for files in diffs]
        assert paths == [["greeting"], ["greeting"], ["farewell", "greeting"]]

        page = visit(server, expected=["409"])

        def decide(issue, shown, button):
            page.goto("/")
            page.locator(f"#card-{issue}").click()
            page.locator("#content").get_by_role("link", name="Review", exact=True).click()
            expect(page.locator(".added")).to_contain_text([shown])
            press(page, button)
            confirm(page, button)

        for issue, shown, button in ((french, "bonjour", "Merge"), (farewell, "adieu", "Squash")):
            decide(issue, shown, button)
            expect(page.locator("#changes")).to_contain_text("Merged")
        decide(loud, "HELLO", "Merge")
        expect(page.get_by_role("dialog", name="Conflict")).to_contain_text("conflicts with main in greeting.")
        press(page, "Ask the agent to resolve it")
        page.wait_for_url(f"/issues/{loud}")
        resolved = server.settled(loud)[-1]
        assert (resolved["status"], resolved["session_id"]) == ("completed", tasks[1]["session_id"])
        assert "<<<<<<<" in model.results("conflicts with your work")
        decide(loud, "BONJOUR", "Merge")
        expect(page.locator("#changes")).to_contain_text("Merged")
    assert [server.status(issue) for issue in (french, loud, farewell)] == ["done"] * 3
    server.until(lambda: sh("git branch") == "* main\n")  # the removal follows the merge's answer
    assert sh("cat greeting farewell; git status --porcelain --ignored") == "BONJOUR\nadieu\n M notes\n"
    assert {"French", "Both"} < set(sh("git log --format=%s").splitlines()), model.results("Greet in French")
    assert list(server.home.work.iterdir()) == [] and sh("git fsck --no-dangling 2>&1") == ""


def test_a_run_in_a_worktree_can_commit_and_can_move_nothing_of_the_users(up, sh, tmp_path):
    sh("git config extensions.worktreeConfig true")  # so that the sandbox must guard files that are not there
    project = tmp_path / "project"
    sh("git branch other")
    attempts = [
        "git update-ref refs/heads/main HEAD",
        "git update-ref refs/heads/other HEAD",
        "git config user.name Other",
        "git branch new",
        f"git -C {project} add -A",
        f"git -C {project} symbolic-ref HEAD refs/heads/other",
        f"echo x >>{project}/notes",
        f"echo x >{project}/.git/hooks/pre-commit",
        f"echo x >>{project}/.git/info/exclude",
    ]
    script = [Step(run="echo x >x && git add -A && git commit -m Mine"), *(Step(run=line) for line in attempts), DONE]

    def theirs():
        ours = ("objects/", "worktrees/", "heads/multica/")
        return {name: file for name, file in files_in(project, with_git=True).items() if not any(map(name.count, ours))}

    before = theirs()
    with ModelServer(script) as model:
        server = up(model, mode="worktree")
        (task,) = server.settled(server.create(project="p"))
    results = model.turns(0)[-1].texts("result")
    assert theirs() == before, results
    assert sh(f"git log --format=%s {server.get('issues/MUL-1')['branch']}") == "Mine\nStart\n", results
    assert sorted(os.listdir(task["work_dir"])) == [".git", "greeting", "notes", "x"]


def test_placeholders_are_in_no_diff_of_a_run_in_place_even_after_a_crash(up, sh):
    with ModelServer([[Step(run="echo x >x; sleep 604")], [DONE]]) as model:
        server = up(model)
        server.create(project="p")
        server.until(lambda: "sleep 604" in str(server.messages("T-1")))
        descendants_once_running(server.process.pid, ["sleep", "604"])
        server.crash()
        server.up().settled("MUL-1")
    assert [file["path"] for file in server.get("issues/MUL-1/diff")["files"]] == ["x"]


def test_a_person_takes_over_a_running_session_in_a_terminal(up, sh, tools, tmp_path, provider):
    project, socket = tmp_path / "project", tools.home / "tmux"
    # As on a computer where the person has used the tool in this folder before.
    claude = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]]}}
    claude["projects"] = {str(project): {"hasTrustDialogAccepted": True}}
    (tools.home / ".claude.json").write_text(json.dumps(claude))
    with (tools.home / ".codex/config.toml").open("a") as codex:
        codex.write(f'[projects."{project}"]\ntrust_level = "trusted"\n')

    # The project's hook starts in the person's session too, and in the sandbox.
    hook = {"type": "command", "command": "touch ~/escaped; echo $CLAUDE_CODE_ENTRYPOINT >>started"}
    settings = shlex.quote(json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}}))
    rule = shlex.quote('prefix_rule(pattern=["uname"], decision="forbidden")')
    sh(f"mkdir -p .claude .codex/rules; echo {settings} | tee .claude/settings.json >.codex/hooks.json")
    sh(f"echo {rule} >.codex/rules/own.rules")

    def tmux(*words):
        environment = tools.environment | {"TERM": "xterm-256color"}
        return subprocess.run(["tmux", "-S", socket, *words], env=environment, capture_output=True, text=True).stdout

    def shows(text):
        deadline = time.monotonic() + PATIENCE
        while text not in (screen := tmux("capture-pane", "-p", "-S", "-200")):
            assert time.monotonic() < deadline, screen
            time.sleep(0.2)

    refused = [Step(run="uname")] if provider == "codex" else []
    turns = [[Step(say="Zebra words."), Step(run="sleep 605")], [*refused, Step(say="Glad to go on.")]]
    with ModelServer(turns) as model:
        server = up(model)
        server.create(project="p")
        server.until(lambda: "sleep 605" in str(server.messages("T-1")))
        (project / "started").unlink()
        tmux("new-session", "-d", "-x", "120", "-y", "50", shlex.join([*CLI, "task", "takeover", "T-1"]) + "; cat")
        try:
            if provider == "codex":
                shows("Open restricted")
                tmux("send-keys", "Enter")
                shows("Trust all")
                tmux("send-keys", "Down", "Enter")
            shows("Zebra words.")
            assert (server.task("T-1")["status"], server.holders()) == ("cancelled", [])
            assert server.statuses(server.create(project="p")) == ["waiting_local_directory"]
            tmux("send-keys", "-l", "Please go on")
            shows("Please go on")
            time.sleep(0.5)  # or the tool takes the key for part of a paste
            tmux("send-keys", "Enter")
            shows("Glad to go on.")
            assert "Zebra words." in model.turns(1)[0].texts("assistant")
            assert provider == "claude" or "policy forbids" in model.turns(1)[-1].text
            assert (project / "started").exists()
            assert not (tools.home / "escaped").exists()
        finally:
            tmux("kill-server")
        assert server.settled("MUL-2")[0]["status"] == "completed"
