"""Making and preparing an issue's worktree."""

import shutil

import pytest

from tests.review.user_repo import DIRTY, files_in


def test_issues_on_one_repository_run_side_by_side_and_leave_it_alone(user_repo):
    user_repo.sh(DIRTY)
    before, status = files_in(user_repo.repo), user_repo.sh("git status --porcelain --branch")
    holder = user_repo.puppets.next(user_repo.create())
    user_repo.create()
    assert "issue update MUL-2 --worktree" in user_repo.server.task("T-2")["waiting_reason"]
    user_repo.server.cli_json("issue", "update", "MUL-2", "--worktree")
    user_repo.server.cli_json(
        "issue", "create", "--title", "Añadir más!", "--assignee", "a", "--worktree", cwd=user_repo.repo
    )
    second, third = user_repo.puppets.next("MUL-2"), user_repo.puppets.next("MUL-3")
    assert (third.cwd, (third.cwd / "b").read_text()) == (user_repo.server.home.work / "MUL-3", "b\n")
    assert user_repo.issue("MUL-3")["branch"] == "multica/MUL-3/anadir-mas" and "multica/MUL-3/" in third.prompt
    user_repo.sh("echo x >x; git add x; git commit -qm x; echo y >y", second.cwd)
    for run in (holder, second, third):
        run.complete()
        user_repo.server.ended(run.task)
    assert user_repo.changed_lines("MUL-2") == user_repo.changed_lines("T-2") == {"x": ["+x"], "y": ["+y"]}
    assert user_repo.sh("git status --porcelain; git log --format=%s", second.cwd) == "An issue (MUL-2)\nx\n1"
    assert (files_in(user_repo.repo), user_repo.sh("git status --porcelain --branch")) == (before, status)
    assert "Merge or discard" in user_repo.server.refusal(409, "PUT", "issues/MUL-2", {"mode": "in_place"})


def test_copy_and_setup_ready_a_worktree_once_and_are_no_part_of_the_work(user_repo):
    user_repo.sh("echo key >.env; mkdir -p conf/deep; echo c >conf/deep/local; echo mine >>a")
    user_repo.project(
        mode="worktree", copy=[".env", "conf", "a"], setup="cat .env >>built; echo draft >lock; echo Ready"
    )
    user_repo.run("test -f conf/deep/local; echo more >>.env; echo final >lock", project="p")
    user_repo.server.comment("MUL-1")
    user_repo.play("echo x >x")
    assert user_repo.sh("cat built", user_repo.worktree("MUL-1")) == "key"
    assert user_repo.changed_lines("MUL-1") == {"lock": ["+final"], "x": ["+x"]}
    assert user_repo.server.messages("T-1")[1]["output"] == "Ready\n[setup exited with code 0]"


def test_a_failed_setup_fails_the_task_and_a_retry_runs_it_again(user_repo):
    user_repo.project(setup=f"echo No network; test -f '{user_repo.folder}/mended'")
    user_repo.create(mode="worktree")
    failed = user_repo.server.ended("T-1")
    assert (failed["failure_reason"], "No network" in failed["error"]) == ("local_directory_error", True)
    (user_repo.folder / "mended").touch()
    user_repo.server.post("tasks/T-1/retry")
    assert user_repo.play("echo x >x")["status"] == "completed"


def test_a_worktree_needs_a_repository_with_a_commit(user_repo):
    (user_repo.folder / "plain").mkdir()
    for place in ({}, {"directory": str(user_repo.folder / "plain")}):
        new = {"title": "x", "mode": "worktree", **place}
        assert "needs a git repository" in user_repo.server.refusal(400, "POST", "issues", new)
    user_repo.sh("rm -rf .git; git init -q")
    user_repo.create(mode="worktree")
    assert "has no commit yet" in user_repo.server.ended("T-1")["error"]


