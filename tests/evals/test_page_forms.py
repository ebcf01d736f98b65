"""A person mines a suite and runs it, all in the pages."""

from playwright.sync_api import expect

from tests.evals.runs import SOLVE, TEST, Evaluated, shell_agent


def test_a_suite_is_mined_stopped_run_and_run_again(stopped, visit, tmp_path):
    suite = Evaluated(stopped, tmp_path, cases=0)
    suite.path.unlink()
    suite.commit("Wait", {"slow.txt": "", "tests/test_slow.sh": "sleep 613\n"})
    (suite.repo / "tests/test_slow.sh").unlink()
    for word in ("one", "two"):
        suite.add(word)
    suite.commit("Add <b>nothing</b>", {"three.txt": "", "tests/test_three.sh": "echo broken; false\n"})
    suite.configure({"good": shell_agent(SOLVE), "idle": shell_agent("echo Done")})
    page = visit(stopped.up(), expected=["400"])

    def press(name, role="button"):
        page.get_by_role(role, name=name, exact=True).click()

    press("Evals", "link")
    press("Mine a suite", "link")
    page.get_by_label("Suite file").fill(str(suite.path))
    press("Mine")
    expect(page.get_by_label("Test command")).to_have_attribute("aria-invalid", "true")
    expect(page.locator("#mine")).to_contain_text("Give it a test command, such as")
    page.get_by_label("Test command").fill(TEST)
    press("Mine")
    status = page.locator("#mining [role=status]")
    expect(status).to_have_text("Tested 3 of 4 commits.")
    press("Stop")
    expect(status).to_have_text("The suite has 2 cases, 2 new. 1 commit left to test.")
    expect(page.locator("#mined details", has_text="Kept. (2)")).to_contain_text("Add two")
    page.get_by_text("Dropped. Its tests fail after the change. (1)").click()
    expect(page.locator("#mined li", has_text="Add <b>nothing</b>")).to_contain_text("broken")
    expect(page.locator("#mined")).to_contain_text("No commit comes before it.")

    press("Run it", "link")
    expect(page.get_by_label("Suite file")).to_have_value(str(suite.path))
    page.locator("#bar").get_by_role("link", name="Evals").click()
    expect(page.locator("#suite-1")).to_contain_text("Not run yet")
    assert "has not been run" in stopped.refusal(404, "GET", "evals/1/report")
    press(suite.path.stem, "link")
    page.get_by_label("Most dollars").fill("5")
    press("Run…")
    expect(page.locator("#question")).to_contain_text("it makes 2 runs. good: 2 runs, cost unknown")
    press("Go back")
    assert [each["state"] for each in stopped.get("evals")] == ["mined"]
    press("Run…")
    press("Start")
    press("Run again", "link")
    expect(page.get_by_label("Most dollars")).to_have_value("5.0")
    (tmp_path / "link.toml").symlink_to(suite.path)
    page.goto(f"{page.url.partition('?')[0]}?path={tmp_path}/link.toml")
    expect(page.get_by_label("Most dollars")).to_have_value("5.0")
    page.get_by_role("checkbox", name="idle").check()
    press("Run…")
    expect(page.locator("#question")).to_contain_text("it makes 2 runs, and reuses 2 results. idle: 2 runs")
    press("Start")
    expect(page.locator("#figures tbody tr")).to_contain_text(["2 of 2", "0 of 2"])
    page.locator("#grid a").first.click()
    expect(page.locator("#grade")).to_be_visible()
    expect(page.locator(".side [aria-current]")).to_have_text("Evals")
