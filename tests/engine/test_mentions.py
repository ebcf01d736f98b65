"""Whom a comment wakes, squads, and the cap on chains."""

import pytest

from multica_local.model.mentions import mentions

SQUAD = {"core": {"leader": "a", "members": {"b": "Writes tests", "c": "Reviews"}, "instructions": "Ship small."}}


@pytest.fixture
def server(stopped, puppets):
    stopped.configure(agents={name: puppets.agent() for name in "abc"}, squads=SQUAD)
    return stopped.up()


def agents_run(server, issue):
    return "".join(task["agent"] for task in server.settled(issue))


@pytest.mark.parametrize(
    ("text", "anywhere", "starting"),
    [
        ("@Ann, please", ["ann"], ["ann"]),
        ("Thanks @ann. And (@bob-2)!", ["ann", "bob-2"], []),
        ("Done.\r\n**@ann** next\n- @bob-2: review", ["ann", "bob-2"], ["ann", "bob-2"]),
        ("_@ann_ or @x/@bob-2", ["ann", "bob-2"], ["ann"]),
        ("1. First\n\n    @ann go", ["ann"], ["ann"]),
        ("> @ann said so", ["ann"], []),
        ("`x` @ann", ["ann"], []),
        ("`@ann` and ``a ` @ann``", [], []),
        ("```\n@ann\n```\n\n    @ann\n\n~~~\n@ann", [], []),
        ("me@ann.example, first.last+x@ann, @ann@host, https://x.example/@ann, @ann/package", [], []),
        ("@anna @ann.example @nobody", [], []),
    ],
)
def test_a_mention_is_a_known_name_outside_code_and_addresses(text, anywhere, starting):
    assert (mentions(text, ["ann", "bob-2"]), mentions(text, ["ann", "bob-2"], True)) == (anywhere, starting)


def test_a_persons_comment_wakes_mentions_else_whom_it_replies_to_else_the_assignee(server, puppets):
    issue = server.create(start=False)
    question = server.comment(issue, "@b what do you think?")
    run = puppets.next()
    assert (question["woke"], "which is a's" in run.prompt, server.status(issue)) == (["b"], True, "todo")
    run.complete("Fine.")
    server.settled(issue)
    answer = server.get(f"issues/{issue}/comments")[-1]
    assert (answer["parent_id"], server.status(issue)) == (question["id"], "todo")
    server.post("runtime/pause")

    def woke(content, parent=None):
        return server.post(f"issues/{issue}/comments", content=content, parent_id=parent and parent["id"])["woke"]

    assert (woke("Why?", answer), woke("@c @core why?", answer), woke("Also", question)) == (["b"], ["c", "a"], ["a"])
    assert (woke("@nobody `@b`"), woke("/note @b", answer)) == (["a"], [])


def test_an_agents_comment_wakes_only_those_it_mentions_and_never_itself(server, puppets):
    issue = server.create("b", start=False)
    server.comment(issue, "@a go")
    run = puppets.next()
    for content, woke in (("Progress.", []), ("@a and @core", []), ("Over to @c.", ["c"])):
        assert server.call("POST", f"issues/{issue}/comments", {"content": content}, run.token)["woke"] == woke


def test_in_a_final_answer_only_a_mention_that_starts_a_line_counts(server, puppets):
    issue = server.create()
    puppets.next().complete("I asked @b nothing.\n@c please review.")
    puppets.next().complete()
    assert (agents_run(server, issue), server.status(issue)) == ("ac", "in_review")


def test_a_squad_wakes_its_leader_who_is_woken_once_by_each_delegated_task(server, puppets):
    issue = server.create("core")
    leader = puppets.next()
    assert all(words in leader.prompt for words in ("b: Writes tests", "c: Reviews", "Ship small."))
    leader.complete("@b write the tests.")
    member = puppets.next()
    assert ("write the tests" in member.prompt, "Ship small." in member.prompt) == (True, False)
    member.lose_network()
    puppets.next().complete("@a the tests are in.")
    again = puppets.next()
    assert (again.resumed, "the tests are in" in again.prompt) == (leader.session, True)
    assert server.status(issue) == "in_progress"
    again.complete("All done.")
    assert (agents_run(server, issue), server.status(issue), server.inbox()) == ("abba", "in_review", ["review"])


@pytest.mark.parametrize("ending", ["completes", "fails", "is cancelled", "is deleted"])
def test_a_sub_issue_wakes_the_leader_once_however_it_ends(server, puppets, ending):
    issue = server.create("core")
    leader = puppets.next()
    child = server.call("POST", "issues", {"title": "Part", "assignee": "b"}, leader.token)["id"]
    leader.complete()
    member = puppets.next(child)
    match ending:
        case "completes":
            member.complete()
        case "fails":
            member.fail("Invalid API key", api_error_status=401)
        case "is cancelled":
            server.post(f"tasks/{member.task}/cancel")
        case _:
            server.call("DELETE", f"issues/{child}")
    puppets.next(issue).complete()
    assert agents_run(server, issue) == "aa"
    left_open = ending in ("fails", "is cancelled")
    assert (server.status(issue), server.inbox()[-1]) == (
        ("in_progress", "stalled") if left_open else ("in_review", "review")
    )


