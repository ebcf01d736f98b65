"""A project's `check` after a run, and the repairs that a failure asks for."""

import pytest

from tests.support.processes import working_in

CHECK = "echo Checking; grep -q good b || { echo 'b is not good'; exit 3; }"


def usage(tokens):
    counts = {"inputTokens": tokens, "costUSD": tokens / 100}
    return {"model_usage_since_last_result": {"m": counts}}


@pytest.mark.parametrize("mode", ["in_place", "worktree"])
def test_a_failed_check_goes_back_to_the_same_session_and_task(user_repo, mode):
    user_repo.project(check=CHECK, mode=mode)
    first = user_repo.puppets.next(user_repo.create(project="p"))
    user_repo.sh("echo bad >b", first.cwd)
    first.complete("First try.", **usage(10))
    second = user_repo.puppets.next()
    assert (second.task, second.resumed) == ("T-1", first.session)
    assert "b is not good\n[check exited with code 3]" in second.prompt and "An issue" not in second.prompt
    assert user_repo.server.task("T-1")["check"] == "failed"
    user_repo.sh("echo good >b", second.cwd)
    second.complete("Mended.", **usage(5))
    task = user_repo.server.ended("T-1")
    assert (task["status"], task["check"], task["output"]) == ("completed", "passed", "Mended.")
    assert (task["usage"]["input_tokens"], task["usage"]["cost_usd"]) == (15, pytest.approx(0.15))
    outputs = [message["output"] for message in user_repo.server.messages("T-1") if message["type"] == "tool_result"]
    assert outputs == ["Checking\nb is not good\n[check exited with code 3]", "Checking\n[check exited with code 0]"]
    (item,) = user_repo.server.get("inbox")["items"]
    assert (item["check"], item["diffstat"], item["cost_usd"]) == ("passed", task["diffstat"], pytest.approx(0.15))
    assert user_repo.issue("MUL-1")["check"] == "passed" and user_repo.changed_lines("T-1") == {"b": ["-b", "+good"]}
    assert "An issue" in user_repo.server.get("tasks/T-1/launch")["prompt"]


def test_after_two_repairs_the_task_fails_and_a_retry_is_checked_again(user_repo):
    user_repo.project(check=CHECK)
    user_repo.create()
    for _ in range(3):
        run = user_repo.puppets.next()
        user_repo.sh("echo bad >b")
        run.complete()
    task = user_repo.server.ended("T-1")
    assert (task["failure_reason"], task["check"], "b is not good" in task["error"]) == ("check_failed", "failed", True)
    assert user_repo.server.get("inbox")["items"][0]["check"] == "failed"
    user_repo.project(check="true")
    user_repo.server.post("tasks/T-1/retry")
    assert user_repo.play(":")["check"] == "passed"


def test_only_a_completed_run_that_changed_files_is_checked(user_repo):
    user_repo.project(check="true")
    assert user_repo.run(":")["check"] is None
    user_repo.server.comment("MUL-1")
    assert user_repo.play("echo x >x")["check"] == "passed"
    user_repo.server.comment("MUL-1")
    run = user_repo.puppets.next()
    user_repo.sh("echo y >x")
    run.fail("Broken.")
    assert (user_repo.server.ended("T-3")["check"], user_repo.issue("MUL-1")["check"]) == (None, "outdated")


def test_a_check_holds_the_lock_and_ends_with_a_cancel(user_repo):
    user_repo.project(check="sleep 611; true")
    run = user_repo.puppets.next(user_repo.create())
    user_repo.sh("echo x >x")
    run.complete()
    (sleeper,) = working_in(user_repo.repo, ["sleep", "611"])
    assert user_repo.is_kept_waiting()
    user_repo.server.post("tasks/T-1/cancel")
    task = user_repo.server.ended("T-1")
    assert (task["check"], task["diffstat"]["files"]) == (None, 1)
    assert not sleeper.is_running() or sleeper.status() == "zombie"


def test_a_check_has_a_time_limit_and_bounded_output(user_repo):
    user_repo.project({"max_check_repairs": 0}, check="seq 100000; sleep 612; true")
    run = user_repo.puppets.next(user_repo.create())
    user_repo.sh("echo x >x")
    run.complete()
    working_in(user_repo.repo, ["sleep", "612"])
    user_repo.server.advance(1800)
    task = user_repo.server.ended("T-1")
    assert task["failure_reason"] == "check_failed" and task["error"].endswith("100000\n[check took over 30m]")
    assert len(user_repo.server.messages("T-1")[-1]["output"]) < 17_000


def test_a_tool_that_cannot_resume_is_told_the_whole_issue_again(user_repo):
    mender = {
        "provider": "command",
        "command": ["sh", "-c", "cat >prompt; ! grep -q 'not good' prompt || echo good >b"],
    }
    user_repo.server.configure(agents={"a": mender}, projects={"p": {"path": str(user_repo.repo), "check": CHECK}})
    (task,) = user_repo.server.settled(user_repo.create())
    assert task["check"] == "passed" and "An issue" in (user_repo.repo / "prompt").read_text()


def test_status_and_the_inbox_list_what_finished_since_the_last_look(user_repo):
    user_repo.project(check="true")
    run = user_repo.puppets.next(user_repo.create(title="Add x"))
    user_repo.sh("echo x >x")
    run.complete(**usage(25))
    user_repo.server.ended("T-1")
    (finished,) = user_repo.server.cli_json("status")["finished"]
    assert (finished["title"], finished["check"], finished["cost_usd"]) == ("Add x", "passed", 0.25)
    assert (
        "T-1  MUL-1  Add x\n    completed, 1 file +1 -0, check passed, $0.25\n" in user_repo.server.cli("status").stdout
    )
    assert "Finished" not in user_repo.server.cli("status").stdout
    user_repo.puppets.next(user_repo.create()).fail("API Error: 401")
    user_repo.server.ended("T-2")
    listed = user_repo.server.cli("inbox", "list").stdout
    assert "1 file +1 -0, check passed, $0.25" in listed and "T-1  MUL-1" not in listed
    assert "provider_auth_or_access, no changes" in listed
    assert user_repo.server.get("status")["finished_total"] == 0
    assert "1 file +1 -0  passed" in user_repo.server.cli("issue", "list").stdout


def test_the_project_commands_set_and_clear_these_settings(user_repo):
    flags = ("--mode", "worktree", "--copy", ".env", "--setup", "make", "--check", "make test")
    created = user_repo.server.cli_json("project", "create", "p", *flags, cwd=user_repo.repo)["settings"]
    assert created == {
        "path": str(user_repo.repo),
        "mode": "worktree",
        "copy": [".env"],
        "setup": "make",
        "check": "make test",
    }
    assert set(user_repo.server.cli_json("project", "update", "p", "--copy", "", "--setup", "")["settings"]) == {
        "path",
        "mode",
        "check",
    }
    assert "outside the project" in user_repo.server.cli("project", "update", "p", "--copy", "../x").stderr
