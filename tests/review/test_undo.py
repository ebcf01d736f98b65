"""Undoing and redoing a run that worked in place."""

import os
import pty
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.review.user_repo import files_in
from tests.support.servers import CLI


@pytest.mark.parametrize(
    ("change", "edit", "named"),
    [
        ("echo x >>a", "echo mine >>a", "a"),
        ("echo x >new", "echo mine >>new", "new"),
        ("rm a", "echo mine >a", "a"),
        ("rm a", "mkdir a; echo mine >a/file", "a"),
        ("rm -r sub", "echo mine >sub", "sub/d"),
        ("rm -r sub", "mkdir ../outside; ln -s ../outside sub", "sub/d"),
        ("echo x >>a", "rm a", "a"),
    ],
)
def test_undo_refuses_over_a_later_edit_and_changes_nothing(user_repo, change, edit, named):
    user_repo.run(f"{change}; echo x >>b")
    user_repo.sh(edit)
    before = files_in(user_repo.repo)
    assert f"since: {named}." in user_repo.refused("tasks/T-1/undo", "edited_since")
    assert files_in(user_repo.repo) == before


def test_undo_restores_the_bytes_that_were_on_the_disk(user_repo):
    user_repo.sh(
        "printf '* text=auto\\n*.bat eol=crlf\\n' >.gitattributes; printf '1\\r\\n2\\r\\n' >run.bat; chmod 600 b;"
        "touch -t 202001010000 run.bat; git add -A; git commit -qm 2; printf 'x\\r\\ny\\n' >mixed"
    )
    before = files_in(user_repo.repo)
    user_repo.run("printf '3\\r\\n' >>run.bat; echo z >>mixed; echo z >>b")
    assert user_repo.changed_lines("T-1")["run.bat"] == ["+3\r"]
    user_repo.server.post("tasks/T-1/undo")
    assert files_in(user_repo.repo) == before


def test_undo_never_writes_a_filters_stored_form_over_a_file(user_repo):
    user_repo.sh(
        "git config filter.wrap.clean 'sed s/^/wrapped:/'; echo 'secret filter=wrap' >.gitattributes; echo x >secret;"
        "touch -t 202001010000 secret; git add -A; git commit -qm 2"
    )
    user_repo.run("echo y >>secret")
    assert user_repo.server.post("tasks/T-1/undo")["left"] == ["secret"]
    assert (user_repo.repo / "secret").read_text() == "x\ny\n"


def test_undo_keeps_a_file_that_the_run_only_stopped_ignoring(user_repo):
    user_repo.sh("echo .env >.gitignore; echo key >sub/.env")
    user_repo.run("echo other >.gitignore; mv sub/d sub/e")
    assert set(user_repo.diff("T-1")) == {".gitignore", "sub/e"}
    user_repo.server.post("tasks/T-1/undo")
    assert (user_repo.repo / "sub/.env").read_text() == "key\n"


def test_undo_waits_for_no_run_and_happens_once(user_repo):
    user_repo.run("echo x >>a")
    assert "not undone" in user_repo.refused("tasks/T-1/redo")
    other = user_repo.puppets.next(user_repo.create())
    assert "held by T-2 of MUL-2" in user_repo.refused("tasks/T-1/undo")
    other.complete()
    user_repo.server.ended("T-2")
    assert "Restored 1 file." in user_repo.server.cli("task", "undo", "T-1").stdout
    assert "undone already" in user_repo.refused("tasks/T-1/undo")
    assert "undone" in user_repo.server.cli("task", "list").stdout
    assert "issue discard" in user_repo.refused(f"tasks/{user_repo.run('echo x >x', mode='worktree')['id']}/undo")


def reasons(answer):
    return {file["path"]: file["reason"] for file in answer["files"] if file["reason"]}


def test_a_dry_run_lists_each_file_and_changes_nothing(user_repo):
    user_repo.run("echo x >>a; rm b; echo x >new; echo x >>c")
    user_repo.sh("git checkout -q c")
    before = files_in(user_repo.repo, with_git=True)
    plan = user_repo.server.cli_json("task", "undo", "T-1", "--dry-run")
    actions = {file["path"]: file["action"] for file in plan["files"]}
    assert actions == {"a": "replace", "b": "create", "c": "none", "new": "remove"}
    assert files_in(user_repo.repo, with_git=True) == before and not user_repo.server.task("T-1")["undone"]
    user_repo.sh("echo mine >>a")
    done = user_repo.server.cli("task", "undo", "T-1", "--dry-run")
    assert (done.returncode, "a  (it has been edited since)" in done.stdout, "--path" in done.stderr) == (1, True, True)


