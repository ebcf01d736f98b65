"""A closed worktree is removed after the answer, only if it is still ours, and by `gc` if it holds no work."""

import json
import os
import shutil
from pathlib import Path

import anyio
import pytest

from multica_local.git.command import Git, GitFailed
from multica_local.process.marks import new_mark
from tests.review.test_crashes import KILL, restart
from tests.review.user_repo import files_in

READ_ONLY = (
    "echo x >x; echo mod >.gitignore; mkdir -p mod/a mod/b; echo kept >mod/a/f; echo hidden >mod/b/f; "
    "chmod 555 mod/a; chmod 0 mod/b; chmod 555 mod"
)


@pytest.fixture
def not_root(crashable):
    if os.geteuid() == 0:
        crashable.server.prefix = [shutil.which("unshare"), "--map-user=1000", "--map-group=1000"]
    crashable.server.up()
    return crashable


def cleared(user_repo, **body):
    found = user_repo.server.post("gc", **body)
    names = (Path(each["path"]) for each in found["leftovers"])
    in_work = [path.name for path in names if path.parent == user_repo.server.home.work]
    return in_work, [Path(path).name for path in found["worktrees_with_work"]]


@pytest.mark.parametrize("action", ["merge", "discard"])
def test_read_only_folders_stop_no_removal_and_their_files_are_kept(not_root, action):
    issue, home = not_root.in_worktree(READ_ONLY), not_root.server.home
    not_root.server.post(f"issues/{issue}/{action}")
    not_root.await_removals()
    assert list(home.work.iterdir()) == [] and not_root.sh("git worktree list | wc -l").strip() == "1"
    assert not_root.sh("cat mod/a/f mod/b/f", home.kept / issue) == "kept\nhidden"


@pytest.mark.parametrize("again", ["gc", "discard", "up"])
def test_a_removal_that_fails_fails_no_merge_and_can_be_repeated(not_root, again):
    issue, server = not_root.in_worktree("echo x >x"), not_root.server
    server.home.work.chmod(0o555)
    assert not_root.merge(issue)["status"] == "done" and (not_root.repo / "x").exists()
    assert cleared(not_root) == ([], [])
    assert sum("not removed yet" in text for _, text in server.comments(issue)) == 1
    server.home.work.chmod(0o755)
    if again == "up":
        server.down()
        server.up()
    else:
        server.post("gc" if again == "gc" else f"issues/{issue}/discard")
    assert (server.get("worktrees"), not_root.sh("git branch"), server.status(issue)) == ([], "* main", "done")


@pytest.mark.parametrize("edited", [False, True])
def test_a_removal_that_a_crash_cuts_short_is_finished_unless_there_is_new_work(crashable, edited):
    crashable.server.up()
    issue = crashable.in_worktree("echo x >x")
    folder = crashable.worktree(issue)
    crashable.intercept("update-ref", after=KILL)
    crashable.server.post_and_maybe_crash(f"issues/{issue}/merge")
    if edited:
        crashable.sh("echo mine >new; git add new", folder)
    restart(crashable)
    assert (crashable.server.status(issue), folder.exists()) == ("done", edited)
    if edited:
        assert "changed since it was merged" in crashable.server.comments(issue)[-1][1]
        assert "stays on" in crashable.server.post(f"issues/{issue}/discard")["news"][0]
        assert crashable.server.post(f"issues/{issue}/revert")["status"] == "todo"


@pytest.mark.parametrize("replace", ["rm -rf MUL-1; ln -s MUL-2 MUL-1", "rm -rf MUL-1; mv MUL-2 MUL-1"])
def test_a_folder_that_was_replaced_by_another_worktree_is_neither_saved_nor_removed(user_repo, replace):
    first, second = user_repo.in_worktree("echo x >x"), user_repo.in_worktree("echo y >y")
    user_repo.sh("echo unsaved >z", user_repo.worktree(second))
    user_repo.sh(replace, user_repo.server.home.work)
    other = user_repo.worktree(first).resolve()
    before = files_in(other), user_repo.sh("git for-each-ref")
    assert "no longer the worktree of MUL-1" in user_repo.refused(f"issues/{first}/merge")
    assert "whose files stay" in user_repo.server.post(f"issues/{first}/discard")["news"][0]
    cleared(user_repo)
    assert (files_in(other), user_repo.sh("git for-each-ref")) == before
    if "ln" in replace:
        user_repo.merge(second)
        assert user_repo.sh("git ls-files x y z") == "y\nz"


