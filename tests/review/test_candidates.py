"""Several agents on one issue: what each is shown, how they are ranked, and what waits for the pick."""

import json

import pytest


@pytest.fixture
def contest(user_repo, server, puppets):
    def start(names, **fields):
        issue = server.create(None, project="p", candidates=names, **fields)
        return issue, *launched(puppets, issue, len(names.split(",")))

    user_repo.project(runtime={"max_check_repairs": 0}, check="! grep -q bad b")
    return start


def launched(puppets, issue, count):
    return sorted((puppets.next(issue) for _ in range(count)), key=lambda run: int(run.task[2:]))


def finish(user_repo, run, line, answer="Done."):
    user_repo.sh(line, run.cwd)
    run.complete(answer, total_cost_usd=0.25, usage={"input_tokens": 9, "output_tokens": 1})
    return user_repo.server.ended(run.task)


def states(server, issue):
    return [each["worktree"]["state"] for each in server.get(f"issues/{issue}/workspaces")]


def test_they_are_ranked_picked_and_kept_until_the_issue_closes(contest, user_repo, server, puppets):
    issue, broken, red, green, other = contest("a,b,a,b")
    later = server.create("a", project="p", mode="worktree", after=issue)
    assert len({run.cwd for run in (broken, red, green, other)}) == 4 and server.status(issue) == "in_progress"
    finish(user_repo, red, "echo bad >b")
    finish(user_repo, green, "echo good >b", "Green.")
    finish(user_repo, other, "echo other >c", "Other.")
    broken.fail("Invalid API key")
    server.ended(broken.task)
    assert (server.status(issue), server.tasks(later)) == ("in_review", [])
    found = server.cli_json("issue", "compare", issue, "--diff")["candidates"]
    assert [each["task"]["id"] for each in found] == [green.task, other.task, red.task, broken.task]
    best = found[0]
    assert (best["summary"], best["usage"]["cost_usd"], best["workspace"]["check"]) == ("Green.", 0.25, "passed")
    assert best["files"] == [{"path": "b", "added": 1, "removed": 1}] and best["seconds"] > 0
    assert found[3]["task"]["worth_retrying"] and "+good" in server.cli("issue", "compare", issue, "--diff").stdout

    for path, body in (("merge", {}), ("rerun", {}), ("pr", {"task": green.task}), ("resolve", {"task": green.task})):
        assert "issue pick" in server.refusal(409, "POST", f"issues/{issue}/{path}", body)
    assert "issue pick" in server.refusal(409, "PUT", f"issues/{issue}", {"assignee": "a"})
    assert "2 times" in server.refusal(400, "POST", f"issues/{issue}/pick", {"candidate": "a"})
    assert green.task in server.refusal(400, "POST", f"issues/{issue}/pick", {"candidate": "T-99"})

    picked = server.cli_json("issue", "pick", issue, green.task)
    assert (picked["assignee"], picked["candidates"], picked["check"]) == ("a", [], "passed")
    assert user_repo.play("grep good b && ! grep other c", later)["status"] == "completed"
    assert "not picked" in server.refusal(409, "POST", f"tasks/{broken.task}/retry", {})
    theirs = next(each for each in server.get(f"issues/{issue}/comments") if each["content"] == "Other.")
    assert server.post(f"issues/{issue}/comments", content="Not so.", parent_id=theirs["id"])["woke"] == ["a"]
    again = puppets.next(issue)
    assert (again.cwd, again.resumed) == (green.cwd, green.session)
    assert "Not so." in again.prompt and "Other." not in again.prompt
    finish(user_repo, again, ":")

    assert states(server, issue) == ["open"] * 4
    merged = user_repo.merge(issue, task=other.task)
    assert merged["assignee"] == "b" and "stay until" not in merged["news"]
    server.until(lambda: states(server, issue) == ["discarded"] * 3 + ["merged"] and not green.cwd.exists())
    assert user_repo.sh("cat b c") == "b\nother"
    assert user_repo.sh(f"git show {best['workspace']['branch']}:b") == "good"


