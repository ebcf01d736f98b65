"""The report of real runs: as CI reads it, and as a person follows it in the pages."""

from xml.etree import ElementTree

from playwright.sync_api import expect

from tests.evals.runs import SOLVE, Evaluated, shell_agent
from tests.pages.test_every_page import faults


def test_the_exit_code_tells_a_worse_agent_from_missing_results_and_from_an_error(stopped, tmp_path):
    suite = Evaluated(stopped, tmp_path, cases=6)
    agents = {"old": shell_agent(SOLVE), "new": shell_agent("echo Done")}
    suite.configure(agents)
    server = stopped.up()

    def report(*options):
        done = server.cli("eval", "report", suite.path.name, *options, cwd=tmp_path)
        return done.returncode, done.stdout + done.stderr

    assert report("--baseline", "old")[0] == 1
    ran = server.cli("eval", "run", suite.path, "--agent", "old", "--agent", "new", "--yes")
    code, text = report()
    assert code == 0 and ran.stdout.endswith(text) and "old is better than new. Of 6 cases, it won 6" in text
    assert report("--baseline", "old", "--junit", "out/junit.xml")[0] == 4
    [failure] = ElementTree.parse(tmp_path / "out/junit.xml").findall(".//failure")
    assert failure.get("message").startswith("new is worse than old")
    assert report("--baseline", "new")[0] == 0

    def verdict():
        return server.get(f"evals/{server.get('evals')[0]['id']}/report?baseline=new")["baseline"]["verdict"]

    written = suite.path.read_text()
    suite.path.write_text(written.replace("sh -e", "sh -eu"))
    assert verdict() == "incomplete"
    suite.path.write_text(written)
    (suite.repo / "AGENTS.md").write_text("Be brief.\n")
    assert verdict() == "incomplete"
    (suite.repo / "AGENTS.md").unlink()
    assert verdict() == "passed"
    suite.configure(agents | {"new": shell_agent(SOLVE)})
    code, text = report("--baseline", "old")
    assert code == 5 and "The figures of new are outdated" in text


def test_the_page_follows_a_run_stops_it_and_leads_to_each_grade_and_back(stopped, visit, puppets, tmp_path):
    suite = Evaluated(stopped, tmp_path, cases=3)
    suite.path.write_text(suite.path.read_text().replace("[[cases]]", '[[cases]]\nflags = ["<b>odd</b>"]', 1))
    suite.configure({"a": puppets.agent() | {"max_concurrent_tasks": 1}})
    server = stopped.up()
    suite.start("a")
    page = visit(server)
    page.get_by_role("link", name="Evals").click()
    page.get_by_role("link", name="suite", exact=True).click()
    expect(page.locator("#to-go")).to_have_text("3 runs to go")
    expect(page.locator("#grid")).to_contain_text("<b>odd</b>")

    first = puppets.next()
    (first.cwd / "one.txt").write_text("secret-one\n")
    first.complete(usage={"input_tokens": 10, "output_tokens": 5}, total_cost_usd=0.5)
    expect(page.locator("#figures td")).to_contain_text(["a", "100%", "21% to 100%", "1 of 1", "$0.50"])
    expect(page.locator("#plot circle")).to_have_count(1)
    puppets.next()
    for label, state in (("Stop", "Stopping"), ("Stop now", "Stopped")):
        page.locator("#bar").get_by_role("button", name=label, exact=True).click()
        page.get_by_role("dialog").get_by_role("button", name=label).click()
        expect(page.locator("#suite-state")).to_have_text(state)
    expect(page.locator("#notes")).to_contain_text("stopped early")
    assert "stopped early" in server.get(f"evals/{suite.id}/report?baseline=a")["baseline"]["summary"]

    page.get_by_role("link", name=f"{first.task}, Solved").click()
    expect(page.locator("#grade")).to_contain_text("tests exited")
    assert [*faults(page, page.url)] == []
    page.get_by_role("link", name="Changes").click()
    expect(page.locator("#diff")).to_contain_text("secret-one")
    page.locator(".crumbs a").click()
    page.get_by_role("link", name="Flagged").click()
    expect(page.locator("#grid tbody tr")).to_have_count(1)