def test_a_sub_folder_is_the_same_folder_of_the_worktree(user_repo):
    issue = user_repo.in_worktree("echo more >>d", directory=user_repo.repo / "sub")
    assert user_repo.server.task("T-1")["work_dir"] == f"{user_repo.worktree(issue)}/sub"
    user_repo.merge(issue)
    assert (user_repo.repo / "sub/d").read_text() == "d\nmore\n"


@pytest.mark.parametrize("ending", ["failure", "cancel"])
def test_uncommitted_work_is_on_its_branch_however_the_run_ends(user_repo, ending):
    run = user_repo.puppets.next(user_repo.create(mode="worktree"))
    user_repo.sh('git switch -qc elsewhere; echo half >half; touch "$(git rev-parse --git-dir)/index.lock"', run.cwd)
    run.fail("Broken.") if ending == "failure" else user_repo.server.post("tasks/T-1/cancel")
    user_repo.server.ended("T-1")
    assert user_repo.sh(f"git show {user_repo.issue('MUL-1')['branch']}:half") == "half"
    assert user_repo.sh("git rev-parse elsewhere") == user_repo.sh("git rev-parse main")


def test_a_rerun_keeps_the_old_work_and_a_discard_keeps_its_branch(user_repo):
    user_repo.project(check="true")
    issue = user_repo.in_worktree("echo first >first")
    old_branch, old_folder = user_repo.issue(issue)["branch"], user_repo.worktree(issue)
    user_repo.server.post(f"issues/{issue}/rerun")
    user_repo.play("test ! -f first")
    assert user_repo.issue(issue)["check"] is None
    assert user_repo.diff(issue) == {} and user_repo.worktree(issue) != old_folder
    user_repo.sh("echo by hand >>first", old_folder)
    found = user_repo.server.cli_json("issue", "discard", issue)["issue"]
    assert (found["status"], found["worktree"]["state"]) == ("cancelled", "discarded")
    assert list(user_repo.server.home.work.iterdir()) == [] and len(user_repo.sh("git worktree list").splitlines()) == 1
    assert user_repo.sh("git branch --format='%(refname:short)'").split() == ["main", old_branch]
    assert user_repo.sh(f"git show {old_branch}:first") == "first\nby hand"


def test_a_worktree_deleted_by_hand_comes_back_from_its_branch_with_a_new_session(user_repo):
    user_repo.sh("git worktree add -q ../theirs; mv ../theirs ../unmounted")
    issue = user_repo.in_worktree("echo x >x")
    shutil.rmtree(user_repo.worktree(issue))
    assert list(user_repo.diff(issue)) == ["x"]
    user_repo.server.comment(issue)
    run = user_repo.puppets.next()
    assert (run.resumed, (run.cwd / "x").read_text()) == (None, "x\n")
    run.complete()
    user_repo.server.ended(run.task)
    shutil.rmtree(user_repo.worktree(issue))
    assert user_repo.merge(issue)["status"] == "done" and (user_repo.repo / "x").exists()
    assert [path.name for path in (user_repo.repo / ".git/worktrees").iterdir()] == ["theirs"]


def test_a_folder_that_is_no_longer_a_worktree_is_never_replaced(user_repo):
    issue = user_repo.in_worktree("echo x >x")
    user_repo.sh("rm .git; echo precious >y", user_repo.worktree(issue))
    user_repo.server.comment(issue)
    assert "no longer a worktree" in user_repo.server.ended("T-2")["error"]
    assert "no longer a worktree" in user_repo.refused(f"issues/{issue}/merge")
    assert (user_repo.worktree(issue) / "y").exists()


def test_commits_that_reach_its_branch_behind_a_runs_back_are_not_dropped(user_repo):
    run = user_repo.puppets.next(issue := user_repo.create(mode="worktree"))
    branch = user_repo.issue(issue)["branch"]
    user_repo.sh("git switch -q --detach; echo x >x", run.cwd)
    user_repo.sh(f"echo more >>a; git commit -qam more; git branch -f {branch} main")
    run.complete()
    user_repo.server.ended(run.task)
    assert f"`git merge {branch}`" in user_repo.refused(f"issues/{issue}/merge")
    user_repo.sh(f"git add x; git commit -qm x; git merge -q --no-edit {branch}", run.cwd)
    user_repo.merge(issue)
    assert user_repo.sh("cat x; grep more a") == "x\nmore"


