import pytest

from tests.review.checkout import files_in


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
def test_undo_refuses_over_a_later_edit_and_changes_nothing(scene, change, edit, named):
    scene.run(f"{change}; echo x >>b")
    scene.sh(edit)
    before = files_in(scene.repo)
    assert f"since: {named}." in scene.refused("tasks/T-1/undo", "edited_since")
    assert files_in(scene.repo) == before


def test_undo_restores_the_bytes_that_were_on_the_disk(scene):
    scene.sh(
        "printf '* text=auto\\n*.bat eol=crlf\\n' >.gitattributes; printf '1\\r\\n2\\r\\n' >run.bat; chmod 600 b;"
        "touch -t 202001010000 run.bat; git add -A; git commit -qm 2; printf 'x\\r\\ny\\n' >mixed"
    )
    before = files_in(scene.repo)
    scene.run("printf '3\\r\\n' >>run.bat; echo z >>mixed; echo z >>b")
    assert scene.changed_lines("T-1")["run.bat"] == ["+3\r"]
    scene.server.post("tasks/T-1/undo")
    assert files_in(scene.repo) == before


def test_undo_never_writes_a_filters_stored_form_over_a_file(scene):
    scene.sh(
        "git config filter.wrap.clean 'sed s/^/wrapped:/'; echo 'secret filter=wrap' >.gitattributes; echo x >secret;"
        "touch -t 202001010000 secret; git add -A; git commit -qm 2"
    )
    scene.run("echo y >>secret")
    assert scene.server.post("tasks/T-1/undo")["left"] == ["secret"]
    assert (scene.repo / "secret").read_text() == "x\ny\n"


def test_undo_keeps_a_file_that_the_run_only_stopped_ignoring(scene):
    scene.sh("echo .env >.gitignore; echo key >sub/.env")
    scene.run("echo other >.gitignore; mv sub/d sub/e")
    assert set(scene.diff("T-1")) == {".gitignore", "sub/e"}
    scene.server.post("tasks/T-1/undo")
    assert (scene.repo / "sub/.env").read_text() == "key\n"


def test_undo_waits_for_no_run_and_happens_once(scene):
    scene.run("echo x >>a")
    assert "not undone" in scene.refused("tasks/T-1/redo")
    other = scene.puppets.next(scene.create())
    assert "held by T-2 of MUL-2" in scene.refused("tasks/T-1/undo")
    other.complete()
    scene.server.ended("T-2")
    assert "Restored 1 file." in scene.server.cli("task", "undo", "T-1").stdout
    assert "undone already" in scene.refused("tasks/T-1/undo")
    assert "undone" in scene.server.cli("task", "list").stdout
    assert "issue discard" in scene.refused(f"tasks/{scene.run('echo x >x', mode='worktree')['id']}/undo")
