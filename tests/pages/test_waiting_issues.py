"""Where the pages show an issue that waits for a predecessor, or for its parent's start time."""

from playwright.sync_api import expect

from multica_local.server.pages.queue import ROWS
from tests.pages.test_every_page import faults


def test_waiting_issues_follow_the_tasks_through_the_pages_of_the_queue(server, page):
    server.post("runtime/pause")
    queued = [server.create() for _ in range(2)]
    pending = [server.create(after=queued) for _ in range(ROWS + 1)]
    expect(page.locator("#waiting span")).to_have_text(str(ROWS + 3))
    expect(page.locator('[aria-labelledby="waiting"] .line .id')).to_have_text(queued + pending[:2])
    expect(page.get_by_role("link", name="Queue")).to_contain_text(str(ROWS + 3))
    page.goto("/queue")
    shown = page.locator("#waiters .line .id")
    expect(shown).to_have_text(queued + pending[:-3])
    page.get_by_role("link", name="Next").click()
    expect(shown).to_have_text(pending[-3:])
    expect(page.locator("#waiters .why").last).to_have_text("It starts once MUL-1, MUL-2 are in review or done.")
    assert [fault for path in ("/", f"/queue?offset={ROWS}") for fault in faults(page, path)] == []


def test_a_sub_issue_shows_the_start_time_of_its_parent(server, page):
    parent = server.create(start_at="2099-03-04T12:00:00Z")
    child = server.create(parent=parent)
    page.goto(f"/issues/{child}")
    fact = page.locator(".facts div", has_text="Starts with its parent")
    expect(fact).to_contain_text("2099")
    assert "with its parent" in server.cli("issue", "get", child).stdout
    server.update(child, start_at="2098-03-04T12:00:00Z")
    expect(fact).to_have_count(0)
