"""With real file events. That nothing fired is shown by a later change, which then fires alone."""

import json
import re
import shutil
import subprocess
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from watchfiles import _rust_notify

from multica_local.model.globs import Globs
from multica_local.store.autopilots import was_at_work
from multica_local.store.database import Database
from multica_local.triggers.watch import folders, scanning
from tests.support.servers import PATIENCE


@pytest.fixture(params=["native", "fsevents"])
def opened(request, monkeypatch):
    """The paths of each watcher that is opened. As on macOS, those with too many paths would close a descriptor."""
    real, calls = _rust_notify.RustNotify, []

    def record(paths, *flags):
        calls.append(paths)
        return real(paths, *flags)

    monkeypatch.setattr(_rust_notify, "RustNotify", record)
    if request.param == "fsevents":
        monkeypatch.setattr(folders, "sys", SimpleNamespace(platform="darwin"))
    yield calls
    assert request.param == "native" or all(len(paths) == 1 for paths in calls)


@pytest.fixture
def watch(with_autopilot, repo):
    (repo / "specs").mkdir()
    (repo / "specs/old.md").write_text("old")

    def start(runtime=None, **settings):
        server = with_autopilot(runtime, **{"watch": ["specs/**/*.md"], "debounce": "50ms", **settings})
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
        (["d", "!d/e"], "d/b.md d/x.py"),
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


@pytest.mark.usefixtures("opened")
def test_a_save_fires_once_with_its_paths_as_data(watch, puppets, repo):
    watch(debounce="1s")
    names = ["specs/$(touch x)\n```.md", "specs/new/deep/é.md"]
    for name in (*names, "specs/other.txt", "elsewhere.md"):
        save(repo / name, "new")
    run = puppets.next()
    assert all(json.dumps(name, ensure_ascii=False) in run.prompt for name in names)
    assert not any(word in run.prompt for word in ("old.md", "other.txt", "elsewhere"))


def test_a_change_to_an_ignored_path_lists_no_folder_and_opens_no_watcher(watch, opened, puppets, repo, monkeypatch):
    (repo / ".gitignore").write_text("node_modules/\n*.log\n")
    (repo / "specs/.gitignore").write_text("build\n")
    for name in [*(f"specs/{number}/a.md" for number in range(40)), "specs/1/build/old.md"]:
        save(repo / name, "")
    server = watch(watch=["**/*.md", "!specs/out/**"])
    save(repo / "specs/first.md", "so that the start's own scans are over")
    finish(server, puppets.next())
    server.post("autopilots/auto/pause")
    save(repo / "specs/second.md", "and the one after the run")
    server.until(lambda: server.get("autopilots/auto")["waiting"])
    scan, scans, watchers = scanning.scan, [], len(opened)
    monkeypatch.setattr(scanning, "scan", lambda *args: (scans.append(args), scan(*args))[1])
    read, was_read = scanning.read, threading.Event()
    monkeypatch.setattr(scanning, "read", lambda *args: (was_read.set(), read(*args))[1])

    for name in ("node_modules/a/.gitignore", "specs/2/build/b.md", "specs/out/c.md", "specs/3/.git/d.md", "e.log"):
        save(repo / name, "new")
    (repo / "specs/1/build").rename(repo / "specs/4/build")
    (repo / "specs/linked").symlink_to(repo / "node_modules")
    save(repo / "specs/39/a.md", "changed")
    assert was_read.wait(PATIENCE)
    assert (len(scans), len(opened)) == (0, watchers)


def test_a_file_that_arrives_while_its_new_folder_is_scanned_fires(watch, opened, puppets, repo, monkeypatch):
    scan, heard = scanning.scan, threading.Event()
    report = folders.Folders._report_change

    def report_change(self, paths):
        report(self, paths)
        if any(path.endswith("late.md") for path in paths or ()):
            heard.set()

    def scan_slowly(*args):
        tree = scan(*args)
        if str(repo / "specs/new") in tree.folders and not (repo / "specs/new/late.md").exists():
            save(repo / "specs/new/late.md", "late")
            assert len(opened[-1]) > 1 or heard.wait(PATIENCE)
        return tree

    monkeypatch.setattr(folders.Folders, "_report_change", report_change)
    monkeypatch.setattr(scanning, "scan", scan_slowly)
    watch()
    (repo / "specs/new").mkdir()
    assert listed(puppets.next())[0] == ["specs/new/late.md"]


