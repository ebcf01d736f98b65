"""A reviewer is chosen in a form, and its verdict stands beside the check, with its findings in the diff."""

from playwright.sync_api import expect

from tests.review.conftest import git_environment, user_repo  # noqa: F401
from tests.review.test_reviewer import FINDING, judge


def test_a_verdict_and_its_findings_are_shown_until_the_files_change(user_repo, puppets, page):  # noqa: F811
    user_repo.project(mode="worktree", check=["sh", "-c", "exit 0"])
    issue = user_repo.run("echo 1 >x", project="p")["issue_id"]
    page.goto(f"/issues/{issue}")
    page.get_by_role("button", name="Edit", exact=True).click()
    page.locator("dialog[open]").get_by_label("Reviewer").select_option("b")
    page.locator("dialog[open]").get_by_role("button", name="Save").click()
    judge(user_repo.server, puppets.next(), summary="It will do.", comments=[FINDING])
    expect(page.locator(".result .verdict")).to_have_text("Approved")
    for path in ("/", "/issues", "/inbox", f"/review/{issue}"):
        page.goto(path)
        expect(page.locator(".result .verdict")).to_have_text("Approved")
    expect(page.get_by_title("The check", exact=True)).to_have_text("sh -c 'exit 0'")
    expect(page.get_by_role("group", name="The agent's summary")).to_contain_text("Done.")
    expect(page.get_by_role("group", name="The reviewer's verdict")).to_contain_text("It will do.")
    expect(page.locator(".line-comment")).to_contain_text(FINDING["text"])
    user_repo.sh("echo 2 >x", user_repo.worktree(issue))
    page.reload()
    expect(page.locator(".result .verdict")).to_have_text("Verdict outdated")