def test_none_is_shown_what_another_said_or_was_told(contest, user_repo, server, puppets):
    issue, first, second = contest("a,a")
    file = server.upload("secret.txt", b"secret", first.token)
    server.call("POST", f"issues/{issue}/comments", {"content": "@b secret", "attachments": [file]}, first.token)
    for run, question in ((first, "A secret?"), (second, "Which?")):
        server.call("POST", f"issues/{issue}/ask", {"question": question}, run.token)
    finish(user_repo, first, "echo 1 >b", "@b my secret")
    reads = ("issues", "issues/search?q=issue", *(f"issues/{issue}{it}" for it in ("", "/comments", "/attachments")))
    seen = json.dumps([server.call("GET", path, token=second.token) for path in reads])
    assert "Which?" in seen and "secret" not in seen
    for method, path, body in (
        ("GET", f"attachments/{file}/content", None),
        ("GET", f"issues/{issue}/compare", None),
        ("POST", f"issues/{issue}/pick", {"candidate": second.task}),
        ("PUT", f"issues/{issue}", {"status": "blocked"}),
        ("POST", "issues", {"title": "A part"}),
    ):
        server.refusal(403, method, path, body, second.token)
    finish(user_repo, second, "echo 2 >b")

    asked = server.get(f"issues/{issue}")["questions"]
    assert [each["task_id"] for each in asked] == [first.task, second.task]
    server.post(f"questions/{asked[0]['id']}/answer", content="A secret answer")
    answered = puppets.next(issue)
    assert answered.cwd == first.cwd and "A secret answer" in answered.prompt
    assert "not been answered" not in answered.prompt and server.get(f"issues/{issue}")["questions"] == asked[1:]
    assert finish(user_repo, answered, "echo 3 >b")["check"] == "passed"
    server.post(f"issues/{issue}/review", summary="A secret review", task=first.task)
    assert user_repo.play(":", issue)["work_dir"] == str(first.cwd)
    assert server.comment(issue, "To both.")["woke"] == ["a", "a"]
    one, two = launched(puppets, issue, 2)
    assert [(run.resumed, "To both." in run.prompt) for run in (one, two)] == [(first.session, 1), (second.session, 1)]
    assert "secret" not in two.prompt


def test_a_pick_stops_the_others_and_only_then_wakes_the_parent(contest, user_repo, server, puppets):
    parent = server.create("a", project="p", start=False)
    issue, quick, flaky = contest("a,b", parent=parent)
    flaky.lose_network()
    retry = puppets.next(issue)
    assert retry.cwd == flaky.cwd
    finish(user_repo, quick, "echo 1 >b")
    server.post(f"tasks/{retry.task}/cancel")
    server.ended(retry.task)
    assert (server.status(issue), server.tasks(parent), server.inbox()) == ("in_review", [], ["review"])
    server.post(f"tasks/{retry.task}/retry")
    slow = puppets.next(issue)
    assert slow.cwd == flaky.cwd and server.get(f"issues/{issue}")["candidates"] == ["a", "b"]
    assert server.post(f"issues/{issue}/pick", candidate="A")["status"] == "in_review"
    assert server.ended(slow.task)["status"] == "cancelled"
    assert "is now in_review" in puppets.next(parent).prompt


def test_they_wait_for_a_predecessor_and_closing_discards_each_as_it_ends(contest, user_repo, server, puppets):
    before = server.create(None)
    issue = server.create(None, project="p", candidates=["a", "b"], after=before)
    later = server.create("a", project="p", mode="worktree", after=issue)
    assert server.tasks(issue) == []
    server.update(before, status="done")
    first, second = launched(puppets, issue, 2)
    finish(user_repo, first, "echo 1 >b")
    server.update(issue, status="done")
    user_repo.play("grep b b", later)
    server.until(lambda: states(server, issue) == ["discarded", "open"])
    finish(user_repo, second, "echo 2 >b")
    server.until(lambda: states(server, issue) == ["discarded"] * 2)


