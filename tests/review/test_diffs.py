import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from multica_local.config.home import Home
from multica_local.git.scratch_repository import LARGEST_FILE
from tests.review.checkout import DIRTY, files_in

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
def test_a_diff_holds_only_the_runs_changes_and_neither_it_nor_undo_touches_git(scene, state):
    scene.sh(STATES[state])
    before = files_in(scene.repo, with_git=True)
    task = scene.run("sed -i s/^5/five/ a; echo new >new")
    assert scene.changed_lines(task["id"]) == {"a": ["-5", "+five"], "new": ["+new"]}
    assert task["diffstat"] == scene.issue("MUL-1")["diffstat"] == {"files": 2, "added": 2, "removed": 1}
    after = files_in(scene.repo, with_git=True)
    assert scene.server.post("tasks/T-1/undo")["undone"]
    assert files_in(scene.repo, with_git=True) == before
    assert not scene.server.post("tasks/T-1/redo")["undone"]
    assert files_in(scene.repo, with_git=True) == after


def test_what_a_sparse_checkout_leaves_out_is_not_taken_for_deleted(scene):
    scene.sh("git sparse-checkout set --sparse-index other; " + DIRTY)
    scene.run("echo more >>b")
    assert scene.changed_lines("T-1") == {"b": ["+more"]}


def test_committed_changes_count_and_the_users_own_do_not(scene):
    scene.sh(DIRTY)
    scene.run("echo more >>b; echo yours >>untracked; git add -A; git commit -qm all; rm c")
    assert scene.changed_lines("T-1") == {"b": ["+more"], "c": ["-c", "-edited"], "untracked": ["+yours"]}


def test_lines_carry_their_numbers(scene):
    scene.run("sed -i s/^5/five/ a; printf end >b")
    (hunk,) = scene.diff("T-1")["a"]["hunks"]
    assert hunk["header"] == "@@ -2,7 +2,7 @@"
    assert [(line["old"], line["new"]) for line in hunk["lines"]][2:6] == [(4, 4), (5, None), (None, 5), (6, 6)]
    assert [line["no_newline"] for line in scene.diff("T-1")["b"]["hunks"][0]["lines"]] == [False, True]


def test_renames_modes_links_binaries_and_odd_names_show_and_are_undone(scene):
    before = files_in(scene.repo)
    run = scene.puppets.next(scene.create())
    scene.sh("mv a moved; echo 11 >>moved; chmod +x b; rm c; ln -s /etc/passwd c; rm -r sub; printf 'x\\0y' >sub")
    odd = ["-rf", ":(glob)*", "two\nlines", 'tab\t"quote"', "naïve ☃", "\x1b[2Jclear", os.fsdecode(b"latin\xe9")]
    for number, name in enumerate(odd):
        (scene.repo / name).write_text(f"diff --git a/{number} b/{number}\n")
    run.complete()
    scene.server.ended("T-1")
    files = scene.diff("T-1")
    assert set(files) == {"moved", "b", "c", "sub", "sub/d", *odd[:-1], r"latin\xe9"}
    assert [files["moved"][key] for key in ("change", "old_path", "added")] == ["renamed", "a", 1]
    assert (files["b"]["old_mode"], files["b"]["new_mode"], files["b"]["hunks"]) == ("100644", "100755", [])
    assert (files["c"]["link"], scene.changed_lines("T-1")["c"]) == (True, ["-c", "+/etc/passwd"])
    assert (files["sub"]["binary"], files["sub/d"]["change"]) == (True, "deleted")
    assert scene.changed_lines("T-1")["two\nlines"] == ["+diff --git a/2 b/2"]
    assert len(scene.server.get("tasks/T-1/diff?path=latin%5Cxe9")["files"]) == 1
    printed = scene.server.cli("task", "diff", "T-1").stdout
    assert "rename from a\nrename to moved\n" in printed and "\x1b" not in printed
    after = files_in(scene.repo)
    scene.server.post("tasks/T-1/undo")
    assert files_in(scene.repo) == before
    scene.server.post("tasks/T-1/redo")
    assert files_in(scene.repo) == after


