"""What every firing does, whatever its source."""

import shutil
from datetime import date

import pytest


def fire(server):
    return server.post("autopilots/auto/trigger")


def last_ended(server):
    return server.until(lambda: (run := server.runs()[-1])["completed_at"] and run)


def test_create_issue_makes_an_ordinary_issue_and_never_overlaps_itself(with_autopilot, puppets, repo):
    server = with_autopilot(title="Rounds of {{date}}", priority="high")
    run = fire(server)
    assert (run["status"], run["source"], run["issue_id"], run["task_id"]) == ("running", "manual", "MUL-1", "T-1")
    issue = server.get("issues/MUL-1")
    assert (issue["title"], issue["description"], issue["priority"]) == (
        f"Rounds of {date.today()}",
        "Do the rounds.",
        "high",
    )
    first = puppets.next()
    child = server.call("POST", "issues", {"title": "Part", "assignee": "a", "priority": "high"}, first.token)["id"]
    first.lose_network()
    puppets.next(child).complete()
    last = puppets.next()
    assert (fire(server)["status"], first.cwd) == ("skipped", repo)
    last.complete()
    server.settled("MUL-1")
    assert [(run["status"], run["failure_reason"]) for run in server.runs()] == [
        ("completed", None),
        ("skipped", "Its last run had not ended."),
    ]


def test_run_only_makes_a_bare_task_that_never_retries(with_autopilot, puppets):
    server = with_autopilot(mode="run_only")
    assert fire(server)["issue_id"] is None
    run = puppets.next()
    assert ("Do the rounds." in run.prompt, run.issue) == (True, None)
    run.lose_network()
    assert last_ended(server)["failure_reason"] == "agent_error.provider_network"
    assert (server.get("tasks")["total"], server.task("T-1")["issue_id"], server.get("issues")["total"]) == (1, None, 0)
    assert [(item["kind"], item["autopilot"]) for item in server.get("inbox")["items"]] == [
        ("autopilot_failed", "auto")
    ]
    server.refusal(409, "POST", "tasks/T-1/retry")


@pytest.mark.parametrize(("mode", "status"), [("run_only", "skipped"), ("create_issue", "running")])
def test_while_the_runtime_is_paused_only_run_only_is_skipped(with_autopilot, mode, status):
    server = with_autopilot(mode=mode)
    server.post("runtime/pause")
    assert fire(server)["status"] == status


def test_run_only_is_skipped_when_its_tool_is_missing(with_autopilot, puppets):
    server = with_autopilot(mode="run_only")
    puppets.program.unlink()
    assert "cannot run" in fire(server)["failure_reason"]


def test_five_failures_in_a_row_pause_it(with_autopilot, puppets):
    server = with_autopilot()
    for fails in [True] * 4 + [False] + [True] * 5:
        assert not server.get("autopilots/auto")["paused"]
        fire(server)
        puppets.next().exit(1) if fails else puppets.next().complete()
        last_ended(server)
    assert (server.get("autopilots/auto")["paused"], server.inbox()[-2:]) == (True, ["task_failed", "autopilot_paused"])
    assert server.cli_json("autopilot", "resume", "auto")["paused"] is False


def test_a_project_that_has_gone_fails_the_run(with_autopilot, repo):
    server = with_autopilot()
    shutil.rmtree(repo)
    assert (fire(server)["failure_reason"], server.inbox()) == ("local_directory_error", ["autopilot_failed"])


def test_deleting_its_issue_ends_the_run(with_autopilot, puppets):
    server = with_autopilot()
    server.call("DELETE", f"issues/{fire(server)['issue_id']}")
    assert (server.runs()[0]["failure_reason"], server.inbox(), fire(server)["status"]) == ("cancelled", [], "running")


@pytest.mark.parametrize("when", ["echo Nothing new.; test -e ready", ["sh", "-c", "echo Nothing new.; test -e ready"]])
def test_a_firing_is_skipped_unless_its_when_command_succeeds(with_autopilot, repo, when):
    server = with_autopilot(when=when)
    assert fire(server)["failure_reason"] == "Its `when` command exited with code 1.\nNothing new."
    (repo / "ready").touch()
    assert fire(server)["status"] == "running"