def test_what_cannot_have_candidates_is_refused(contest, server, puppets, tmp_path):
    for fields, words in (
        ({"candidates": "a"}, "from 2 to 8"),
        ({"candidates": "a,nobody"}, "nobody"),
        ({"assignee": "a"}, "not both"),
        ({"project": "p", "mode": "in_place"}, "cannot share"),
        ({"directory": str(tmp_path / "bin")}, "git repository"),
        ({"plan": True}, "--no-plan"),
    ):
        status, answer = server.request("POST", "issues", {"title": "x", "candidates": "a,b", **fields})
        assert status in (400, 404) and words in answer["error"]
    assert "no candidates" in server.refusal(409, "GET", f"issues/{server.create(None)}/compare")
    issue = server.cli_json("issue", "create", "--title", "x", "--no-dir", "--candidates", "a, a")["id"]
    assert len({run.cwd for run in launched(puppets, issue, 2)}) == 2


def test_a_steer_and_a_fallback_stay_with_their_candidate(user_repo, server, puppets):
    agents = {"a": puppets.agent(account="one", fallback=["b"]), "b": puppets.agent(account="two")}
    server.configure(agents=agents)
    issue = server.create(None, directory=user_repo.repo, candidates="a,b")
    limited, other = launched(puppets, issue, 2)
    finish(user_repo, other, "echo 1 >b", "A secret.")
    server.post(f"tasks/{other.task}/steer", content="A secret hint.")
    assert user_repo.play(":", issue)["work_dir"] == str(other.cwd)
    limited.fail("You've hit your usage limit. Try again in 2 hours.")
    stand_in = puppets.next(issue)
    assert (stand_in.agent, stand_in.cwd, stand_in.resumed) == ("b", limited.cwd, None)
    assert "secret" not in stand_in.prompt and other.task not in stand_in.prompt
    finish(user_repo, stand_in, "echo 2 >b", "Stood in.")
    best = server.get(f"issues/{issue}/compare")["candidates"][0]
    assert (best["agent"], best["summary"], best["task"]["agent"]) == ("a", "Stood in.", "b")
    assert server.post(f"issues/{issue}/pick", candidate=stand_in.task)["assignee"] == "a"


def test_a_merge_picks_its_candidate_only_if_it_lands(contest, user_repo, server):
    issue, red, clashing, green, slow = contest("a,b,a,b")
    finish(user_repo, red, "echo bad >b")
    finish(user_repo, clashing, "echo theirs >c")
    finish(user_repo, green, "echo good >b")
    user_repo.sh("echo mine >c; git commit -qam mine")
    path = f"issues/{issue}/merge"
    for body in ({"task": red.task}, {"task": clashing.task}, {"task": green.task, "diff": "0" * 16}):
        server.refusal(409, "POST", path, body)
    server.post(path, task=clashing.task, wait=False)
    server.until(lambda: {entry["state"] for entry in server.get("merge-queue")} == {"refused"})
    assert not any(each["picked"] for each in server.get(f"issues/{issue}/workspaces"))
    assert (user_repo.issue(issue)["assignee"], server.task(slow.task)["completed_at"]) == (None, None)

    (lock := user_repo.repo / ".git/index.lock").touch()  # which keeps the queue waiting
    server.post(path, task=green.task, wait=False)
    assert "queue already" in server.refusal(409, "POST", path, {"task": clashing.task})
    lock.unlink()
    server.until(lambda: server.status(issue) == "done")
    assert [each["picked"] for each in server.get(f"issues/{issue}/workspaces")] == [False, False, True, False]
    assert (user_repo.sh("cat b"), server.ended(slow.task)["status"]) == ("good", "cancelled")
