"""The history that lands or is pushed is the one that the review lists."""

import pytest

SECRET = "echo hunter2 >secret; echo x >x; git add -A; git commit -qm work"
REMOTE = "git init -q --bare ../remote; git remote add origin ../remote; git push -q origin main"
DETACH = "git switch -q --detach"  # as for a confined run


def review(user_repo, issue):
    return user_repo.server.get(f"issues/{issue}/diff")


def subjects(user_repo, issue):
    return [commit["subject"] for commit in review(user_repo, issue)["commits"]]


def follow_up(user_repo, issue, line):
    user_repo.server.comment(issue)
    return user_repo.play(line, issue)


def merge_as_listed(user_repo, issue):
    """Merges, and checks that the target gained the listed commits, and at most a merge commit beside them."""
    listed, before = (
        [commit["id"] for commit in review(user_repo, issue)["commits"]],
        user_repo.sh("git rev-parse main"),
    )
    user_repo.merge(issue)
    landed = user_repo.sh(f"git rev-list {before}..main").split()
    assert set(listed) in (set(landed), set(landed[1:]))
    assert [commit["id"] for commit in review(user_repo, issue)["commits"]] == listed


def test_the_review_lists_the_commits_and_the_work_that_they_build_on(user_repo):
    first = user_repo.in_worktree("echo 1 >one; git add one; git commit -qm one")
    second = user_repo.in_worktree("echo 2 >two", after=first)
    found = review(user_repo, second)
    assert [(each["subject"], each["ours"]) for each in found["commits"]] == [
        ("one", False),
        ("An issue (MUL-2)", True),
    ]
    assert [file["path"] for file in found["files"]] == ["one", "two"]
    assert f"{found['commits'][0]['id'][:12]} one [Ada]" in user_repo.server.cli("issue", "diff", second).stdout
    merge_as_listed(user_repo, second)


def test_work_of_several_predecessors_leaves_the_review_as_each_is_merged(user_repo):
    earlier = [user_repo.in_worktree(f"echo x >{name}") for name in ("one", "two")]
    last = user_repo.in_worktree("echo x >x", after=earlier)
    for issue, left in zip(earlier, ({"two", "x"}, {"x"}), strict=True):
        user_repo.merge(issue)
        assert set(user_repo.diff(last)) == left
    merge_as_listed(user_repo, last)


def test_a_commit_that_changes_no_file_in_the_end_still_outdates_the_review(user_repo):
    issue = user_repo.in_worktree("echo x >x")
    seen = review(user_repo, issue)["id"]
    follow_up(user_repo, issue, f"{SECRET}; git rm -q secret; git commit -qm oops")
    for step in ("merge", "pr"):
        user_repo.stand_in_for_gh()
        assert user_repo.server.request("POST", f"issues/{issue}/{step}", {"diff": seen})[1]["code"] == "diff_changed"


@pytest.mark.parametrize("start", [":", DETACH])
@pytest.mark.parametrize(
    "rewrite",
    ["git rm -q secret; git commit -q --amend -m clean", "git reset -q HEAD^; rm secret"],
)
def test_a_rewrite_is_accepted_and_the_old_tip_is_kept(user_repo, start, rewrite):
    issue = user_repo.in_worktree(SECRET)
    old = review(user_repo, issue)["commits"][0]["id"]
    follow_up(user_repo, issue, f"{start}; {rewrite}")
    assert len(subjects(user_repo, issue)) == 1
    merge_as_listed(user_repo, issue)
    assert "hunter2" not in user_repo.sh("git log -p -m --branches") and user_repo.sh("cat x") == "x"
    ref = f"refs/multica-local/replaced/{issue}/{old[:12]}"
    assert user_repo.sh(f"git rev-parse {ref}") == old and ref in str(user_repo.server.comments(issue))


def test_a_reset_that_leaves_the_same_files_is_a_rewrite_too(user_repo):
    issue = user_repo.in_worktree(f"{SECRET}; rm secret")
    follow_up(user_repo, issue, f"{DETACH}; git reset -q --soft main")
    merge_as_listed(user_repo, issue)
    assert "hunter2" not in user_repo.sh("git log -p -m")


def test_a_rebase_is_not_doubled(user_repo):
    issue = user_repo.in_worktree("echo x >x")
    user_repo.sh("echo more >>c; git commit -qam more")
    follow_up(user_repo, issue, f"{DETACH}; git rebase -q main")
    assert list(user_repo.diff(issue)) == ["x"] and review(user_repo, issue)["commits"][0]["ours"]
    merge_as_listed(user_repo, issue)
    assert user_repo.sh("git log --format=%s").splitlines() == ["An issue (MUL-1)", "more", "1"]


def test_a_rebase_that_is_left_half_done_drops_no_commit(user_repo):
    issue = user_repo.in_worktree("echo agent >b; git commit -qam first; echo x >x")
    user_repo.sh("echo user >b; git commit -qam user")
    follow_up(user_repo, issue, f"{DETACH}; ! git rebase -q main; echo half >b")
    assert user_repo.changed_lines(issue) == {"b": ["-b", "+agent"], "x": ["+x"]}
    assert user_repo.sh("git show $(git for-each-ref --format='%(refname)' refs/multica-local):b") == "half"