@pytest.mark.parametrize(("typed", "options", "undone"), [("n", [], False), ("y", [], True), ("n", ["--yes"], True)])
def test_on_a_terminal_undo_lists_its_files_and_asks(user_repo, typed, options, undone):
    user_repo.run("echo x >new")
    server, (ours, theirs) = user_repo.server, pty.openpty()
    os.write(ours, f"{typed}\n".encode())
    argv = [*CLI, "--home", server.home.root, "task", "undo", "T-1", *options]
    subprocess.run(argv, stdin=theirs, stdout=theirs, stderr=theirs, env=server.environ)
    shown = os.read(ours, 10_000).decode()
    os.close(ours)
    os.close(theirs)
    assert "remove      new" in shown.partition("[y/N]")[0] and ("[y/N]" in shown) == (not options)
    assert (server.task("T-1")["undone"], (user_repo.repo / "new").exists()) == (undone, not undone)


def test_undo_keeps_what_it_replaces_and_redo_goes_file_by_file(user_repo):
    user_repo.run("echo agent >>a; echo user >>b; echo user >sub/notes; chmod 600 sub/notes; ln -s a link")
    after = files_in(user_repo.repo)
    done = user_repo.server.post("tasks/T-1/undo")
    assert files_in(done["kept"]) == {path: after[path] for path in ("a", "b", "sub/notes", "link")}
    assert [Path(file["kept"]).name for file in done["files"]] == ["a", "b", "link", "notes"]
    assert done["kept"] in done["news"] and done["kept"] in str(user_repo.server.get("issues/MUL-1/comments"))
    user_repo.sh("echo later >>a")
    redone = user_repo.server.post("tasks/T-1/redo")
    assert (reasons(redone), redone["undone"], redone["partly_undone"]) == ({"a": "edited_since"}, False, True)
    assert user_repo.sh("cat b sub/notes; wc -l <a") == "b\nuser\nuser\n11"
    assert "since: a." in user_repo.refused("tasks/T-1/redo", "edited_since")


def test_a_partly_undone_run_is_shown_so_in_its_own_diff_and_its_issues(user_repo):
    server = user_repo.server
    user_repo.run("echo x >>a; echo x >>b; echo x >sub/e; rm sub/d")
    user_repo.sh("echo mine >>a")
    assert "not in this diff" in server.refusal(404, "POST", "tasks/T-1/undo", {"paths": ["b", "su"]})
    assert server.cli_json("task", "undo", "T-1", "--path", "./sub/")["restored"] == ["sub/d", "sub/e"]
    assert [path for path, file in user_repo.diff("T-1").items() if file["undone"]] == ["sub/d", "sub/e"]
    assert "partly undone: sub/d, sub/e." in server.get("tasks/T-1/diff")["note"]
    assert "partly undone" in server.cli("task", "list").stdout and set(user_repo.diff("MUL-1")) == {"a", "b"}
    assert "undone already" in server.refusal(409, "POST", "tasks/T-1/undo", {"paths": ["sub/d"]})
    assert "not undone" in server.refusal(409, "POST", "tasks/T-1/redo", {"paths": ["b"]})
    server.comment("MUL-1")
    user_repo.play("echo y >>c")
    assert set(user_repo.diff("MUL-1")) == {"a", "b", "c"}
    assert not server.post("tasks/T-1/redo")["partly_undone"]
    assert set(user_repo.diff("MUL-1")) == {"a", "b", "c", "sub/d", "sub/e"}


@pytest.mark.parametrize(
    ("line", "remains"),
    [
        ("mv data.csv packed.gz; truncate -s 9 packed.gz", ["other", "packed.gz"]),
        ("echo packed >packed.gz; : >data.csv", ["other", "packed.gz"]),
        ("echo packed >data.bak; echo more >>data.csv", ["data.bak"]),
    ],
)
def test_undo_leaves_what_may_remain_of_a_file_that_it_cannot_restore(user_repo, line, remains):
    (user_repo.folder / "bin/truncate").symlink_to(shutil.which("truncate"))
    user_repo.sh("truncate -s 38M data.csv")
    user_repo.run(f"{line}; echo x >other; echo x >>a")
    done = user_repo.server.post("tasks/T-1/undo")
    assert reasons(done) == {"data.csv": "no_copy"} | dict.fromkeys(remains, "possible_remains")
    assert user_repo.server.post("tasks/T-1/undo", paths=remains)["restored"] == []
    assert all((user_repo.repo / path).exists() for path in remains) and user_repo.sh("wc -l <a") == "10"
    assert done["undone"] and set(user_repo.diff("MUL-1")) == {"data.csv", *remains}


