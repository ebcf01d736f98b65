"""A check's result is about one tree, and is shown for no other."""

import pytest

from multica_local.workspaces import listed_checks
from tests.review.user_repo import files_in

MODES = pytest.mark.parametrize("mode", ["in_place", "worktree"])
FORMATTER = "echo ran >>$HOME/checks; if grep -q ugly {0}; then sed -i s/ugly/neat/ {0}; exit 1; fi"
LISTS = ("issues", "inbox", "digest")
READERS = {
    "issue": lambda server: server.get("issues/MUL-1")["check"],
    "change": lambda server: server.update("MUL-1", priority="high")["check"],
    "issues": lambda server: server.get("issues")["issues"][0]["check"],
    "task": lambda server: server.task("T-1")["check"],
    "runs": lambda server: server.tasks("MUL-1")[0]["check"],
    "workspace": lambda server: server.get("issues/MUL-1/workspaces")[0]["check"],
    "inbox": lambda server: server.get("inbox")["items"][0]["check"],
    "digest": lambda server: server.get("status")["finished"][0]["check"],
}


def folder_of(user_repo):
    return user_repo.server.get("issues/MUL-1/workspaces")[0]["path"]


def checks_run(user_repo):
    return int(user_repo.sh("wc -l <$HOME/checks"))


@MODES
def test_every_reader_shows_a_result_as_outdated_after_an_edit_by_hand(user_repo, mode):
    user_repo.project(check="true", mode=mode)
    user_repo.run("echo x >x", project="p")
    folder = folder_of(user_repo)
    for name, read in READERS.items():
        assert (user_repo.issue("MUL-1")["check"], read(user_repo.server)) == ("passed", "passed"), name
        user_repo.sh("echo broken >x", folder)
        assert read(user_repo.server) in ("outdated", "unverified" if name in LISTS else None), name
        user_repo.server.until(lambda read=read: read(user_repo.server) == "outdated")
        user_repo.sh("echo x >x", folder)
    user_repo.sh("rm a", folder)
    user_repo.server.until(lambda: READERS["digest"](user_repo.server) == "outdated")
    assert "check outdated" in user_repo.server.cli("status").stdout


@MODES
@pytest.mark.parametrize("edit", ["echo B >b", "rm c", "echo y >empty/inner/y", "chmod +x a", "echo y >node_modules/m"])
def test_a_list_starts_no_git_and_shows_no_pass_for_changed_files(user_repo, mode, edit):
    user_repo.sh("mkdir node_modules; echo m >node_modules/m; git add -A; git commit -qm 2")
    user_repo.project(check="true", mode=mode)
    user_repo.run("echo x >x; mkdir -p empty/inner", project="p")
    folder, hold = folder_of(user_repo), user_repo.folder / "hold"
    user_repo.sh(f"mkfifo '{hold}'")
    user_repo.intercept("ls-files", before=f"cat '{hold}'")
    assert READERS["issues"](user_repo.server) == "passed"
    user_repo.sh(edit, folder)
    assert READERS["issues"](user_repo.server) == "unverified"
    hold.write_text("")
    user_repo.server.until(lambda: READERS["issues"](user_repo.server) == "outdated")


def test_a_list_shows_a_pass_again_after_a_harmless_change_or_a_restart(crashable):
    crashable.project(check="true", mode="worktree")
    crashable.server.up()
    crashable.run("echo x >x", project="p")
    crashable.sh("touch a", folder_of(crashable))
    crashable.server.until(lambda: READERS["issues"](crashable.server) == "passed")
    crashable.server.down()
    crashable.server.up()
    crashable.server.until(lambda: READERS["issues"](crashable.server) == "passed")


def test_a_list_calls_unverified_what_it_has_no_room_to_compare(user_repo, monkeypatch):
    monkeypatch.setattr(listed_checks, "MOST_PATHS", 10)
    user_repo.project(check="true", mode="worktree")
    for _ in range(2):
        user_repo.run("echo x >x", project="p")
    listed = {each["id"]: each["check"] for each in user_repo.server.get("issues")["issues"]}
    assert listed == {"MUL-2": "passed", "MUL-1": "unverified"} and user_repo.issue("MUL-1")["check"] == "passed"


