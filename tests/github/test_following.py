"""A pull request that is followed, with the real `gh`."""

import time

from tests.github.mock_api import SITE
from tests.review.test_reviewer import judge

ISSUE = "MUL-1"


def opened(work, **project):
    work.project(**project)
    work.in_worktree("seq 3 >x", project="p")
    work.server.post(f"issues/{ISSUE}/pr")


def refresh(work):
    return work.server.post(f"issues/{ISSUE}/github/refresh")


def standing(work):
    return work.server.get(f"issues/{ISSUE}/github")["pull_request"]


def fix(work, line):
    """Plays the follow-up, and gives its prompt."""
    run = work.puppets.next()
    work.sh(line, run.cwd)
    run.complete()
    work.server.ended(run.task)
    return run.prompt


def push_as_another(work, github, line, force=""):
    branch = github.pulls[1]["branch"]
    work.sh(
        f"rm -rf ../other; git clone -qb {branch} '{github.bare()}' ../other; cd ../other; {line}; git push -q {force}"
    )


def told(work, kind="pull_request"):
    return [item["body"] for item in work.server.get("inbox")["items"] if item["kind"] == kind]


def test_checks_and_comments_go_to_the_session_once_and_a_merge_ends_it(work, github):
    server = work.server
    server.advance(3600)
    assert github.requests == []
    opened(work)
    first = github.head()
    github.check(
        "test", "failure", [*map(str, range(500)), "\x1b[31mBoom ```\x1b[0m", "##[error]Exit 1", "Cleaning up"]
    )
    github.check("lint", None)
    github.review("maintainer", "Nearly, @b.", "CHANGES_REQUESTED", [("x", 2, "Why two?")])
    github.review("maintainer", "Lovely.", "APPROVED")
    pending = github.review("ada", "Half a thought.", "PENDING", [("x", 1, "Unfinished.")])
    for login in ("stranger", "triager", "helper[bot]"):
        github.comment("issues/1/comments", login, f"Held words of {login}.")
    server.advance(60)
    server.until(lambda: standing(work)["checks"] == "running")
    assert len(refresh(work)["unsent"]) == 7 and len(server.tasks(ISSUE)) == 1

    github.check("lint", "timed_out")
    github.lists[f"commits/{first}/status"].append({"context": "deploy", "state": "error", "description": "No disk."})
    held = refresh(work)["unsent"]
    prompt = fix(work, "echo 0 >y; cat x >>y; mv y x")
    for part in ("back on issue", "data from GitHub", "499\nBoom ```\n##[error]Exit 1\n````", "Summary of lint"):
        assert part in prompt
    assert "From maintainer, on x:2\n\n+the line\n\nWhy two?" in prompt and "No disk." in prompt
    assert not any(part in prompt for part in ("Held words", "Lovely", "Unfinished", "Cleaning up", "\n300\n", "Z 4"))
    assert [item["author"] for item in held] == ["maintainer", "stranger", "triager", "helper[bot]"]
    assert [(it["line"], it["text"]) for it in work.diff(ISSUE)["x"]["comments"]] == [
        (3, "maintainer on GitHub: Why two?")
    ]

    github.check("test", "failure", ["It was run again."])
    refresh(work)
    before = len(github.requests)
    assert refresh(work)["pull_request"]["unpushed"] and github.head() == first
    assert {status for *_, status in github.requests[before:]} == {304}
    assert [task["agent"] for task in server.tasks(ISSUE)] == ["a", "a"]

    server.cli_json("issue", "github", ISSUE, "--send", held[1]["id"])
    prompt = fix(work, ":")
    assert "of stranger" in prompt and "of triager" not in prompt
    assert "no unsent item" in server.refusal(400, "POST", f"issues/{ISSUE}/github/send", {"items": [held[1]["id"]]})
    pending["state"] = "COMMENTED"
    refresh(work)
    assert "Unfinished." in fix(work, ":")

    server.post(f"issues/{ISSUE}/pr")
    assert github.head() != first and not standing(work)["unpushed"]
    folder = work.worktree(ISSUE)
    github.pulls[1] |= {"state": "closed", "merged": True}
    assert refresh(work)["pull_request"]["next_poll_at"] is None
    work.await_removals()
    assert (server.status(ISSUE), folder.exists(), work.sh("git branch --list 'multica/*'")) == ("done", False, "")
    assert "revert it there" in server.cli("issue", "revert", ISSUE).stderr
    before = len(github.requests)
    server.advance(3600)
    assert len(github.requests) == before and github.writes() == [("POST", "/graphql")]


