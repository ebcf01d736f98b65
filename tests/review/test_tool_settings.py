"""Runs obey a project's tool settings as the person last wrote or merged them."""

import json
import os
from itertools import pairwise
from pathlib import Path

import pytest

from multica_local.model.enums import ProviderName
from multica_local.model.tool_settings import OBEYED, is_tool_setting
from multica_local.providers.registry import provider_of
from multica_local.workspaces import tool_settings

FILE = ".claude/settings.json"


def writing(model, name=FILE):
    return f"""mkdir -p {Path(name).parent}; echo '{{"model": "{model}"}}' >{name}"""


def obeyed_by(run):
    """The model in the settings that Claude Code would read."""
    root = Path(dict(pairwise(run.argv)).get("--project-config-root", run.cwd))
    return json.loads((root / FILE).read_text()).get("model") if (root / FILE).exists() else None


def obeyed(user_repo, issue=None, **fields):
    run = user_repo.puppets.next(issue or user_repo.create(**fields))
    model = obeyed_by(run)
    run.complete()
    user_repo.server.ended(run.task)
    return model


@pytest.mark.parametrize("change", [writing("run"), f"rm {FILE}", f"{writing('run', 'x')}; ln -sf ../x {FILE}"])
def test_in_place_a_change_waits_until_its_issue_is_done(user_repo, change):
    user_repo.sh(f"{writing('person')}; git add -A; git commit -qm Settings")
    issue = user_repo.run(f"{change}; git add -A; git commit -qm Change")["issue_id"]
    assert obeyed(user_repo) == obeyed(user_repo, mode="worktree") == "person"
    assert any(f"mark {issue} done" in (row["content"] or "") for row in user_repo.server.messages("T-2"))
    user_repo.server.cli("issue", "status", issue, "done")
    assert obeyed(user_repo) == (None if change.startswith("rm") else "run")


def test_a_second_change_and_a_deleted_issue_still_give_way_until_the_person_writes(user_repo):
    user_repo.sh(writing("person"))
    first = user_repo.run(writing("first"))["issue_id"]
    user_repo.run(writing("second"))
    assert user_repo.server.request("DELETE", f"issues/{first}")[0] < 300
    assert obeyed(user_repo) == "person"
    user_repo.sh(writing("first"))
    assert obeyed(user_repo) == "person"
    user_repo.sh(writing("edited"))
    assert obeyed(user_repo) == "edited"


def test_an_ignored_file_in_a_sub_folder_does_not_bind_a_run_there(user_repo):
    user_repo.run(f"echo .claude >.gitignore; {writing('run', f'sub/{FILE}')}")
    assert obeyed(user_repo, directory=user_repo.repo / "sub") is None


def test_a_sub_folder_whose_listing_is_remembered_is_read_again_once_it_changes(user_repo, monkeypatch):
    monkeypatch.setattr(tool_settings, "is_settled", lambda stamp, at_ns: True)
    user_repo.sh("mkdir sub/inner")
    os.utime(user_repo.repo / "sub/inner", (0, 0))  # so that a change shows, however soon it comes
    user_repo.run(writing("run", f"sub/inner/{FILE}"))
    assert obeyed(user_repo, directory=user_repo.repo / "sub/inner") is None


def test_in_a_worktree_a_change_waits_for_the_merge(user_repo):
    issue = user_repo.in_worktree(writing("run"))
    user_repo.server.comment(issue, "Go on.")
    assert obeyed(user_repo, issue) is None
    assert obeyed(user_repo, mode="worktree", after=[issue]) is None
    assert "--project-config-root" in user_repo.server.get("tasks/T-2/takeover")["command"]
    user_repo.merge(issue)
    assert obeyed(user_repo) == obeyed(user_repo, mode="worktree") == "run"


def test_a_crash_does_not_make_a_change_the_persons(crashable):
    crashable.server.up()
    run = crashable.puppets.next(issue := crashable.create())
    crashable.sh(writing("run"))
    crashable.server.crash()
    crashable.server.up()
    assert run.task == "T-1" and obeyed(crashable, issue) is None


def test_a_tool_that_reads_the_files_itself_does_not_start_on_a_confined_runs_change(user_repo):
    confined = {"provider": "command", "command": ["sh", "-c", "echo {} >opencode.json; echo Done"]}
    later = user_repo.puppets.agent("opencode", model="some/model")
    user_repo.server.configure(agents={"a": confined | {"permissions": "workspace"}, "b": later})
    issue = user_repo.create()
    assert user_repo.server.ended("T-1")["status"] == "completed"
    user_repo.server.create("b", directory=user_repo.repo)
    error = user_repo.server.ended("T-2")["error"]
    assert f"A run of {issue} changed {user_repo.repo}/opencode.json" in error and f"mark {issue} done" in error


def test_a_review_names_changed_settings_first_even_ignored_ones(user_repo):
    user_repo.sh("echo .gemini >.gitignore")
    task = user_repo.run(f"echo more >>a; {writing('run', 'sub/.mcp.json')}; {writing('run', '.gemini/settings.json')}")
    for kind, name in (("task", task["id"]), ("issue", task["issue_id"])):
        diff = user_repo.server.get(f"{kind}s/{name}/diff")
        assert diff["tool_settings"] == [".gemini/settings.json", "sub/.mcp.json"]
        assert [file["path"] for file in diff["files"]] == ["sub/.mcp.json", "a"]
        printed = user_repo.server.cli(kind, "diff", name).stdout.splitlines()
        assert printed[0].startswith("Read these first") and printed[1:3] == [f"  {it}" for it in diff["tool_settings"]]


@pytest.mark.parametrize(
    ("path", "tools"),
    [
        (".mcp.json", "claude copilot kimi acp"),
        ("api/.codex/rules/default.rules", "codex acp"),
        (".claude/skills/deploy/SKILL.md", "claude acp"),
        (".Gemini/Settings.json", "gemini acp"),
        (".claude/skills/deploy/notes.md", ""),
        ("my.mcp.json", ""),
        ("CLAUDE.md", ""),
    ],
)
def test_each_tool_has_its_own_files(path, tools):
    assert {name for name in ProviderName if is_tool_setting(path, name)} == set(tools.split())


def test_every_tool_lists_the_project_files_that_it_obeys():
    assert OBEYED.keys() == {name for name in ProviderName if provider_of(name).program}
