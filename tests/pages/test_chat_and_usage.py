"""The pages of a chat and of the usage report."""

import pytest
from playwright.sync_api import expect

from multica_local.server.pages.filters import compact
from multica_local.server.pages.markdown import markdown
from tests.pages.browser_helpers import confirm, press


def test_a_chat_keeps_what_was_typed_and_what_a_stopped_or_failed_turn_had_said(server, page, puppets):
    page.goto(f"/chats/{server.post('chats', agent='a')['id']}")
    box, said = page.get_by_role("textbox", name="Send"), page.locator(".comment > :last-child")

    def turn(message, text):
        box.fill(message)
        box.press("Enter")
        puppet = puppets.next()
        puppet.say(text)
        expect(page.get_by_role("region", name="Transcript")).to_contain_text(text)
        return puppet

    typed = "# Is __init__.py 2*3*4 <b>lines</b>?"
    turn(typed, "It has")
    press(page, "Stop")
    confirm(page, "Stop")
    expect(page.locator("#unanswered-T-1")).to_contain_text("Stopped")
    turn("Go on.", "Six lines, and").fail("API Error: 401 Invalid API key", api_error_status=401)
    expect(page.locator("#unanswered-T-2").get_by_role("button", name="Retry")).to_be_visible()
    turn("Once more.", "Counting.").complete("Seven.")
    expect(said).to_contain_text(
        [typed, "It has", "Go on.", "Six lines, and", "T-2 of a failed", "Once more.", "Seven."]
    )
    expect(page.get_by_role("button", name="Retry")).to_have_count(0)


@pytest.mark.parametrize("text", ["__init__.py and __main__", "**/*.py or **/*.js", "a/**/b and c/**/d", "[__x__]"])
def test_names_and_globs_are_not_emphasis(text):
    assert markdown(f"{text} **bold** _slanted_") == f"<p>{text} <strong>bold</strong> <em>slanted</em></p>\n"


def test_usage_counts_each_task_and_says_what_a_cost_leaves_out(server, visit, puppets):
    server.configure(agents={"a": puppets.agent(), "gone": puppets.agent(executable="/no/such/tool")})
    server.settled(server.create("gone"))
    issue = server.create()
    puppets.next(issue).complete(total_cost_usd=0.5, usage={"input_tokens": 999_960})
    server.settled(issue)
    server.comment(issue)
    puppets.next(issue).complete()
    server.settled(issue)
    page = visit(server)
    page.goto("/usage")

    def rows(by):
        found = page.get_by_role("region", name=f"By {by}").locator("tbody tr").all()
        return [[cells[at] for at in (0, 1, 2, 4, 7)] for cells in (r.locator("td").all_inner_texts() for r in found)]

    assert rows("agent") == [["a", "2", "0", "1M", "$0.50 + unknown"], ["gone", "1", "1", "0", "$0.00"]]
    assert rows("day") == [[server.get("usage")["until"], "3", "1", "1M", "$0.50 + unknown"]]
    expect(page.locator("#left-out")).to_have_text(
        "1 task did not get as far as starting a tool. The cost leaves out 1 run whose tool has reported none."
    )
    page.goto("/inbox")
    expect(page.locator("#content")).to_contain_text("$0.50 + unknown")


def test_a_count_is_rounded_before_its_unit_is_chosen():
    shown = {0: "0", 999: "999", 1000: "1k", 999_940: "999.9k", 999_960: "1M", 999_960_000: "1B", 2e12: "2,000B"}
    assert {number: compact(number) for number in shown} == shown
