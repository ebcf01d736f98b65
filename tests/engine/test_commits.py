"""What is acknowledged is on the disk, and writes that share a commit do not share their faults."""

import errno
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from multica_local.work import claiming, run_records

pytestmark = pytest.mark.skipif(sys.platform == "darwin", reason="macOS flushes with another call.")


def test_a_request_is_answered_after_its_flush_and_the_server_goes_on_meanwhile(server, monkeypatch):
    entered, done = Event(), Event()
    monkeypatch.setattr(os, "fdatasync", lambda _: (entered.set(), done.wait()))
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(server.create, None)
        try:
            assert entered.wait(30)
            assert (server.get("issues")["total"], answer.done()) == (1, False)
        finally:
            done.set()
    assert answer.result() == "MUL-1"


def test_a_request_is_refused_if_its_flush_fails(server, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fdatasync", fail)
    assert "disk is full" in server.refusal(503, "POST", "issues", {"title": "An issue"})


def test_an_outcome_is_flushed_with_no_request_to_share_with(server, puppets, monkeypatch):
    server.create()
    run, flushed = puppets.next(), Event()
    monkeypatch.setattr(os, "fdatasync", lambda _: flushed.set())
    run.complete()
    assert flushed.wait(30)


def test_a_fault_in_the_claim_pass_does_not_refuse_the_request_that_carried_it(server, puppets, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(claiming, "new_mark", lambda: 1 / 0)
        issue = server.create()
        assert server.statuses(issue) == ["queued"]
    assert "A claim failed" in caplog.text
    caplog.clear()
    server.advance(15)
    assert puppets.next().issue == issue


def test_a_fault_in_what_a_run_records_stays_with_that_run(server, puppets):
    issue, ctx = server.create(), server.engine.ctx
    run = puppets.next()
    ctx.outboxes.append(faulty := [lambda: run_records.save_session(ctx, 999, "", None)])
    server.comment(issue, "/note Still heard.")
    run.complete()
    assert (server.ended(run.task)["status"], len(faulty)) == ("completed", 1)


def test_a_refused_request_leaves_what_it_carried_to_the_next_commit(server):
    ctx, written = server.engine.ctx, "SELECT count(*) FROM events WHERE kind = 'carried'"
    server.create(None)  # by now the start's own commits are over
    ctx.outboxes.append([lambda: ctx.db.insert("events", kind="carried", at=0)])
    server.refusal(404, "PUT", "issues/MUL-9", {"title": "None such"})
    counts = [server.portal.call(ctx.db.value, written)]
    for _ in range(2):
        server.create(None)
        counts.append(server.portal.call(ctx.db.value, written))
    assert counts == [0, 1, 1]


def test_a_transcript_that_does_not_fit_the_disk_holds_up_no_smaller_write(server, puppets):
    server.create()
    run, db = puppets.next().begin(), server.engine.ctx.db
    server.has_read(run)
    server.portal.call(db.value, f"PRAGMA max_page_count = {server.portal.call(db.value, 'PRAGMA page_count') + 8}")
    run.say("word " * 12_000)
    while not any(server.engine.ctx.outboxes):
        server.advance(0)
    server.post("runtime/pause")
    server.portal.call(db.value, "PRAGMA max_page_count = 1000000")
    server.until(lambda: server.messages(run.task)[-1]["content"].startswith("word"))


def test_an_edit_of_the_configuration_is_not_repeated_for_a_faulty_claim(server, puppets, monkeypatch, caplog):
    monkeypatch.setattr(claiming, "new_mark", lambda: 1 / 0)
    server.create()
    assert server.post("agents", name="c", **puppets.agent())["name"] == "c"
    server.down()
    caplog.clear()
