"""A conflict is open until someone resolves it, and leaves no marker in the target's history."""

import pytest

from tests.review.test_history import follow_up, merge_as_listed

BINARY = r"printf 'agent\0' >b", r"printf 'user\0' >b"
KINDS = {
    "binary": BINARY,
    "deleted by the agent": ("rm b", "echo user >b"),
    "deleted by the user": ("echo agent >b", "rm b"),
    "link": ("ln -s a new", "ln -s c new"),
    "renamed twice": ("mv a one", "mv a two"),
    "file and folder": ("echo x >new", "mkdir new; echo y >new/y"),
}


def resolving(user_repo, agents, users):
    issue = user_repo.in_worktree(agents)
    user_repo.sh(f"{users}; git add -A; git commit -qm user")
    user_repo.server.post(f"issues/{issue}/resolve")
    return issue


def is_open(user_repo, issue):
    return "nobody has resolved" in user_repo.refused(f"issues/{issue}/merge", "merge_conflict")


@pytest.mark.parametrize("kind", KINDS)
def test_a_conflict_without_markers_stays_open_after_a_failed_run(user_repo, kind):
    issue = resolving(user_repo, *KINDS[kind])
    run = user_repo.puppets.next()
    assert "have no markers" in run.prompt
    run.fail("Broken.")
    user_repo.server.ended(run.task)
    assert is_open(user_repo, issue)
    user_repo.server.post(f"issues/{issue}/resolve")
    user_repo.play("git ls-files --unmerged | grep -q .; git add -A")
    merge_as_listed(user_repo, issue)


@pytest.mark.parametrize(
    ("line", "result"),
    [
        ("echo both >b", "both"),
        ("git checkout -q --theirs b", "user"),
        ("touch b", "agent"),
        ("git add b; git commit -qm kept", "agent"),
        ("rm b", ""),
    ],
)
def test_any_decision_about_the_file_resolves_it(user_repo, line, result):
    issue = resolving(user_repo, *BINARY)
    user_repo.play(line)
    user_repo.merge(issue)
    assert user_repo.sh("cat b || true").strip("\0") == result


def test_neither_a_run_that_ignores_it_nor_a_reset_nor_a_new_folder_resolves_it(user_repo):
    issue = resolving(user_repo, *BINARY)
    user_repo.play("echo x >x")
    follow_up(user_repo, issue, "git reset -q --hard")
    assert is_open(user_repo, issue)
    user_repo.sh(f"rm -r '{user_repo.worktree(issue)}'")
    follow_up(user_repo, issue, ":")
    assert is_open(user_repo, issue)
    user_repo.sh("git add b", user_repo.worktree(issue))
    user_repo.merge(issue)


def test_an_aborted_merge_is_begun_again(user_repo):
    issue = resolving(user_repo, *BINARY)
    user_repo.play("git merge --abort")
    assert "conflicts with main in b" in user_repo.refused(f"issues/{issue}/merge", "merge_conflict")


def test_a_runs_own_merge_and_its_predecessors_leave_such_conflicts_open_too(user_repo):
    first, second = map(user_repo.in_worktree, BINARY)
    third = user_repo.in_worktree("echo x >x", after=[first, second])
    assert is_open(user_repo, third)
    assert is_open(user_repo, user_repo.in_worktree("echo y >y", after=third))
    follow_up(user_repo, first, f"! git merge {user_repo.issue(second)['branch']}")
    assert is_open(user_repo, first)


def assert_lands_clean(user_repo, issue):
    merge_as_listed(user_repo, issue)
    assert "<<<<<<<" not in user_repo.sh("git log -p -m; git fsck --no-dangling") and user_repo.sh("cat b") == "both"


@pytest.mark.parametrize("first_try", [":", "git commit -qam early", "git commit -qam early; echo x >x"])
def test_markers_have_names_and_reach_no_commit_of_the_target(user_repo, first_try):
    issue = resolving(user_repo, "echo agent >b", "echo user >b")
    markers = user_repo.sh("grep '^[<>]' b", user_repo.worktree(issue))
    assert markers == "<<<<<<< multica/MUL-1/an-issue\n>>>>>>> main"
    user_repo.play(first_try)
    follow_up(user_repo, issue, "echo both >b")
    assert_lands_clean(user_repo, issue)


def test_the_markers_between_predecessors_reach_no_commit_of_the_target(user_repo):
    earlier = [user_repo.in_worktree(f"echo {word} >b") for word in ("one", "two")]
    issue = user_repo.in_worktree("grep -q '^>>>>>>> multica/MUL-2/an-issue$' b; echo both >b", after=earlier)
    assert_lands_clean(user_repo, issue)


@pytest.mark.parametrize(
    "line",
    ["! git merge main; git commit -qam merged", "! git rebase main; git add b; GIT_EDITOR=true git rebase --continue"],
)
def test_markers_that_a_run_committed_by_itself_are_found(user_repo, line):
    issue = user_repo.in_worktree("echo agent >b")
    user_repo.sh("echo user >b; git commit -qam user")
    follow_up(user_repo, issue, line)
    assert "still has conflict markers in b" in user_repo.refused(f"issues/{issue}/merge", "merge_conflict")
    follow_up(user_repo, issue, "echo both >b")
    assert_lands_clean(user_repo, issue)


def test_a_file_that_only_shows_markers_is_no_conflict(user_repo):
    user_repo.merge(user_repo.in_worktree("printf '<<<<<<< a\\n>>>>>>> b\\n' >manual; git add -A; git commit -qm doc"))
    assert user_repo.sh("sed 1q manual") == "<<<<<<< a"
