"""Files that no commit holds: those that must stay out of one, and those that must not be lost with the worktree."""

import signal

import pytest

from tests.review.test_diffs import SUBMODULE
from tests.review.user_repo import files_in
from tests.support.processes import descendants_once_running


def history(user_repo, name="main"):
    return set(user_repo.sh(f"git log -m --format= --name-only {name}").split())


@pytest.mark.parametrize(
    ("ignored", "line"),
    [
        ("", "git add -A"),
        ("", "git add -A; git commit -qm all"),
        ("", "git switch -q --detach; git add -A; git commit -qm all"),
        ("", "git add -A; git commit -qm all; git rm -q --cached .env; git commit -qm oops"),
        (".env", "echo other >.gitignore"),
        (".env", "git add -f .env; git commit -qm forced"),
    ],
)
def test_a_copied_file_is_in_no_commit_whatever_the_run_does(user_repo, ignored, line):
    user_repo.sh(f"echo '{ignored}' >.gitignore; git add -A; git commit -qm 2; echo key >.env")
    user_repo.project(mode="worktree", copy=[".env"])
    issue = user_repo.run(f"echo x >x; {line}", project="p")["issue_id"]
    assert ".env" not in history(user_repo, user_repo.issue(issue)["branch"]) | set(user_repo.diff(issue))
    assert (user_repo.worktree(issue) / ".env").read_text() == "key\n"
    user_repo.merge(issue)
    assert user_repo.sh("cat x .env; git fsck --no-dangling 2>&1") == "x\nkey" and ".env" not in history(user_repo)
    assert not any(user_repo.server.home.kept.iterdir())


def test_commits_that_lose_a_copied_file_keep_the_rest(user_repo):
    user_repo.sh("echo key >.env")
    user_repo.project(mode="worktree", copy=[".env"])
    first = "echo 1 >one; git add one; git commit -qm one; git tag first"
    user_repo.run(
        f"{first}; echo 2 >two; git add -A; git commit -q --author 'Bo <b@example.com>' -m two -m Why.", project="p"
    )
    user_repo.merge("MUL-1")
    assert user_repo.sh("git log -1 --format='%an %s %b' --name-only").split() == ["Bo", "two", "Why.", "two"]
    assert user_repo.sh("git rev-parse HEAD^") == user_repo.sh("git rev-parse first")


def test_a_copied_file_stays_private_after_a_failed_setup_and_its_edit_is_kept(user_repo):
    user_repo.sh("echo key >.env")
    user_repo.project(mode="worktree", copy=[".env"], setup=f"test -f '{user_repo.folder}/mended'")
    user_repo.create(project="p")
    user_repo.server.ended("T-1")
    (user_repo.folder / "mended").touch()
    user_repo.server.post("tasks/T-1/retry")
    user_repo.play("echo more >>.env; echo x >x")
    user_repo.merge("MUL-1")
    assert ".env" not in history(user_repo)
    assert (user_repo.server.home.root / "kept/MUL-1/.env").read_text() == "key\nmore\n"


def test_a_copied_file_that_the_user_commits_later_is_not_deleted_by_the_merge(user_repo):
    user_repo.sh("echo conf >conf")
    user_repo.project(mode="worktree", copy=["conf"])
    user_repo.run("echo x >x", project="p")
    user_repo.sh("git add conf; git commit -qm conf")
    user_repo.server.comment("MUL-1")
    user_repo.play("rm conf; git merge -q --no-edit main")
    user_repo.merge("MUL-1")
    assert user_repo.sh("git show HEAD:conf HEAD:x") == "conf\nx"


