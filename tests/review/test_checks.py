import pytest

from tests.support.processes import working_in

CHECK = "echo Checking; grep -q good b || { echo 'b is not good'; exit 3; }"


def usage(tokens):
    counts = {"inputTokens": tokens, "costUSD": tokens / 100}
    return {"model_usage_since_last_result": {"m": counts}}


@pytest.mark.parametrize("mode", ["in_place", "worktree"])
def test_a_failed_check_goes_back_to_the_same_session_and_task(scene, mode):
    scene.project(check=CHECK, mode=mode)
    first = scene.puppets.next(scene.create(project="p"))
    scene.sh("echo bad >b", first.cwd)
    first.complete("First try.", **usage(10))
    second = scene.puppets.next()
    assert (second.task, second.resumed) == ("T-1", first.session)
    assert "b is not good\n[check exited with 3]" in second.prompt and "An issue" not in second.prompt
    assert scene.server.task("T-1")["check"] == "failed"
    scene.sh("echo good >b", second.cwd)
    second.complete("Mended.", **usage(5))
    task = scene.server.ended("T-1")
    assert (task["status"], task["check"], task["output"]) == ("completed", "passed", "Mended.")
    assert (task["usage"]["input_tokens"], task["usage"]["cost_usd"]) == (15, pytest.approx(0.15))
    outputs = [message["output"] for message in scene.server.messages("T-1") if message["type"] == "tool_result"]
    assert outputs == ["Checking\nb is not good\n[check exited with 3]", "Checking\n[check exited with 0]"]
    (item,) = scene.server.get("inbox")["items"]
    assert (item["check"], item["diffstat"], item["cost_usd"]) == ("passed", task["diffstat"], pytest.approx(0.15))
    assert scene.issue("MUL-1")["check"] == "passed" and scene.changed_lines("T-1") == {"b": ["-b", "+good"]}
    assert "An issue" in scene.server.get("tasks/T-1/launch")["prompt"]


def test_after_two_repairs_the_task_fails_and_a_retry_is_checked_again(scene):
    scene.project(check=CHECK)
    scene.create()
    for _ in range(3):
        run = scene.puppets.next()
        scene.sh("echo bad >b")
        run.complete()
    task = scene.server.ended("T-1")
    assert (task["failure_reason"], task["check"], "b is not good" in task["error"]) == ("check_failed", "failed", True)
    assert scene.server.get("inbox")["items"][0]["check"] == "failed"
    scene.project(check="true")
    scene.server.post("tasks/T-1/retry")
    assert scene.play(":")["check"] == "passed"


def test_only_a_completed_run_that_changed_files_is_checked(scene):
    scene.project(check="true")
    assert scene.run(":")["check"] is None
    scene.server.comment("MUL-1")
    assert scene.play("echo x >x")["check"] == "passed"
    scene.server.comment("MUL-1")
    run = scene.puppets.next()
    scene.sh("echo y >x")
    run.fail("Broken.")
    assert (scene.server.ended("T-3")["check"], scene.issue("MUL-1")["check"]) == (None, None)


def test_a_check_holds_the_lock_and_ends_with_a_cancel(scene):
    scene.project(check="sleep 611; true")
    run = scene.puppets.next(scene.create())
    scene.sh("echo x >x")
    run.complete()
    (sleeper,) = working_in(scene.repo, ["sleep", "611"])
    assert scene.is_kept_waiting()
    scene.server.post("tasks/T-1/cancel")
    task = scene.server.ended("T-1")
    assert (task["check"], task["diffstat"]["files"]) == (None, 1)
    assert not sleeper.is_running() or sleeper.status() == "zombie"


def test_a_check_has_a_time_limit_and_bounded_output(scene):
    scene.project({"max_check_repairs": 0}, check="seq 100000; sleep 612; true")
    run = scene.puppets.next(scene.create())
    scene.sh("echo x >x")
    run.complete()
    working_in(scene.repo, ["sleep", "612"])
    scene.server.advance(1800)
    task = scene.server.ended("T-1")
    assert task["failure_reason"] == "check_failed" and task["error"].endswith("100000\n[check took over 30m]")
    assert len(scene.server.messages("T-1")[-1]["output"]) < 17_000


def test_a_tool_that_cannot_resume_is_told_the_whole_issue_again(scene):
    mender = {
        "provider": "command",
        "command": ["sh", "-c", "cat >prompt; ! grep -q 'not good' prompt || echo good >b"],
    }
    scene.server.configure(agents={"a": mender}, projects={"p": {"path": str(scene.repo), "check": CHECK}})
    (task,) = scene.server.settled(scene.create())
    assert task["check"] == "passed" and "An issue" in (scene.repo / "prompt").read_text()


def test_status_and_the_inbox_list_what_finished_since_the_last_look(scene):
    scene.project(check="true")
    run = scene.puppets.next(scene.create(title="Add x"))
    scene.sh("echo x >x")
    run.complete(**usage(25))
    scene.server.ended("T-1")
    (finished,) = scene.server.cli_json("status")["finished"]
    assert (finished["title"], finished["check"], finished["cost_usd"]) == ("Add x", "passed", 0.25)
    assert "T-1  MUL-1  Add x\n    completed, 1 file +1 -0, check passed, $0.25\n" in scene.server.cli("status").stdout
    assert "Finished" not in scene.server.cli("status").stdout
    scene.puppets.next(scene.create()).fail("API Error: 401")
    scene.server.ended("T-2")
    listed = scene.server.cli("inbox", "list").stdout
    assert "1 file +1 -0, check passed, $0.25" in listed and "T-1  MUL-1" not in listed
    assert "provider_auth_or_access, no changes" in listed
    assert scene.server.get("status")["finished_total"] == 0
    assert "1 file +1 -0  passed" in scene.server.cli("issue", "list").stdout


def test_the_project_commands_set_and_clear_these_settings(scene):
    flags = ("--mode", "worktree", "--copy", ".env", "--setup", "make", "--check", "make test")
    created = scene.server.cli_json("project", "create", "p", *flags, cwd=scene.repo)["settings"]
    assert created == {
        "path": str(scene.repo),
        "mode": "worktree",
        "copy": [".env"],
        "setup": "make",
        "check": "make test",
    }
    assert set(scene.server.cli_json("project", "update", "p", "--copy", "", "--setup", "")["settings"]) == {
        "path",
        "mode",
        "check",
    }
    assert "outside the project" in scene.server.cli("project", "update", "p", "--copy", "../x").stderr
