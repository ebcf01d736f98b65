"""Pulls every trigger."""

from contextlib import suppress
from urllib.parse import urlsplit

from tests.torture.configuration import AGENTS
from tests.torture.ledger import Unanswered, number_of

TRIGGERS = {"assignment", "comment", "mention", "sub-issue", "dependency", "chat", "rerun", "retry", "watch", "webhook"}


class SimulatedUser:
    def __init__(self, torture_env, ledger, places):
        self._world, self._places = torture_env, places
        self._ask, self._note, self._mark = ledger.ask, ledger.note, ledger.mark
        self._issues, self._chats, self._deliveries = [], [], []
        self._hook = urlsplit(torture_env.get("autopilots/hook")["webhook_url"]).path
        self._acts = [self.assign] * 3 + [self.comment, self.mention, self.sub_issue, self.dependency, self.chat]
        self._acts += [self.rerun, self.retry, self.cancel, self.watch, self.webhook, self.redeliver]

    def act(self, rng):
        with suppress(Unanswered):
            (rng.choice(self._acts) if self._issues else self.assign)(rng)

    def assign(self, rng, kind="assignment", **fields):
        mark, assignee = self._mark(), rng.choice([*AGENTS, "team"])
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
        mark, issue = self._mark(), self._recent(rng)
        comment = self._ask("POST", f"issues/{issue}/comments", {"content": prefix + mark})
        self._note(kind, mark=mark, issue=issue, comment=comment["id"], woke=comment["woke"])

    def mention(self, rng):
        self.comment(rng, "mention", f"@{rng.choice(AGENTS)} ")

    def chat(self, rng):
        if not self._chats or rng.random() < 0.3:
            where = {"directory": rng.choice(self._places).get("directory")}
            self._chats.append(self._ask("POST", "chats", {"agent": rng.choice(AGENTS), **where})["id"])
        mark = self._mark()
        sent = self._ask("POST", f"chats/{self._chats[-1]}/messages", {"content": mark})
        self._note("chat", mark=mark, comment=sent["message"]["id"], woke=[sent["task"]["agent"]])

    def rerun(self, rng):
        self._note("rerun", task=number_of(self._ask("POST", f"issues/{self._recent(rng)}/rerun", {})["id"]))

    def retry(self, rng):
        failed = self._some_task(rng, "failed")["id"]
        self._note("asked to retry", task=number_of(failed))  # it may take effect and get no answer
        self._note("retry", task=number_of(self._ask("POST", f"tasks/{failed}/retry", {})["id"]))

    def cancel(self, rng):
        task = self._ask("POST", f"tasks/{self._some_task(rng, 'running')['id']}/cancel", {})
        self._note("cancel", task=number_of(task["id"]), status=task["status"])

    def watch(self, rng):
        mark = self._mark()
        draft = self._world.places / "draft"
        try:
            draft.write_text(mark)
        except OSError:
            raise Unanswered from None
        draft.replace(self._world.places / "watched" / "specs" / f"{mark}.md")
        self._note("watch", mark=mark)

    def webhook(self, rng):
        self._deliveries.append(self._mark())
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