def test_gc_clears_the_worktrees_of_closed_issues_that_hold_no_work(user_repo):
    user_repo.sh("echo .env >.git/info/exclude")
    lines = [":", ":", "echo x >x", ":", "echo secret >.env", ":", "echo y >y"]
    done, deleted, committed, edited, ignored, still_open, merged_by_hand = map(user_repo.in_worktree, lines)
    user_repo.sh("echo by hand >z", user_repo.worktree(edited))
    user_repo.sh(f"git merge -q {user_repo.issue(merged_by_hand)['branch']}")
    for issue in (done, committed, edited, ignored, merged_by_hand):
        user_repo.server.update(issue, status="done")
    user_repo.server.call("DELETE", f"issues/{deleted}")
    expected, work = ([done, deleted, merged_by_hand], [committed, edited, ignored]), user_repo.server.home.work
    before = files_in(work), user_repo.sh("git for-each-ref")
    assert cleared(user_repo, dry_run=True) == expected and (files_in(work), user_repo.sh("git for-each-ref")) == before
    assert cleared(user_repo) == expected and user_repo.server.status(done) == "done"
    assert sorted(path.name for path in work.iterdir()) == [committed, edited, ignored, still_open]
    assert user_repo.sh("git branch --list 'multica/*' | wc -l").strip() == "4"
    assert "hold work" in user_repo.server.cli("gc").stdout
    user_repo.server.comment(done)
    assert user_repo.play("echo again >again")["diffstat"]["files"] == 1


@pytest.mark.parametrize("cause", ["old", "no check"])
def test_gc_clears_a_merge_workspace_that_is_not_in_use(user_repo, cause):
    issue = user_repo.in_worktree("echo x >x")
    user_repo.project(check="true")
    user_repo.merge(issue)
    (folder,) = user_repo.server.home.work.iterdir()
    assert cleared(user_repo) == ([], [])
    if cause == "no check":
        user_repo.project()
    assert cleared(user_repo, older_than="0" if cause == "old" else "30d") == ([folder.name], [])
    assert not folder.exists() and user_repo.sh("git worktree list | wc -l").strip() == "1"


@pytest.mark.parametrize("action", ["merge", "discard"])
def test_a_crash_just_after_a_file_moved_to_kept_leaves_a_comment_that_says_where(crashable, action):
    server, plain = crashable.server, crashable.server.environ
    (hook := crashable.folder / "hook").mkdir()
    (hook / "sitecustomize.py").write_text(
        "import os, sys\n"
        "sys.addaudithook(lambda name, args: name == 'os.rename' and str(args[0]).endswith('2.log') and os._exit(9))\n"
    )
    server.environ = {**plain, "PYTHONPATH": str(hook)}
    server.up()
    issue = crashable.in_worktree("echo '*.log' >.gitignore; echo one >1.log; echo two >2.log")
    server.post_and_maybe_crash(f"issues/{issue}/{action}")
    assert server.wait()[0] == 9 and (server.home.kept / issue / "1.log").read_text() == "one\n"
    server.environ = plain
    server.up()
    assert f"{server.home.kept / issue}: 1.log" in str(server.comments(issue))


@pytest.mark.parametrize(
    ("action", "step"), [("merge", "merge-base"), ("merge", "write-tree"), ("discard", "update-index")]
)
def test_a_reader_whom_a_removal_overtakes_gets_the_stored_diff(crashable, tmp_path, action, step):
    user_repo, server = crashable, crashable.server.up()
    issue = user_repo.in_worktree("echo x >x")
    folder, gate = user_repo.worktree(issue), tmp_path / "gate"
    os.mkfifo(gate)
    user_repo.sh("git commit -qm 2 --allow-empty")
    user_repo.sh("echo by hand >>x", folder)
    user_repo.intercept(step, before=f"cat {gate}")
    with server.start_cli("issue", "diff", issue, "--output", "json") as reader:
        with gate.open("w"):  # which opens once the reader's git waits at it
            server.post(f"issues/{issue}/{action}")
            user_repo.await_removals()
            stored = server.get(f"issues/{issue}/diff")
        assert json.load(reader.stdout) == stored == server.get(f"issues/{issue}/diff")
    assert not folder.exists() and [file["path"] for file in stored["files"]] == ["x"]


def test_a_checkout_that_goes_as_git_starts_in_it_is_not_taken_for_a_missing_git(user_repo, server, monkeypatch):
    task, start = user_repo.run("echo x >x")["id"], Git.start

    async def start_too_late(git, argv, *more):
        if argv[1] == "check-attr":
            shutil.rmtree(user_repo.repo)
        return await start(git, argv, *more)

    monkeypatch.setattr(Git, "start", start_too_late)
    assert user_repo.changed_lines(task) == {"x": ["+x"]} and not user_repo.repo.exists()
    for git, fix in (
        (Git.of(new_mark(), server.environ).at(user_repo.repo), "Put that folder back"),
        (Git.of(new_mark(), {"PATH": str(user_repo.repo)}), "Install git"),
    ):
        with pytest.raises(GitFailed, match=fix):
            anyio.run(git.run, "version")
