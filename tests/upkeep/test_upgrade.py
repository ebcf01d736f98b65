"""A home that 0.1.0 wrote opens whole. The released wheel writes it, here and now, and today's code goes on with it.

Most tests share one home, since its rows hold absolute paths and cannot be copied. Each keeps to its own issues.
"""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import pytest

from multica_local.testing.clock import moved_clock
from tests.review.user_repo import UserRepo
from tests.support.puppets import Puppets
from tests.support.servers import ServerInProcess, ServerInThread

WHEEL = Path(__file__).with_name("formats") / "multica_local-0.1.0-py3-none-any.whl"
PROGRAMS = "cat git mkdir rm seq sh"
HOUR = 3600
LIMITS = {"max_concurrent_tasks": 20, "retry_delay": "1h", "idle_watchdog": 0, "queued_timeout": 0}
SPEND = {"usage": {"input_tokens": 100, "output_tokens": 7}, "total_cost_usd": 0.25}
NOT_STORED = {"waiting_reason", "worktree_offer", "advice", "note", "version"}  # worked out for each answer
EXPORTED = ("issues", "comments", "runs", "messages")


@pytest.fixture(scope="module")
def old_code(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with ZipFile(WHEEL) as wheel:
        wheel.extractall(folder)
    return folder


def old_server(root, environ, old_code):
    server = ServerInProcess(root, {**environ, "PYTHONPATH": str(old_code)})
    where = [sys.executable, "-P", "-c", "import multica_local; print(multica_local.__file__)"]
    assert Path(subprocess.check_output(where, env=server.environ, text=True).strip()).is_relative_to(old_code)
    return server


def stop(server):
    if server.running:
        server.down()


def differences(then, now, place=""):
    """Yields each value that was lost or changed, with its place. An answer may gain fields."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then.keys() - NOT_STORED:
            yield from differences(then[key], now.get(key, "(missing)"), f"{place} {key}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now, strict=True)):
            yield from differences(*pair, f"{place}[{index}]")
    elif then != now:
        yield f"{place}: {then!r} became {now!r}"


def number(name):
    return int(name.rpartition("-")[2])


def finish(server, run):
    if run.agent == "gem":
        run.session = run.resumed or f"session-of-{run.task}"
        run.emit(type="init", session_id=run.session)
        run.emit(type="message", role="assistant", content="Done.")
        run.emit(type="result", status="success")
        run.exit(0)
    else:
        run.complete(**SPEND)
    assert server.ended(run.task)["status"] == "completed"
    return run


def deliver(server, path, key):
    headers = {"Authorization": "", "Idempotency-Key": key}
    return server.request("POST", path, {"key": key}, headers=headers)[1].get("status")


def export(server):
    whole = json.loads(server.cli("export", "--transcripts").stdout)
    return {key: whole[key] for key in EXPORTED}


def last_event_id(server):
    with server.events(headers={"Last-Event-ID": str(10**9)}) as events:
        return next(events)["id"]


def read_everything(server, last_event):
    def get(*paths):
        return {path: json.loads(json.dumps(server.get(path)).replace(server.url, "")) for path in paths}

    issues = [f"issues/{issue['id']}" for issue in server.get("issues")["issues"]]
    chats = [f"chats/{chat['id']}" for chat in server.get("chats")["chats"]]
    tasks = [f"tasks/{task['id']}" for task in server.get("tasks")["tasks"] if task["started_at"]]
    with server.events(headers={"Last-Event-ID": "1"}) as stream:
        events = list(islice(stream, last_event - 1))
    diffs = get(*(f"{owner}/diff" for owner in issues + tasks))
    return {
        "issues": get("issues", *(f"{issue}/{part}" for issue in issues for part in ("comments", "task-runs"))),
        "chats": get("chats", *(f"{chat}/messages" for chat in chats)),
        "tasks": get("tasks", *(f"{task}/{part}" for task in tasks for part in ("messages", "launch"))),
        "diff ids": {path: diff.pop("id", None) for path, diff in diffs.items()},  # which now cover commits too
        "diffs": diffs,
        "worktrees": get("worktrees"),
        "autopilots": get("autopilots", *(f"autopilots/{name}/runs" for name in ("bare", "filing", "hook"))),
        "inbox": get("inbox", "inbox?archived=true", "inbox?unread=true"),
        "usage": get("usage?by=day,agent,project&since=2020-01-01&until=2100-01-01"),
        "finished": server.get("status")["finished"],
        "events": events,
        "export": export(server),
    }


def write_sessions(home):
    server, puppets = home.server, home.puppets

    def play(launched):
        (launched.cwd / "left-by-a-run").touch()
        return finish(server, launched)

    def run(agent="a", **fields):
        return play(puppets.next(server.create(agent, **fields)))

    def turn(agent, **fields):
        chat = server.post("chats", agent=agent, **fields)["id"]
        server.post(f"chats/{chat}/messages", content="An opening remark.")
        return chat, play(home.others.next())

    home.sessions = {"in place": run(directory=home.in_place.repo), "managed": run()}
    home.sessions["worktree"] = run(project="p")
    home.sessions["sub-issue"] = run("b", parent=server.create(None))
    home.sessions["parent"] = run()
    home.sessions["sub-issue that shares"] = run("b", parent=home.sessions["parent"].issue)
    finish(server, puppets.next(home.sessions["parent"].issue))
    for name, fields in {"managed rerun": {}, "worktree rerun": {"project": "p"}}.items():
        first = run(**fields)
        server.post(f"issues/{first.issue}/rerun")
        home.sessions[name] = play(puppets.next(first.issue))
        assert home.sessions[name].cwd != first.cwd
    home.private = finish(server, home.others.next(server.create("gem")))
    home.chats = {"managed": turn("talker"), "in place": turn("talker", directory=str(home.in_place.repo))}
    home.chats["private home"] = turn("gem")
    for ran in (home.private, home.chats["private home"][1]):
        Path(ran.env["GEMINI_CLI_HOME"], "history").write_text(ran.session)
    puppets.next(failed := server.create()).fail("Invalid API key", api_error_status=401)
    home.failed = server.settled(failed)[0]


def write_worktrees(home):
    server, user_repo = home.server, home.branched
    home.open = user_repo.in_worktree("echo open >open")
    home.parent = user_repo.in_worktree("echo parent >parent")
    home.child = user_repo.in_worktree("echo child >child", parent=home.parent, assignee="b")
    user_repo.play(":", home.parent)
    home.reruns = {}
    for name in ("newer", "older"):
        first = user_repo.run(f"echo first >{name}", mode="worktree")
        server.post(f"issues/{first['issue_id']}/rerun")
        home.reruns[name] = first, user_repo.play(f"echo second >{name}", first["issue_id"])
    home.again = user_repo.run("echo once >again", mode="worktree")
    user_repo.server.post(f"issues/{home.again['issue_id']}/merge")
    server.comment(home.again["issue_id"])
    user_repo.play("echo twice >>again", home.again["issue_id"])
    home.merged = user_repo.in_worktree("echo once >merged")
    user_repo.server.post(f"issues/{home.merged}/merge")
    home.deleted = user_repo.issue(user_repo.in_worktree("echo deleted >deleted"))
    server.call("DELETE", f"issues/{home.deleted['id']}")
    home.to_undo = home.in_place.run("echo more >>b; rm c; echo new >new")["id"]
    home.undone = home.in_place.run("echo more >>sub/d")["id"]
    server.post(f"tasks/{home.undone}/undo")


def write_firings(home):
    server = home.server
    home.bare_names = []
    for _ in range(2):
        server.post("autopilots/bare/trigger")
        run = home.others.next()
        home.bare_names += [holder["issue_id"] for holder in server.get("status")["holders"]]
        finish(server, run)
    finish(server, home.puppets.next(server.post("autopilots/filing/trigger")["issue_id"]))
    home.hook = server.post("autopilots/hook/rotate")["webhook_url"].removeprefix(server.url)
    assert deliver(server, home.hook, "first") == "accepted"
    finish(server, home.puppets.next())


def write_texts(home):
    server = home.server
    home.texts = [server.create(None, title=f"Café {word}", description="Walrus") for word in ("aardvark", "badger")]
    for issue, word in zip(home.texts, ("capybara", "dingo"), strict=True):
        server.comment(issue, f"/note A {word} was seen.")
    newest, second, *_ = server.get("inbox")["items"]
    server.post("inbox/read", ids=[newest["id"]])
    server.post("inbox/archive", ids=[second["id"]])


def write_waiting_work(home):
    server, puppets = home.server, home.puppets
    home.taken_over = home.held.run(":")["id"]
    server.post(f"tasks/{home.taken_over}/takeover")
    home.behind_directory = home.held.create()
    server.until(lambda: server.statuses(home.behind_directory) == ["waiting_local_directory"])
    home.timed = server.create(start_at=(datetime.now(UTC) + timedelta(seconds=HOUR)).isoformat())
    home.delayed = puppets.next(server.create())
    home.delayed.lose_network()
    puppets.next(home.delayed.issue).lose_network()
    server.until(lambda: server.statuses(home.delayed.issue) == ["failed", "failed", "deferred"])
    home.predecessor = server.create(None)
    home.successor = server.create(after=home.predecessor)
    server.comment(home.successor, "Mind the gap.")
    home.interrupted = puppets.next(server.create()).begin()
    server.has_read(home.interrupted)
    server.post("runtime/pause")
    home.queued = server.create()
    home.queued_worktree = server.create(project="p")
    home.queued_firing = server.post("autopilots/later/trigger")["issue_id"]
    home.last_issue = server.create(None)
    server.call("DELETE", f"issues/{home.last_issue}")


def set_up(folder, old_code, stack):
    def made(name):
        (folder / name).mkdir()
        return folder / name

    environ = {"HOME": str(made("user")), "PATH": str(made("bin")), "LANG": "C.UTF-8", "TZ": "UTC"}
    for name in PROGRAMS.split():
        (folder / "bin" / name).symlink_to(shutil.which(name))
    (folder / "user/.gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")
    server = old_server(folder / "home", environ, old_code)
    stack.callback(stop, server)
    # A chat's or a bare firing's launch names no issue, so those are told from the waiting work by their listener.
    puppets, others = (stack.enter_context(closing(Puppets(made(name)))) for name in ("puppets", "others"))
    repos = {name: UserRepo(server, puppets, made(name)) for name in ("in_place", "branched", "held")}
    rounds = {"assignee": "a", "prompt": "Do the rounds."}
    server.configure(
        runtime=LIMITS,
        agents={
            "a": puppets.agent(max_concurrent_tasks=20),
            "b": puppets.agent(),
            "talker": others.agent(),
            "gem": others.agent("gemini"),
        },
        projects={"p": {"path": str(repos["branched"].repo), "mode": "worktree"}},
        autopilots={
            "bare": {**rounds, "assignee": "talker", "mode": "run_only"},
            "filing": rounds,
            "later": rounds,
            "hook": {**rounds, "webhook": True},
        },
    )
    return SimpleNamespace(server=server, environ=environ, puppets=puppets, others=others, **repos)


@pytest.fixture(scope="module")
def home(tmp_path_factory, old_code):
    """What the old server left, with today's running on it. `then` and `now` are all that each of them showed."""
    folder = tmp_path_factory.mktemp("upgrade")
    with ExitStack() as stack:
        home = set_up(folder, old_code, stack)
        old = home.server.up()
        assert old.get("status")["version"] == "0.1.0"
        assert list(old_code.glob("multica_local/__pycache__/app.*")), "The server did not load the old engine."
        for write in (write_sessions, write_worktrees, write_firings, write_texts, write_waiting_work):
            write(home)
        old.down()  # this interrupts a run, so what it leaves is read after another start
        home.last_event = last_event_id(old.up())
        home.then = read_everything(old, home.last_event)
        home.backup = folder / "backup.db"
        old.cli_json("backup", home.backup)
        old.down()

        home.server = ServerInThread(old.home.root, home.environ, stack.enter_context(moved_clock()))
        stack.callback(stop, home.server)
        home.in_place.server = home.branched.server = home.held.server = home.server.up()
        home.now = read_everything(home.server, home.last_event)
        assert home.server.get("status")["state"] == "paused"
        home.server.post("runtime/resume")
        yield home


@pytest.mark.parametrize(
    "part",
    ["issues", "chats", "tasks", "diffs", "worktrees", "autopilots", "inbox", "usage", "finished", "events", "export"],
)
def test_what_the_old_server_showed_is_still_shown(home, part):
    assert home.then[part]
    assert list(differences(home.then[part], home.now[part])) == []


def test_new_ids_carry_on_and_that_of_a_deleted_issue_is_not_used_again(home):
    server = home.server
    last_issue = max(number(home.last_issue), number(server.get("issues")["issues"][0]["id"]))
    last_task = number(server.get("tasks")["tasks"][0]["id"])
    run = finish(server, home.puppets.next(server.create()))
    assert (run.issue, run.task) == (f"MUL-{last_issue + 1}", f"T-{last_task + 1}")
    assert server.post("chats", agent="talker")["id"] == f"C-{len(home.chats) + 1}"


def test_a_stream_goes_on_from_the_old_servers_last_event(home):
    issue = home.server.create(None)
    with home.server.events(headers={"Last-Event-ID": str(home.last_event)}) as events:
        seen = [next(events)]
        while seen[-1].get("issue_id") != issue:
            seen.append(next(events))
    assert [event["id"] - home.last_event for event in seen] == list(range(1, len(seen) + 1))


@pytest.mark.parametrize("kind", ["managed", "in place", "private home"])
def test_a_chat_resumes_its_session(home, kind):
    chat, before = home.chats[kind]
    sent = home.server.post(f"chats/{chat}/messages", content="A further remark.")["task"]
    run = finish(home.server, home.others.next())
    assert (sent["chat_id"], sent["issue_id"], run.resumed, run.cwd) == (chat, None, before.session, before.cwd)
    assert "A further remark." in run.prompt and "An opening remark." not in run.prompt
    assert (run.cwd / "left-by-a-run").exists()
    if kind == "private home":
        assert Path(run.env["GEMINI_CLI_HOME"], "history").read_text() == before.session


@pytest.mark.parametrize("kind", ["in place", "managed", "worktree", "sub-issue", "managed rerun", "worktree rerun"])
def test_an_issue_resumes_its_session_among_its_files(home, kind):
    before = home.sessions[kind]
    home.server.comment(before.issue, "One more thing.")
    run = finish(home.server, home.puppets.next(before.issue))
    assert (run.resumed, run.cwd, "One more thing." in run.prompt) == (before.session, before.cwd, True)
    assert (run.cwd / "left-by-a-run").exists()


def test_a_parent_and_its_sub_issues_still_share_their_managed_directory(home):
    server, parent, child = home.server, home.sessions["parent"], home.sessions["sub-issue that shares"]
    server.comment(child.issue)
    run = finish(server, home.puppets.next(child.issue))
    woken = finish(server, home.puppets.next(parent.issue))
    sibling = finish(server, home.puppets.next(server.create("b", parent=parent.issue)))
    finish(server, home.puppets.next(parent.issue))
    assert (run.resumed, woken.resumed, sibling.resumed) == (child.session, parent.session, None)
    assert {child.cwd, run.cwd, woken.cwd, sibling.cwd} == {parent.cwd}


def test_a_tool_finds_its_private_home_again(home):
    home.server.comment(home.private.issue)
    run = finish(home.server, home.others.next(home.private.issue))
    private = Path(run.env["GEMINI_CLI_HOME"])
    assert (run.resumed, (private / "history").read_text()) == (home.private.session, home.private.session)
    assert private.is_relative_to(home.server.home.root / "tools")


def test_a_failed_task_is_retried_in_its_session(home):
    home.server.post(f"tasks/{home.failed['id']}/retry")
    run = finish(home.server, home.puppets.next(home.failed["issue_id"]))
    assert (run.resumed, str(run.cwd)) == (home.failed["session_id"], home.failed["work_dir"])


def test_queued_work_runs(home):
    for issue in (home.queued, home.queued_worktree, home.queued_firing):
        home.branched.play("echo x >queued", issue)
        assert (home.server.statuses(issue), home.server.status(issue)) == (["completed"], "in_review")
    assert home.branched.changed_lines(home.queued_worktree) == {"queued": ["+x"]}
    assert not (home.branched.repo / "queued").exists()
    assert [run["status"] for run in home.server.runs("later")] == ["completed"]


def test_a_run_that_the_old_servers_stop_interrupted_resumes(home):
    run = finish(home.server, home.puppets.next(home.interrupted.issue))
    assert (run.resumed, run.cwd) == (home.interrupted.session, home.interrupted.cwd)


def test_work_that_waits_for_a_directory_runs_when_the_takeover_ends(home):
    home.server.until(lambda: home.server.statuses(home.behind_directory) != ["queued"])
    assert home.server.statuses(home.behind_directory) == ["waiting_local_directory"]
    home.server.call("DELETE", f"tasks/{home.taken_over}/takeover")
    assert finish(home.server, home.puppets.next(home.behind_directory)).cwd == home.held.repo


def test_timed_work_and_a_delayed_retry_run_when_their_time_comes(home):
    server = home.server
    assert (server.statuses(home.timed)[-1], server.statuses(home.delayed.issue)[-1]) == ("deferred", "deferred")
    server.advance(HOUR)
    finish(server, home.puppets.next(home.timed))
    retry = finish(server, home.puppets.next(home.delayed.issue))
    assert (retry.resumed, server.task(retry.task)["attempt"]) == (home.delayed.session, 3)


def test_work_that_waits_for_a_predecessor_runs_when_that_is_ready(home):
    assert home.server.tasks(home.successor) == []
    home.server.update(home.predecessor, status="done")
    run = finish(home.server, home.puppets.next(home.successor))
    assert ("Mind the gap." in run.prompt, home.server.task(run.task)["trigger"]) == (True, "dependency")


def test_an_open_worktree_merges(home):
    user_repo = home.branched
    path = user_repo.worktree(home.open)
    assert user_repo.changed_lines(home.open) == {"open": ["+open"]}
    old_id, new_id = (read["diff ids"][f"issues/{home.open}/diff"] for read in (home.then, home.now))
    status, refusal = home.server.request("POST", f"issues/{home.open}/merge", {"diff": old_id})
    assert (status, refusal["code"], (user_repo.repo / "open").exists()) == (409, "diff_changed", False)
    assert user_repo.merge(home.open, diff=new_id)["status"] == "done"
    assert (user_repo.sh("git show HEAD:open; git status --porcelain"), path.exists()) == ("open", False)


def test_a_sub_issues_worktree_merges_into_its_parents(home):
    user_repo = home.branched
    assert user_repo.changed_lines(home.child) == {"child": ["+child"]}
    user_repo.merge(home.child)
    assert not (user_repo.repo / "child").exists()
    assert user_repo.changed_lines(home.parent) == {"child": ["+child"], "parent": ["+parent"]}
    user_repo.merge(home.parent)
    assert user_repo.sh("cat parent child") == "parent\nchild"


def test_the_worktree_of_a_rerun_merges_and_the_one_that_it_left_is_discarded(home):
    user_repo, (first, _) = home.branched, home.reruns["newer"]
    assert user_repo.changed_lines(first["issue_id"]) == {"newer": ["+second"]}
    user_repo.merge(first["issue_id"])
    assert (user_repo.sh("cat newer"), Path(first["work_dir"]).exists()) == ("second", True)
    home.server.post(f"issues/{first['issue_id']}/discard")
    assert not Path(first["work_dir"]).exists()


def test_a_worktree_that_a_rerun_left_behind_is_chosen_by_its_task(home):
    first, second = home.reruns["older"]
    issue = first["issue_id"]
    listed = home.server.get(f"issues/{issue}/workspaces")
    assert [(one["task_id"], one["path"], one["current"]) for one in listed] == [
        (first["id"], first["work_dir"], False),
        (second["id"], second["work_dir"], True),
    ]
    assert added_lines(home.server.get(f"issues/{issue}/diff?task={first['id']}")) == ["first"]
    assert home.branched.merge(issue, task=first["id"])["status"] == "done"
    assert home.branched.sh("cat older") == "first"


def added_lines(diff):
    lines = (line for file in diff["files"] for hunk in file["hunks"] for line in hunk["lines"])
    return [line["text"] for line in lines if line["kind"] == "added"]


def test_a_worktree_that_was_merged_and_started_again_merges_its_new_work(home):
    user_repo, issue = home.branched, home.again["issue_id"]
    assert (user_repo.changed_lines(issue), user_repo.changed_lines(home.again["id"])) == (
        {"again": ["+twice"]},
        {"again": ["+once"]},
    )
    user_repo.merge(issue)
    assert user_repo.sh("cat again") == "once\ntwice"


def test_a_comment_on_a_merged_issue_starts_new_work(home):
    user_repo = home.branched
    assert home.server.request("POST", f"issues/{home.merged}/merge", {})[0] == 409
    home.server.comment(home.merged)
    user_repo.play("echo twice >>merged", home.merged)
    assert user_repo.changed_lines(home.merged) == {"merged": ["+twice"]}
    user_repo.merge(home.merged)
    assert user_repo.sh("cat merged") == "once\ntwice"


def test_the_worktree_of_a_deleted_issue_is_discarded_and_its_branch_stays(home):
    issue, path = home.deleted["id"], home.deleted["worktree"]["path"]
    assert path in [worktree["path"] for worktree in home.server.get("worktrees")]
    assert home.server.post(f"issues/{issue}/discard")["issue"] is None
    assert path not in [worktree["path"] for worktree in home.server.get("worktrees")]
    assert (Path(path).exists(), home.branched.sh(f"git show {home.deleted['branch']}:deleted")) == (False, "deleted")


def test_a_run_in_place_is_undone_and_redone(home):
    home.server.post(f"tasks/{home.to_undo}/undo")
    assert home.in_place.sh("cat b c; test ! -e new") == "b\nc"
    home.server.post(f"tasks/{home.to_undo}/redo")
    assert home.in_place.sh("cat b new; test ! -e c") == "b\nmore\nnew"


def test_a_run_that_the_old_server_undid_is_redone(home):
    assert (home.server.task(home.undone)["undone"], home.in_place.sh("cat sub/d")) == (True, "d")
    home.server.post(f"tasks/{home.undone}/redo")
    assert home.in_place.sh("cat sub/d") == "d\nmore"


def test_a_run_only_autopilot_fires_again_under_a_new_name(home):
    server = home.server
    firing = server.post("autopilots/bare/trigger")
    run = home.others.next()
    names = [holder["issue_id"] for holder in server.get("status")["holders"] if holder["task_id"] == run.task]
    finish(server, run)
    assert (home.bare_names + names, run.resumed) == (["A-1", "A-2", f"A-{firing['id']}"], None)
    assert firing["id"] > server.runs("later")[0]["id"]  # the old server's last firing
    assert [(firing["status"], firing["issue_id"]) for firing in server.runs("bare")] == [("completed", None)] * 3


def test_an_autopilot_that_creates_issues_fires_again(home):
    run = finish(home.server, home.puppets.next(home.server.post("autopilots/filing/trigger")["issue_id"]))
    old, new = home.server.runs("filing")
    assert (old["status"], new["status"], new["issue_id"]) == ("completed", "completed", run.issue)
    assert (new["id"] > old["id"], home.server.status(old["issue_id"])) == (True, "in_review")


def test_a_webhook_keeps_its_address_and_knows_the_deliveries_that_it_had(home):
    server = home.server
    assert [deliver(server, home.hook, key) for key in ("first", "second")] == ["duplicate", "accepted"]
    issue = server.until(lambda: server.runs("hook")[1:] and server.runs("hook")[1]["issue_id"])
    assert '"second"' in finish(server, home.puppets.next(issue)).prompt


def test_search_finds_old_words_and_follows_edits_and_deletions(home):
    server, (edited, deleted) = home.server, home.texts

    def found(*words):
        return [[issue["id"] for issue in server.get(f"issues/search?q={word}")["issues"]] for word in words]

    assert found("cafe", "walrus", "aardv", "dingo") == [[deleted, edited], [deleted, edited], [edited], [deleted]]
    assert found("opening") == [[]]  # a chat is no issue
    server.update(edited, title="Echidna", description="Ferret")
    server.comment(edited, "/note A gecko too.")
    server.call("DELETE", f"issues/{deleted}")
    assert found("cafe", "walrus", "aardvark", "badger", "dingo") == [[]] * 5
    assert found("echidna", "ferret", "capybara", "gecko") == [[edited]] * 4


def test_an_old_backup_restores_whole_in_another_home(home, tmp_path):
    other = ServerInProcess(tmp_path / "home", home.environ)
    other.cli_json("restore", home.backup)
    now = json.loads(json.dumps(export(other)).replace(str(other.home.root), str(home.server.home.root)))
    runs = [{**run, "taken_over": False} for run in home.then["export"]["runs"]]  # a restore ends a takeover
    assert list(differences({**home.then["export"], "runs": runs}, now)) == []


@pytest.fixture
def old(process, environ, old_code):
    """The old server, on the home that `process` then takes over."""
    server = old_server(process.home.root, environ, old_code)
    yield server.up()
    stop(server)


def test_a_home_whose_old_server_was_killed_in_mid_run_recovers(old, process, puppets, tmp_path):
    (tmp_path / "user/.gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")
    user_repo = UserRepo(old, puppets, tmp_path)
    runs = [puppets.next(user_repo.create(mode=mode, priority="high")).begin() for mode in ("worktree", "in_place")]
    for run in runs:
        user_repo.sh(f"echo before >{run.issue}", run.cwd)
        old.has_read(run)
    waiter = user_repo.create()
    old.until(lambda: old.statuses(waiter) == ["waiting_local_directory"])
    old.crash()
    assert all(run.responds() for run in runs)

    user_repo.server = process.up()
    for run in runs:
        resumed = puppets.next(run.issue)
        assert (run.alive, resumed.resumed, resumed.cwd) == (False, run.session, run.cwd)
        assert process.task(run.task)["failure_reason"] == "runtime_recovery"
        user_repo.sh(f"echo after >>{run.issue}", run.cwd)
        finish(process, resumed)
        assert user_repo.changed_lines(run.issue) == {run.issue: ["+before", "+after"]}
    finish(process, puppets.next(waiter))
    user_repo.merge(runs[0].issue)
    assert user_repo.sh(f"cat {runs[0].issue}") == "before\nafter"


def test_a_worktree_keeps_its_repository_though_its_issue_had_moved(old, process, puppets, tmp_path):
    (tmp_path / "user/.gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")
    user_repo, other = UserRepo(old, puppets, tmp_path), tmp_path / "my repo 2"
    user_repo.sh(f"git clone -q . '{other}'")
    first = user_repo.run("echo first >first", mode="worktree", directory=user_repo.repo)
    issue = first["issue_id"]
    old.post(f"issues/{issue}/rerun")
    user_repo.play("echo second >second", issue)
    old.post(f"issues/{issue}/merge")
    old.update(issue, directory=str(other))
    old.down()

    user_repo.server = process.up()
    with closing(sqlite3.connect(process.home.database)) as db:
        directories = [row[0] for row in db.execute("SELECT directory FROM workspaces ORDER BY id")]
    assert directories == [str(user_repo.repo), str(user_repo.repo), str(other)]
    user_repo.merge(issue, task=first["id"])
    assert (user_repo.sh("cat first"), (other / "first").exists()) == ("first", False)


def test_an_old_backup_restores_over_an_upgraded_home_and_runs(old, process, puppets, tmp_path):
    first = finish(old, puppets.next(old.create()))
    chat = old.post("chats", agent="b")["id"]
    old.post(f"chats/{chat}/messages", content="Hello.")
    turn = finish(old, puppets.next())
    old.post("runtime/pause")
    queued = old.create()
    old.cli_json("backup", tmp_path / "backup.db")
    old.down()
    process.up().create(None, title="Made since")
    process.down()

    process.cli_json("restore", tmp_path / "backup.db")
    assert [issue["id"] for issue in process.up().get("issues")["issues"]] == [queued, first.issue]
    process.post("runtime/resume")
    finish(process, puppets.next(queued))
    process.comment(first.issue)
    assert finish(process, puppets.next(first.issue)).resumed == first.session
    process.post(f"chats/{chat}/messages", content="Hello again.")
    assert finish(process, puppets.next()).resumed == turn.session