def test_fsevents_is_never_given_more_paths_than_it_can_take(watch, opened, puppets, repo, monkeypatch):
    monkeypatch.setattr(folders, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(folders, "resource", SimpleNamespace(RLIMIT_NOFILE=0, getrlimit=lambda _: (9, 9)))
    server = watch()
    assert ("ulimit -n" in server.get("autopilots/auto")["problem"], opened) == (True, [])
    save(repo / "specs/new.md", "new")
    while not server.runs():
        server.advance(15)
    assert listed(puppets.next())[0] == ["specs/new.md"]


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


def test_a_second_save_between_the_runs_calls_fires_unless_the_run_reads_it(watch, puppets, repo):
    server = watch()
    server.down()
    for name in ("made", "missed", "seen"):
        save(repo / f"specs/{name}.md", "first")
    server.up()
    run = puppets.next()

    def read(name):
        call = {"type": "tool_use", "id": name, "name": "Read", "input": {"file_path": f"specs/{name}.md"}}
        run.emit(type="assistant", message={"content": [call]})
        run.close_call(name)

    read("missed")
    run.open_call()
    save(repo / "specs/made.md", "by `make`")
    run.close_call()
    server.has_read(run)
    time.sleep(0.05)  # files are stamped by a coarser clock
    for name in ("missed", "seen"):
        save(repo / f"specs/{name}.md", "second")
    server.advance(5)
    read("seen")
    run.say("Done.")
    finish(server, run)
    assert listed(puppets.next()) == [["specs/missed.md"], ["specs/made.md", "specs/seen.md"]]


def test_a_flood_in_which_events_were_dropped_is_followed_by_a_scan(watch, puppets, repo, monkeypatch):
    real = folders.next_events

    async def lossy(watcher, stop):
        events = await real(watcher, stop)
        return {(1, f"{repo}/{number}.tmp") for number in range(folders.FLOOD)} if isinstance(events, set) else events

    monkeypatch.setattr(folders, "next_events", lossy)
    server = watch()
    for name in ("first", "second"):  # the first may be found by the scan that follows a new watcher
        save(repo / f"specs/{name}.md", "x")
        run = puppets.next()
        assert listed(run)[0] == [f"specs/{name}.md"]
        finish(server, run)


@pytest.mark.parametrize("restart", [False, True])
def test_a_follow_up_on_its_own_issue_does_not_fire_it(watch, puppets, repo, restart):
    server = watch()
    save(repo / "specs/old.md", "edited")
    finish(server, first := puppets.next())
    server.comment(first.issue)
    run = puppets.next()
    call = {"type": "tool_use", "id": "1", "name": "Write", "input": {"file_path": str(repo / "specs/made.md")}}
    run.emit(type="assistant", message={"content": [call]})
    server.has_read(run)
    for name in ("old", "made", "other"):
        save(repo / f"specs/{name}.md", "meanwhile")
    if restart:
        server.down()
        server.up()
        run = puppets.next(first.issue)
    finish(server, run)
    assert listed(puppets.next()) == [["specs/other.md"], ["specs/made.md", "specs/old.md"]]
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


@pytest.mark.usefixtures("opened")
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


def test_a_folder_that_vanishes_between_its_scan_and_its_watch_is_reported(watch, repo, monkeypatch):
    read = scanning.read
    monkeypatch.setattr(scanning, "read", lambda *args: (read(*args), shutil.rmtree(repo))[0])
    server = watch()
    server.until(server.inbox)


def test_a_system_out_of_watches_is_reported_and_changes_are_still_found(process, puppets, repo):
    limit = "echo 10 > /proc/sys/user/max_inotify_watches"
    process.prefix = [
        shutil.which("unshare") or "true",
        "--map-root-user",
        "/bin/sh",
        "-c",
        f'{limit} && exec "$@"',
        "sh",
    ]
    if subprocess.run([*process.prefix, "echo"], capture_output=True).stdout != b"\n":
        pytest.skip("It needs Linux with user namespaces, to lower the limit for one process.")
    for number in range(20):
        (repo / f"many/{number}").mkdir(parents=True)
    autopilot = {"assignee": "a", "prompt": "Go.", "project": "p", "watch": "**/*.md", "debounce": "50ms"}
    tables = {
        "agents": {"a": puppets.agent()},
        "projects": {"p": {"path": str(repo)}},
        "autopilots": {"auto": autopilot},
    }
    process.configure(runtime={"heartbeat": "100ms"}, **tables)
    process.up().until(process.inbox)
    assert "max_user" in process.get("autopilots/auto")["problem"]
    save(repo / "many/7/a.md", "a")
    puppets.next().complete()
    shutil.rmtree(repo / "many")
    process.until(lambda: process.get("autopilots/auto")["watching"])
    save(repo / "b.md", "b")
    assert listed(puppets.next())[0] == ["b.md"]


def test_a_file_that_never_rests_holds_back_only_itself(watch, puppets, repo):
    watch(debounce="1s")
    with subprocess.Popen(["sh", "-c", "while :; do echo x >> specs/log.md; sleep 0.05; done"], cwd=repo) as writer:
        try:
            save(repo / "specs/new.md", "new")
            assert listed(puppets.next())[0] == ["specs/new.md"]
        finally:
            writer.kill()


def test_watches_that_fire_each_other_come_to_a_stop(process, repo):
    agents = {
        name: {"provider": "command", "command": ["sh", "-c", f"echo x >> {to}.md; sleep 0.02"]}
        for name, to in ("ab", "ba")
    }
    pilots = {n: {"assignee": n, "prompt": "Go.", "project": "p", "watch": f"{n}.md", "debounce": "50ms"} for n in "ab"}
    process.configure(
        runtime={"max_watch_follow_ups": 1}, agents=agents, projects={"p": {"path": str(repo)}}, autopilots=pilots
    )
    process.up().until(lambda: all(row["watching"] for row in process.get("autopilots")))
    save(repo / "a.md", "x")
    process.until(lambda: "watch" in process.inbox())
    assert (len(process.runs("a")), len(process.runs("b"))) == (2, 1)


def test_asking_whether_an_autopilot_was_at_work_does_not_read_every_task(tmp_path):
    with closing(Database(tmp_path / "any.db")) as db:
        asked = []
        db.execute("SELECT 1").connection.set_trace_callback(asked.append)
        assert not was_at_work(db, "/code/", 1e9)
        steps = [step for *_, step in db.execute(f"EXPLAIN QUERY PLAN {asked[0]}")]
    assert not [step for step in steps if step.startswith(("SCAN tasks", "SCAN issues"))], steps
