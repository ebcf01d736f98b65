"""Pages follow the server without disturbing the person."""

from playwright.sync_api import expect

from multica_local.process.ports import free_port
from tests.pages.browser_helpers import press


def test_an_update_keeps_scroll_focus_and_typing_and_a_reload_keeps_the_draft(server, page):
    issue = server.create(None, description="A line.\n\n" * 80)
    page.goto(f"/issues/{issue}")
    box = page.get_by_role("textbox", name="Comment", exact=True)
    box.press_sequentially("Half a tho")
    box.press("ArrowLeft")
    server.update(issue, title="Renamed", priority="low")
    server.comment(issue, "/note Meanwhile.")
    expect(page.locator(".thread")).to_contain_text("Meanwhile.")
    expect(page.locator("#properties [name=priority]")).to_have_value("low")
    page.keyboard.type("X")
    expect(box).to_have_value("Half a thXo")
    expect(box).to_be_in_viewport()
    page.reload()
    expect(box).to_have_value("Half a thXo")


def test_ten_tabs_all_follow_even_when_the_first_is_closed(server, page):
    tabs = [page.context.new_page() for _ in range(10)]
    for tab in tabs:
        tab.goto("/issues")
    for title in ("First", "Second"):
        server.create(None, title)
        for tab in tabs:
            expect(tab.get_by_role("link", name=title)).to_be_visible()
        page.close()


def test_it_says_when_the_server_is_gone_and_catches_up(process, visit):
    issue = process.up("--port", port := free_port()).create(None)
    page = visit(process, expected=["ERR_"])
    page.goto(f"/issues/{issue}")
    process.crash()
    expect(page.locator("#offline")).to_be_visible()
    page.get_by_role("textbox", name="Comment", exact=True).fill("Typed while it was down.")
    press(page, "Comment")
    expect(page.locator("#comment .error")).to_contain_text("not answering")
    process.up("--port", port).update(issue, title="Renamed")
    expect(page.get_by_role("heading", level=1)).to_have_text("Renamed")
    expect(page.locator("#offline")).to_be_hidden()
    press(page, "Comment")
    expect(page.locator(".thread")).to_contain_text("Typed while it was down.")


def test_a_long_transcript_is_followed_and_can_be_read_from_end_to_end(server, page, puppets):
    server.configure(agents={"a": {"provider": "command", "command": [str(puppets.program)]}})
    run = puppets.next(server.create())
    page.goto(f"/tasks/{run.task}")
    transcript = page.get_by_role("region", name="Transcript")

    def line(number):
        return transcript.get_by_text(f"line {number}", exact=True)

    def shown():
        return transcript.locator("li").evaluate_all("rows => rows.map(row => +row.dataset.seq)")

    run.do("for n in range(1, 5001): print('line', n)")
    expect(line(5000)).to_be_in_viewport()
    press(page, "Start")
    expect(line(1)).to_be_in_viewport()
    run.do("print('line 5001')")
    for number in range(100, 1001, 100):
        line(number).scroll_into_view_if_needed()
    expect(line(1100)).to_be_attached()
    assert shown() == list(range(501, 1101))
    for number in range(401, 0, -100):
        line(number + 100).scroll_into_view_if_needed()
        expect(line(number)).to_be_attached()
        expect(line(number + 100)).to_be_in_viewport()
    press(page, "End")
    expect(line(5001)).to_be_in_viewport()
    run.do("print('line 5002')")
    expect(line(5002)).to_be_in_viewport()


def test_typing_goes_on_while_things_come_and_go_above_it(server, page, puppets):
    issue = server.create(after=(earlier := server.create(None)))
    root = server.comment(issue, "/note Start.")["id"]
    page.goto(f"/issues/{issue}")
    page.get_by_text("Reply", exact=True).click()
    box = page.get_by_role("textbox", name="Send reply")
    box.press_sequentially("Half")
    server.update(earlier, status="done")
    run = puppets.next()
    for number in range(35):
        reply = {"content": f"Reply {number}", "parent_id": root}
        server.call("POST", f"issues/{issue}/comments", reply, token=run.token)
    expect(page.locator(".thread")).to_contain_text("Reply 34")
    page.keyboard.type(" done")
    expect(box).to_have_value("Half done")
    expect(box).to_be_in_viewport()
    expect(page.locator("output", has_text="Wakes a")).to_be_visible()


def test_an_opened_call_is_not_scrolled_away(server, page, puppets):
    run = puppets.next(server.create())
    run.open_call()
    run.close_call(output="line\n" * 300)
    page.goto(f"/tasks/{run.task}")
    page.get_by_text("Bash").click()
    run.say("Going on.")
    expect(page.locator("#newer")).to_be_visible()
    expect(page.get_by_text("Bash")).to_be_in_viewport()
    press(page, "New lines ↓")
    expect(page.get_by_text("Going on.")).to_be_in_viewport()
