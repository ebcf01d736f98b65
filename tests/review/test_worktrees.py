import shutil

import pytest

from tests.review.checkout import DIRTY, files_in


def test_issues_on_one_repository_run_side_by_side_and_leave_it_alone(scene):
    scene.sh(DIRTY)
    before, status = files_in(scene.repo), scene.sh("git status --porcelain --branch")
    holder = scene.puppets.next(scene.create())
    scene.create()
    assert "issue update MUL-2 --worktree" in scene.server.task("T-2")["waiting_reason"]
    scene.server.cli_json("issue", "update", "MUL-2", "--worktree")
    scene.server.cli_json("issue", "create", "--title", "Añadir más!", "--assignee", "a", "--worktree", cwd=scene.repo)
    second, third = scene.puppets.next("MUL-2"), scene.puppets.next("MUL-3")
    assert (third.cwd, (third.cwd / "b").read_text()) == (scene.server.home.work / "MUL-3", "b\n")
    assert scene.issue("MUL-3")["branch"] == "multica/MUL-3/anadir-mas" and "multica/MUL-3/" in third.prompt
    scene.sh("echo x >x; git add x; git commit -qm x; echo y >y", second.cwd)
    for run in (holder, second, third):
        run.complete()
        scene.server.ended(run.task)
    assert scene.changed_lines("MUL-2") == scene.changed_lines("T-2") == {"x": ["+x"], "y": ["+y"]}
    assert scene.sh("git status --porcelain; git log --format=%s", second.cwd) == "An issue (MUL-2)\nx\n1"
    assert (files_in(scene.repo), scene.sh("git status --porcelain --branch")) == (before, status)
    assert "Merge or discard" in scene.server.refusal(409, "PUT", "issues/MUL-2", {"mode": "in_place"})


def test_copy_and_setup_ready_a_worktree_once_and_are_no_part_of_the_work(scene):
    scene.sh("echo key >.env; mkdir -p conf/deep; echo c >conf/deep/local; echo mine >>a")
    scene.project(mode="worktree", copy=[".env", "conf", "a"], setup="cat .env >>built; echo draft >lock; echo Ready")
    scene.run("test -f conf/deep/local; echo more >>.env; echo final >lock", project="p")
    scene.server.comment("MUL-1")
    scene.play("echo x >x")
    assert scene.sh("cat built", scene.worktree("MUL-1")) == "key"
    assert scene.changed_lines("MUL-1") == {"lock": ["+final"], "x": ["+x"]}
    assert scene.server.messages("T-1")[1]["output"] == "Ready\n[setup exited with 0]"


def test_a_failed_setup_fails_the_task_and_a_retry_runs_it_again(scene):
    scene.project(setup=f"echo No network; test -f '{scene.folder}/mended'")
    scene.create(mode="worktree")
    failed = scene.server.ended("T-1")
    assert (failed["failure_reason"], "No network" in failed["error"]) == ("local_directory_error", True)
    (scene.folder / "mended").touch()
    scene.server.post("tasks/T-1/retry")
    assert scene.play("echo x >x")["status"] == "completed"


def test_a_worktree_needs_a_repository_with_a_commit(scene):
    (scene.folder / "plain").mkdir()
    for place in ({}, {"directory": str(scene.folder / "plain")}):
        new = {"title": "x", "mode": "worktree", **place}
        assert "needs a git repository" in scene.server.refusal(400, "POST", "issues", new)
    scene.sh("rm -rf .git; git init -q")
    scene.create(mode="worktree")
    assert "has no commit yet" in scene.server.ended("T-1")["error"]


def test_a_sub_folder_is_the_same_folder_of_the_worktree(scene):
    issue = scene.in_worktree("echo more >>d", directory=scene.repo / "sub")
    assert scene.server.task("T-1")["work_dir"] == f"{scene.worktree(issue)}/sub"
    scene.merge(issue)
    assert (scene.repo / "sub/d").read_text() == "d\nmore\n"


@pytest.mark.parametrize("ending", ["failure", "cancel"])
def test_uncommitted_work_is_on_its_branch_however_the_run_ends(scene, ending):
    run = scene.puppets.next(scene.create(mode="worktree"))
    scene.sh('git switch -qc elsewhere; echo half >half; touch "$(git rev-parse --git-dir)/index.lock"', run.cwd)
    run.fail("Broken.") if ending == "failure" else scene.server.post("tasks/T-1/cancel")
    scene.server.ended("T-1")
    assert scene.sh(f"git show {scene.issue('MUL-1')['branch']}:half") == "half"
    assert scene.sh("git rev-parse elsewhere") == scene.sh("git rev-parse main")


def test_a_rerun_keeps_the_old_work_and_a_discard_keeps_its_branch(scene):
    scene.project(check="true")
    issue = scene.in_worktree("echo first >first")
    old_branch, old_folder = scene.issue(issue)["branch"], scene.worktree(issue)
    scene.server.post(f"issues/{issue}/rerun")
    scene.play("test ! -f first")
    assert scene.issue(issue)["check"] is None
    assert scene.diff(issue) == {} and scene.worktree(issue) != old_folder
    scene.sh("echo by hand >>first", old_folder)
    found = scene.server.cli_json("issue", "discard", issue)["issue"]
    assert (found["status"], found["worktree"]["state"]) == ("cancelled", "discarded")
    assert list(scene.server.home.work.iterdir()) == [] and len(scene.sh("git worktree list").splitlines()) == 1
    assert scene.sh("git branch --format='%(refname:short)'").split() == ["main", old_branch]
    assert scene.sh(f"git show {old_branch}:first") == "first\nby hand"


