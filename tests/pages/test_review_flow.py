"""The review flow by keyboard, and the parts of the diff view."""

import re

import pytest
from playwright.sync_api import expect

from multica_local.git import diffs as git_diffs
from multica_local.model.diffs import Line, LineKind
from multica_local.server.pages import diffs
from multica_local.server.pages.changed_words import changed_words
from multica_local.server.pages.highlighting import Highlighter
from tests.pages.browser_helpers import confirm, loaded, press
from tests.pages.test_review import comment_on
from tests.review.conftest import git_environment, user_repo  # noqa: F401

SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="4"><script>localStorage.planted = 1</script></svg>'


@pytest.fixture
def work(user_repo):  # noqa: F811
    user_repo.sh(f"seq -f 'line %g' 100 >a; echo '{SVG.format(3)}' >i.svg; git add -A; git commit -qm more")
    user_repo.project(mode="worktree")
    return user_repo


def file(page, path):
    return page.locator(f'.file[data-path="{path}"]')


def can_decide(page):
    expect(page.locator('[data-key="m"]')).to_be_enabled()


def key(page, name, leads_to):
    can_decide(page) if name == "m" else loaded(page)
    page.keyboard.press(name)
    page.wait_for_url(leads_to)


def test_the_badge_stops_counting_and_the_review_does_not(server, page):
    for _ in range(101):
        server.post("issues", title="Waits", status="in_review")
    page.goto("/review/MUL-101")
    expect(page.locator("#place")).to_contain_text("101 of 101")
    expect(page.locator("#count-review")).to_have_text("99+")


def test_one_key_each_skips_sends_back_and_merges(work, page):
    for name in "xyz":
        work.run(f"echo {name} >{name}", project="p", description=f"Write {name}.")
    expect(page.locator("#count-review")).to_have_text("3")
    page.goto("/review")
    expect(page.locator("#about")).to_contain_text("Write x.")
    key(page, "n", "/review/MUL-2")
    loaded(page)
    page.keyboard.type("bAdd w.")
    key(page, "Control+Enter", "/review/MUL-3")
    key(page, "m", "/review/MUL-1")
    work.play("echo w >w")
    expect(page.locator("#place")).to_contain_text("1 of 2")
    key(page, "m", "/review/MUL-2")
    expect(page.locator(".fold")).to_have_text(["w"])
    key(page, "a", re.compile("since_review=false"))
    expect(page.locator(".fold")).to_have_text(["w", "y"])
    key(page, "m", re.compile(r"/review\?"))
    expect(page.locator("#content")).to_contain_text("Nothing awaits review")
    expect(page.locator("#merges .status")).to_have_text(["Merged"] * 3)
    assert work.sh("cat w x y z").split() == list("wxyz")
    work.run("echo v >v", project="p")
    page.wait_for_url("/review/MUL-4")


def test_a_key_merges_nothing_that_has_not_been_on_the_screen(work, page):
    for name in "xyz":
        work.run(f"echo {name} >{name}", project="p")
    page.clock.install()
    page.goto("/review")
    can_decide(page)
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    held = []
    page.route("**/MUL-2/diff/files?*", lambda route: held.append(route), times=1)
    with page.expect_request("**/MUL-2/diff/files?*"):
        page.keyboard.press("m")
    page.keyboard.press("m")  # before the diff
    held.pop().continue_()
    expect(file(page, "y")).to_be_visible()
    page.keyboard.press("m")  # as it appears
    page.clock.resume()
    can_decide(page)
    page.evaluate(
        "for (const key of 'nm') document.body.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}))"
    )
    page.wait_for_url("/review/MUL-3")

    can_decide(page)
    work.server.comment("MUL-3")
    work.play("echo late >z")
    expect(file(page, "z")).to_contain_text("late")
    can_decide(page)
    page.keyboard.press("m")
    expect(page.locator("#question")).to_have_text("Merge and next? It has changed since you opened it.")
    assert [entry["issue_id"] for entry in work.server.get("merge-queue")] == ["MUL-1"]
    page.keyboard.press("Escape")
    page.keyboard.type("bBegun before that.")
    key(page, "Control+Enter", "/review/MUL-2")
    assert not work.server.get("issues/MUL-3/diff?since_review=true")["since_review"]


