"""The `multica` fixture."""

import subprocess
import sys

import pytest

from multica_local.model.errors import Problem

CONFIG = '[agents.a]\nprovider = "claude"\n[projects.p]\npath = "p"\n'
DONE = [{"say": "Done."}]
USERS_TESTS = """
def test_unchecked(multica):
    trial = multica("multica.toml", scripts={"a": [{"say": "Done."}]})
    trial.issue("Work")
    trial.expect(runs=[{"agent": "a", "denied": []}])

def test_unused(request):
    multica = request.getfixturevalue("multica")
    multica("multica.toml", scripts={"a": [[{"say": "Done."}], [{"say": "Never."}]]}).issue("Work")
"""


@pytest.fixture
def start(multica, user_folder):
    return lambda more="", **setup: multica(user_folder.write("multica.toml", CONFIG + more), **setup)


def test_loading_the_plugin_imports_nothing_else_of_ours():
    code = "import sys, multica_local.testing.plugin; print(*sorted(m for m in sys.modules if 'multica' in m))"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert loaded.split() == ["multica_local", "multica_local.testing", "multica_local.testing.plugin"]


def test_an_unused_step_fails_the_test_and_what_was_not_checked_is_told(user_folder):
    user_folder.write("multica.toml", CONFIG)
    argv = [sys.executable, "-m", "pytest", user_folder.write("test_mine.py", USERS_TESTS)]
    output = subprocess.run(
        argv, env=user_folder.environ, cwd=user_folder.folder, capture_output=True, text=True
    ).stdout
    for part in (
        "1 failed, 1 passed",
        "scripts.a[1][0]",
        "T-1 a on MUL-1: completed",
        "test_unchecked: expect.runs[0]",
    ):
        assert part in output


def test_what_came_while_the_server_was_down_fires_once(start):
    pilot = '[autopilots.{}]\nassignee = "a"\nproject = "p"\nprompt = "Go."\n'
    more = pilot.format("saves") + 'watch = "*.md"\n' + pilot.format("ticks") + 'cron = "30 * * * *"\n'
    trial = start(more, scripts={"a": DONE})
    trial.crash()
    trial.save({"a.md": "New"})
    trial.advance("3h")
    trial.restart()
    trial.expect(firings={"saves": ["completed"], "ticks": ["skipped", "skipped", "completed"]})


def test_a_watched_folder_may_appear_later(start):
    trial = start('[autopilots.w]\nassignee = "a"\nproject = "p"\nprompt = "Go."\nwatch = "in/**"', scripts={"a": DONE})
    for number in range(2):
        trial.save({f"in/{number}/one": "1", f"in/{number}/two": "2"})
    trial.expect(firings={"w": ["completed", "completed"]})


def test_a_stop_spends_no_attempt_and_the_views_are_typed(start):
    trial = start(scripts={"a": [[{"hang": True}], DONE]})
    issue = trial.issue("Work")
    trial.restart()
    assert [(run.failure_reason, run.attempt) for run in trial.runs()] == [("runtime_offline", 1), (None, 1)]
    assert (trial.comments(issue)[-1].content, trial.messages("T-2")[0].content) == ("Done.", "Done.")
    with pytest.raises(AssertionError, match="expected: done\n  actual:   in_review"):
        trial.expect(issues={issue: {"status": "done"}})


def test_an_issue_cannot_name_a_real_directory(start, tmp_path):
    with pytest.raises(Problem, match="only in its own repositories"):
        start().issue("Work", directory=str(tmp_path))


def test_a_script_does_nothing_in_a_real_directory_that_is_named_through_the_api(start, repo):
    trial = start(scripts={"a": [{"write": "written"}, {"run": "touch touched"}, *DONE]})
    trial.server.post("issues", title="Work", assignee="a", directory=str(repo))
    trial.run_until_idle()
    trial.expect(runs=[{"agent": "a", "results": ["only in its temporary folders"]}])
    assert [path.name for path in repo.iterdir()] == [".git"]


def test_expecting_nothing_is_an_error(start):
    with pytest.raises(Problem, match="nothing to check"):
        start().expect()
