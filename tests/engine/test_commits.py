"""What is acknowledged is on the disk, and one write's fault holds up no other."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from multica_local.store import garbage
from multica_local.work import claiming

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


def test_an_outcome_is_flushed_with_no_request_to_share_with(server, puppets, monkeypatch):
    server.create()
    run, flushed = puppets.next(), Event()
    monkeypatch.setattr(os, "fdatasync", lambda _: flushed.set())
    run.complete()
    assert flushed.wait(30)


def test_a_fault_in_the_claim_pass_leaves_the_task_for_the_next_pass(server, puppets, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(claiming, "new_mark", lambda: 1 / 0)
        issue = server.create()
        assert server.statuses(issue) == ["queued"]
    assert "A claim failed" in caplog.text
    caplog.clear()
    server.advance(15)
    assert puppets.next().issue == issue


def test_a_transcript_that_does_not_fit_the_disk_holds_up_no_smaller_write(server, puppets, caplog):
    server.create()
    run, db = puppets.next().begin(), server.engine.ctx.db
    server.has_read(run)
    server.portal.call(garbage.release_pages, db)
    server.portal.call(db.value, f"PRAGMA max_page_count = {server.portal.call(db.value, 'PRAGMA page_count') + 8}")
    run.say("word " * 12_000)
    while "Cannot write the database" not in caplog.text:
        server.advance(0.1)
    server.post("runtime/pause")
    server.portal.call(db.value, "PRAGMA max_page_count = 1000000")
    server.until(lambda: server.messages(run.task)[-1]["content"].startswith("word"))
