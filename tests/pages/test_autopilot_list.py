"""The page that lists autopilots."""

from playwright.sync_api import expect


def test_a_row_has_the_last_outcome_the_next_time_and_the_triggers(server, visit, puppets, repo):
    server.call("POST", "projects", {"name": "p", "path": str(repo)})
    server.post("autopilots", name="plain", assignee="a", prompt="Go.")
    triggers = {"cron": "0 3 29 2 *", "timezone": "UTC", "watch": ["*.md", "*.txt"], "webhook": True}
    server.post("autopilots", name="busy", assignee="a", prompt="Go.", project="p", **triggers)
    page = visit(server)
    page.goto("/autopilots")
    plain, busy = page.locator("#autopilot-plain"), page.locator("#autopilot-busy")
    expect(plain.locator(".why")).to_have_text("By hand only")
    schedule = server.get("autopilots/busy")["schedule"]
    expect(busy.locator(".why")).to_have_text(f"{schedule} · On a change to *.md, *.txt · By webhook")
    expect(busy).to_contain_text("Next: Feb 2")

    server.post("autopilots/busy/pause")
    server.post("autopilots/plain/trigger")
    puppets.next().complete()
    expect(plain.get_by_role("img", name="Completed")).to_be_visible()
    expect(busy.get_by_role("img", name="Not run")).to_be_visible()
    expect(busy).to_contain_text("Paused")
