"""A reviewer reads finished work, its verdict belongs to a tree, and only plain approved work merges by itself."""

import pytest

from multica_local.model.guarded_files import is_guarded
from tests.review.test_merge_queue import outcomes

FINDING = {"path": "x", "line": 1, "text": "Why @b?"}
AUTO = {"auto_merge": True}


def project(user_repo, **settings):
    user_repo.project(**{"mode": "worktree", "check": "! grep -s broken x", "reviewer": "b"} | settings)
    return user_repo.server


def to_review(user_repo, line="echo 1 >x", **fields):
    """Gives a new issue, and its reviewer's run."""
    issue = user_repo.run(line, project="p", **fields)["issue_id"]
    return issue, user_repo.puppets.next(issue)


def submit(server, run, verdict="approve", **body):
    server.call("POST", f"issues/{run.issue}/verdict", {"verdict": verdict, **body}, run.token)


def judge(server, run, verdict="approve", **body):
    submit(server, run, verdict, **body)
    run.complete("Judged.")
    server.ended(run.task)


def standing(server, issue):
    found = server.get(f"issues/{issue}")
    return found["status"], found["verdict"] and found["verdict"]["result"]


def notice(server, issue):
    (item,) = (item for item in server.get("inbox")["items"] if item["issue_id"] == issue)
    return item["body"]


def test_findings_go_to_the_authors_session_twice_even_if_its_own_agent_reviews(user_repo, puppets):
    server = project(user_repo, reviewer="a")
    issue, review = to_review(user_repo)
    later = server.create("b", after=[issue])
    for number in (2, 3):
        assert (review.resumed, review.agent, server.status(issue), server.inbox()) == (None, "a", "in_progress", [])
        assert f"1 +{number - 1}\n" in review.prompt
        judge(server, review, "request_changes", comments=[FINDING])
        author = puppets.next()
        assert (author.resumed, "`x:1`\n\nWhy @b?" in author.prompt) == ("session-of-T-1", True)
        user_repo.sh(f"echo {number} >x", author.cwd)
        author.complete("Mended.")
        review = puppets.next()
    assert server.tasks(later) == []
    judge(server, review, "request_changes", comments=[FINDING])
    assert standing(server, issue) == ("in_review", "changes_requested")
    assert notice(server, issue).endswith("with 1 open finding.\n\nMended.")
    assert [each["outdated"] for each in user_repo.diff(issue)["x"]["comments"]] == [True, True, False]
    assert (len(server.tasks(issue)), puppets.next().issue) == (6, later)


def test_a_review_waits_for_its_reviewer_and_not_for_a_fallback(user_repo, puppets):
    server = user_repo.server
    agents = {"a": puppets.agent(account="one"), "b": puppets.agent(account="two", fallback=["a"])}
    server.configure(agents=agents, projects={"p": {"path": str(user_repo.repo), "mode": "worktree", "reviewer": "b"}})
    issue, review = to_review(user_repo)
    review.fail("You've hit your usage limit. Try again in 2 hours.")
    server.ended(review.task)
    assert puppets.next(server.create("b")).agent == "a"  # its other work does go to the fallback
    assert "hit a usage limit" in server.tasks(issue)[-1]["waiting_reason"]
    server.cli_json("runtime", "lift")
    assert puppets.next(issue).agent == "b"


def test_only_the_reviewers_run_gives_a_verdict_and_it_does_nothing_else(user_repo, puppets):
    server = project(user_repo)
    issue, other = user_repo.create(project="p"), server.create(None)
    author, path, approval = puppets.next(), f"issues/{issue}/verdict", {"verdict": "approve"}
    server.refusal(403, "POST", path, approval, author.token)
    server.refusal(403, "POST", "issues", {"title": "Part", "reviewer": "a"}, author.token)
    assert server.call("PUT", f"issues/{issue}", {"status": "in_review"}, author.token)["status"] == "in_progress"
    user_repo.sh("echo broken >x", author.cwd)
    author.complete()
    assert puppets.next().agent == "a"  # the check comes first
    server.post(f"tasks/{author.task}/cancel")
    server.comment(issue)
    user_repo.play("echo 1 >x")
    review = puppets.next()
    server.refusal(403, "POST", path, approval)
    server.refusal(400, "POST", path, {"verdict": "request_changes"}, review.token)
    for method, address, body in (
        ("POST", f"issues/{other}/verdict", approval),
        ("POST", f"issues/{issue}/ask", {"question": "Well?"}),
        ("POST", "issues", {"title": "Part"}),
        ("PUT", f"issues/{issue}", {"status": "blocked"}),
    ):
        server.refusal(403, method, address, body, review.token)
    assert server.call("POST", f"issues/{issue}/comments", {"content": "@a more"}, review.token)["woke"] == []
    signed_in = {key: review.env[key] for key in ("MULTICA_SERVER_URL", "MULTICA_TOKEN", "MULTICA_TASK_ID")}
    assert server.cli("issue", "review", issue, "--approve", env=signed_in | {"MULTICA_LOCAL_HOME": ""}).returncode == 0
    assert standing(server, issue) == ("in_progress", None)
    review.complete("")
    server.ended(review.task)
    assert standing(server, issue) == ("in_review", "approved")
    assert "approved" in server.cli("issue", "list").stdout


