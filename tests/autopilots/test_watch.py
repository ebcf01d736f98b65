"""With real file events. That nothing fired is shown by a later change, which then fires alone."""

import errno
import json
import re
import shutil
import subprocess

import pytest

from multica_local.model.globs import Globs
from multica_local.triggers import folders, scanning


@pytest.fixture
def watch(pilot, repo):
    (repo / "specs").mkdir()
    (repo / "specs/old.md").write_text("old")

    def start(runtime=None, **settings):
        server = pilot(runtime, **{"watch": ["specs/**/*.md"], "debounce": "50ms", **settings})
        server.until(lambda: server.get("autopilots/auto")["watching"] or server.inbox())
        return server

    return start


def save(path, text):
    """As editors do."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.tmp.1")
    draft.write_text(text)
    draft.rename(path)


def listed(run):
    """The paths that fired it, and those that it is only told of."""
    blocks = [
        [json.loads(line) for line in block.splitlines()] for block in re.findall(r"```\n(.*?)\n```", run.prompt, re.S)
    ]
    return blocks if len(blocks) == 2 else [*blocks, []]


def finish(server, run):
    run.complete()
    server.ended(run.task)
    server.advance(0)


@pytest.mark.parametrize(
    ("globs", "matched"),
    [
        (["*.md"], "a.md"),
        (["**/*.md"], "a.md d/b.md d/e/c.md"),
        (["./d/"], "d/b.md d/e/c.md d/x.py"),
        (["d/*.{md,py}"], "d/b.md d/x.py"),
        (["**", "!d/e/**", "!*.md"], "d/b.md d/x.py"),
    ],
)
def test_globs(globs, matched):
    assert [
        p for p in ("a.md", "d/b.md", "d/e/c.md", "d/x.py") if Globs(globs).matches(p.split("/"))
    ] == matched.split()


def test_a_scan_leaves_out_git_droppings_our_home_and_ignored_folders_that_no_glob_names(repo):
    kept = ["a.md", "ignored-file.md", "out/deep/b.md", "src/keep/c.md"]
    for name in [*kept, ".git/d.md", ".#a.md", "home/e.md", "node_modules/f.md", "src/node_modules/g.md", "src/x/h.md"]:
        save(repo / name, "")
    (repo / ".gitignore").write_text("node_modules/\r\n/out\nignored-file.md\n")
    (repo / "src/.gitignore").write_text("*/\n!keep/\n")
    (repo / "loop").symlink_to(repo)
    tree = scanning.scan(str(repo), Globs(["**/*.md", "out/**/*.md"]), str(repo / "home"))
    assert (sorted(tree.stamps), len(tree.folders)) == (kept, 5)


def test_a_save_fires_once_with_its_paths_as_data(watch, puppets, repo):
    watch(debounce="1s")
    names = ["specs/$(touch x)\n```.md", "specs/new/deep/é.md"]
    for name in (*names, "specs/other.txt", "elsewhere.md"):
        save(repo / name, "new")
    run = puppets.next()
    assert all(json.dumps(name, ensure_ascii=False) in run.prompt for name in names)
    assert not any(word in run.prompt for word in ("old.md", "other.txt", "elsewhere"))


def test_a_deletion_or_a_save_that_changes_no_byte_does_not_fire(watch, puppets, repo):
    (repo / "specs/gone.md").write_text("x")
    server = watch()
    (repo / "specs/gone.md").unlink()
    save(repo / "specs/old.md", "old")
    save(repo / "specs/new.md", "new")
    assert (listed(puppets.next()), len(server.runs())) == ([["specs/new.md"], []], 1)


def test_a_file_that_still_grows_does_not_fire(watch, puppets, repo, monkeypatch):
    read, grown = scanning.read, []

    def grow_first(root, stamps):
        if "specs/big.md" in stamps and len(grown) < 3:
            with (repo / "specs/big.md").open("a") as file:
                grown.append(file.write("more"))
        return read(root, stamps)

    monkeypatch.setattr(scanning, "read", grow_first)
    server = watch()
    save(repo / "specs/big.md", "start")
    puppets.next()
    assert (len(grown), len(server.runs())) == (3, 1)


def test_changes_made_while_down_or_paused_fire_once(watch, puppets, repo):
    server = watch()
    server.down()
    for name in "ab":
        save(repo / f"specs/{name}.md", name)
    server.up()
    run = puppets.next()
    assert listed(run)[0] == ["specs/a.md", "specs/b.md"]
    finish(server, run)
    server.post("autopilots/auto/pause")
    save(repo / "specs/c.md", "c")
    server.until(lambda: server.get("autopilots/auto")["waiting"])
    server.post("autopilots/auto/resume")
    assert listed(puppets.next())[0] == ["specs/c.md"]


def test_a_runs_own_changes_fire_nothing_and_are_listed_next_time(watch, puppets, repo):
    server = watch()
    save(repo / "specs/old.md", "edited")
    run = puppets.next()
    call = {"type": "tool_use", "id": "1", "name": "Write", "input": {"file_path": str(repo / "specs/made.md")}}
    run.emit(type="assistant", message={"content": [call]})
    for name in ("old", "made"):
        save(repo / f"specs/{name}.md", "by the agent")
    finish(server, run)
    save(repo / "specs/later.md", "by a person")
    assert listed(puppets.next()) == [["specs/later.md"], ["specs/made.md", "specs/old.md"]]
    assert len(server.runs()) == 2


def test_other_changes_give_a_follow_up_five_times_and_then_wait(watch, puppets, repo):
    server = watch()
    save(repo / "specs/0.md", "x")
    for number in range(6):
        run = puppets.next()
        assert listed(run)[0] == [f"specs/{number}.md"]
        save(repo / f"specs/{number + 1}.md", "x")
        finish(server, run)
    server.until(lambda: "watch" in server.inbox())
    assert len(server.runs()) == 6
    save(repo / "specs/later.md", "x")
    assert listed(puppets.next()) == [["specs/later.md"], ["specs/6.md"]]


def test_a_checkout_of_5000_files_fires_once(watch, puppets, repo, environ):
    def git(*args):
        subprocess.run(
            ["git", "-c", "user.name=T", "-c", "user.email=t@example.com", *args], cwd=repo, env=environ, check=True
        )

    git("commit", "-qm", "Empty", "--allow-empty")
    git("switch", "-qc", "large")
    for number in range(5000):
        save(repo / f"specs/{number % 50}/{number}.md", str(number))
    git("add", "specs/*/*.md")
    git("commit", "-qm", "Large")
    git("switch", "-q", "-")
    server = watch(debounce="3s")
    git("switch", "-q", "large")
    assert (len(listed(puppets.next())[0]), len(server.runs())) == (5000, 1)


@pytest.mark.parametrize("folder", ["specs", ""])
def test_a_folder_that_vanishes_is_reported_and_watched_again(watch, puppets, repo, folder):
    server = watch()
    shutil.rmtree(repo / folder)
    server.until(server.inbox)
    assert "does not exist" in server.get("status")["notices"][0]
    save(repo / "specs/old.md", "old")
    while not server.get("autopilots/auto")["watching"]:
        server.advance(15)
    save(repo / "specs/new.md", "new")
    assert listed(puppets.next())[0] == ["specs/new.md"]


def test_a_system_out_of_watches_is_reported_and_changes_are_still_found(watch, puppets, repo, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "OS file watch limit reached.")

    with monkeypatch.context() as patch:
        patch.setattr(folders, "open_watcher", full)
        server = watch()
        assert "max_user" in server.until(lambda: server.get("autopilots/auto")["problem"])
        save(repo / "specs/a.md", "a")
        server.advance(15)
        finish(server, puppets.next())
    while not server.get("autopilots/auto")["watching"]:
        server.advance(15)
    save(repo / "specs/b.md", "b")
    assert listed(puppets.next())[0] == ["specs/b.md"]