def test_long_and_huge_files_are_listed_without_their_lines(scene):
    for name in ("users-data", "huge"):
        with (scene.folder / name).open("wb") as file:
            file.truncate(LARGEST_FILE + 1)
    scene.sh("mv ../users-data .")
    scene.run("seq 3000 >long; seq 60000 >longer; seq 2000 | tr -d '\\n' >wide; mv ../huge .")
    files = scene.diff("T-1")
    assert {path: (file["too_large"], file["added"]) for path, file in files.items()} == {
        "huge": (True, 0),
        "long": (True, 3000),
        "longer": (True, 60000),
        "wide": (False, 1),
    }
    assert len(files["wide"]["hunks"][0]["lines"][0]["text"]) == 2001
    assert len(scene.server.get("tasks/T-1/diff?path=long")["files"][0]["hunks"][0]["lines"]) == 3000
    assert scene.server.get("tasks/T-1/diff?path=longer")["files"][0]["note"] == "It is too long to show."
    assert "not in this diff" in scene.server.refusal(404, "GET", "tasks/T-1/diff?path=a")
    assert scene.server.post("tasks/T-1/undo")["left"] == ["huge"]
    assert (scene.repo / "huge").exists() and not (scene.repo / "long").exists()


def test_a_diff_of_very_many_files_is_cut_and_says_so(scene):
    scene.run("mkdir many; for n in $(seq 3001); do echo $n >many/$n; done")
    found = scene.server.get("tasks/T-1/diff")
    assert (found["diffstat"]["files"], len(found["files"])) == (3001, 3000)
    assert "first 3,000 of 3,001" in found["note"]
    scene.server.post("tasks/T-1/undo")
    assert not (scene.repo / "many").exists()


def test_a_sub_folders_run_sees_only_its_own_folder(scene):
    run = scene.puppets.next(scene.create(directory=scene.repo / "sub"))
    scene.sh("echo meanwhile >>a; rm sub/d")
    run.complete()
    scene.server.ended("T-1")
    assert list(scene.diff("T-1")) == ["sub/d"]
    scene.server.post("tasks/T-1/undo")
    assert scene.sh("git status --porcelain") == " M a"


def test_a_moved_submodule_shows_and_is_left_by_undo(scene):
    scene.sh(SUBMODULE)
    scene.run("git -C lib commit -q --allow-empty -m 2")
    assert scene.diff("T-1")["lib"]["submodule"]
    assert scene.changed_lines("T-1")["lib"][1] == f"+Subproject commit {scene.sh('git -C lib rev-parse HEAD')}"
    assert scene.server.post("tasks/T-1/undo")["left"] == ["lib"]


def test_a_repository_that_a_run_makes_or_removes_shows_and_is_left_by_undo(scene):
    scene.sh("for name in stays goes opened; do git init -q $name; echo mine >$name/file; done")
    scene.run("git init -q comes; echo x >comes/x; echo x >stays/x; rm -rf goes opened/.git")
    changes = {path: file["change"] for path, file in scene.diff("T-1").items()}
    assert changes == {"comes": "added", "goes": "deleted", "opened": "deleted"}
    assert scene.server.post("tasks/T-1/undo")["left"] == ["comes", "goes", "opened"]
    assert (scene.repo / "opened/file").read_text() == "mine\n"


def test_a_diff_outlasts_its_repository(scene):
    scene.sh(DIRTY)
    scene.run("echo more >>b; echo more >>a")
    shutil.rmtree(scene.repo)
    assert scene.changed_lines("T-1") == {"a": ["+more"], "b": ["+more"]}


def test_without_a_diff_a_sentence_says_why(scene):
    (scene.folder / "plain").mkdir()
    for place in (scene.folder / "plain", None):
        task = scene.run("echo x >x", directory=place)
        assert task["diffstat"] is None
        assert scene.server.cli("task", "diff", task["id"]).stdout.startswith("There is no diff.")
        assert "git repository" in scene.server.get(f"issues/{task['issue_id']}/diff")["note"]
        assert "no diff" in scene.refused(f"tasks/{task['id']}/undo")
    assert not (scene.server.home.root / "snapshots").exists()
    assert scene.run("touch a")["diffstat"] == {"files": 0, "added": 0, "removed": 0}
    assert scene.server.get("tasks/T-3/diff")["note"] == "T-3 changed no file."