def test_the_view_marks_words_opens_context_and_keeps_marks_and_comments(work, page):
    edits = f"sed -i 's/^line 50$/line fifty/; s/^line 90$/  &/' a; echo '{SVG.format(5)}' >i.svg; seq 9 >uv.lock"
    page.goto(f"/issues/{work.run(edits, project='p')['issue_id']}/diff")
    a = file(page, "a")
    expect(a.locator("del, ins")).to_have_text(["50", "fifty", ""])
    expect(file(page, "uv.lock").locator(".lines")).to_be_hidden()
    page.keyboard.press("w")
    expect(a.locator(".added")).to_have_count(1)
    page.keyboard.press("s")
    expect(a.locator(".pair:has(.removed) code")).to_have_text(["line 50", "line fifty"])
    press(a, "Show the 20 lines before")
    a.locator('[data-new="30"] button').click()
    a.locator('[data-new="28"] button').click(modifiers=["Shift"])
    page.keyboard.type("These <b>three</b>.")
    a.locator('[data-new="31"] button').focus()
    expect(a.get_by_role("link", name="Edit")).to_have_attribute("href", f"vscode://file{work.worktree('MUL-1')}/a:31")
    press(a, "Show the rest of the file")
    expect(a.locator("[data-new]").last).to_have_text("100line 100")
    page.keyboard.type("fsvg\n")
    expect(page.locator(".file:visible, .tree button")).to_have_count(2)
    expect(page.locator(".images figcaption").last).to_have_attribute("data-size", "5 × 4")  # noqa: RUF001
    image = page.locator(".images img").last.get_attribute("src")
    with page.expect_response("**/viewed"):
        page.keyboard.press("v")

    press(page, "Merge")
    expect(page.locator("#question")).to_contain_text("You have a comment that is not sent.")
    confirm(page, "Go back")
    press(page, "Send to the agent")
    page.wait_for_url("/issues/MUL-1")
    work.play("sed -i '1i top' a")
    page.goto("/issues/MUL-1/diff")
    expect(a.locator('.pair:has([data-new="31"]) + .line-comment')).to_contain_text("These <b>three</b>.")
    expect(page.locator("#progress")).to_have_text("1 / 3 viewed")
    with page.expect_download():
        page.evaluate("address => location.assign(address)", image)
    assert page.evaluate("localStorage.planted") is None
    press(file(page, "uv.lock"), "Take out")
    confirm(page, "Take it out")
    expect(page.locator(".fold")).to_have_text(["a", "i.svg"])
    press(page, "Merge")
    expect(page.locator("#question")).to_have_text("Merge MUL-1 into main?")


@pytest.mark.parametrize("follow_up", ["sed -i '1i zero' x", "rm x"])
def test_a_comment_keeps_the_keys_when_a_run_ends(work, page, follow_up):
    work.server.comment(work.run("echo one >x", project="p")["issue_id"])
    page.goto("/review/MUL-1")
    comment_on(page, "x", ".added", "Half a ")
    work.play(f"{follow_up}; echo >y")
    expect(file(page, "y")).to_be_visible()
    page.keyboard.type("comment")
    expect(page.locator(".remark:focus")).to_have_value("Half a comment")


def test_questions_mention_a_failed_check_and_an_unmerged_worktree(work, page):
    work.project(mode="worktree", check="false")
    run = work.puppets.next(work.create(project="p"))
    work.sh("echo x >x", run.cwd)
    for _ in range(2):
        run.complete()
        run = work.puppets.next()
    run.complete()
    work.server.ended(run.task)
    for path, button, said in [
        ("/diff", "Merge", "Its check failed."),
        ("", "Rerun", "not merged"),
        ("", "Delete", "not merged"),
    ]:
        page.goto(f"/issues/MUL-1{path}")
        press(page, button)
        expect(page.locator("#question")).to_contain_text(said)


def test_the_last_of_many_files_is_reached_in_the_page(work, page, monkeypatch):
    for module in (git_diffs, diffs):
        monkeypatch.setattr(module, "MOST_FILES", 200)
    work.run("for n in $(seq 1000 1300); do seq $n $((n + 20)) >sub/$n; done", project="p")
    page.goto("/review")
    press(page, "101 more files")
    page.get_by_role("navigation", name="Files").get_by_text("1300").click()
    expect(file(page, "sub/1300").get_by_text("1320")).to_be_in_viewport()
    assert page.locator(".pending").count() > 50


@pytest.mark.parametrize("by", ["keys", "mouse", "finger"])
def test_a_range_of_lines_is_chosen(work, visit, by):
    work.run("seq 5 >x", project="p")
    phone = {"viewport": {"width": 375, "height": 800}, "has_touch": True, "is_mobile": True}
    page = visit(work.server, **(phone if by == "finger" else {}))
    page.goto("/review")
    first, last = (page.locator(f'.added[data-new="{line}"] button') for line in (2, 4))
    if by == "keys":
        first.press("Enter")
        for name in ("Escape", "j", "j", "Shift+Enter"):
            page.keyboard.press(name)
    elif by == "mouse":
        first.drag_to(last)
    else:
        first.tap()
        last.tap()
    page.keyboard.type("Why?")
    expect(page.get_by_role("textbox", name="Comment on x:2-4")).to_have_value("Why?")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", 'ends here.\n"""\nreturn 1'),
        ("a.py", 'def f():\n"""\nWhy.\n"""\nreturn 1'),
        ("a.c", "it's\n*/\nreturn 1;"),
    ],
)
def test_a_hunk_that_starts_inside_a_comment_is_coloured_as_such(path, text):
    lines = [Line(LineKind.CONTEXT, number, number, each) for number, each in enumerate(text.split("\n"), 10)]
    assert list(Highlighter().lines(path, lines))[-1].startswith('<span class="k">return')


@pytest.mark.parametrize(
    ("removed", "added", "marked"),
    [
        (["total = old(a, b)"], ["total = new(a, c)"], [["old", "b"], ["new", "c"]]),
        (["call(first, x)"], ["# Why.", "call(first, y)"], [["x"], [], ["y"]]),
        (["it is one two there"], ["it is 1 2 there"], [["one two"], ["1 2"]]),
        (["return None"], ["import os"], [[], []]),
    ],
)
def test_changed_words(removed, added, marked):
    found = zip(removed + added, changed_words(removed, added), strict=True)
    assert [[text[start:end] for start, end in spans] for text, spans in found] == marked
