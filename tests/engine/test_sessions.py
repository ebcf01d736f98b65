"""Which session a run resumes, and what it is told."""

import shutil

import pytest


@pytest.fixture
def issue(server, puppets):
    """With one completed run, which saw one comment."""
    issue = server.create(description="The goal.", start=False)
    server.comment(issue, "Seen before.")
    puppets.next().complete("My first answer.")
    server.settled(issue)
    return issue


def test_the_session_id_is_saved_as_soon_as_it_is_reported_and_again_if_it_changes(server, puppets):
    server.create()
    run = puppets.next().begin()
    assert server.until(lambda: server.task(run.task)["session_id"]) == run.session
    run.emit(type="system", subtype="init", session_id="another")
    run.complete()
    assert server.ended(run.task)["session_id"] == "another"


def test_a_follow_up_resumes_and_is_sent_only_what_is_new(server, puppets, issue):
    server.comment(issue, "New now.")
    run = puppets.next()
    assert (run.resumed, "New now." in run.prompt) == ("session-of-T-1", True)
    assert not any(old in run.prompt for old in ("The goal.", "Seen before.", "My first answer."))


def test_an_edited_issue_is_sent_again(server, puppets, issue):
    server.update(issue, description="A better goal.")
    server.comment(issue)
    assert "A better goal." in puppets.next().prompt


def test_a_comment_is_unseen_until_a_run_that_was_given_it_completes(server, puppets, issue):
    server.comment(issue, "Must not be lost.")
    server.post(f"tasks/{puppets.next().begin().task}/cancel")
    server.comment(issue, "Again.")
    run = puppets.next()
    assert "Must not be lost." in run.prompt
    run.complete()
    server.comment(issue, "Third.")
    assert "Must not be lost." not in puppets.next().prompt


def test_each_agent_has_its_own_session_and_reads_the_others_answer(server, puppets, issue):
    server.update(issue, assignee="b")
    run = puppets.next()
    assert (run.resumed, "My first answer." in run.prompt) == (None, True)
    run.complete("From b.")
    server.update(issue, assignee="a")
    run = puppets.next()
    assert (run.resumed, "From b." in run.prompt) == ("session-of-T-1", True)


@pytest.mark.parametrize("change", ["provider", "directory", "managed directory gone"])
def test_a_session_is_left_when_its_provider_or_directory_is_not_the_same(server, puppets, issue, repo, change):
    if change == "provider":
        server.configure(agents={"a": puppets.agent("codex")})
    elif change == "directory":
        server.update(issue, directory=str(repo))
    else:
        shutil.rmtree(server.home.work)
    server.comment(issue)
    run = puppets.next()
    assert run.resumed is None
    assert all(text in run.prompt for text in ("The goal.", "Seen before.", "My first answer."))


@pytest.mark.parametrize(
    ("reason", "result"),
    [
        ("agent_error.context_overflow", {"terminal_reason": "prompt_too_long"}),
        ("api_invalid_request", {"api_error_status": 400}),
        ("iteration_limit", {"terminal_reason": "max_turns"}),
    ],
)
def test_a_poisoned_session_is_replaced_by_one_that_is_told_the_story(server, puppets, issue, reason, result):
    server.comment(issue)
    run = puppets.next()
    run.say("I had got as far as the parser.")
    run.fail("No.", **result)
    assert server.ended(run.task)["failure_reason"] == reason
    server.post(f"issues/{issue}/rerun", task_id=run.task)
    retry = puppets.next()
    assert (retry.resumed, retry.cwd) == (None, run.cwd)
    assert all(text in retry.prompt for text in ("The goal.", reason, "as far as the parser", "Seen before."))


def test_a_tool_that_cannot_resume_is_told_everything_each_time(server):
    server.configure(agents={"a": {"provider": "command", "command": ["sh", "-c", "cat > prompt; echo Answer one."]}})
    issue = server.create(description="The goal.")
    server.settled(issue)
    server.comment(issue, "Next.")
    server.settled(issue)
    prompt = (server.home.work / issue / "prompt").read_text()
    assert all(text in prompt for text in ("The goal.", "Answer one.", "Next.", "T-1 completed"))


def test_a_refused_id_gets_one_fresh_launch_and_is_never_offered_again(server, puppets, issue):
    server.comment(issue, "New now.")
    refused = puppets.next()
    refused.do(f"print('No conversation found with session ID: {refused.resumed}', file=sys.stderr)")
    refused.exit(1)
    fresh = puppets.next()
    assert (fresh.task, fresh.resumed) == (refused.task, None)
    assert all(text in fresh.prompt for text in ("The goal.", "Seen before.", "New now."))
    fresh.exit(1)
    assert (server.ended(fresh.task)["attempt"], len(server.tasks(issue))) == (1, 2)
    server.comment(issue)
    assert puppets.next().resumed is None


def test_codex_usage_is_this_runs_share_and_a_swapped_thread_is_a_refusal(server, puppets):
    def finish(run, thread, total):
        run.emit(type="thread.started", thread_id=thread)
        run.emit(type="item.completed", item={"id": "1", "type": "agent_message", "text": "Done."})
        run.emit(type="turn.completed", usage={"input_tokens": total, "cached_input_tokens": 10, "output_tokens": 5})
        run.exit(0)
        return server.ended(run.task)["usage"]["input_tokens"]

    server.configure(agents={"a": puppets.agent("codex")})
    issue = server.create(description="The goal.")
    assert finish(puppets.next(), "one", 110) == 100
    server.comment(issue)
    assert finish(puppets.next(), "one", 140) == 30
    server.comment(issue)
    swapped = puppets.next()
    swapped.do("""import time; print('{"type": "thread.started", "thread_id": "two"}', end='')""")
    with pytest.raises((OSError, ValueError)):
        swapped.do("print(flush=True); import signal; signal.pause()")
    fresh = puppets.next()
    assert (fresh.resumed, "The goal." in fresh.prompt, swapped.alive) == (None, True, False)
    assert finish(fresh, "three", 510) == 500
