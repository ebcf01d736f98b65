"""The event stream: what it tells, and how a client resumes it."""

from itertools import islice

from multica_local.store import events as stored


def until_review(events):
    seen = []
    while not seen or (seen[-1]["type"], seen[-1].get("status")) != ("issue", "in_review"):
        seen.append(next(events))
    return seen


def test_the_stream_tells_a_runs_story_as_it_happens(server, puppets):
    with server.events() as events:
        server.create()
        run = puppets.next()
        run.say("Live.")
        early = []
        while not early or early[-1]["type"] != "messages":
            early.append(next(events))
        assert (early[-1]["task_id"], early[-1]["messages"][0]["content"]) == ("T-1", "Live.")
        run.complete()
        story = early + until_review(events)
    statuses = [event["status"] for event in story if event["type"] == "task"]
    assert statuses == ["queued", "dispatched", "running", "completed"]
    assert [event["id"] for event in story] == list(range(1, len(story) + 1))


def test_a_stream_resumes_from_its_last_event_even_after_a_restart(server, puppets):
    with server.events() as events:
        server.create()
        puppets.next().complete()
        story = until_review(events)
    server.down()
    with server.up().events(headers={"Last-Event-ID": str(story[2]["id"])}) as events:
        assert until_review(events) == story[3:]
    server.refusal(400, "GET", "events", headers={"Last-Event-ID": "latest"})


def test_a_stream_can_follow_one_issue(server):
    with server.events("events?issue=MUL-2") as events:
        for _ in range(3):
            server.comment(server.create(None))
        assert [(event["type"], event["issue_id"]) for event in islice(events, 2)] == [
            ("issue", "MUL-2"),
            ("comment", "MUL-2"),
        ]


def test_a_client_that_is_too_far_behind_is_told_to_start_over(server, monkeypatch):
    monkeypatch.setattr(stored, "KEPT", 2)
    for _ in range(5):
        server.create(None)
    server.advance(15)
    for position in ("1", "999"):
        with server.events(headers={"Last-Event-ID": position}) as events:
            assert next(events) == {"id": 5, "type": "reset"}


def test_a_stop_delivers_the_last_events_and_ends_the_stream(server, puppets):
    server.create()
    puppets.next()
    with server.events() as events:
        server.down()
        assert [event["status"] for event in events if event["type"] == "task"] == ["failed", "queued"]
