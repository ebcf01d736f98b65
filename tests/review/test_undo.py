import pytest

from tests.review.user_repo import files_in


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
