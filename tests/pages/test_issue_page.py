"""An issue's forms say all that the CLI can, and its page and the inbox say what is true now."""

import re

from playwright.sync_api import expect

from tests.pages.browser_helpers import confirm, field, press

REFUSED = "API Error: 401 Invalid API key"


def test_a_new_issue_takes_its_place_among_others_and_no_past_time(server, page):
    parent, earlier = server.create(None), server.create(None)
    press(page, "New issue")
    form = page.locator("#new-issue-form")
    expect(form.locator(".effects")).to_have_text("Starts a on MUL-3.")
    for name, value in {"title": "Later", "parent": parent, "after": earlier, "labels": "bug, needs care"}.items():
        field(form, name).fill(value)
    expect(form.locator(".effects")).to_have_text("Starts a on MUL-3 once what comes before is ready.")
    field(form, "start").select_option("No")
    expect(form.locator(".effects")).to_have_text("Starts nobody.")
    field(form, "status").select_option("backlog")
    field(form, "start_at").fill("2020-01-01T10:00")
    press(form, "Create issue")
    expect(field(form, "start_at")).to_have_accessible_description(re.compile("has passed"))
    field(form, "start_at").fill("")
    press(form, "Create issue")
    page.wait_for_url("/issues/MUL-3")
    made = server.get("issues/MUL-3")
    assert [made[key] for key in ("parent", "after", "status")] == [parent, [earlier], "backlog"]
    expect(page.locator("aside .labels a")).to_have_text(["bug", "needs care"])
    press(page, "Edit")
    field(page, "labels").fill("")
    press(page, "Save")
    expect(page.locator("aside .labels")).to_have_count(0)


def test_a_plan_is_imported(server, page):
    page.goto("/issues")
    press(page, "Import")
    form = page.locator("#import-form")
    field(form, "text").fill("- [x] Ticked\n- [ ] One\n- [ ] Two")
    field(form, "labels").fill("plan")
    field(form, "in_order").check()
    press(form, "Import issues")
    expect(page.locator(".rows .labels")).to_have_text(["plan", "plan"])
    expect(page.locator("#toasts")).to_contain_text(re.compile("Imported MUL-1 to MUL-2.*Left out: .*Ticked"))
    assert server.get("issues/MUL-2")["after"] == ["MUL-1"]


def test_a_second_choice_is_saved_after_the_first(server, page):
    page.goto(f"/issues/{(issue := server.create(None))}")
    page.evaluate("""() => {
        const real = fetch, gate = new Promise((open) => (window.openGate = open));
        window.fetch = async (url, options) => {
            const answer = await real(url, options);
            if (url === "/api/issues/update") await gate;
            return answer;
        };
    }""")
    field(page, "priority").select_option("high")
    server.until(lambda: server.get(f"issues/{issue}")["priority"] == "high")
    field(page, "status").select_option("blocked")
    field(page, "priority").select_option("none")
    page.evaluate("openGate()")
    server.until(lambda: server.status(issue) == "blocked")
    assert server.get(f"issues/{issue}")["priority"] == "none"
    expect(field(page, "status")).to_have_value("blocked")


def test_a_status_that_starts_an_agent_is_asked_about_first(server, page, puppets):
    issue = server.create(None)
    successor = server.create("b", after=issue)
    page.goto(f"/issues/{issue}")
    field(page, "status").select_option("done")
    expect(page.locator("#question")).to_contain_text(f"Starts b on {successor}.")
    press(page, "Go back")
    expect(field(page, "status")).to_have_value("todo")
    assert server.get("tasks")["total"] == 0
    field(page, "status").select_option("done")
    confirm(page, "Change it")
    expect(page.locator("#toasts")).to_contain_text(f"Starts b on {successor}.")
    assert puppets.next().issue == successor


def test_a_waiting_issue_is_started_from_its_page(server, page, puppets):
    page.goto(f"/issues/{(issue := server.create(after=server.create(None)))}")
    press(page, "Start it anyway")
    confirm(page, "Start it anyway")
    assert puppets.next().issue == issue


def test_the_line_of_who_wakes_follows_the_issue_and_a_restored_draft(server, page):
    page.goto(f"/issues/{(issue := server.create(start=False))}")
    page.get_by_role("textbox", name="Comment", exact=True).fill("More, please.")
    page.reload()
    expect(page.locator("#comment output")).to_have_text("Wakes a")
    for assignee, line in (("b", "Wakes b"), (None, "Wakes nobody")):
        server.update(issue, assignee=assignee, start=False)
        expect(page.locator("#comment output")).to_have_text(line)


def test_the_last_comment_is_the_newest(server, page, puppets):
    first = puppets.next(issue := server.create())
    server.comment(issue, "Also this.")
    first.complete("First answer.")
    puppets.next().complete("Second answer.")
    page.goto(f"/issues/{issue}")
    expect(page.locator(".comment .markdown")).to_have_text(["First answer.", "Also this.", "Second answer."])


def test_a_retry_that_has_to_wait_says_so_and_the_focus_stays_in_the_inbox(server, page, puppets, repo):
    for _ in range(2):
        puppets.next(issue := server.create(directory=repo)).fail(REFUSED)
        server.settled(issue)
    puppets.next(holder := server.create("b", directory=repo))
    page.goto("/inbox")
    press(page.locator("#content li").first, "Retry")
    expect(page.locator("#toasts")).to_contain_text(re.compile(f"T-4 of a waits. .* is held by {holder}"))
    expect(page.locator("#content li[id^=item]")).to_have_count(1)
    expect(page.locator("#content li[id^=item] [data-item]")).to_be_focused()


def test_retry_is_offered_only_while_the_failure_stands(server, page, puppets):
    retry = page.get_by_role("button", name="Retry", exact=True)
    endings = [
        lambda issue: (server.post(f"issues/{issue}/rerun"), puppets.next().complete()),
        lambda issue: (server.update(issue, assignee="b"), puppets.next().complete()),
        lambda issue: server.update(issue, status="done"),
        lambda issue: server.call("DELETE", f"issues/{issue}"),
    ]
    for end in endings:
        (run := puppets.next(issue := server.create())).fail(REFUSED)
        page.goto(f"/tasks/{run.task}")
        expect(retry).to_be_visible()
        end(issue)
        expect(retry).to_have_count(0)
    page.goto("/inbox")
    expect(page.locator("#content")).to_be_visible()
    expect(page.get_by_role("button", name="Retry")).to_have_count(0)
