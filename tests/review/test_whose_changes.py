"""A diff claims no more than we know: what is listed apart from a run's work, and what is marked."""

import sqlite3
import time
from contextlib import closing

import pytest

COLLEAGUE = (
    "git clone -q --bare . ../remote; git remote add origin ../remote; git fetch -q; git branch -qu origin/main;"
    "git clone -q ../remote ../other; cd ../other; echo theirs >theirs; sed -i s/^1$/one/ a; git add -A;"
    "git commit -qm theirs; git push -q"
)
OWN_COMMIT = "echo own >own; git add own; git commit -qm own"


def apart(user_repo, name):
    groups = user_repo.server.get(f"{'tasks' if name[0] == 'T' else 'issues'}/{name}/diff")["apart"]
    return {file["path"]: group["origin"] for group in groups for file in group["files"]}


@pytest.mark.parametrize(
    "line",
    [
        "git pull -q --ff-only; echo own >own",
        f"git pull -q --ff-only; {OWN_COMMIT}; git push -q",
        f"{OWN_COMMIT}; git pull -q --no-rebase --no-edit",
        f"{OWN_COMMIT}; git pull -q --rebase; git push -q",
        f"git fetch -q; git switch -qc fix origin/main; {OWN_COMMIT}",
        f"git switch -qc fix; {OWN_COMMIT}; git switch -q main; git pull -q ../other main; git merge -q --no-edit fix",
    ],
)
def test_a_colleagues_commit_is_listed_apart_and_left_by_undo(user_repo, line):
    user_repo.sh(COLLEAGUE)
    task = user_repo.run(line)
    assert user_repo.changed_lines("T-1") == user_repo.changed_lines("MUL-1") == {"own": ["+own"]}
    assert apart(user_repo, "T-1") == apart(user_repo, "MUL-1") == {"a": "commits", "theirs": "commits"}
    assert task["diffstat"]["files"] == 1
    user_repo.server.post("tasks/T-1/undo")
    assert user_repo.sh("cat theirs; head -1 a; test ! -e own") == "theirs\none"


@pytest.mark.parametrize("autocrlf", ["false", "true"])
def test_the_runs_own_edit_of_a_pulled_file_stays_its_own(user_repo, autocrlf):
    user_repo.sh(f"git config core.autocrlf {autocrlf}; rm a; git checkout -q a; {COLLEAGUE}")
    user_repo.run("git pull -q --ff-only; sed -i s/^9/nine/ a")
    assert {path: [ln.strip() for ln in lines] for path, lines in user_repo.changed_lines("T-1").items()} == {
        "a": ["-9", "+nine"]
    }
    assert "Not the run's work" in user_repo.server.cli("task", "diff", "T-1").stdout
    user_repo.server.post("tasks/T-1/undo")
    assert user_repo.sh("git diff") == ""


def test_a_commit_that_the_run_pushed_and_pulled_back_is_its_own(user_repo):
    user_repo.sh(COLLEAGUE)
    user_repo.sh("git pull -q --ff-only")
    other = "cd ../other; git pull -q --ff-only; echo later >later; git add -A; git commit -qm later; git push -q"
    user_repo.run(f"{OWN_COMMIT}; git push -q; ({other}); git pull -q --ff-only")
    assert (list(user_repo.diff("T-1")), apart(user_repo, "T-1")) == (["own"], {"later": "commits"})


def test_a_switch_is_listed_apart_but_the_loss_of_a_commit_or_an_edit_is_the_runs(user_repo):
    user_repo.sh("git branch old; echo e >e; git add e; git commit -qm 2; echo mine >>b")
    user_repo.run("git checkout -qf old")
    assert (user_repo.changed_lines("T-1"), apart(user_repo, "T-1")) == ({"b": ["-mine"]}, {"e": "commits"})
    user_repo.sh("git switch -q main")
    user_repo.run("git reset -q --hard old")
    assert (user_repo.changed_lines("T-2"), apart(user_repo, "T-2")) == ({"e": ["-e"]}, {})


