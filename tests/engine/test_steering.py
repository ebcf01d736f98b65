"""A message that steers is never lost, and no session gets it as new twice."""

from contextlib import suppress

import pytest

WORDS = "Use the blue paint."
REPEATS = "# Comments that you may have already"


def steer(server, task="T-1", content=WORDS, **more):
    return server.post(f"tasks/{task}/steer", content=content, **more)


def deliveries(server, issue="MUL-1"):
    said = (comment for comment in server.get(f"issues/{issue}/comments") if comment["author_type"] == "person")
    return ["waiting" if comment["waiting"] else comment["delivered_to"] for comment in said]


def take(puppet):
    """Reads a message, and gives Claude Code's receipt."""
    line = puppet.hear()
    puppet.emit(type="command_lifecycle", command_uuid=line["uuid"], state="started")
    return line["message"]["content"][0]["text"]


@pytest.fixture
def run(server, puppets):
    server.create()
    puppet = puppets.next()
    puppet.open_call()
    server.has_read(puppet)
    return puppet


def test_it_waits_for_the_receipt_and_a_follow_up_does_not_repeat_it(server, puppets, run):
    server.comment("MUL-1", "Later, sweep up.")
    assert "on its way to T-1 of a" in server.cli("task", "steer", "T-1", f"/clear {WORDS}").stdout
    assert deliveries(server) == [None, "waiting"]
    assert "waiting to be delivered" in server.cli("issue", "comment", "list", "MUL-1").stdout
    text = take(run)
    assert (WORDS in text, text.startswith("/")) == (True, False)
    run.conclude()
    assert run.hear() is None
    run.exit(0)
    follow_up = puppets.next()
    assert (follow_up.task, "sweep up" in follow_up.prompt, WORDS in follow_up.prompt) == ("T-2", True, False)
    assert deliveries(server) == [None, "T-1"]
    assert f"You: /clear {WORDS}" in server.cli("task", "logs", "T-1").stdout
    follow_up.complete()
    server.settled("MUL-1")
    server.post("issues/MUL-1/rerun")
    assert puppets.next().prompt.count(WORDS) == 1  # a new session has the whole thread


def test_one_that_comes_after_the_result_gets_another_launch_of_the_task(server, puppets, run):
    run.conclude("Red.", usage={"input_tokens": 7, "output_tokens": 3})
    assert run.hear() is None
    assert server.cli_json("issue", "comment", "add", "MUL-1", "--now", WORDS)["waiting"]
    run.exit(0)
    again = puppets.next()
    assert (again.task, again.resumed, again.prompt.count(WORDS)) == ("T-1", run.session, 1)
    assert deliveries(server) == ["waiting"]
    again.complete("Blue.", usage={"input_tokens": 5, "output_tokens": 1})
    (task,) = server.settled("MUL-1")
    assert (task["output"], task["usage"]["input_tokens"], deliveries(server)) == ("Blue.", 12, ["T-1"])
    assert server.get("tasks/T-1/launch")["prompt"] == run.prompt


@pytest.mark.parametrize("taken", [True, False])
def test_after_a_crash_the_retry_gets_it_unless_the_session_has_it(server, puppets, run, taken):
    steer(server)
    if taken:
        take(run)
        server.has_read(run)
    server.crash()
    server.up()
    retry = puppets.next()
    assert (retry.resumed, retry.prompt.count(WORDS)) == (run.session, 0 if taken else 1)
    retry.complete()
    assert (len(server.settled("MUL-1")), deliveries(server)) == (2, ["T-1" if taken else "T-2"])