def test_a_when_command_that_hangs_is_ended(with_autopilot, puppets):
    server = with_autopilot(when=f"MULTICA_TASK_ID= MULTICA_TOKEN= MULTICA_AGENT_NAME= exec {puppets.program}")
    with server.start_cli("autopilot", "trigger", "auto") as cli:
        command = puppets.next()
        assert fire(server)["status"] == "skipped"
        server.advance(60)
        assert ("took over 1m" in cli.communicate()[0], command.alive) == (True, False)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"cron": "0 9 * *"}, "Write five fields"),
        ({"cron": "0 0 9 * * *"}, "Write five fields"),
        ({"cron": "61 * * * *"}, "bad minute"),
        ({"cron": "*/90 * * * *"}, "cannot mean every 90"),
        ({"cron": "0 0-23/36 * * *"}, "cannot mean every 36"),
        ({"cron": "0 25-2 * * *"}, "bad hour"),
        ({"cron": "0 0 30 2 *"}, "impossible"),
        ({"cron": "@daily", "timezone": "Paris"}, "Did you mean 'Europe/Paris'"),
        ({"cron": "@daily", "timezone": "../../etc/passwd"}, "no time zone"),
        ({"watch": ["../other/*"]}, "outside the project"),
        ({"watch": "/etc/*"}, "outside the project"),
        ({"watch": ["*"], "project": None}, "`watch` needs `project`"),
        ({"secret": "x"}, "`secret` needs `webhook`"),
        ({"assignee": "nobody"}, "autopilots.auto.assignee: There is no agent 'nobody'"),
        ({"title": "{{time}}"}, "one placeholder"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_cause(with_autopilot, settings, complaint):
    server = with_autopilot()
    before = server.home.config.read_text()
    assert complaint in server.refusal(400, "PUT", "autopilots/auto", settings)
    assert server.home.config.read_text() == before


def test_an_autopilots_life_from_the_command_line(server):
    flags = ["--assignee", "a", "--prompt", "Go.", "--cron", "0 9 * * MON-fri", "--timezone", "europe/paris"]
    for shown in (server.cli("autopilot", "create", "daily", *flags).stdout, server.cli("autopilot", "list").stdout):
        assert "At 09:00 on Monday through Friday (Europe/Paris)" in shown
        assert shown.count(":00 UTC") == 3
    assert server.cli_json("autopilot", "update", "daily", "--webhook")["webhook_url"]
    server.cli_json("autopilot", "pause", "daily")
    assert "Started MUL-1" in server.cli("autopilot", "trigger", "daily").stdout
    assert "manual  running  MUL-1" in server.cli("autopilot", "runs", "daily").stdout
    server.cli_json("autopilot", "delete", "daily")
    assert (server.cli_json("autopilot", "list"), server.statuses("MUL-1")) == ([], ["running"])


def test_a_when_command_that_cannot_run_is_reported(with_autopilot):
    server = with_autopilot(when="no-such-program")
    assert (fire(server)["status"], server.inbox()) == ("skipped", ["autopilot_failed"])


def test_a_squad_works_on_a_bare_task_within_one_run(server, puppets):
    autopilot = {"assignee": "core", "prompt": "Go.", "mode": "run_only"}
    agents, squads = {name: puppets.agent() for name in "ab"}, {"core": {"leader": "a", "members": {"b": ""}}}
    server.configure(agents=agents, squads=squads, autopilots={"auto": autopilot})
    fire(server)
    puppets.next().complete("@b your turn")
    puppets.next().complete()
    leader = puppets.next()
    server.call("POST", "issues", {"title": "Part", "assignee": "b"}, leader.token)
    leader.complete()
    for agent in "ba":
        run = puppets.next()
        assert (run.agent, server.runs()[0]["status"]) == (agent, "running")
        run.complete()
    assert last_ended(server)["status"] == "completed"