def test_a_file_that_stays_is_not_removed_to_make_room(user_repo):
    user_repo.run("rm a; mkdir a; echo x >a/file; echo x >>b")
    assert reasons(user_repo.server.post("tasks/T-1/undo", paths=["b"])) == {}
    user_repo.server.post("tasks/T-1/undo")
    assert user_repo.sh("git status --porcelain") == ""
    assert reasons(user_repo.server.post("tasks/T-1/redo", paths=["a/file", "b"])) == {"a/file": "in_the_way"}


@pytest.mark.parametrize(
    "line", ["chmod 644 b; chmod 640 c", "chmod 644 b; rm -r sub; echo x >empty/x; mkdir -m 750 new; :>new/x"]
)
def test_permissions_and_folders_return_as_they_were(user_repo, line):
    def state():
        return files_in(user_repo.repo), {path.name: path.stat().st_mode for path in user_repo.repo.glob("*/")}

    user_repo.sh("chmod 600 b; chmod 700 sub; mkdir empty")
    before = state()
    user_repo.run(line)
    after = state()
    assert user_repo.server.post("tasks/T-1/undo", paths=["b"])["partly_undone"]
    assert "b" not in [each["path"] for each in user_repo.server.get("issues/MUL-1/diff")["not_shown"]]
    assert (user_repo.server.post("tasks/T-1/undo")["left"], state()) == ([], before)
    assert (user_repo.server.post("tasks/T-1/redo")["left"], state()) == ([], after)


def test_undo_leaves_a_pulled_commit_and_an_ignored_binary_file_that_was_moved(user_repo):
    user_repo.sh("echo .env >.git/info/exclude; printf 'key\\0' >.env")
    user_repo.sh(
        "git clone -q . ../theirs; git remote add origin ../theirs;"
        "cd ../theirs; echo theirs >colleague; git add -A; git commit -qm 2"
    )
    user_repo.sh("git fetch -q")
    user_repo.run("git pull -q origin main; echo x >>a; mv .env settings")
    left = {"colleague": "not_the_runs", ".env": "no_copy", "settings": "possible_remains"}
    assert reasons(user_repo.server.post("tasks/T-1/undo")) == left
    assert user_repo.sh("git status -s; cat colleague settings") == "?? settings\ntheirs\nkey\0"


def test_undo_puts_back_small_ignored_files_and_no_diff_shows_them(user_repo, server):
    user_repo.sh("echo '*.env' >.git/info/exclude; for name in a b c sub/d; do echo secret-$name >$name.env; done")
    user_repo.sh("chmod 600 a.env c.env")
    before = files_in(user_repo.repo)
    user_repo.run("echo x >>a; echo secret-new >a.env; echo more >>b.env; mv c.env settings; echo 2 >sub/d.env")
    user_repo.sh("echo mine >sub/d.env")
    after = files_in(user_repo.repo)
    assert server.post("tasks/T-1/undo", paths=["a", "settings"])["partly_undone"]
    assert user_repo.diff("MUL-1") == {} and list(user_repo.diff("T-1")) == ["a", "settings"]
    done = server.post("tasks/T-1/undo")
    assert (done["restored"], reasons(done)) == (["a.env", "b.env", "c.env"], {"sub/d.env": "ignored_and_edited"})
    assert files_in(user_repo.repo) == before | {"sub/d.env": after["sub/d.env"]} and done["undone"]
    assert server.post("tasks/T-1/redo")["left"] == [] and files_in(user_repo.repo) == after

    assert user_repo.run("rm a.env")["has_restorable_files"]
    assert server.post("tasks/T-2/undo")["restored"] == ["a.env"] and files_in(user_repo.repo) == after


def test_what_changed_after_a_crash_is_undone_only_by_name(crashable):
    server = crashable.server.up()
    run = crashable.puppets.next(crashable.create())
    server.post("runtime/pause")
    server.crash()
    crashable.sh("echo mine >sub/notes", run.cwd)
    server.up()
    assert reasons(server.post("tasks/T-1/undo")) == {"sub/notes": "after_heartbeat"}
    assert server.post("tasks/T-1/undo", paths=["sub"])["restored"] == [] and crashable.sh("cat sub/notes") == "mine"
    done = server.post("tasks/T-1/undo", paths=["sub/notes"])
    assert (crashable.sh("git status -s"), Path(done["files"][0]["kept"]).read_text()) == ("", "mine\n")


def test_a_renamed_file_is_not_taken_for_the_remains_of_a_lost_one(user_repo):
    user_repo.sh("echo data >.git/info/exclude; printf 'rows\\0' >data")  # no copy is kept of a binary one
    user_repo.run("mv data packed; mv a renamed")
    assert user_repo.server.post("tasks/T-1/undo")["status"] == "completed"
    assert user_repo.sh("git status --porcelain") == "?? packed"