def test_a_members_run_starts_the_squads_issue_and_does_not_wake_the_leader_unasked(server, puppets):
    issue = server.create("core", start=False)
    server.comment(issue, "@b go")
    run = puppets.next()
    assert server.status(issue) == "in_progress"
    run.complete()
    assert agents_run(server, issue) == "b"


def test_a_parent_is_woken_by_a_block_and_by_its_last_open_sub_issue_only(server):
    server.post("runtime/pause")
    parent = server.create(start=False)
    first, second = (server.create(None, parent=parent) for _ in range(2))
    server.update(first, status="done")
    assert server.tasks(parent) == []
    for status in ("blocked", "cancelled"):
        server.update(second, status=status)
        assert server.statuses(parent)[-1] == "queued"
        server.post(f"tasks/{server.tasks(parent)[-1]['id']}/cancel")


def test_agents_that_mention_each_other_stop_at_the_cap_until_a_person_comments(server):
    agents = {me: {"provider": "command", "command": ["printf", f"@{you} you"]} for me, you in ("ab", "ba")}
    server.configure(agents=agents)
    issue = server.create()
    assert len(server.settled(issue)) == 25
    assert ("chain_limit" in server.inbox(), "25 runs" in server.comments(issue)[-1][1]) == (True, True)
    server.comment(issue, "@a @b go on")
    assert len(server.settled(issue)) == 50


def test_a_run_cannot_start_an_agent_with_more_rights_unless_a_person_paired_them(server, puppets):
    agents = {"a": puppets.agent("codex", permissions="read_only"), "b": puppets.agent(), "c": puppets.agent()}
    server.configure(agents=agents, squads={"pair": {"leader": "a", "members": {"c": ""}}})
    issue = server.create()
    token = puppets.next().token
    assert "more rights" in server.refusal(403, "POST", "issues", {"title": "x", "assignee": "b"}, token)
    assert server.call("POST", f"issues/{issue}/comments", {"content": "@b @c write it"}, token)["woke"] == ["c"]
    assert "cannot start b" in server.comments(issue)[-1][1]


def test_squads_are_checked_and_edited_in_the_file(server):
    assert "no agent 'd'" in server.cli("squad", "create", "two", "--leader", "d").stderr
    assert "Rename one" in server.cli("squad", "create", "B", "--leader", "a").stderr
    assert "named by the squad core" in server.cli("agent", "remove", "c").stderr
    assert server.cli_json("squad", "update", "core", "--drop", "c", "--member", "b=Codes")["members"] == {"b": "Codes"}
    server.cli_json("agent", "remove", "c")
    server.cli_json("squad", "remove", "core")
    assert server.cli_json("squad", "list") == []


def test_a_delegated_sub_issue_that_waited_for_another_wakes_the_leader_too(server, puppets):
    server.create("core")
    leader, after = puppets.next(), []
    for _ in range(3):
        after = [server.call("POST", "issues", {"title": "Part", "assignee": "b", "after": after}, leader.token)["id"]]
    leader.complete()
    order = ""
    for _ in range(7):
        run = puppets.next()
        order += run.agent
        run.complete()
        if server.ended(run.task) and server.status("MUL-1") == "in_review":
            break
    assert (order.count("b"), sum("has ended" in text for _, text in server.comments("MUL-1"))) == (3, 3)


def test_a_parent_whose_sub_issue_is_cancelled_does_not_wait_in_silence(server, puppets):
    parent = server.create()
    first = puppets.next()
    server.create("b", parent=parent)
    first.complete()
    server.post(f"tasks/{puppets.next().task}/cancel")
    assert server.inbox() == ["stalled"]


def test_a_squad_with_open_issues_stays_and_a_missing_agent_is_reported(server):
    mine, lost = server.create("core", start=False), server.create("c", start=False)
    assert mine in server.refusal(409, "DELETE", "squads/core")
    server.update(mine, status="done")
    for entry in ("squads/core", "agents/c"):
        server.call("DELETE", entry)
    server.comment(lost)
    assert server.inbox() == ["stalled"]


def test_a_failure_that_its_agent_has_got_over_leaves_the_inbox(server, puppets):
    issue = server.create(start=False)
    for ending in (lambda run: run.exit(1), lambda run: run.complete()):
        server.comment(issue, "@b look")
        ending(puppets.next())
        server.settled(issue)
    assert server.post("inbox/retry-all")["tasks"] == []