@pytest.mark.parametrize("ending", ["silent", "fails", "cancelled"])
def test_a_review_that_does_not_complete_with_a_verdict_has_not_approved(user_repo, puppets, ending):
    server = project(user_repo, **AUTO)
    issue, review = to_review(user_repo)
    if ending != "silent":
        submit(server, review)
    {
        "silent": lambda: review.complete("Looks good. Approved!"),
        "fails": lambda: review.fail("It broke."),
        "cancelled": lambda: server.post(f"tasks/{review.task}/cancel"),
    }[ending]()
    server.ended(review.task)
    assert (standing(server, issue), server.get("merge-queue")) == (("in_review", "no_verdict"), [])
    assert "not approved" in notice(server, issue)
    if ending == "fails":
        server.post(f"tasks/{review.task}/retry")
        judge(server, puppets.next())
        assert (outcomes(user_repo), server.inbox()) == ({issue: ("merged", None)}, [])


def test_a_crash_drops_the_verdict_and_the_review_begins_again(crashable, puppets):
    server = project(crashable, runtime={"retry_delay": 0}, **AUTO).up()
    issue, review = to_review(crashable)
    submit(server, review.begin())
    server.crash()
    server.up()
    again = puppets.next()
    assert (again.resumed, server.task(again.task)["reviews"]) == (None, True)
    assert standing(server, issue) == ("in_progress", None)
    judge(server, again)
    outcomes(crashable)
    assert (standing(server, issue), crashable.sh("cat x")) == (("done", "approved"), "1")


@pytest.mark.parametrize("settings", [AUTO, {"check": ""}, {"check": "", "mode": "in_place"}], ids=repr)
def test_an_edit_by_hand_outdates_the_verdict_until_it_is_taken_back(user_repo, settings):
    user_repo.project(
        **{k: v for k, v in ({"mode": "worktree", "check": "true"} | settings).items() if v}, reviewer="b"
    )
    server = user_repo.server
    issue, review = to_review(user_repo)
    user_repo.sh("echo mine >x", review.cwd)
    judge(server, review)
    assert (standing(server, issue), server.get("merge-queue")) == (("in_review", "outdated"), [])
    assert server.task(review.task)["diffstat"] is None
    user_repo.sh("echo 1 >x", review.cwd)
    assert standing(server, issue) == ("in_review", "approved")


def test_a_comment_during_a_review_is_for_the_author_and_holds_the_merge_back(user_repo, puppets):
    server = project(user_repo, **AUTO)
    issue, review = to_review(user_repo)
    assert server.post(f"issues/{issue}/comments", content="Do not merge yet.", now=True)["woke"] == ["a"]
    judge(server, review)
    user_repo.play(":")
    assert (standing(server, issue), server.get("merge-queue")) == (("in_review", "approved"), [])
    verdict = server.get(f"issues/{issue}")["verdict"]
    assert server.post(f"issues/{issue}/comments", content="Now 2.", parent_id=verdict["comment_id"])["woke"] == ["a"]
    user_repo.play("echo 2 >x")
    assert standing(server, issue) == ("in_progress", "outdated")
    judge(server, puppets.next())
    assert outcomes(user_repo) == {issue: ("merged", None)}


def test_a_waiting_review_follows_its_issue(user_repo, puppets):
    server = project(user_repo, reviewer="a")
    issue = user_repo.create(project="p")

    def finish_while_paused(line):
        run = puppets.next()
        server.post("runtime/pause")
        user_repo.sh(line, run.cwd)
        run.complete()
        server.ended(run.task)

    finish_while_paused("echo 1 >x")
    server.comment(issue)
    assert server.statuses(issue) == ["completed", "cancelled", "queued"]
    server.post("runtime/resume")
    finish_while_paused("echo 2 >x")
    server.update(issue, reviewer="B")
    assert [(task["agent"], task["reviews"]) for task in server.tasks(issue)[3:]] == [("b", True)]
    server.update(issue, status="cancelled")
    assert (server.statuses(issue)[3:], standing(server, issue)) == (["cancelled"], ("cancelled", None))


def test_naming_a_reviewer_for_finished_work_starts_it_even_outside_git(user_repo, puppets):
    server = project(user_repo)
    issue = server.create()
    user_repo.play("echo 1 >x")
    server.update(issue, reviewer="b")
    judge(server, puppets.next())
    assert (standing(server, issue), "b approved it" in notice(server, issue)) == (("in_review", "approved"), True)
    assert "no agent" in server.refusal(400, "PUT", f"issues/{issue}", {"reviewer": "nobody"})