@pytest.mark.parametrize("action", ["merge", "discard"])
def test_ignored_files_that_a_run_wrote_outlast_the_worktree(user_repo, action):
    user_repo.sh("printf 'out\\nnode_modules\\ntarget\\n' >.gitignore; git add -A; git commit -qm 2")
    user_repo.project(mode="worktree", setup="mkdir out; echo built >out/built")
    caches = "mkdir node_modules target; touch node_modules/m target/CACHEDIR.TAG"
    user_repo.run(f"echo x >x; echo findings >out/report.md; {caches}", project="p")
    kept = user_repo.server.home.root / "kept/MUL-1"
    user_repo.server.cli_json("issue", action, "MUL-1")
    user_repo.await_removals()
    assert f"{kept}: out/built, out/report.md." in str(user_repo.server.comments("MUL-1"))
    assert sorted(files_in(kept)) == ["out/built", "out/report.md"] and not user_repo.worktree("MUL-1").exists()
    user_repo.server.comment("MUL-1")
    user_repo.play("echo later >out/report.md")
    user_repo.server.post(f"issues/MUL-1/{action}")
    user_repo.await_removals()
    assert user_repo.sh("cat MUL-1/out/report.md MUL-1.2/out/report.md", kept.parent) == "findings\nlater"


@pytest.mark.parametrize("action", ["merge", "discard"])
@pytest.mark.parametrize("command", ["setup", "check"])
def test_what_a_person_writes_while_a_command_runs_is_named_and_kept(user_repo, command, action):
    user_repo.sh("echo same >same; mkfifo ../hold")
    hold = user_repo.folder / "hold"
    wait = f"test -e $HOME/waited || {{ echo >$HOME/waited; cat '{hold}'; }}"
    user_repo.project(mode="worktree", **{command: f"echo same >same; ln -s $HOME node_modules; {wait}"})
    issue = user_repo.create(project="p")
    if command == "check":
        run = user_repo.puppets.next(issue)
        user_repo.sh("echo x >x", run.cwd)
        run.complete()
    with hold.open("w"):
        user_repo.sh("echo mine >notes; echo mine >>b", user_repo.server.home.work / issue)
    user_repo.play("echo x >x") if command == "setup" else user_repo.server.ended("T-1")
    assert "node_modules, notes, same." in user_repo.server.get(f"issues/{issue}/diff")["note"]
    user_repo.server.post(f"issues/{issue}/{action}")
    user_repo.await_removals()
    kept = {path: content for path, (content, *_) in files_in(user_repo.server.home.kept / issue).items()}
    assert kept == {"notes": b"mine\n", **({"b": b"b\nmine\n"} if command == "setup" else {})}


def test_a_resolve_keeps_the_uncommitted_files_that_it_overwrites(user_repo):
    user_repo.sh("echo 'local*' >.gitignore; git add -A; git commit -qm 2")
    user_repo.project(mode="worktree", setup="echo mine >>c")
    user_repo.run("echo agent >b; mkdir local; echo mine | tee local/a local.1 >local.2", project="p")
    user_repo.sh("echo user | tee b c local >local.1; git add -Af; git commit -qm moved")
    user_repo.server.post("issues/MUL-1/resolve")
    assert set(files_in(user_repo.server.home.kept / "MUL-1")) == {"c", "local/a", "local.1"}
    assert user_repo.sh("cat c local local.1 local.2", user_repo.worktree("MUL-1")) == "user\nuser\nuser\nmine"


def test_what_setup_changed_is_in_the_way_of_no_resolve(user_repo):
    user_repo.project(mode="worktree", setup="echo installed | tee -a a >>c")
    user_repo.run("echo agent >b", project="p")
    user_repo.sh("echo user | tee b >c; git commit -qam moved")
    user_repo.server.post("issues/MUL-1/resolve")
    user_repo.play("grep -q installed a; echo both >b")
    assert list(user_repo.diff("MUL-1")) == ["b"]
    user_repo.merge("MUL-1")
    assert user_repo.sh("cat b c") == "both\nuser"


