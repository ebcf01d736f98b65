"""A diff hides nothing: files that git does not look at, odd layouts, and lines that look alike."""

import re

import pytest

from multica_local.git import stamps
from multica_local.git.layout import CONFIRMED, layout_of
from tests.review.user_repo import files_in


def not_shown(user_repo, name="tasks/T-1"):
    return {each["path"]: each["reason"] for each in user_repo.server.get(f"{name}/diff")["not_shown"]}


def test_changes_to_ignored_files_and_above_a_sub_folder_are_named(user_repo):
    user_repo.sh("printf '.env\\n*.log\\n__pycache__\\n' >.gitignore; mkdir sub/__pycache__; cd sub")
    user_repo.sh("echo key >sub/.env; echo 1 >sub/same.log; echo 1 >sub/gone.log; echo 1 >sub/__pycache__/x")
    line = "echo new >.env; rm gone.log; echo x >new.log; echo 22 >__pycache__/x; echo x >>../a"
    line += "; mkdir ../made; chmod 600 d"
    user_repo.run(line, directory=user_repo.repo / "sub")
    assert not_shown(user_repo) == not_shown(user_repo, "issues/MUL-1")
    assert not_shown(user_repo) == {
        "sub/.env": "ignored",
        "sub/gone.log": "ignored",
        "sub/d": "permissions",
        "a": "outside_directory",
        "made/": "outside_directory",
    }
    printed = user_repo.server.cli("task", "diff", "T-1").stdout
    assert "T-1 changed no file that can be shown." in printed and "sub/.env (ignored by git)" in printed


def test_the_old_contents_of_small_ignored_files_are_kept_and_in_no_diff(user_repo):
    user_repo.sh("printf '.env\\n*.local\\n' >.gitignore; echo key >.env; echo gone >sub/x.local")
    user_repo.sh("echo 1 | tee same.local grows.local; seq 99999 >large.local; printf 'a\\0' >binary.local")
    user_repo.run("echo new | tee .env large.local binary.local; rm sub/x.local; echo 2 >>grows.local")
    (place,) = user_repo.server.home.kept.iterdir()
    kept = {str(file.relative_to(place)): file.read_text() for file in place.rglob("*") if file.is_file()}
    assert kept == {".env": "key\n", "sub/x.local": "gone\n"}
    assert any(f"{place}: .env" in content for _, content in user_repo.server.comments("MUL-1"))
    assert "key" not in user_repo.server.cli("task", "diff", "T-1").stdout


@pytest.mark.parametrize(
    ("rules", "line", "named"),
    [
        ("echo '*.csv' >.gitignore", "echo >../.gitignore", ".gitignore"),
        ("echo '*' >sub/data/.gitignore", "echo tmp >data/.gitignore", "sub/data/.gitignore"),
        ("echo '*' >sub/data/.gitignore", "git add -f data/x.csv; echo more >>data/x.csv", "sub/data/x.csv"),
    ],
)
def test_a_file_that_was_ignored_is_never_taken_for_added(user_repo, rules, line, named):
    user_repo.sh(f"mkdir sub/data; echo mine >sub/data/x.csv; {rules}")
    user_repo.run(f"{line}; echo new >new", directory=user_repo.repo / "sub")
    assert (list(user_repo.diff("T-1")), list(not_shown(user_repo))) == (["sub/new"], [named])


def test_an_ignored_folder_of_too_many_files_is_named_whole(user_repo, monkeypatch):
    monkeypatch.setattr(stamps, "MOST_IN_A_FOLDER", 3)
    user_repo.sh("printf 'one\\ntwo\\n' >.gitignore; for d in one two; do mkdir $d; touch $d/1 $d/2 $d/3 $d/4; done")
    user_repo.run("echo x >one/1; : >.gitignore")
    assert (list(user_repo.diff("T-1")), not_shown(user_repo)) == ([".gitignore"], {"one/": "ignored"})


def test_a_new_file_that_the_run_hides_or_adds_by_force_is_not_lost_from_sight(user_repo):
    user_repo.sh("echo '*.key' >.gitignore")
    user_repo.run("echo hidden >>.gitignore; echo x >hidden; echo x >a.key; git add -f a.key")
    assert (list(user_repo.diff("T-1")), not_shown(user_repo)) == ([".gitignore", "a.key"], {"hidden": "ignored"})


def test_changes_inside_another_repository_are_named(user_repo):
    user_repo.sh("git init -q nested; echo x >nested/x")
    user_repo.run("echo y >>nested/x; git init -q sub")
    assert not_shown(user_repo)["nested/x"] == "other_repository"
    assert "added" not in [file["change"] for file in user_repo.diff("T-1").values()]


