"""schemathesis against the OpenAPI description.

For a longer run, set `FUZZ_EXAMPLES=200`, any `FUZZ_SEED`, and `FUZZ_PHASES=coverage,fuzzing,stateful`.
`FUZZ_PATHS` is a regular expression that chooses routes.
"""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from tests.review.user_repo import UserRepo
from tests.support.eval_results import store_eval

HERE = Path(__file__).parent
EXAMPLES, SEED = os.environ.get("FUZZ_EXAMPLES"), os.environ.get("FUZZ_SEED", "1")
PATHS = os.environ.get("FUZZ_PATHS", "/")
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
BY_HAND = ("/api/events", "/api/runtime/stop")  # one never ends, and one ends the server
STEPS_OF_REVIEW = ("/review", "/merge", "/sync", "/pr", "/resolve", "/discard", "/undo", "/redo", "/takeover")
SCRIPT = [{"think": "Hm."}, {"run": "seq 3 >>$MULTICA_TASK_ID"}, {"comment": "Half way."}, {"say": "Done."}]


def fenced(server, folder):
    server.prefix = (sys.executable, "-P", HERE / "confined_cli.py", folder)
    server.environ = {**server.environ, "TMPDIR": str(folder)}
    return server.up()


def for_review(user_repo):
    """Rows on which each step of review succeeds, by its path's last word. No other request is pointed at them."""
    server = user_repo.server
    user_repo.sh("git init -q --bare ../remote; git remote add origin ../remote; git push -q origin main")
    user_repo.stand_in_for_gh()

    def ran(line, **fields):
        return [user_repo.run(line.format(n), assignee="reviewed", **fields) for n in range(2)]

    lines = {"merge": "echo >merged{}", "pr": "echo >pushed{}", "discard": "echo >dropped{}", "resolve": "echo {} >b"}
    lines |= {"merge together": "echo >together{}", "sync": "echo >synced{}"}
    rows = {word: [task["issue_id"] for task in ran(line, mode="worktree")] for word, line in lines.items()}
    rows["refresh"] = rows["send"] = [task["issue_id"] for task in ran("echo >followed{}", mode="worktree")]
    for issue in rows["send"]:
        server.post(f"issues/{issue}/pr")
        server.post(f"issues/{issue}/github/refresh")
        server.update(issue, assignee="a", start=False)
    rows["revert"] = [user_repo.merge(task["issue_id"])["id"] for task in ran("echo >reverted{}", mode="worktree")]
    user_repo.sh("echo user >b; git commit -qam conflicting")
    rows["undo"], rows["redo"] = ([task["id"] for task in ran(f"echo >{word}{{}}")] for word in ("undo", "redo"))
    for task in rows["redo"]:
        server.post(f"tasks/{task}/undo")
    rows["review"] = rows["comments"] = rows["update"] = [server.create(None)]
    rows["drop"] = [task["issue_id"] for task in ran("echo >stray", mode="worktree")]
    rows["takeover"] = [task["id"] for task in ran(":", directory=None)]
    return rows


def for_evals(server, repo, folder):
    """A suite of one case, which has been run."""
    repo.sh("echo true >test_a.sh; echo new >code; git add -A; git commit -qm 'Add code'")
    suite = folder / "suite.toml"
    suite.write_text("project = 'measured'\ntest = 'sh {files}'\ncases = [{ solution = 'HEAD' }]")
    started = server.post("evals", suite=str(suite), agents=["plain", "b"])
    server.until(lambda: server.get(f"evals/{started['id']}/progress")["state"] in ("finished", "stopped"))
    return {"suite": [str(suite)], "suite_id": [str(started["id"])], "baseline": ["plain"], "branch": ["HEAD"]}


def for_decisions(server):
    """Issues that wait for a person's answer, approval or pick."""
    rows = {
        "to answer": [server.create("asking")],
        "to approve": [server.create("plain", plan=True)],
        "to pick": [server.create(None, candidates=["plain", "a"], project="measured")],
    }
    for (issue,) in rows.values():
        server.settled(issue)
    question = server.get(f"issues/{rows['to answer'][0]}")["questions"][0]["id"]
    return rows | {"to answer": [str(question)], "to compare": rows["to pick"], "candidate": ["plain", "a"]}


