"""Works in the projects: steers, answers, picks, edits, tries, merges, follows pull requests, and runs evals."""

from contextlib import suppress
from pathlib import Path

from tests.torture.configuration import AUTHORS, FALLBACKS
from tests.torture.ledger import Unanswered, number_of

RECENT = 4


class ProjectOwner:
    def __init__(self, torture_env, ledger):
        self._world, self._ledger, self._ask = torture_env, ledger, ledger.ask
        self._issues, self._clashes, self._repeats = [], 0, 0
        self.followed, self._comments = None, []  # the issue whose pull request is open, and the marks sent there

    def act(self, rng):
        """Does one thing, to whatever state the faults have left."""
        with suppress(Unanswered):
            if not self._issues or rng.random() < 0.15:
                self._create_any(rng)
                return
            issue = rng.choice(self._issues[-RECENT:])
            rng.choice(
                [
                    *[lambda: self._steer_any(rng)] * 4,
                    *[lambda: self._move_on(issue, rng)] * 4,
                    lambda: self.edit(issue),
                    lambda: self.start_dev(issue),
                    lambda: self.followed and self.comment_on_github(),
                    lambda: self._ask("POST", "runtime/lift", {}),
                    lambda: rng.random() < 0.3 and self.run_eval(),
                ]
            )()

    def create(self, trait="none", project="merged", **fields):
        mark = self._ledger.mark()
        issue = self._ask(
            "POST", "issues", {"title": mark, "description": f"trait-{trait}", "project": project, **fields}
        )
        self._ledger.note("project issue", mark=mark, issue=issue["id"], candidates=fields.get("candidates"))
        if project == "merged":
            self._issues.append(issue["id"])
        return issue["id"]

    def create_clash(self, assignee):
        """Two issues that each pass the check, and fail it together."""
        self._clashes += 1
        return [self.create(f"{side}-{self._clashes}", assignee=assignee) for side in ("left", "right")]

    def steer(self, task, stop=False):
        mark = self._ledger.mark()
        sent = self._ask("POST", f"tasks/{task}/steer", {"content": mark, "stop": stop})
        if sent["task"]:
            self._note_message("steer", mark, sent["comment"], [sent["task"]["agent"]])

    def answer(self, issue):
        """Answers the issue's open questions, and tells whether it had any."""
        for question in (questions := self._ask("GET", f"issues/{issue}")["questions"]):
            mark = self._ledger.mark()
            comment = self._ask("POST", f"questions/{question['id']}/answer", {"content": mark})
            self._note_message("answer", mark, comment, comment["woke"])
        return bool(questions)

    def pick(self, issue, agent):
        self._ledger.note("asked to pick", issue=issue, agent=agent)  # it may take effect and get no answer
        self._ask("POST", f"issues/{issue}/pick", {"candidate": agent})

    def edit(self, issue):
        """Adds a file by hand, which no earlier approval covers."""
        folder, mark = Path(self._ask("GET", f"issues/{issue}/path")["path"]), self._ledger.mark()
        with suppress(OSError):
            (folder / "work" / f"{issue}.hand.{number_of(mark)}").write_text("By hand.\n")
            self._ledger.note("edit", issue=issue)

    def accept(self, issue, route, **options):
        """Reads the diff, and asks for that diff to be merged or pushed."""
        diff = self._ask("GET", f"issues/{issue}/diff")
        if not diff["id"]:
            raise Unanswered(diff)
        self._ledger.note("accepted", issue=issue, files=[file["path"] for file in diff["files"]])
        self._ask("POST", f"issues/{issue}/{route}", {"diff": diff["id"], **options})

    def start_dev(self, issue):
        return self._ask("POST", f"issues/{issue}/dev", {})

    def stop_dev(self, issue):
        self._ask("POST", f"issues/{issue}/dev/stop", {})

    def open_pull_request(self, issue):
        self.accept(issue, "pr")
        self.followed, self._comments = issue, []

    def comment_on_github(self):
        mark, number = self._ledger.mark(), len(self._world.github.pulls)
        self._world.github.comment(f"issues/{number}/comments", "maintainer", mark)
        self._comments.append(mark)
        self._ledger.note("github comment", mark=mark, issue=self.followed)

    def refresh(self):
        self._ask("POST", f"issues/{self.followed}/github/refresh", {})

    def unsent_comments(self):
        """Those on the open pull request that its issue does not show yet."""
        shown = self._ask("GET", f"issues/{self.followed}/comments") if self.followed else []
        return [mark for mark in self._comments if not any(f"{mark}\n" in each["content"] for each in shown)]

    def merge_on_github(self):
        for pull in self._world.github.pulls.values():
            pull |= {"state": "closed", "merged": True}
        self.followed, self._comments = None, []

    def run_eval(self):
        """Asks for one more repeat. The earlier results are reused, unless they were left out."""
        body = {"suite": str(self._world.places / "suite.toml"), "agents": ["solver", "idler"]}
        suite = self._ask("POST", "evals", body | {"repeat": self._repeats + 1})["id"]
        self._repeats += 1
        self._ledger.note("eval")
        return suite

    def answer_all(self):
        """Answers what the inbox shows, and gives the number of issues that had a question."""
        items = self._ask("GET", "inbox?limit=100000")["items"]
        return sum(map(self.answer, sorted({item["issue_id"] for item in items if item["kind"] == "question"})))

    def _create_any(self, rng):
        assignee, trait = (
            rng.choice(AUTHORS),
            rng.choice(["none", "none", "asks", "bad", "shaky", "limited", "clash", "rivals"]),
        )
        if trait == "clash":
            self.create_clash(assignee)
        elif trait == "rivals":
            self.create(rng.choice(["none", "asks", "bad"]), candidates=["confined", "resuming"])
        else:
            self.create(trait, assignee=assignee)

    def _steer_any(self, rng):
        if running := self._ask("GET", "tasks?status=running&limit=8")["tasks"]:
            self.steer(rng.choice(running)["id"], stop=rng.random() < 0.3)

    def _move_on(self, issue, rng):
        """Does what the issue waits for."""
        shown = self._ask("GET", f"issues/{issue}")
        if shown["questions"]:
            self.answer(issue)
        elif shown["candidates"] and shown["status"] == "in_review":
            self.pick(issue, rng.choice(["confined", "resuming"]))
        elif shown["status"] == "in_review":
            self.accept(issue, "merge", wait=rng.random() < 0.5, squash=rng.random() < 0.5)
        elif shown["status"] == "todo":
            mark = self._ledger.mark()
            comment = self._ask("POST", f"issues/{issue}/comments", {"content": mark})
            self._note_message("follow-up", mark, comment, comment["woke"])

    def _note_message(self, kind, mark, comment, agents):
        agents = [FALLBACKS.get(agent, agent) for agent in agents]
        self._ledger.note(kind, mark=mark, comment=comment["id"], woke=agents)