def test_the_body_states_the_verdict_and_a_fix_that_is_not_approved_is_not_pushed(work, github):
    work.project(auto_push=True, reviewer="b")
    work.in_worktree("seq 3 >x", project="p")
    judge(work.server, work.puppets.next())
    work.server.post(f"issues/{ISSUE}/pr")
    body, before = github.pulls[1]["body"], github.head()
    assert "`b` approved these changes" in body and "Judged." not in body
    github.check("test", "failure", ["Boom"])
    refresh(work)
    fix(work, "echo 4 >>x")
    fix(work, ": the reviewer gives no verdict")
    refresh(work)
    assert "reviewer has not approved" in told(work)[0] and github.head() == before


def test_a_check_that_did_not_finish_is_no_pass_and_starts_no_agent(work, github):
    opened(work)
    github.check("docs", "skipped")
    assert refresh(work)["pull_request"]["checks"] == "passed"
    github.check("tests", "cancelled")
    assert refresh(work)["pull_request"]["checks"] == "incomplete"
    assert len(work.server.get("tasks")["tasks"]) == 1


def test_auto_push_has_two_tries_and_leaves_some_fixes_to_the_person(work, github):
    opened(work, auto_push=True, check="true")
    for number in (1, 2):
        before = github.head()
        github.check("quick", "success")
        assert refresh(work)["pull_request"]["checks"] == "passed"  # before the slow one is listed
        github.check("test", "failure", [f"Failure {number}"])
        refresh(work)
        assert f"Failure {number}" in fix(work, f"echo {number} >>x")
        refresh(work)
        assert github.head() != before
    github.check("test", "failure", ["Failure 3"])
    refresh(work), refresh(work)
    (notice,) = told(work)
    assert "after 2 tries" in notice and len(work.server.tasks(ISSUE)) == 3

    before = github.head()
    work.server.post(f"issues/{ISSUE}/github/send")
    assert "Failure 3" in fix(work, "mkdir -p .github/workflows; echo on: push >.github/workflows/ci.yml")
    refresh(work)
    assert "CI files: .github/workflows/ci.yml" in told(work)[0]
    github.comment("issues/1/comments", "maintainer", "Without that.")
    refresh(work)
    fix(work, "rm -r .github; echo 3 >>x")
    work.server.comment(ISSUE, "And something of my own.")
    fix(work, "echo private >y")
    refresh(work)
    assert github.head() == before
    for number, own_work in enumerate((":", "echo by hand >>y")):  # a fix on top of it would take it along
        work.sh(own_work, work.worktree(ISSUE))
        github.comment("issues/1/comments", "maintainer", "One more thing.")
        refresh(work)
        fix(work, f"echo {number} >>x")
        refresh(work)
        assert github.head() == before
        work.server.post(f"issues/{ISSUE}/pr")
        before = github.head()


def test_commits_of_others_are_taken_in(work, github):
    opened(work)
    server, folder = work.server, work.worktree(ISSUE)
    push_as_another(work, github, "echo 1 >theirs; git add .; git commit -qm One")
    assert not refresh(work)["pull_request"]["unpushed"] and (folder / "theirs").read_text() == "1\n"

    push_as_another(work, github, "echo 2 >theirs; git commit -qam Two")
    work.sh("echo mine >mine", folder)
    assert "issue sync" in work.refused(f"issues/{ISSUE}/pr")
    work.sh("echo new >b; git commit -qam Target; git push -q")
    news = server.post(f"issues/{ISSUE}/sync")["news"]
    assert "pull request were merged" in news and "`main` was merged" in news
    assert work.sh("cat theirs mine b", folder) == "2\nmine\nnew"
    server.post(f"issues/{ISSUE}/pr")

    push_as_another(work, github, "echo 3 >theirs; git commit -qam Three")
    work.sh("echo ours >theirs", folder)
    refresh(work)
    assert "<<<<<<<" in (folder / "theirs").read_text() and "conflicts in these files" in fix(work, "echo 4 >theirs")
    server.post(f"issues/{ISSUE}/pr")

    push_as_another(work, github, "echo 5 >theirs; git commit -qa --amend -m Five", "--force")
    assert "has rewritten" in refresh(work)["pull_request"]["problem"] and (folder / "theirs").read_text() == "4\n"