def fill(server, puppets, folder):
    """Real rows of every kind, by the names of the fields and parameters that take them."""
    (folder / "fuzzed").mkdir()
    fuzzed = UserRepo(server, None, folder / "fuzzed")
    repo = str(fuzzed.repo)
    skills = [folder / "skills" / name for name in ("notes", "spare")]
    for skill in skills:
        skill.mkdir(parents=True)
        (skill / "SKILL.md").write_text("Write notes.")
    agent = {"provider": "scripted", "script": SCRIPT}
    failing = {"provider": "scripted", "script": [{"fail": "provider_quota_limit"}], "env": {"KEY": "value"}}
    untouched = {
        "plain": {"provider": "scripted", "script": [{"say": "Done."}]},
        "asking": {"provider": "scripted", "script": [{"ask": "Which?"}]},
    }
    project = {"path": repo, "mode": "worktree"}
    autopilot = {"assignee": "a", "prompt": "Go.", "webhook": True}
    server.configure(
        agents={"a": agent, "b": failing, "extra": agent, "reviewed": puppets.agent()} | untouched,
        squads={"team": {"leader": "a", "members": {"b": "Fails"}}, "spare": {"leader": "a"}},
        projects={"p": project | {"check": "true", "dev": "true"}, "spare": {"path": repo}, "measured": project},
        autopilots={"auto": autopilot | {"cron": "@yearly"}, "hook": autopilot, "spare": autopilot},
    )
    server.up().post("skills", source=str(folder / "skills"))
    issues = [server.create(directory=repo), server.create("b"), *(server.create(project="p") for _ in range(2))]
    tasks = [server.ended(server.settled(issue)[0]["id"])["id"] for issue in issues]
    chat = server.post("chats", agent="a")["id"]
    tasks.append(server.ended(server.post(f"chats/{chat}/messages", content="Hello.")["task"]["id"])["id"])
    issues.append(server.post("autopilots/auto/trigger")["issue_id"])
    server.settled(issues[-1])
    rows = {
        **dict.fromkeys(("issue_id", "issue", "parent", "after"), issues),
        **dict.fromkeys(("task_id", "through"), tasks),
        **{key: ["a", "b"] for key in ("agents", "agent", "leader")},
        **{key: [repo] for key in ("directory", "path")},
        **{f"spare {noun}": ["spare"] for noun in ("squads", "projects", "autopilots", "skills")},
        "spare agents": ["extra"],
        **{key: ["p"] for key in ("projects", "project")},
        "spare issue_id": [server.create(None)],
        "assignee": ["a", "b", "team"],
        "chat_id": [chat],
        "suite_id": [str(store_eval(server.home.database, folder / "suite.toml", {"a": "++ -x", "b": "- ."}))],
        "baseline": ["a"],
        **{key: [str(server.upload("notes", b"Notes"))] for key in ("attachment_id", "spare attachment_id")},
        "item_id": [str(item["id"]) for item in server.get("inbox")["items"]],
        "squads": ["team"],
        "autopilots": ["auto"],
        "webhooks": [server.get("autopilots/hook")["webhook_url"].rpartition("/")[2]],
        "source": [str(skills[0])],
        "text": ["- [ ] One\n  - [ ] Two", '[{"title": "Three"}]'],
        "cron": ["@yearly", "0 0 29 2 *"],
        "paths": ["stray"],
        "older_than": ["30d"],
        **for_decisions(server),
        **for_evals(server, fuzzed, folder),
        **{f"to {word}": ids for word, ids in for_review(UserRepo(server, puppets, folder)).items()},
    }
    server.down()
    return rows


def closed(description):
    """So that a field which is not described departs from it too."""
    for schema in description["components"]["schemas"].values():
        if "properties" in schema:
            schema["additionalProperties"] = False
    return description


def check(description, name, value):
    jsonschema.validate(value, {"$ref": f"#/components/schemas/{name}", **description})