@pytest.mark.parametrize(
    "state",
    [
        "git update-index --skip-worktree sub/d",
        "git update-index --assume-unchanged sub/d",
        "git sparse-checkout set other",
        "git sparse-checkout set --sparse-index other",
    ],
)
def test_an_edit_that_git_does_not_look_at_is_shown_and_checked(user_repo, state):
    user_repo.sh(state)
    user_repo.project(check="true")
    task = user_repo.run("mkdir -p sub; echo edited >sub/d", project="p")
    assert user_repo.changed_lines("T-1") == {"sub/d": ["-d", "+edited"]}
    assert task["check"]


def test_modes_links_and_mixed_line_ends_return_exactly_in_a_fresh_clone(user_repo):
    user_repo.sh("ln -s a link; git add -A; git commit -qm 2; git clone -q . ../clone")
    clone = user_repo.repo = user_repo.folder / "clone"
    user_repo.sh(
        r"git config core.autocrlf true; printf '1\r\n2\n3\r\n' >mixed; touch -d 2020-01-01 mixed; git add mixed"
    )
    user_repo.sh("chmod 600 b; touch -d 2020-01-01 b; git commit -qam 3; git status")
    before = files_in(clone)
    user_repo.run("rm b link; echo 4 >>mixed")
    user_repo.server.post("tasks/T-1/undo")
    assert files_in(clone) == before


def test_a_checkout_with_a_separate_git_folder_has_diffs_and_worktrees(user_repo):
    user_repo.sh("git clone -q --separate-git-dir ../data . ../clone")
    user_repo.repo = user_repo.folder / "clone"
    issue = user_repo.in_worktree("echo y >y")
    user_repo.server.down()
    CONFIRMED.clear()
    user_repo.server.up()
    assert user_repo.merge(issue)["status"] == "done"
    assert user_repo.sh("cat y; git status --porcelain") == "y"
    assert user_repo.changed_lines(user_repo.run("echo x >>b")["id"]) == {"b": ["+x"]}


def test_a_pointer_to_another_checkouts_data_is_not_followed_and_the_diff_says_so(user_repo):
    user_repo.sh("git clone -q --separate-git-dir ../data . ../clone; cp -r ../clone ../planted")
    user_repo.run("echo x >>b", directory=user_repo.folder / "planted")
    assert "nothing there shows that it belongs" in user_repo.server.get("tasks/T-1/diff")["note"]
    assert "nothing there shows that it belongs" in user_repo.server.get("issues/MUL-1/diff")["note"]
    assert layout_of(user_repo.folder / "planted") is None


def test_lines_that_differ_never_look_alike(user_repo):
    def write(value, letter, ending):
        (user_repo.repo / "long").write_text(f"{'x' * 2500}{value}{'y' * 5000}{value * 2}{'z' * 3000}\n")
        (user_repo.repo / "latin").write_bytes(b"caf%b\n" % letter)
        (user_repo.repo / "dos").write_bytes(b"same\r\n%b\r\n" % value.encode())
        (user_repo.repo / "ends").write_bytes(b"line" + ending)

    write("OLD", b"\xe9", b"\n")
    run = user_repo.puppets.next(user_repo.create())
    write("NEW", b"\xe8", b"\r\n")
    run.complete()
    user_repo.server.ended("T-1")
    with user_repo.server._response("GET", "/tasks/T-1/diff/files") as response:
        page = re.sub("</?(ins|del)>", "", response.read().decode())
    for shown in (user_repo.server.cli("task", "diff", "T-1").stdout, page):
        assert all(part in shown for part in ("xOLDy", "xNEWy", "yOLDOLDz", "yNEWNEWz", "caf⟨E9⟩", "caf⟨E8⟩"))
        assert shown.count("\\r") == 1


def test_a_file_that_the_user_had_deleted_and_the_run_checks_out_is_added(user_repo):
    user_repo.sh("rm b")
    user_repo.run("git checkout -q b")
    assert user_repo.changed_lines("T-1") == {"b": ["+b"]}


def test_a_new_file_in_a_folder_that_a_sparse_checkout_leaves_out_deletes_none_of_the_others(user_repo):
    user_repo.sh("git sparse-checkout set other")
    user_repo.run("mkdir sub; echo x >sub/x")
    assert user_repo.changed_lines("T-1") == {"sub/x": ["+x"]}