def test_a_cancelled_run_has_its_diff(scene):
    scene.sh("echo half >a", scene.puppets.next(scene.create()).cwd)
    assert "T-1 is" in scene.server.get("tasks/T-1/diff")["note"]
    scene.server.post("tasks/T-1/cancel")
    assert scene.server.ended("T-1")["diffstat"]["files"] == 1


def test_a_broken_index_costs_the_diff_and_not_the_run(scene):
    scene.sh("echo broken >.git/index")
    task = scene.run("echo x >x")
    assert (task["status"], task["diffstat"]) == ("completed", None)
    assert "has no diff" in scene.server.messages("T-1")[0]["content"]


def test_an_issues_diff_adds_up_its_runs_less_those_undone(scene):
    scene.run("echo one >>b; echo draft >draft")
    scene.sh("echo mine >>c")
    scene.server.comment("MUL-1")
    scene.play("echo two >>b; rm draft")
    assert scene.changed_lines("MUL-1") == {"b": ["+one", "+two"]}
    assert "since: b." in scene.refused("tasks/T-1/undo", "edited_since")
    scene.server.post("tasks/T-2/undo")
    assert scene.changed_lines("MUL-1") == {"b": ["+one"], "draft": ["+draft"]}
    scene.server.post("tasks/T-1/undo")
    assert (scene.issue("MUL-1")["diffstat"]["files"], scene.sh("git status --porcelain")) == (0, " M c")
    scene.server.comment("MUL-1")
    assert "undid the changes of T-1" in scene.puppets.next().prompt


def test_our_home_inside_the_repository_is_in_no_diff(scene):
    scene.server.down()
    scene.server.home = Home(scene.repo / "data")
    scene.project()
    scene.server.up()
    scene.run("echo x >x")
    assert list(scene.diff("T-1")) == ["x"]
    assert scene.merge(scene.in_worktree("echo y >y"))["status"] == "done"


def test_too_many_uncommitted_files_cost_the_diff_and_not_the_run(scene):
    scene.sh("mkdir many; for n in $(seq 20001); do : >many/$n; done")
    task = scene.run("echo x >x")
    assert (task["status"], task["diffstat"]) == ("completed", None)
    assert "Over 20,000 files" in scene.server.messages("T-1")[0]["content"]


def test_line_comments_reach_the_agent_as_one_follow_up(scene):
    scene.run("echo x >>a")
    lines = [
        {"path": "a", "line": 11, "text": "Why x?", "code": "x"},
        {"path": "b", "side": "old", "line": 1, "text": "/note Keep this."},
    ]
    assert scene.server.post("issues/MUL-1/review", comments=lines, summary="Nearly.")["woke"] == ["a"]
    run = scene.puppets.next()
    assert run.resumed and len(scene.server.tasks("MUL-1")) == 2
    assert "Nearly.\n\n`a:11`\n\n```\nx\n```\n\nWhy x?\n\n`b:1` as it was before your changes" in run.prompt
    assert "is empty" in scene.server.refusal(400, "POST", "issues/MUL-1/review", {})
    assert "Sent to a." in scene.server.cli("issue", "review", "MUL-1", "--line", "a:2", "And this.").stdout
    assert scene.server.comments("MUL-1")[-1][1].endswith("`a:2`\n\nAnd this.")


def test_a_locked_database_refuses_no_diff_no_checkup_and_no_dry_run(scene):
    issue = scene.in_worktree("echo x >x")
    with closing(sqlite3.connect(scene.server.home.database)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        assert list(scene.diff(issue)) == list(scene.diff("T-1")) == ["x"]
        scene.server.configure(agents={"a": {"provider": "command", "command": ["true"]}})
        assert "supported" in scene.server.cli("doctor").stdout
        assert scene.server.cli_json("run", "Look", "--dry-run", cwd=scene.repo)["agent"] == "a"
    assert list(scene.server.home.errands.iterdir()) == []