def test_a_worktree_deleted_by_hand_comes_back_from_its_branch_with_a_new_session(scene):
    scene.sh("git worktree add -q ../theirs; mv ../theirs ../unmounted")
    issue = scene.in_worktree("echo x >x")
    shutil.rmtree(scene.worktree(issue))
    assert list(scene.diff(issue)) == ["x"]
    scene.server.comment(issue)
    run = scene.puppets.next()
    assert (run.resumed, (run.cwd / "x").read_text()) == (None, "x\n")
    run.complete()
    scene.server.ended(run.task)
    shutil.rmtree(scene.worktree(issue))
    assert scene.merge(issue)["status"] == "done" and (scene.repo / "x").exists()
    assert [path.name for path in (scene.repo / ".git/worktrees").iterdir()] == ["theirs"]


def test_a_folder_that_is_no_longer_a_worktree_is_never_replaced(scene):
    issue = scene.in_worktree("echo x >x")
    scene.sh("rm .git; echo precious >y", scene.worktree(issue))
    scene.server.comment(issue)
    assert "no longer a worktree" in scene.server.ended("T-2")["error"]
    assert "no longer a worktree" in scene.refused(f"issues/{issue}/merge")
    assert (scene.worktree(issue) / "y").exists()


def test_commits_that_reach_its_branch_behind_a_runs_back_are_not_dropped(scene):
    run = scene.puppets.next(issue := scene.create(mode="worktree"))
    branch = scene.issue(issue)["branch"]
    scene.sh("git switch -q --detach; echo x >x", run.cwd)
    scene.sh(f"echo more >>a; git commit -qam more; git branch -f {branch} main")
    run.complete()
    scene.server.ended(run.task)
    assert f"`git merge {branch}`" in scene.refused(f"issues/{issue}/merge")
    scene.sh(f"git add x; git commit -qm x; git merge -q --no-edit {branch}", run.cwd)
    scene.merge(issue)
    assert scene.sh("cat x; grep more a") == "x\nmore"


def test_an_edit_during_a_watchs_run_in_a_worktree_is_never_the_runs_own(scene):
    server, watch = scene.server, {"assignee": "a", "prompt": "Go.", "project": "p", "watch": ["b"], "debounce": "0"}
    project = {"path": str(scene.repo), "mode": "worktree"}
    server.configure(agents={"a": scene.puppets.agent()}, projects={"p": project}, autopilots={"auto": watch})
    server.until(lambda: server.get("autopilots/auto")["watching"])
    scene.sh("echo one >b")
    run = scene.puppets.next()
    assert run.cwd == server.home.work / "MUL-1"
    scene.sh("echo two >b")
    run.complete()
    server.ended(run.task)
    server.advance(0)
    assert scene.puppets.next().issue == "MUL-2"


def test_a_taken_branch_name_is_not_reused(scene):
    scene.sh("git branch multica/MUL-1/an-issue")
    assert scene.issue(scene.in_worktree("echo x >x"))["branch"] == "multica/MUL-1/an-issue-2"


def test_an_issue_starts_from_its_predecessors_work(scene):
    merged, first, second = (scene.in_worktree(line) for line in ("echo m >m", "echo 1 >b", "echo 2 >b; echo y >y"))
    scene.merge(merged)
    run = scene.puppets.next(issue := scene.create(mode="worktree", after=[merged, first, second]))
    assert "Resolve the markers in b" in run.prompt and {"m", "y"} < set(files_in(run.cwd))
    (run.cwd / "own").touch()
    run.complete()
    scene.server.ended(run.task)
    assert "builds on MUL-2" in scene.server.get(f"issues/{issue}/diff")["note"]
    scene.stand_in_for_gh()
    for step in ("merge", "pr"):
        assert "still has conflict markers in b" in scene.refused(f"issues/{issue}/{step}", "merge_conflict")


def test_a_sub_issue_starts_from_its_parents_work_and_merges_into_it(scene):
    parent = scene.in_worktree("echo p >p")
    child = scene.run("test -f p; echo c >child", parent=parent)["issue_id"]
    woken = scene.puppets.next(parent)
    assert f"`git merge` each of: {scene.issue(child)['branch']}" in woken.prompt
    scene.sh("git switch -q --detach", woken.cwd)  # as for a confined run
    assert f"held by {woken.task}" in scene.refused(f"issues/{child}/merge")
    woken.complete()
    scene.server.ended(woken.task)
    assert scene.merge(child)["worktree"]["target"] == scene.issue(parent)["branch"]
    assert set(scene.diff(parent)) == {"p", "child"} and not (scene.repo / "child").exists()


def test_a_projects_mode_holds_for_an_issue_that_only_names_its_directory(scene):
    scene.project(mode="worktree")
    modes = [scene.issue(scene.create(assignee=None, **given))["mode"] for given in ({}, {"mode": "in_place"})]
    assert modes == ["worktree", "in_place"]
