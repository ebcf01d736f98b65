"""Pulls every trigger, and keeps a ledger of what the server acknowledged."""

import json
from collections import Counter
from contextlib import suppress
from http.client import HTTPException
from itertools import count
from urllib.parse import urlsplit

from tests.torture.environment import HERE

AGENTS = ("a", "b", "c")
TRIGGERS = {"assignment", "comment", "mention", "sub-issue", "dependency", "chat", "rerun", "retry", "watch", "webhook"}
LIMITS = {
    "heartbeat": "200ms",
    "kill_grace": "100ms",
    "retry_delay": "300ms",
    "idle_watchdog": "2s",
    "wake_grace": 0,  # so that each network failure spends an attempt, and the ceiling is exact
    "max_autopilot_failures": 1000,
    "max_watch_follow_ups": 1000,
}


class Unanswered(Exception):
    pass


def write_config(torture_env, seed):
    """Writes the configuration, and gives the places that an issue can have."""
    shared, watched, repository = (
        torture_env.places / "shared",
        torture_env.places / "watched",
        torture_env.repository("repository"),
    )
    (shared / "inner" / "deep").mkdir(parents=True)
    (torture_env.places / "link").symlink_to(shared / "inner")
    (watched / "specs").mkdir(parents=True)
    nested = torture_env.repository("shared/nested")
    env = {"EVIDENCE": str(torture_env.evidence), "PLACES": str(torture_env.places), "SEED": str(seed)}
    plain = {"provider": "command", "command": [str(HERE / "tool.sh")], "env": env}
    resuming = {"provider": "claude", "executable": str(HERE / "tool.sh"), "permissions": "full", "env": env}
    bare = {"assignee": "a", "mode": "run_only"}
    torture_env.configure(
        runtime=LIMITS,
        agents={"a": plain, "b": plain, "c": resuming},
        squads={"team": {"leader": "c", "members": {"b": "Helps"}}},
        projects={"watched": {"path": str(watched)}, "deep": {"path": str(shared / "inner" / "deep")}},
        autopilots={
            "cron": {**bare, "prompt": "mark-tick", "cron": "* * * * *", "project": "deep"},
            "hook": {**bare, "prompt": "Delivered.", "webhook": True, "when": "sleep 0.05"},
            "watch": {
                "assignee": "b",
                "prompt": "Changed.",
                "project": "watched",
                "watch": "specs/*.md",
                "debounce": "100ms",
            },
        },
        inbox={"notify": "sleep 0.05"},
    )
    in_place = (shared, shared / "inner", torture_env.places / "link", nested, repository, repository / "src", watched)
    worktrees = [{"directory": str(path), "mode": "worktree"} for path in (repository, nested)]
    return [*({"directory": str(path)} for path in in_place), *worktrees, {}, {}]


class SimulatedUser:
    def __init__(self, torture_env, places):
        self._world, self._places = torture_env, places
        self._marks = (f"mark-{number}" for number in count(1))
        self._issues, self._chats, self._deliveries = [], [], []
        self._hook = urlsplit(torture_env.get("autopilots/hook")["webhook_url"]).path
        self.answers, self.untried = Counter(), set(TRIGGERS)
        self._acts = [self.assign] * 3 + [self.comment, self.mention, self.sub_issue, self.dependency, self.chat]
        self._acts += [self.rerun, self.retry, self.cancel, self.watch, self.webhook, self.redeliver]

    def act(self, rng):
        with suppress(Unanswered):
            (rng.choice(self._acts) if self._issues else self.assign)(rng)

    def assign(self, rng, kind="assignment", **fields):
        mark, assignee = next(self._marks), rng.choice([*AGENTS, "team"])
        fields = fields if "parent" in fields else fields | rng.choice(self._places)
        priority = rng.choice(["urgent", "medium", "none"])
        issue = self._ask("POST", "issues", {"title": mark, "assignee": assignee, "priority": priority, **fields})
        self._issues.append(issue["id"])
        self._note(kind, mark=mark, issue=issue["id"])

    def sub_issue(self, rng):
        self.assign(rng, "sub-issue", parent=self._recent(rng))

    def dependency(self, rng):
        self.assign(rng, "dependency", after=self._recent(rng))

    def comment(self, rng, kind="comment", prefix=""):
        mark, issue = next(self._marks), self._recent(rng)
        comment = self._ask("POST", f"issues/{issue}/comments", {"content": prefix + mark})
        self._note(kind, mark=mark, issue=issue, comment=comment["id"], woke=comment["woke"])

    def mention(self, rng):
        self.comment(rng, "mention", f"@{rng.choice(AGENTS)} ")

    def chat(self, rng):
        if not self._chats or rng.random() < 0.3:
            where = {"directory": rng.choice(self._places).get("directory")}
            self._chats.append(self._ask("POST", "chats", {"agent": rng.choice(AGENTS), **where})["id"])
        mark = next(self._marks)
        sent = self._ask("POST", f"chats/{self._chats[-1]}/messages", {"content": mark})
        self._note("chat", mark=mark, comment=sent["message"]["id"], woke=[sent["task"]["agent"]])

    def rerun(self, rng):
        self._note("rerun", task=_number(self._ask("POST", f"issues/{self._recent(rng)}/rerun", {})["id"]))

    def retry(self, rng):
        failed = self._some_task(rng, "failed")["id"]
        self._note("asked to retry", task=_number(failed))  # it may take effect and get no answer
        self._note("retry", task=_number(self._ask("POST", f"tasks/{failed}/retry", {})["id"]))

    def cancel(self, rng):
        task = self._ask("POST", f"tasks/{self._some_task(rng, 'running')['id']}/cancel", {})
        self._note("cancel", task=_number(task["id"]), status=task["status"])

    def watch(self, rng):
        mark = next(self._marks)
        draft = self._world.places / "draft"
        try:
            draft.write_text(mark)
        except OSError:
            raise Unanswered from None
        draft.replace(self._world.places / "watched" / "specs" / f"{mark}.md")
        self._note("watch", mark=mark)

    def webhook(self, rng):
        self._deliveries.append(next(self._marks))
        self._deliver(self._deliveries[-1])

    def redeliver(self, rng):
        if self._deliveries:
            self._deliver(rng.choice(self._deliveries[-3:]))

    def _deliver(self, mark):
        receipt = self._ask("POST", self._hook, {"text": mark}, headers={"Idempotency-Key": mark})
        self._note("webhook", mark=mark, run=receipt["run_id"])

    def _recent(self, rng):
        return rng.choice(self._issues[-8:])

    def _some_task(self, rng, status):
        return rng.choice(self._ask("GET", f"tasks?status={status}&limit=5")["tasks"] or [{"id": "T-0"}])

    def _ask(self, method, path, body=None, **kwargs):
        try:
            status, answer = self._world.request(method, path, body, **kwargs)
        except (OSError, HTTPException):
            status, answer = "none", None
        self.answers[status] += 1
        if status == 500:
            self._note("complaint", text=f"{method} {path} gave 500: {answer}")
        if status == "none" or status >= 300:
            raise Unanswered
        return answer

    def _note(self, kind, **facts):
        self.untried.discard(kind)
        note(self._world, kind, **facts)


def note(torture_env, kind, **facts):
    with (torture_env.evidence / "ledger.jsonl").open("a") as ledger:
        ledger.write(json.dumps({"kind": kind, **facts}) + "\n")


def _number(shown):
    return int(shown.rpartition("-")[2])