def test_work_that_was_not_pushed_outlasts_the_merge_and_a_closed_one_can_be_opened_anew(work, github):
    opened(work)
    github.check("test", "failure")
    github.check("lint", None)
    github.comment("issues/1/comments", "maintainer", "No, thanks.")
    refresh(work)
    github.pulls[1]["state"] = "closed"
    assert [item["held_because"] for item in refresh(work)["unsent"]] == ["Its pull request is no longer open."]
    assert "without a merge" in told(work)[0]
    assert "no open pull request" in work.refused(f"issues/{ISSUE}/github/refresh")
    assert work.server.post(f"issues/{ISSUE}/pr")["worktree"]["pull_request"] == f"{SITE}/pull/2"
    work.sh("echo late >late", folder := work.worktree(ISSUE))
    github.pulls[2] |= {"state": "closed", "merged": True}
    refresh(work)
    work.await_removals()
    assert (work.server.status(ISSUE), folder.exists()) == ("done", False) and "never pushed" in told(work)[0]
    assert work.sh(f"git show {github.pulls[2]['branch']}:late") == "late"


def test_trouble_is_shown_once_backs_off_and_loses_nothing(work, github):
    opened(work)
    server, other = work.server, work.in_worktree("echo y >y")
    server.post(f"issues/{other}/pr")
    for number in range(100):
        github.comment("issues/1/comments", "stranger", f"Noise {number}")
    refresh(work)
    github.comment("issues/1/comments", "maintainer", "On the second page.")

    def meets(trouble, code):
        github.trouble, items = trouble, []
        for _ in range(2):
            assert refresh(work)["pull_request"]["problem_code"] == code
            items += [item["id"] for item in server.get("inbox")["items"] if item["kind"] == "github_problem"]
        assert len(items) == 2 and items[0] == items[1]
        assert server.get(f"issues/{other}/github")["pull_request"]["problem_code"] == code

    def is_quiet_for(seconds):
        before = len(github.requests)
        server.advance(seconds)
        return len(github.requests) == before

    meets("offline", "github_offline")
    assert is_quiet_for(180)
    meets((401, {"message": "Bad credentials"}, {}), "github_signed_out")
    spent = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 3600}
    meets((403, {"message": "API rate limit exceeded"}, spent), "github_rate_limited")
    github.trouble = None
    assert is_quiet_for(3400) and standing(work)["problem"]
    server.advance(210)
    assert "On the second page." in work.puppets.next().prompt
    server.until(lambda: not standing(work)["problem"] and not told(work, "github_problem"))


def test_a_gh_with_no_login_counts_as_signed_out(work, github):
    opened(work)
    work.server.down()
    del work.server.environ["GH_TOKEN"], work.server.environ["GH_HOST"]
    work.server.up()
    assert refresh(work)["pull_request"]["problem_code"] == "github_signed_out"


def test_a_crash_repeats_no_pull_request_follow_up_or_push(crashable, github):
    work, server = crashable, crashable.server

    def crash_at(request, path):
        github.on_request = lambda seen: seen == request and server.process.kill()
        server.post_and_maybe_crash(f"issues/{ISSUE}/{path}")
        github.on_request = lambda seen: None
        assert server.wait()[0] == -9
        server.up()

    work.project(auto_push=True)
    work.in_worktree("seq 3 >x", project="p")
    work.sh(f"git -C '{github.bare()}' config core.logAllRefUpdates true")
    crash_at("POST /graphql", "pr")
    server.post(f"issues/{ISSUE}/pr")
    github.check("test", "failure", ["Boom"])
    github.comment("issues/1/comments", "maintainer", "Rename it.")
    crash_at("GET /repos/acme/shop/issues/1/comments", "github/refresh")
    server.post("runtime/pause")
    refresh(work)
    server.crash()
    server.up().post("runtime/resume")
    prompt = fix(work, "echo 4 >>x")
    assert (prompt.count("Boom"), prompt.count("Rename it.")) == (1, 1)

    work.intercept("push", after=f"kill -9 {server.process.pid}")
    server.post_and_maybe_crash(f"issues/{ISSUE}/github/refresh")
    assert server.wait()[0] == -9
    server.up()
    work.intercept("push")
    assert not refresh(work)["pull_request"]["unpushed"] and (work.folder / "armed").exists()
    assert len(work.sh(f"git -C '{github.bare()}' reflog {github.pulls[1]['branch']}").splitlines()) == 2
    assert (len(github.pulls), len(server.tasks(ISSUE))) == (1, 2)


def test_a_dropped_file_is_in_no_commit_that_is_pushed_later(work, github):
    opened(work)
    folder = work.worktree(ISSUE)
    pushed = work.sh("git rev-parse HEAD", folder)
    work.server.comment(ISSUE)
    fix(work, "echo key >.key; echo y >y")
    work.server.post(f"issues/{ISSUE}/drop", paths=[".key", "x"])
    work.server.post(f"issues/{ISSUE}/pr")
    assert work.sh(f"git log --format= --name-status {pushed}..", folder).split() == ["D", "x", "A", "y"]
