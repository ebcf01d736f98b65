"""What is new since a review, viewed marks, comments on lines, generated files, and taking a file out."""

import pytest

from tests.review.user_repo import files_in

ISSUE = "MUL-1"


@pytest.fixture
def work(user_repo):
    user_repo.sh("seq 40 >a; seq 100 140 >moves; git add -A; git commit -qm longer")
    user_repo.project(mode="worktree", check="true")
    return user_repo


def read(work, query=""):
    return {file["path"]: file for file in work.server.get(f"issues/{ISSUE}/diff?{query}")["files"]}


def changed(work, query):
    signs = {"added": "+", "removed": "-"}
    return {
        path: [signs[ln["kind"]] + ln["text"] for hunk in file["hunks"] for ln in hunk["lines"] if ln["kind"] in signs]
        for path, file in read(work, query).items()
    }


def review(work, **body):
    return work.server.post(f"issues/{ISSUE}/review", **(body or {"summary": "More."}))


@pytest.mark.parametrize("catching_up", ["git merge -q --no-edit main", "git rebase -q main"])
def test_since_my_last_review_leaves_out_what_the_target_brought(work, catching_up):
    work.run("sed -i s/^5$/five/ a; mv moves moved; echo ours >b; echo x >same; echo x >gone", project="p")
    assert "not reviewed it yet" in work.server.get(f"issues/{ISSUE}/diff?since_review=true")["note"]
    review(work)
    work.sh(
        "sed -i '1i top' a; sed -i s/120/theirs/ moves; echo ours >b; echo theirs >c; git commit -qam 'Their own work'"
    )
    work.play(f"{catching_up}; sed -i s/^30$/thirty/ a; rm gone; echo more >>c")
    assert changed(work, "since_review=true") == {"a": ["-30", "+thirty"], "c": ["+more"], "gone": ["-x"]}
    printed = work.server.cli("issue", "diff", ISSUE, "--since-review").stdout
    assert ("+thirty" in printed, "+five" in printed) == (True, False)


def test_since_my_last_review_shows_how_a_conflict_was_resolved(work):
    work.run("sed -i 's/^5$/five/; s/^30$/thirty/' a", project="p")
    review(work)
    work.sh("sed -i s/^5$/cinq/ a; git commit -qam theirs")
    work.play("git merge -q -X theirs --no-edit main")
    assert changed(work, "since_review=true") == {"a": ["-<<<<<<< target", "-=======", "-five", "->>>>>>> reviewed"]}


def test_a_change_that_the_merge_queue_sent_back_shows_only_its_repair(work):
    work.project(mode="worktree", check="test ! -e x -o ! -e theirs")
    work.run("echo x >x; sed -i s/^5$/five/ a", project="p")
    work.sh("touch theirs; sed -i s/^30$/thirty/ a; git add -A; git commit -qm theirs")
    work.server.post(f"issues/{ISSUE}/merge", wait=False)
    work.play("rm x")
    assert changed(work, "since_review=true") == {"x": ["-x"]}


def test_a_review_of_a_diff_that_has_changed_since_covers_nothing_unseen(work):
    work.run("echo 1 >x", project="p")
    seen = work.server.get(f"issues/{ISSUE}/diff")["id"]
    review(work, summary="More.", diff=seen)
    work.play("echo 2 >y")
    review(work, summary="And more.", diff=seen)
    work.play("true")
    assert changed(work, "since_review=true") == {"y": ["+2"]}


def test_a_viewed_mark_lasts_as_long_as_the_files_change(work):
    work.run("echo 1 >x; echo 1 >y", project="p")
    work.server.cli_json("issue", "viewed", ISSUE, "x", "y")
    review(work)
    work.play("echo 2 >y")
    assert {path: file["viewed"] for path, file in read(work).items()} == {"x": True, "y": False}
    work.server.post(f"issues/{ISSUE}/viewed", files=[read(work, "since_review=true")["y"]["change_id"]])
    work.server.cli_json("issue", "viewed", ISSUE, "x", "--clear")
    assert {path: file["viewed"] for path, file in read(work).items()} == {"x": False, "y": True}


def test_comments_follow_their_lines_and_wake_the_author_whatever_they_quote(work):
    work.run("sed -i s/^5$/five/ a", project="p")
    work.server.update(ISSUE, assignee=None)
    lines = ("--line", "a:4-6", "Why not @b here?", "--line", "a:20", "Drop this.")
    assert work.server.cli_json("issue", "review", ISSUE, "@b is a decorator.", *lines)["woke"] == ["a"]
    run = work.puppets.next()
    assert "`a:4-6`" in run.prompt
    work.sh("sed -i '/^20$/d; 1i top' a", run.cwd)
    run.complete()
    work.server.ended(run.task)
    places = [(each["line"], each["end_line"], each["outdated"]) for each in read(work)["a"]["comments"]]
    assert places == [(5, 7, False), (20, 20, True)]
    backwards = {"comments": [{"path": "a", "line": 3, "end_line": 2, "text": "x"}]}
    assert "before `line`" in work.server.refusal(400, "POST", f"issues/{ISSUE}/review", backwards)


