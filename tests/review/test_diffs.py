"""What the diff of a run or an issue holds."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from multica_local.config.home import Home
from multica_local.git.scratch_repository import LARGEST_FILE
from tests.review.user_repo import DIRTY, files_in

REBASE = (
    "git switch -qc side; echo side >b; git commit -qam side; git switch -q main; echo main >b; git commit -qam main;"
    "git switch -q side; ! git rebase main"
)
SUBMODULE = (
    "git init -q ../lib; git -C ../lib commit -q --allow-empty -m 1; git submodule -q add ../lib; git commit -qm 2"
)
STATES = {
    "clean": ":",
    "staged, unstaged and untracked": DIRTY + "; echo stashed >>a; git stash push -q a",
    "rebase in progress": REBASE,
    "detached": "git switch -q --detach",
    "no commit yet": "rm -rf .git; git init -q",
    "staged, with no commit": "rm -rf .git; git init -q; git add -A",
    "submodule": SUBMODULE + "; echo dirty >lib/new",
    "nested repository": "git init -q nested; echo x >nested/x",
    "split index": "git update-index --split-index; git config core.splitIndex true; " + DIRTY,
    "intent to add": "echo soon >soon; git add -N soon",
    "sha256": "rm -rf .git; git init -q --object-format=sha256; git add -A; git commit -qm 1",
    "no file modes": "git config core.fileMode false; chmod +x a b",
}


@pytest.mark.parametrize("state", STATES)
def test_a_diff_holds_only_the_runs_changes_and_neither_it_nor_undo_touches_git(user_repo, state):
    user_repo.sh(STATES[state])
    before = files_in(user_repo.repo, with_git=True)
    task = user_repo.run("sed -i s/^5/five/ a; echo new >new")
    assert user_repo.changed_lines(task["id"]) == {"a": ["-5", "+five"], "new": ["+new"]}
    assert task["diffstat"] == user_repo.issue("MUL-1")["diffstat"] == {"files": 2, "added": 2, "removed": 1}
    after = files_in(user_repo.repo, with_git=True)
    assert user_repo.server.post("tasks/T-1/undo")["undone"]
    assert files_in(user_repo.repo, with_git=True) == before
    assert not user_repo.server.post("tasks/T-1/redo")["undone"]
    assert files_in(user_repo.repo, with_git=True) == after


def test_what_a_sparse_checkout_leaves_out_is_not_taken_for_deleted(user_repo):
    user_repo.sh("git sparse-checkout set --sparse-index other; " + DIRTY)
    user_repo.run("echo more >>b")
    assert user_repo.changed_lines("T-1") == {"b": ["+more"]}


def test_committed_changes_count_and_the_users_own_do_not(user_repo):
    user_repo.sh(DIRTY)
    user_repo.run("echo more >>b; echo yours >>untracked; git add -A; git commit -qm all; rm c")
    assert user_repo.changed_lines("T-1") == {"b": ["+more"], "c": ["-c", "-edited"], "untracked": ["+yours"]}


def test_lines_carry_their_numbers(user_repo):
    user_repo.run("sed -i s/^5/five/ a; printf end >b")
    (hunk,) = user_repo.diff("T-1")["a"]["hunks"]
    assert hunk["header"] == "@@ -2,7 +2,7 @@"
    assert [(line["old"], line["new"]) for line in hunk["lines"]][2:6] == [(4, 4), (5, None), (None, 5), (6, 6)]
    assert [line["no_newline"] for line in user_repo.diff("T-1")["b"]["hunks"][0]["lines"]] == [False, True]


def test_renames_modes_links_binaries_and_odd_names_show_and_are_undone(user_repo):
    before = files_in(user_repo.repo)
    run = user_repo.puppets.next(user_repo.create())
    user_repo.sh("mv a moved; echo 11 >>moved; chmod +x b; rm c; ln -s /etc/passwd c; rm -r sub; printf 'x\\0y' >sub")
    odd = ["-rf", ":(glob)*", "two\nlines", 'tab\t"quote"', "naïve ☃", "\x1b[2Jclear", os.fsdecode(b"latin\xe9")]
    for number, name in enumerate(odd):
        (user_repo.repo / name).write_text(f"diff --git a/{number} b/{number}\n")
    run.complete()
    user_repo.server.ended("T-1")
    files = user_repo.diff("T-1")
    assert set(files) == {"moved", "b", "c", "sub", "sub/d", *odd[:-1], r"latin\xe9"}
    assert [files["moved"][key] for key in ("change", "old_path", "added")] == ["renamed", "a", 1]
    assert (files["b"]["old_mode"], files["b"]["new_mode"], files["b"]["hunks"]) == ("100644", "100755", [])
    assert (files["c"]["link"], user_repo.changed_lines("T-1")["c"]) == (True, ["-c", "+/etc/passwd"])
    assert (files["sub"]["binary"], files["sub/d"]["change"]) == (True, "deleted")
    assert user_repo.changed_lines("T-1")["two\nlines"] == ["+diff --git a/2 b/2"]
    assert len(user_repo.server.get("tasks/T-1/diff?path=latin%5Cxe9")["files"]) == 1
    printed = user_repo.server.cli("task", "diff", "T-1").stdout
    assert "rename from a\nrename to moved\n" in printed and "\x1b" not in printed
    after = files_in(user_repo.repo)
    user_repo.server.post("tasks/T-1/undo")
    assert files_in(user_repo.repo) == before
    user_repo.server.post("tasks/T-1/redo")
    assert files_in(user_repo.repo) == after


def test_long_and_huge_files_are_listed_without_their_lines(user_repo):
    for name in ("users-data", "huge"):
        with (user_repo.folder / name).open("wb") as file:
            file.truncate(LARGEST_FILE + 1)
    user_repo.sh("mv ../users-data .")
    user_repo.run("seq 3000 >long; seq 60000 >longer; seq 2000 | tr -d '\\n' >wide; mv ../huge .")
    files = user_repo.diff("T-1")
    assert {path: (file["too_large"], file["added"]) for path, file in files.items()} == {
        "huge": (True, 0),
        "long": (True, 3000),
        "longer": (True, 60000),
        "wide": (False, 1),
    }
    assert len(files["wide"]["hunks"][0]["lines"][0]["text"]) == 2001
    assert len(user_repo.server.get("tasks/T-1/diff?path=long")["files"][0]["hunks"][0]["lines"]) == 3000
    assert user_repo.server.get("tasks/T-1/diff?path=longer")["files"][0]["note"] == "It is too long to show."
    assert "not in this diff" in user_repo.server.refusal(404, "GET", "tasks/T-1/diff?path=a")
    assert user_repo.server.post("tasks/T-1/undo")["left"] == ["huge"]
    assert (user_repo.repo / "huge").exists() and not (user_repo.repo / "long").exists()


def test_a_diff_of_very_many_files_is_cut_and_says_so(user_repo):
    user_repo.run("mkdir many; for n in $(seq 3001); do echo $n >many/$n; done")
    found = user_repo.server.get("tasks/T-1/diff")
    assert (found["diffstat"]["files"], len(found["files"])) == (3001, 3000)
    assert "first 3,000 of 3,001" in found["note"]
    user_repo.server.post("tasks/T-1/undo")
    assert not (user_repo.repo / "many").exists()


def test_a_sub_folders_run_sees_only_its_own_folder(user_repo):
    run = user_repo.puppets.next(user_repo.create(directory=user_repo.repo / "sub"))
    user_repo.sh("echo meanwhile >>a; rm sub/d")
    run.complete()
    user_repo.server.ended("T-1")
    assert list(user_repo.diff("T-1")) == ["sub/d"]
    user_repo.server.post("tasks/T-1/undo")
    assert user_repo.sh("git status --porcelain") == " M a"


def test_a_moved_submodule_shows_and_is_left_by_undo(user_repo):
    user_repo.sh(SUBMODULE)
    user_repo.run("git -C lib commit -q --allow-empty -m 2")
    assert user_repo.diff("T-1")["lib"]["submodule"]
    assert user_repo.changed_lines("T-1")["lib"][1] == f"+Subproject commit {user_repo.sh('git -C lib rev-parse HEAD')}"
    assert user_repo.server.post("tasks/T-1/undo")["left"] == ["lib"]


def test_a_repository_that_a_run_makes_or_removes_shows_and_is_left_by_undo(user_repo):
    user_repo.sh("for name in stays goes opened; do git init -q $name; echo mine >$name/file; done")
    user_repo.run("git init -q comes; echo x >comes/x; echo x >stays/x; rm -rf goes opened/.git")
    changes = {path: file["change"] for path, file in user_repo.diff("T-1").items()}
    assert changes == {"comes": "added", "goes": "deleted", "opened": "deleted"}
    assert user_repo.server.post("tasks/T-1/undo")["left"] == ["comes", "goes", "goes/file", "opened", "stays/x"]
    assert (user_repo.repo / "opened/file").read_text() == "mine\n"


def test_a_diff_outlasts_its_repository(user_repo):
    user_repo.sh(DIRTY)
    user_repo.run("echo more >>b; echo more >>a")
    shutil.rmtree(user_repo.repo)
    assert user_repo.changed_lines("T-1") == {"a": ["+more"], "b": ["+more"]}


def test_without_a_diff_a_sentence_says_why(user_repo):
    (user_repo.folder / "plain").mkdir()
    for place in (user_repo.folder / "plain", None):
        task = user_repo.run("echo x >x", directory=place)
        assert task["diffstat"] is None
        assert user_repo.server.cli("task", "diff", task["id"]).stdout.startswith("There is no diff.")
        assert "git repository" in user_repo.server.get(f"issues/{task['issue_id']}/diff")["note"]
        assert "no diff" in user_repo.refused(f"tasks/{task['id']}/undo")
    assert not (user_repo.server.home.root / "snapshots").exists()
    assert user_repo.run("touch a")["diffstat"] == {"files": 0, "added": 0, "removed": 0}
    assert user_repo.server.get("tasks/T-3/diff")["note"] == "T-3 changed no file."


def test_a_cancelled_run_has_its_diff(user_repo):
    user_repo.sh("echo half >a", user_repo.puppets.next(user_repo.create()).cwd)
    assert "T-1 is" in user_repo.server.get("tasks/T-1/diff")["note"]
    user_repo.server.post("tasks/T-1/cancel")
    assert user_repo.server.ended("T-1")["diffstat"]["files"] == 1


def test_a_broken_index_costs_the_diff_and_not_the_run(user_repo):
    user_repo.sh("echo broken >.git/index")
    task = user_repo.run("echo x >x")
    assert (task["status"], task["diffstat"]) == ("completed", None)
    assert "has no diff" in user_repo.server.messages("T-1")[0]["content"]


def test_an_issues_diff_adds_up_its_runs_less_those_undone(user_repo):
    user_repo.run("echo one >>b; echo draft >draft")
    user_repo.sh("echo mine >>c")
    user_repo.server.comment("MUL-1")
    user_repo.play("echo two >>b; rm draft")
    assert user_repo.changed_lines("MUL-1") == {"b": ["+one", "+two"]}
    assert "since: b." in user_repo.refused("tasks/T-1/undo", "edited_since")
    user_repo.server.post("tasks/T-2/undo")
    assert user_repo.changed_lines("MUL-1") == {"b": ["+one"], "draft": ["+draft"]}
    user_repo.server.post("tasks/T-1/undo")
    assert (user_repo.issue("MUL-1")["diffstat"]["files"], user_repo.sh("git status --porcelain")) == (0, " M c")
    user_repo.server.comment("MUL-1")
    assert "undid the changes of T-1" in user_repo.puppets.next().prompt


def test_our_home_inside_the_repository_is_in_no_diff(user_repo):
    user_repo.server.down()
    user_repo.server.home = Home(user_repo.repo / "data")
    user_repo.project()
    user_repo.server.up()
    user_repo.run("echo x >x")
    assert list(user_repo.diff("T-1")) == ["x"]
    assert user_repo.merge(user_repo.in_worktree("echo y >y"))["status"] == "done"


def test_too_many_uncommitted_files_cost_the_diff_and_not_the_run(user_repo):
    user_repo.sh("mkdir many; for n in $(seq 20001); do : >many/$n; done")
    task = user_repo.run("echo x >x")
    assert (task["status"], task["diffstat"]) == ("completed", None)
    assert "Over 20,000 files" in user_repo.server.messages("T-1")[0]["content"]


def test_line_comments_reach_the_agent_as_one_follow_up(user_repo):
    user_repo.run("echo x >>a")
    lines = [
        {"path": "a", "line": 11, "text": "Why x?", "code": "x"},
        {"path": "b", "side": "old", "line": 1, "text": "/note Keep this."},
    ]
    assert user_repo.server.post("issues/MUL-1/review", comments=lines, summary="Nearly.")["woke"] == ["a"]
    run = user_repo.puppets.next()
    assert run.resumed and len(user_repo.server.tasks("MUL-1")) == 2
    assert "Nearly.\n\n`a:11`\n\n```\nx\n```\n\nWhy x?\n\n`b:1` as it was before your changes" in run.prompt
    assert "is empty" in user_repo.server.refusal(400, "POST", "issues/MUL-1/review", {})
    assert "Sent to a." in user_repo.server.cli("issue", "review", "MUL-1", "--line", "a:2", "And this.").stdout
    assert user_repo.server.comments("MUL-1")[-1][1].endswith("`a:2`\n\nAnd this.")


def test_a_locked_database_refuses_no_diff_no_checkup_and_no_dry_run(user_repo):
    issue = user_repo.in_worktree("echo x >x")
    with closing(sqlite3.connect(user_repo.server.home.database)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        assert list(user_repo.diff(issue)) == list(user_repo.diff("T-1")) == ["x"]
        user_repo.server.configure(agents={"a": {"provider": "command", "command": ["true"]}})
        assert "supported" in user_repo.server.cli("doctor").stdout
        assert user_repo.server.cli_json("run", "Look", "--dry-run", cwd=user_repo.repo)["agent"] == "a"
    assert list(user_repo.server.home.helper_marks.iterdir()) == []


def test_a_look_at_a_worktrees_diff_does_not_count_as_a_change_to_its_issue(user_repo):
    issue = user_repo.in_worktree("echo run >by-run")
    before = user_repo.issue(issue)["updated_at"]
    user_repo.sh("echo hand >by-hand", user_repo.worktree(issue))
    assert user_repo.changed_lines(issue) == {"by-hand": ["+hand"], "by-run": ["+run"]}
    assert user_repo.issue(issue)["updated_at"] == before