def test_what_a_session_may_have_had_is_not_given_as_new(server, puppets, run):
    """A steer with no receipt, in the same task and after a crash, and then a comment that woke a run which failed."""
    steer(server, content="Two coats.", stop=True)
    run.hear()
    run.emit(type="command_lifecycle", command_uuid=run.hear()["uuid"], state="cancelled")
    run.complete()
    again = puppets.next()
    assert (again.task, "Two coats." in again.prompt.partition(REPEATS)[2]) == ("T-1", True)
    again.open_call()
    steer(server)
    again.hear()
    server.comment("MUL-1", "Sweep up.")
    server.crash()
    server.up()
    retry = puppets.next()
    repeated, new = retry.prompt.partition(REPEATS)[2].split("# New comments")
    assert (WORDS in repeated, WORDS in new, "Sweep up." in repeated, "Sweep up." in new) == (True, False, False, True)
    retry.lose_network()
    last = puppets.next()
    assert ("Sweep up." in last.prompt.partition(REPEATS)[2], "# New comments" in last.prompt) == (True, False)
    last.complete()
    server.settled("MUL-1")
    server.comment("MUL-1", "Lock the door.")
    assert REPEATS not in puppets.next().prompt


def test_a_failure_queues_one_follow_up_and_a_cancel_none(server, puppets, run):
    steer(server)
    run.exit(3)
    follow_up = puppets.next()
    assert (follow_up.task, WORDS in follow_up.prompt) == ("T-2", True)
    follow_up.exit(3)
    assert (len(server.settled("MUL-1")), deliveries(server)) == (2, ["waiting"])

    assert steer(server, content="Two coats.")["task"]["id"] == "T-3"  # T-1 has ended
    puppets.next().begin()
    assert steer(server, content="And the door.")["task"]["id"] == "T-3"
    server.post("tasks/T-3/cancel")
    assert (len(server.settled("MUL-1")), deliveries(server)) == (3, ["waiting"] * 3)
    server.comment("MUL-1")
    puppets.next().complete()
    server.settled("MUL-1")
    assert deliveries(server) == ["T-4", "T-4", "T-4", None]


@pytest.mark.parametrize("command", ["issue comment add MUL-1 --now", "task steer T-1"])
def test_one_with_a_file_stops_the_tool_so_that_it_can_be_given_that(server, puppets, run, tmp_path, command):
    run.close_call()
    (tmp_path / "colours.txt").write_text("Blue.")
    server.cli_json(*command.split(), "--attachment", tmp_path / "colours.txt")
    again = puppets.next()
    assert (again.task, again.resumed, "colours.txt" in again.prompt) == ("T-1", run.session, True)


def test_it_answers_the_runs_open_question(server, run):
    server.call("POST", "issues/MUL-1/ask", {"question": "Which paint?"}, token=run.token)
    steer(server)
    take(run)
    run.complete()
    server.settled("MUL-1")
    assert (server.get("issues/MUL-1")["questions"], server.status("MUL-1")) == ([], "in_review")


def test_only_a_person_steers_and_now_without_a_run_is_a_comment(server, puppets, run):
    server.refusal(403, "POST", "tasks/T-1/steer", {"content": WORDS}, token=run.token)
    server.refusal(403, "POST", "issues/MUL-1/comments", {"content": WORDS, "now": True}, token=run.token)
    server.refusal(400, "POST", "tasks/T-1/steer", {"content": " "})
    run.complete()
    server.settled("MUL-1")
    assert not server.post("issues/MUL-1/comments", content=WORDS, now=True)["waiting"]
    assert WORDS in puppets.next().prompt
    server.call("DELETE", "issues/MUL-1")
    server.refusal(409, "POST", "tasks/T-1/steer", {"content": WORDS})


def test_codex_is_stopped_between_calls_though_a_server_of_its_own_is_running(server, puppets):
    server.configure(agents={"a": puppets.agent("codex")})
    server.create()
    codex = puppets.next()
    codex.emit(type="thread.started", thread_id="thread")
    serve, build = ({"id": name, "type": "command_execution", "command": name} for name in ("serve", "build"))
    codex.emit(type="item.started", item=serve)
    codex.emit(type="item.completed", item={"id": "said", "type": "agent_message", "text": "It is up."})
    codex.emit(type="item.started", item=build)
    server.has_read(codex)
    steer(server)
    server.has_read(codex)
    with suppress(OSError, ValueError):  # it may be ended before it reports back
        codex.emit(type="item.completed", item=build | {"aggregated_output": "Built 3 files.", "exit_code": 0})
    again = puppets.next()
    assert (again.task, again.resumed, codex.alive) == ("T-1", "thread", False)
    assert (WORDS in again.prompt, "Built 3 files." in again.prompt) == (True, True)