def test_approved_work_waits_for_the_person_all_the_same(user_repo, puppets):
    server = project(user_repo, **AUTO)
    pilot = {"name": "auto", "assignee": "a", "project": "p", "prompt": "Look.", "webhook": True}
    hook = server.post("autopilots", **pilot)["webhook_url"].removeprefix(server.url)
    user_repo.sh("git config core.hooksPath sub")
    for start, line, why in (
        (lambda: user_repo.create(project="p"), "echo {} >.mcp.json; echo 1 >sub/pre-push", ".mcp.json, sub/pre-push"),
        (
            lambda: user_repo.create(project="p", after=["MUL-1"]),
            "git rm -q .mcp.json sub/pre-push; echo 2 >x",
            "MUL-1",
        ),
        (lambda: server.post("issues/import", text="- [ ] One", assignee="a", project="p"), "echo 3 >x", "an import"),
        (lambda: server.call("POST", hook, {}), "echo 4 >x", "a webhook"),
    ):
        start()
        issue = user_repo.play(line)["issue_id"]
        judge(server, puppets.next())
        assert (standing(server, issue), why in notice(server, issue)) == (("in_review", "approved"), True)
    assert server.get("merge-queue") == []


@pytest.mark.parametrize("way", ["sub-issue", "comment", "git merge"])
def test_outside_or_unapproved_work_waits_whichever_way_it_comes_in(user_repo, puppets, way):
    server = project(user_repo, **AUTO)
    issue = user_repo.create(project="p", start=False)
    server.post("issues/import", text="- [ ] One", assignee="b", project="p")
    outside = puppets.next()
    if way == "comment":
        server.call("POST", f"issues/{issue}/comments", {"content": "Do this."}, outside.token)
    user_repo.sh("echo 1 >y", outside.cwd)
    outside.complete()
    judge(server, puppets.next())
    if way == "sub-issue":
        server.update(outside.issue, parent=issue)
    server.update(issue, start=True)
    branch = user_repo.issue(outside.issue)["branch"]
    user_repo.play("echo 1 >x" + (f"; git merge -q {branch}" if way != "comment" else ""), issue)
    judge(server, puppets.next())
    why = "the commits of MUL-2" if way == "git merge" else "MUL-2 has a part in it, and began with an import"
    assert (why in notice(server, issue), server.get("merge-queue")) == (True, [])


def test_a_parent_is_merged_with_the_work_of_its_sub_issues(user_repo, puppets):
    server = project(user_repo, **AUTO)
    issue = user_repo.create(project="p")
    run = puppets.next()
    part = server.call("POST", "issues", {"title": "Part", "assignee": "a"}, run.token)["id"]
    run.complete()
    server.ended(run.task)
    user_repo.play("echo 1 >y", part)
    judge(server, puppets.next(part))
    user_repo.play(f"git merge -q {user_repo.issue(part)['branch']}", issue)
    judge(server, puppets.next(issue))
    assert (outcomes(user_repo), user_repo.sh("cat y")) == ({issue: ("merged", None)}, "1")


@pytest.mark.parametrize("is_taken_out", [False, True])
def test_a_successor_lands_only_behind_its_predecessor(user_repo, puppets, is_taken_out):
    server = project(user_repo, check="while test -e moved -a -e $HOME/hold; do sleep 0.1; done", **AUTO)
    first, review = to_review(user_repo)
    user_repo.sh("touch moved $HOME/hold; git add moved; git commit -qm Moved")  # so only the queue's check waits
    judge(server, review)
    second, review = to_review(user_repo, "echo 2 >y", after=[first])
    judge(server, review)
    assert len(server.get("merge-queue")) == 2
    if is_taken_out:
        server.update(first, status="backlog")
    user_repo.sh("rm $HOME/hold")
    assert outcomes(user_repo)[second][0] == ("refused" if is_taken_out else "merged")
    assert (user_repo.repo / "x").exists() is not is_taken_out
    if is_taken_out:
        assert f"the commits of {first}" in notice(server, second)
        assert user_repo.merge(second)["status"] == "done"


def test_a_reviewer_that_was_replaced_while_it_ran_gives_no_verdict(user_repo, puppets):
    server = project(user_repo)
    issue, review = to_review(user_repo)
    server.update(issue, reviewer="a")
    judge(server, review)
    assert (standing(server, issue), puppets.next().agent) == (("in_progress", None), "a")


