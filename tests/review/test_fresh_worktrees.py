"""A worktree is read as little as it can be, and still no change is missed or made up."""

import os
from pathlib import Path

import pytest

from multica_local.git.index import trust_untouched
from multica_local.workspaces.diffs import snapshot_of
from tests.support.programs import program

# Git's own view of an edit in the second of the checkout, however slow this machine is: `b` has the size and the time
# that the index has for it, and the index has that time too.
IN_THE_SAME_SECOND = (
    "git config core.trustctime false; touch -t 202001010000 b; git update-index --refresh; "
    'echo B >b; touch -t 202001010000 b "$(git rev-parse --git-path index)"'
)


def test_an_edit_that_leaves_the_size_and_the_time_of_a_file_is_committed(user_repo):
    issue = user_repo.in_worktree(f"{IN_THE_SAME_SECOND}; echo new >new")
    assert user_repo.changed_lines("T-1") == user_repo.changed_lines(issue) == {"b": ["-b", "+B"], "new": ["+new"]}
    user_repo.merge(issue)
    assert user_repo.sh("cat b") == "B"


@pytest.mark.parametrize(("age", "is_trusted"), [(200, True), (100, False), (50, True)])
def test_an_index_is_dated_anew_unless_a_touched_file_is_of_its_second(tmp_path, age, is_trusted):
    index, file = tmp_path / "index", tmp_path / "file"
    index.touch()
    file.touch()
    now = int(file.stat().st_mtime)
    os.utime(index, (now - 100, now - 99.5))
    os.utime(file, (now - age, now - age))
    trust_untouched(tmp_path, index, ["file", "gone"], now * 10**9)
    assert (index.stat().st_mtime >= now) is is_trusted


@pytest.mark.parametrize(
    "line",
    [
        "git config core.autocrlf true",
        "git config core.eol crlf; echo '* text' >.gitattributes",
        "echo '* eol=crlf' >sub/.gitattributes",
        "echo '$Id$' >id; echo 'id ident' >.git/info/attributes",
        "mkdir -p ~/.config/git; echo '* filter=up' >~/.config/git/attributes; "
        "git config --global filter.up.smudge 'sed s/b/B/'; git config --global filter.up.clean 'sed s/B/b/'",
    ],
)
def test_a_file_that_the_checkout_converted_is_no_change_of_the_run(user_repo, line):
    user_repo.sh(f"{line}; git add -A; git commit -q --allow-empty -m 2")
    issue = user_repo.in_worktree("echo new >new")
    assert [*user_repo.diff("T-1")] == [*user_repo.diff(issue)] == ["new"]


@pytest.mark.parametrize(
    ("line", "changed"),
    [
        ("echo B >b; git add b; echo b >b; echo C >c", ["c"]),
        ("echo x >x; echo y >y; echo y >>$(git rev-parse --git-path info/exclude)", ["x"]),
        (
            "git config core.fileMode false; git config extensions.worktreeConfig true; "
            "git config --worktree core.fileMode true; chmod +x b",
            ["b"],
        ),
    ],
)
def test_what_is_committed_goes_by_the_worktrees_own_index_and_settings(user_repo, line, changed):
    branch = user_repo.issue(user_repo.in_worktree(line))["branch"]
    assert user_repo.sh(f"git diff --name-only main {branch}").split() == changed


def test_the_files_of_a_new_worktree_are_searched_once_during_its_run_and_once_after(user_repo):
    log, git = user_repo.folder / "calls", user_repo.folder / "bin/git"
    program(git, f'echo "$*" >>"{log}"; exec {git.resolve()} "$@"')
    issue = user_repo.create(mode="worktree")
    run = user_repo.puppets.next()
    own = Path(user_repo.sh("git rev-parse --absolute-git-dir", run.cwd).strip(), "index")
    copy = snapshot_of(user_repo.server.home, 1) / "index"
    while copy.stat().st_mtime // 1 <= own.stat().st_mtime:  # no event tells that the files are now trusted
        assert run.responds()
    user_repo.sh("echo B >b; rm c", run.cwd)
    run.complete()
    user_repo.server.ended(run.task)
    assert log.read_text().count("--modified") == 2
    assert user_repo.changed_lines("T-1") == user_repo.changed_lines(issue) == {"b": ["-b", "+B"], "c": ["-c"]}