def test_what_a_predecessor_took_out_of_its_history_does_not_return_with_later_work(user_repo):
    first = user_repo.in_worktree(SECRET)
    second = user_repo.in_worktree("echo y >y", after=first)
    follow_up(user_repo, first, f"{DETACH}; git rm -q secret; git commit -q --amend -m clean")
    assert "has rewritten its commits" in review(user_repo, second)["note"] and list(user_repo.diff(second)) == ["y"]
    assert "1 commit, which a merge squashes" in user_repo.server.cli("issue", "diff", second).stdout
    user_repo.merge(first)
    user_repo.merge(second)
    assert "hunter2" not in user_repo.sh("git log -p -m") and user_repo.sh("cat x y") == "x\ny"


@pytest.mark.parametrize("dropped", [False, True])
def test_the_users_unpushed_commits_are_named_and_pushed_only_when_asked_for(user_repo, dropped):
    user_repo.sh(f"{REMOTE}; echo mine >mine; git add mine; git commit -qm 'Private notes'")
    user_repo.stand_in_for_gh()
    issue = user_repo.in_worktree("echo x >x")
    user_repo.sh("git reset -q --hard HEAD^" if dropped else ":")
    refusal = user_repo.refused(f"issues/{issue}/pr", "unpushed_commits")
    assert "1 commit that origin lacks" in refusal and f"Private notes{' (not on main now)' * dropped}." in refusal
    assert user_repo.sh("git -C ../remote log --all --format=%s") == "1"
    user_repo.server.cli("issue", "pr", issue, "--include-unpushed")
    follow_up(user_repo, issue, "echo more >>x")
    user_repo.server.post(f"issues/{issue}/pr")
    assert "Private notes" in user_repo.sh("git -C ../remote log --all --format=%s")


@pytest.mark.parametrize(
    ("meanwhile", "status"),
    [
        ("git update-ref -d refs/remotes/origin/main", 200),
        ("git clone -q ../remote ../c; cd ../c; git commit -q --allow-empty -m theirs; git push -q", 200),
        ("git -C ../remote update-ref refs/heads/main main^", 409),
    ],
)
def test_the_remote_itself_says_what_it_has(user_repo, meanwhile, status):
    user_repo.sh(f"git commit -q --allow-empty -m 2; {REMOTE}; {meanwhile}")
    user_repo.stand_in_for_gh()
    assert user_repo.server.request("POST", f"issues/{user_repo.in_worktree('echo x >x')}/pr", {})[0] == status


def test_a_rewrite_of_pushed_commits_is_not_forced_on_the_remote(user_repo):
    user_repo.sh(REMOTE)
    user_repo.stand_in_for_gh()
    issue = user_repo.in_worktree(SECRET)
    user_repo.server.post(f"issues/{issue}/pr")
    follow_up(user_repo, issue, "git rm -q secret; git commit -q --amend -m clean")
    user_repo.sh(user_repo.refused(f"issues/{issue}/pr").split("`")[1])
    assert "hunter2" not in user_repo.sh("git -C ../remote log -p --all")


@pytest.mark.parametrize(
    "line",
    [
        "git add -A",
        "git add -A; git commit -qm all",
        f"{DETACH}; git add -A; git commit -qm all; git rm -q made; git commit -qm oops",
        "ln -sfn ../elsewhere node_modules; git add -A; git commit -qm all",
    ],
)
def test_new_files_of_setup_are_in_no_commit(user_repo, line):
    user_repo.project(mode="worktree", setup="ln -s ../modules node_modules; echo 1 | tee made >edited")
    issue = user_repo.run(f"echo x >x; echo 2 >>edited; {line}", project="p")["issue_id"]
    assert set(user_repo.diff(issue)) == {"x", "edited"} and (user_repo.worktree(issue) / "node_modules").is_symlink()
    merge_as_listed(user_repo, issue)
    assert set(user_repo.sh("git log --format= --name-only").split()).isdisjoint({"made", "node_modules"})
    kept = [path.name for path in user_repo.server.home.kept.glob("*/*")]
    assert kept == ([] if "git rm" in line else ["made"])


@pytest.mark.parametrize(
    ("hook", "is_marked"),
    [
        (":", False),
        ("touch .git/hooks/pre-commit", False),
        ("echo 'exit 1' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit", True),
        ("mkdir .h; echo 'exit 1' >.h/commit-msg; chmod +x .h/*; git config core.hooksPath .h", True),
    ],
)
def test_our_commits_are_marked_where_the_repository_has_commit_hooks(user_repo, hook, is_marked):
    user_repo.sh(hook)
    issue = user_repo.in_worktree("echo x >x; git add x; git commit -qnm x; echo y >y")
    found = review(user_repo, issue)
    assert [commit["without_hooks"] for commit in found["commits"]] == [False, is_marked]
    assert ("hooks" in (found["note"] or "")) == is_marked
    assert ("without hooks" in user_repo.server.cli("issue", "diff", issue, "--stat").stdout) == is_marked


def test_new_files_of_the_check_are_in_no_commit(user_repo):
    user_repo.project(mode="worktree", check="echo more >>report; test -f mended")
    run = user_repo.puppets.next(issue := user_repo.create(project="p"))
    user_repo.sh("echo x >x", run.cwd)
    run.complete()
    assert user_repo.play("touch mended; git add -A; git commit -qm all")["status"] == "completed"
    assert set(user_repo.diff(issue)) == {"x", "mended"}
    merge_as_listed(user_repo, issue)
    assert "report" not in user_repo.sh("git log --format= --name-only")