@pytest.mark.parametrize("remark", [None, "/note Not yet."])
def test_a_pick_merges_a_candidate_that_was_approved_before(user_repo, puppets, remark):
    server = project(user_repo, **AUTO)
    issue = user_repo.create(project="p", assignee=None, candidates=["a", "b"])
    quick, _ = sorted((puppets.next(), puppets.next()), key=lambda run: run.task)
    user_repo.sh("echo 1 >x", quick.cwd)
    quick.complete()
    judge(server, puppets.next())
    if remark:
        server.comment(issue, remark)
    assert ("merge queue" in server.cli("issue", "pick", issue, "a").stdout) is not bool(remark)
    assert outcomes(user_repo) == ({} if remark else {issue: ("merged", None)})
    assert "you have commented" in notice(server, issue) if remark else server.inbox() == []


def test_work_that_the_queue_keeps_sending_back_comes_to_the_person(user_repo, puppets):
    server = project(user_repo, check="! test -e x -a -e y", **AUTO)
    issue, review = to_review(user_repo)
    for number in range(3):
        user_repo.sh(f"echo {number} >y; git add y; git commit -qm y")
        judge(server, review)
        user_repo.play(f"rm -f y; echo {number}{number} >x")
        review = puppets.next()
    judge(server, review)
    assert "sent it back 3 times" in notice(server, issue)


def test_each_candidate_is_reviewed_by_itself_and_ranked_by_its_verdict(user_repo, puppets):
    server = project(user_repo, reviewer="a", **AUTO)
    issue = user_repo.create(project="p", assignee=None, candidates=["a", "b"])
    first, second = sorted((puppets.next(), puppets.next()), key=lambda run: run.task)
    user_repo.sh("echo first >x", first.cwd)
    first.complete("The first.")
    judge(server, puppets.next(), "request_changes", summary="Too plain.")
    again = puppets.next()
    assert (again.cwd, again.resumed, "Too plain." in again.prompt) == (first.cwd, f"session-of-{first.task}", True)
    again.complete("It stays.")
    puppets.next().complete("No opinion.")
    user_repo.sh("echo second >x", second.cwd)
    second.complete("The second.")
    review = puppets.next()
    assert (review.cwd, "Too plain." in review.prompt, "+second" in review.prompt) == (second.cwd, False, True)
    judge(server, review)
    server.settled(issue)
    found = server.get(f"issues/{issue}/compare")["candidates"]
    shown = [(each["summary"], each["workspace"]["verdict"]["result"]) for each in found]
    assert shown == [("The second.", "approved"), ("It stays.", "no_verdict")]
    assert (server.status(issue), server.inbox(), server.get("merge-queue")) == ("in_review", ["review"], [])


def test_a_review_that_outlasts_a_rerun_sends_nothing_back(user_repo, puppets):
    server = project(user_repo)
    issue, review = to_review(user_repo)
    server.post(f"issues/{issue}/rerun")
    user_repo.play(":")
    judge(server, review, "request_changes", summary="No.")
    assert (standing(server, issue), len(server.tasks(issue))) == (("in_review", None), 3)


def test_auto_merge_needs_a_check_a_reviewer_and_worktrees(user_repo):
    server = project(user_repo)
    refusal = server.refusal(400, "POST", "projects", {"name": "q", "path": str(user_repo.repo), **AUTO})
    assert "a `check` and a `reviewer` and worktree mode" in refusal
    assert "the project p" in server.refusal(409, "DELETE", "agents/b")


def test_which_files_are_guarded():
    guarded = [
        ".github/workflows/a.yml",
        ".GitHub/Workflows/a.yml",
        ".github",
        ".claude",
        "web/.claude/settings.json",
        ".husky/pre-commit",
        ".claude/hooks",
        ".pre-commit-config.yaml",
        ".gitlab-ci.yml",
        "Jenkinsfile",
        "web/AGENTS.md",
        "lefthook.yml",
        ".circleci/config.yml",
    ]
    plain = ["src/hooks/use.js", ".github/README.md", "docs/ci.md", "ci.py", "a.claude"]
    assert [path for path in (*guarded, *plain) if is_guarded(path)] == guarded


def test_work_that_could_not_be_recorded_is_not_reviewed_or_merged_and_the_person_is_told(user_repo, puppets):
    server = project(user_repo, **AUTO)
    user_repo.intercept("commit-tree", before="echo no room >&2; exit 1")
    issue = user_repo.run("echo 1 >x", project="p")["issue_id"]
    assert (standing(server, issue), server.statuses(issue)) == (("in_review", None), ["completed"])
    for told in (notice(server, issue), server.comments(issue)[-1][1]):
        assert "not been reviewed: the changes of T-1 could not be recorded" in told and "no room" in told
    assert server.get("merge-queue") == []

    server.comment(issue)
    user_repo.play(":")
    judge(server, puppets.next(issue))
    server.until(lambda: server.status(issue) == "done")
    assert user_repo.sh("cat x") == "1"