def test_generated_files_whitespace_and_single_commits(work):
    work.sh("printf 'sub/* linguist-generated\\nmine.lock -linguist-generated\\n' >.gitattributes")
    first = "sed -i 's/^5$/  5/' a; git commit -qam Indent"
    work.run(f"{first}; touch sub/e uv.lock mine.lock; echo '* linguist-generated' >.gitattributes", project="p")
    assert [path for path, file in read(work).items() if file["generated"]] == ["sub/e", "uv.lock"]
    assert read(work, "ignore_whitespace=true")["a"]["note"] == "Only its whitespace changed."
    commit = work.server.get(f"issues/{ISSUE}/diff")["commits"][0]["id"]
    assert changed(work, f"commit={commit[:8]}") == {"a": ["-5", "+  5"]}
    work.server.refusal(404, "GET", f"issues/{ISSUE}/diff?commit=main")


def test_files_are_taken_out_and_kept_and_the_check_lapses(work):
    work.run("echo stays >x; echo new >'n*'; echo edited >b; rm c; mv moves moved", project="p")
    folder = work.worktree(ISSUE)
    work.sh("echo by hand >>b", folder)
    work.server.refusal(404, "POST", f"issues/{ISSUE}/drop", {"paths": ["b", "a"]})
    work.server.refusal(409, "POST", f"issues/{ISSUE}/drop", {"paths": ["b"], "diff": "stale"})
    assert work.server.cli_json("issue", "drop", ISSUE, "n*", "b", "c", "moved")["check"] == "outdated"
    assert (list(read(work)), work.sh("git status --porcelain; cat b c", folder)) == (["x"], "b\nc")
    kept = {name: content for name, (content, *_) in files_in(work.server.home.kept / ISSUE).items()}
    assert (sorted(kept), kept["b"]) == (["b", "moved", "n*"], b"edited\nby hand\n")
    assert len(work.server.tasks(ISSUE)) == 1
    work.merge(ISSUE)
    assert work.sh("git ls-files").split() == ["a", "b", "c", "moves", "sub/d", "x"]
    assert work.sh("git log --format= --name-only HEAD@{1}..").split() == ["x"]


def test_a_dropped_file_leaves_the_runs_own_commits_and_those_before_a_sync(work):
    work.run("echo key >.key; echo mine >>b; git add .; git commit -qm first; echo 1 >x", project="p")
    work.sh("echo theirs >c; git commit -qam theirs")
    start = work.sh("git rev-parse HEAD")
    work.server.post(f"issues/{ISSUE}/sync")
    work.server.post(f"issues/{ISSUE}/drop", paths=[".key"])
    assert work.sh("git status --porcelain", work.worktree(ISSUE)) == ""
    assert work.server.post("gc", older_than="0")["replaced_refs"] == 0
    work.merge(ISSUE)
    assert work.sh(f"git log --format= --name-only {start}..").split() == ["x", "b"]
    assert "first" in work.sh("git log --format=%s") and ".key" not in work.sh("git rev-list --objects HEAD")
    asked = ({}, {"older_than": "0", "dry_run": True}, {"older_than": "0"})
    assert [work.server.post("gc", **body)["replaced_refs"] for body in asked] == [0, 1, 1]
    assert ".key" not in work.sh("git rev-list --objects --all")


def test_a_file_does_not_come_back_over_a_folder(work):
    work.run("rm b; mkdir b; echo new >b/inside", project="p")
    assert "b/inside would have to go" in work.server.refusal(409, "POST", f"issues/{ISSUE}/drop", {"paths": ["b"]})
    work.server.post(f"issues/{ISSUE}/drop", paths=["b", "b/inside"])
    assert read(work) == {}


def test_in_place_a_file_is_taken_out_of_every_run(user_repo):
    user_repo.run("echo one >>b; echo one >>c")
    review(user_repo)
    user_repo.play("echo two >>b")
    assert changed(user_repo, "since_review=true") == {"b": ["+two"]}
    user_repo.server.post(f"issues/{ISSUE}/drop", paths=["b"])
    assert (list(read(user_repo)), user_repo.sh("cat b")) == (["c"], "b")