def test_a_popped_stash_is_listed_apart_and_a_dropped_one_is_not(user_repo):
    user_repo.sh("sed -i s/^1$/one/ a; git stash -q; echo mine >>b; echo draft >draft; git stash -qu")
    user_repo.run("git stash pop -q; git stash drop -q; sed -i s/^9/nine/ a")
    assert user_repo.changed_lines("T-1") == {"a": ["-9", "+nine"]}
    assert apart(user_repo, "T-1") == {"b": "commits", "draft": "commits"}
    user_repo.server.post("tasks/T-1/undo")
    assert user_repo.sh("git status --porcelain") == " M b\n?? draft"


def test_an_edit_between_two_runs_is_not_in_the_issues_diff(user_repo):
    user_repo.run("sed -i s/^1$/one/ a; echo first >new")
    user_repo.sh("sed -i s/^5/mine/ a; echo mine >>new")
    user_repo.server.comment("MUL-1")
    user_repo.play("sed -i s/^9/nine/ a; echo second >>new")
    assert user_repo.changed_lines("MUL-1")["a"] == ["-1", "+one", "-9", "+nine"]
    assert apart(user_repo, "MUL-1") == {"a": "between_runs", "new": "between_runs"}
    assert user_repo.marked("MUL-1", "edited_between_runs") == ["new"]


def test_files_that_none_of_the_tools_edits_named_are_marked(user_repo):
    steps = [{"write": "./sub/../a", "content": "x\n"}, {"run": "echo mine >>b"}, {"say": "Done."}]
    user_repo.server.configure(agents={"a": {"provider": "scripted", "script": steps}})
    user_repo.create()
    user_repo.server.ended("T-1")
    assert user_repo.marked("T-1", "not_named") == user_repo.marked("MUL-1", "not_named") == ["b"]
    assert list(user_repo.diff("T-1")) == ["a", "b"]
    assert (
        "# b (named by none of the tool's edits)\ndiff --git a/b" in user_repo.server.cli("task", "diff", "T-1").stdout
    )


def test_after_a_crash_what_changed_since_the_last_heartbeat_is_marked(crashable):
    crashable.project(runtime={"heartbeat": "100ms"})
    server = crashable.server.up()
    crashable.puppets.next(crashable.create())
    crashable.sh("echo run >>b")
    written = (crashable.repo / "b").stat().st_ctime
    while last_heartbeat(server) <= written:  # a heartbeat is no event
        time.sleep(0.02)
    server.crash()
    crashable.sh("echo mine >notes; rm sub/d")
    server.up()
    assert crashable.marked("T-1", "after_heartbeat") == ["notes", "sub/d"] and "b" in crashable.diff("T-1")


def last_heartbeat(server):
    with closing(sqlite3.connect(server.home.database)) as db:
        return db.execute("SELECT heartbeat_at FROM runtime").fetchone()[0]


def test_a_question_holds_up_no_other_issue_but_its_half_done_files_are_named(user_repo, server, puppets):
    def ask_after(line):
        run = puppets.next(user_repo.create())
        user_repo.sh(line)
        server.call("POST", f"issues/{run.issue}/ask", {"question": "Which?"}, run.token)
        run.complete()
        server.ended(run.task)
        return run

    def next_prompt(**fields):
        run = puppets.next(user_repo.create(**fields))
        run.complete()
        server.ended(run.task)
        return run.prompt

    ask_after(":")
    asker = ask_after("echo half >>a; echo half >sub/new")
    notice = f"{asker.issue} waits for an answer, and has half-done changes in this directory: `a`, `sub/new`."
    assert "half-done" not in asker.prompt
    assert notice in next_prompt(directory=user_repo.repo / "sub") and notice in server.comments("MUL-3")[0][1]
    assert "half-done" not in next_prompt(mode="worktree")
    server.comment(asker.issue, "The first.")
    user_repo.play(":")
    assert "half-done" not in next_prompt()