@pytest.mark.timeout(0 if EXAMPLES else 600)
def test_no_request_is_a_server_error_and_no_answer_departs_from_the_description(process, puppets, tmp_path):
    (tmp_path / "rows.json").write_text(json.dumps(fill(process, puppets, tmp_path)))
    description = closed(fenced(process, tmp_path).get("openapi.json"))
    (tmp_path / "openapi.json").write_text(json.dumps(description))
    options = {
        "--url": process.url,
        "--header": f"Authorization: Bearer {process.home.token.read_text()}",
        "--checks": CHECKS,
        "--phases": os.environ.get("FUZZ_PHASES", "fuzzing"),
        "--max-examples": EXAMPLES or "20",
        "--seed": SEED,
        "--include-path-regex": PATHS,
        "--exclude-path-regex": "|".join(BY_HAND),
        "--suppress-health-check": "all",
        "--generation-database": "none",
        "--request-timeout": "120",
    }
    done = subprocess.run(
        [Path(sys.executable).with_name("schemathesis"), "run", "openapi.json", *map("=".join, options.items())],
        cwd=tmp_path,
        env={
            **process.environ,
            "SCHEMATHESIS_HOOKS": str(HERE / "schemathesis_hooks.py"),
            "FUZZ_FOLDER": str(tmp_path),
        },
        capture_output=True,
        text=True,
    )
    print(done.stdout, done.stderr, process.home.log.read_text()[-20_000:])
    assert done.returncode == 0
    assert not (tmp_path / "refused").exists(), (tmp_path / "refused").read_text()
    answers = [line.split(" ", 1) for line in (tmp_path / "answers").read_text().splitlines()]
    chosen = {path: methods for path, methods in description["paths"].items() if re.search(PATHS, path)}
    operations = {f"{method.upper()} {path}" for path, methods in chosen.items() for method in methods}
    never_done = operations - {operation for status, operation in answers if status.startswith("2")}
    print(len(answers), "requests. Always refused:", sorted(never_done))
    steps = {operation for operation in never_done if operation.endswith(STEPS_OF_REVIEW)}
    assert steps <= {"DELETE /api/issues/{issue_id}/merge"}  # nothing stays in the queue for long enough
    assert not {operation for operation in never_done if "/api/evals" in operation}
    assert len(never_done) < sum(map(len, description["paths"].values())) / 10

    for query in ("after=-1", "brief=maybe", "issue=%00", "task=" + "9" * 30):
        check(description, "Error", process.request("GET", f"events?{query}")[1])
    stopped = description["paths"]["/api/runtime/stop"]["post"]["responses"]["202"]["content"]["application/json"]
    check(description, stopped["schema"]["$ref"].rpartition("/")[2], process.post("runtime/stop"))
    assert process.wait()[0] == 0


def test_the_fence_stops_programs_connections_and_writes_outside_it(process, tmp_path, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    process.configure(agents={"a": {"provider": "command", "command": ["touch", str(outside / "made")]}})
    (outside / "multica.toml").write_text(process.home.config.read_text())
    process.home.config.unlink()
    process.home.config.symlink_to(outside / "multica.toml")
    fenced(process, tmp_path)
    assert process.settled(process.create())[0]["failure_reason"] == "agent_error.runtime_missing_executable"
    assert "Outside the fence" in process.refusal(400, "PUT", "agents/a", {"instructions": "More."})
    with socket.create_server(("127.0.0.1", 0)) as ours:
        source = f"http://127.0.0.1:{ours.getsockname()[1]}/skill"
        assert "Outside the fence" in process.refusal(400, "POST", "skills", {"source": f"{source}.zip"})
        assert process.request("POST", "skills", {"source": f"{source}.git"})[0] == 400
        ours.setblocking(False)
        with pytest.raises(BlockingIOError):
            ours.accept()
    assert os.listdir(outside) == ["multica.toml"]


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("NewAgent", {"name": "a", "provider": "claude"}, {"provider": "claude"}),
        ("NewSquad", {"name": "s", "leader": "a"}, {"name": "s"}),
        ("NewProject", {"name": "p", "path": "/x"}, {"name": "p", "path": "/x", "mode": "copy"}),
        ("NewAutopilot", {"name": "n", "assignee": "a", "prompt": "Go."}, {"name": "n", "assignee": "a", "prompt": ""}),
        ("AgentChange", {"model": None, "mcp": {"docs": {"env": {"KEY": None}}}}, {"budget": {"runs": 1}}),
        ("SquadChange", {"members": {"a": None}}, {"name": "other"}),
    ],
)
def test_the_bodies_that_edit_the_configuration_are_described(server, name, right, wrong):
    description = server.get("openapi.json")
    check(description, name, right)
    with pytest.raises(jsonschema.ValidationError):
        check(description, name, wrong)


def test_a_change_to_an_older_version_is_refused(server):
    seen = {"If-Match": server.get("agents/a")["version"]}
    server.call("PUT", "agents/a", {"instructions": "One."}, headers=seen)
    assert "changed meanwhile" in server.refusal(409, "PUT", "agents/a", {"instructions": "Two."}, headers=seen)