def test_an_edit_during_a_watchs_run_in_a_worktree_is_never_the_runs_own(user_repo):
    server, watch = (
        user_repo.server,
        {"assignee": "a", "prompt": "Go.", "project": "p", "watch": ["b"], "debounce": "0"},
    )
    project = {"path": str(user_repo.repo), "mode": "worktree"}
    server.configure(agents={"a": user_repo.puppets.agent()}, projects={"p": project}, autopilots={"auto": watch})
    server.until(lambda: server.get("autopilots/auto")["watching"])
    user_repo.sh("echo one >b")
    run = user_repo.puppets.next()
    assert run.cwd == server.home.work / "MUL-1"
    user_repo.sh("echo two >b")
    run.complete()
    server.ended(run.task)
    server.advance(0)
    assert user_repo.puppets.next().issue == "MUL-2"


def test_a_taken_branch_name_is_not_reused(user_repo):
    user_repo.sh("git branch multica/MUL-1/an-issue")
    assert user_repo.issue(user_repo.in_worktree("echo x >x"))["branch"] == "multica/MUL-1/an-issue-2"


def test_an_issue_starts_from_its_predecessors_work(user_repo):
    merged, first, second = (user_repo.in_worktree(line) for line in ("echo m >m", "echo 1 >b", "echo 2 >b; echo y >y"))
    user_repo.merge(merged)
    run = user_repo.puppets.next(issue := user_repo.create(mode="worktree", after=[merged, first, second]))
    assert "Resolve the markers in b" in run.prompt and {"m", "y"} < set(files_in(run.cwd))
    (run.cwd / "own").touch()
    run.complete()
    user_repo.server.ended(run.task)
    assert "builds on MUL-2" in user_repo.server.get(f"issues/{issue}/diff")["note"]
    user_repo.stand_in_for_gh()
    for step in ("merge", "pr"):
        assert "still has conflict markers in b" in user_repo.refused(f"issues/{issue}/{step}", "merge_conflict")


def test_a_sub_issue_starts_from_its_parents_work_and_merges_into_it(user_repo):
    parent = user_repo.in_worktree("echo p >p")
    child = user_repo.run("test -f p; echo c >child", parent=parent)["issue_id"]
    woken = user_repo.puppets.next(parent)
    assert f"`git merge` each of: {user_repo.issue(child)['branch']}" in woken.prompt
    user_repo.sh("git switch -q --detach", woken.cwd)  # as for a confined run
    assert f"held by {woken.task}" in user_repo.refused(f"issues/{child}/merge")
    woken.complete()
    user_repo.server.ended(woken.task)
    assert user_repo.merge(child)["worktree"]["target"] == user_repo.issue(parent)["branch"]
    assert set(user_repo.diff(parent)) == {"p", "child"} and not (user_repo.repo / "child").exists()


def test_a_projects_mode_holds_for_an_issue_that_only_names_its_directory(user_repo):
    user_repo.project(mode="worktree")
    modes = [user_repo.issue(user_repo.create(assignee=None, **given))["mode"] for given in ({}, {"mode": "in_place"})]
    assert modes == ["worktree", "in_place"]


def test_a_worktree_that_was_made_again_resumes_no_session_even_if_its_setup_failed(user_repo):
    user_repo.project(mode="worktree")
    issue = user_repo.run("echo x >x", project="p")["issue_id"]
    shutil.rmtree(user_repo.worktree(issue))
    user_repo.project(mode="worktree", setup="false")
    user_repo.server.comment(issue)
    assert user_repo.server.settled(issue)[-1]["failure_reason"] == "local_directory_error"
    user_repo.project(mode="worktree")
    user_repo.server.comment(issue)
    assert user_repo.puppets.next().resumed is None