@MODES
def test_a_result_names_the_tree_that_git_would_write(user_repo, mode):
    user_repo.project(check="true", mode=mode)
    task = user_repo.run("echo x >sub.x; echo y >sub/y; chmod +x b; ln -s a link; rm c; echo z >sub-z", project="p")
    tree = user_repo.sh("git add -A; git commit -q --allow-empty -m mine; git write-tree", folder_of(user_repo))
    assert task["checked"] == {"result": "passed", "tree": tree}
    assert user_repo.issue("MUL-1")["check"] == "passed"


def test_a_look_in_place_writes_nothing_and_passes_over_ignored_files(user_repo):
    user_repo.project(check="true")
    user_repo.run("echo x >x; echo log >.gitignore")
    user_repo.sh("echo noise >log")
    before = files_in(user_repo.repo, with_git=True)
    assert user_repo.issue("MUL-1")["check"] == "passed" and files_in(user_repo.repo, with_git=True) == before
    user_repo.sh("git update-index --assume-unchanged a; echo hidden >>a")
    assert user_repo.issue("MUL-1")["check"] == "outdated"


def test_another_issues_run_in_the_same_directory_outdates_a_result_and_its_undo_brings_that_back(user_repo):
    user_repo.project(check="true")
    user_repo.run("echo x >x")
    user_repo.run("echo y >y")
    assert [user_repo.issue(issue)["check"] for issue in ("MUL-1", "MUL-2")] == ["outdated", "passed"]
    assert user_repo.server.post("tasks/T-2/undo")["check"] == "outdated"
    assert [user_repo.issue(issue)["check"] for issue in ("MUL-1", "MUL-2")] == ["passed", "outdated"]


def test_a_result_outside_git_lapses_too(user_repo):
    user_repo.sh("rm -rf .git")
    user_repo.project(check="echo $$ >report")
    assert user_repo.run("echo x >x")["check"] == "passed"
    user_repo.sh("echo more >>x")
    assert user_repo.issue("MUL-1")["check"] == "outdated"


def test_the_markers_of_a_resolve_are_not_shown_as_checked(user_repo):
    user_repo.project(check="true", mode="worktree")
    user_repo.run("echo agent >b", project="p")
    user_repo.sh("echo user >b; git commit -qam moved")
    user_repo.server.post("issues/MUL-1/resolve")
    assert user_repo.play(":")["check"] is None and user_repo.issue("MUL-1")["check"] == "outdated"


@MODES
@pytest.mark.parametrize("file", ["b", "new"])
def test_a_check_that_formats_is_run_again_and_its_result_is_the_work(user_repo, mode, file):
    user_repo.project(check=FORMATTER.format(file), mode=mode)
    task = user_repo.run(f"echo ugly >{file}", project="p")
    assert (task["status"], task["check"], checks_run(user_repo)) == ("completed", "passed", 2)
    assert user_repo.changed_lines("MUL-1")[file][-1] == "+neat"


@MODES
def test_a_check_that_never_comes_to_rest_is_not_shown_as_passed(user_repo, mode):
    user_repo.project(check="echo ran >>$HOME/checks; echo stamp >>c", mode=mode)
    task = user_repo.run("echo x >x", project="p")
    assert (task["status"], task["check"], checks_run(user_repo)) == ("completed", "outdated", 3)


@MODES
def test_the_new_files_that_a_check_writes_neither_repeat_it_nor_land(user_repo, mode):
    user_repo.project(check="echo ran >>$HOME/checks; echo $$ >report", mode=mode)
    assert user_repo.run("echo x >x", project="p")["check"] == "passed"
    user_repo.server.comment("MUL-1")
    assert (user_repo.play("echo y >x")["check"], checks_run(user_repo)) == ("passed", 2)
    if mode == "worktree":
        user_repo.merge("MUL-1")
        assert (user_repo.sh("git ls-files x report"), checks_run(user_repo)) == ("x", 2)