def halted_setup(user_repo, ending):
    """A `setup` that writes, and gets no further until it is mended. A person then works in the worktree."""
    user_repo.sh("echo 'local*' >.gitignore; git add -A; git commit -qm 2; echo key >.env")
    mended, halt = user_repo.folder / "mended", "false" if ending == "fails" else "sleep 604"
    user_repo.project(
        mode="worktree", copy=[".env"], setup=f"test -f '{mended}' || {{ echo 1 | tee built >local.log; {halt}; }}"
    )
    user_repo.server.up().create(project="p")
    if ending != "fails":
        descendants_once_running(user_repo.server.process.pid, ["sleep", "604"])
    if ending == "is cancelled":
        user_repo.server.post("tasks/T-1/cancel")
    if ending in ("fails", "is cancelled"):
        user_repo.server.ended("T-1")
    else:
        user_repo.server.down(signal.SIGKILL if ending == "crashes" else signal.SIGTERM)
    user_repo.sh("echo by hand | tee b new >local.txt", user_repo.server.home.work / "MUL-1")
    mended.touch()
    if user_repo.server.running:
        user_repo.server.post("tasks/T-1/retry")
    else:
        user_repo.server.up()


@pytest.mark.parametrize("ending", ["fails", "is cancelled", "is stopped"])
def test_edits_between_a_setup_and_its_retry_are_work(crashable, ending):
    user_repo = crashable
    halted_setup(user_repo, ending)
    user_repo.play("echo x >x")
    assert set(user_repo.diff("MUL-1")) == {"b", "new", "x"}
    user_repo.merge("MUL-1")
    assert user_repo.sh("cat b new; test ! -f built") == "by hand\nby hand" and ".env" not in history(user_repo)
    assert set(files_in(user_repo.server.home.kept / "MUL-1")) == {"local.txt", "built", "local.log"}


def test_after_a_crash_in_setup_all_that_may_be_an_edit_is_kept(crashable):
    user_repo = crashable
    halted_setup(user_repo, "crashes")
    user_repo.play("grep -q key .env; echo x >x")
    assert set(files_in(user_repo.server.home.kept / "MUL-1")) == {"b", "new", "local.txt", "built", "local.log"}
    assert f"are moved to {user_repo.server.home.kept}/MUL-1" in str(user_repo.server.comments("MUL-1"))
    assert set(user_repo.diff("MUL-1")) == {"x"}


def test_an_edit_is_merged_although_setup_never_passed_or_rewrites_the_file(user_repo):
    user_repo.project(mode="worktree", setup="echo installed >>b; rm -f c; false")
    user_repo.create(project="p")
    user_repo.server.ended("T-1")
    user_repo.sh("echo by hand >b", user_repo.worktree("MUL-1"))
    user_repo.server.ended(user_repo.server.post("tasks/T-1/retry")["id"])
    user_repo.sh("echo later >new", user_repo.worktree("MUL-1"))
    user_repo.merge("MUL-1")
    assert user_repo.sh("cat b c new") == "by hand\nc\nlater"


@pytest.mark.parametrize("worked_there", [False, True])
def test_work_in_a_submodule_outlasts_a_discard(user_repo, worked_there):
    user_repo.sh(SUBMODULE)
    user_repo.project(mode="worktree", setup="git submodule update -q --init")
    line = "cd lib; echo 1 >one; git add one; git commit -qm mine; echo 2 >two" if worked_there else "echo x >x"
    user_repo.run(line, project="p")
    user_repo.merge("MUL-1")
    user_repo.server.post("issues/MUL-1/discard")
    kept = user_repo.server.home.kept / "MUL-1"
    assert kept.exists() == worked_there
    if worked_there:
        fetch = f"git -C lib fetch -q {kept}/submodules.git/lib HEAD; git submodule update -q --no-fetch"
        assert user_repo.sh(f"{fetch}; cat lib/one {kept}/lib/two") == "1\n2"


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_is_told_to_overlook_is_work_unless_setup_made_it(user_repo, flag):
    user_repo.project(mode="worktree", setup=f"git update-index {flag} c; echo local >>c", check="grep -q hidden b")
    user_repo.run(f"git update-index {flag} b; echo hidden >>b", project="p")
    assert list(user_repo.diff("MUL-1")) == ["b"]
    user_repo.sh(f"git update-index {flag} a; echo by hand >a", user_repo.worktree("MUL-1"))
    assert user_repo.issue("MUL-1")["check"] == "outdated" and list(user_repo.diff("MUL-1")) == ["a", "b"]
    user_repo.merge("MUL-1")
    assert user_repo.sh("cat a b c") == "by hand\nb\nhidden\nc"
