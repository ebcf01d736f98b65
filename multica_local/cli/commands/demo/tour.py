"""The demo's chapters. Each does what a user would, through the API, and shows what the engine makes of it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from multica_local.cli.client import Client, Json, NoServer
from multica_local.cli.follow_task import follow
from multica_local.cli.printing.questions import print_question
from multica_local.cli.printing.tasks import print_message, print_wait
from multica_local.cli.printing.terminal import say
from multica_local.model.errors import Conflict, Problem
from multica_local.testing.demo import Demo
from multica_local.testing.temp_environment import write_files

CHAPTER_PAUSE = 1.5
TIME_TO_ANSWER = 6


class Tour:
    def __init__(self, demo: Demo, client: Client, narrate: bool) -> None:
        self._demo, self._client = demo, client
        self._narrate = narrate
        self._chapters: list[Json] = []

    def take(self) -> list[Json]:
        """Plays the tour, and returns each chapter's title and finished tasks."""
        second = waited = None
        with self._chapter("A fix, as it happens", "An issue goes to an agent, which works in your checkout."):
            self._client.post("runtime", "pause")  # so that the second is there when the first starts
            try:
                fix = self._issue("The total is wrong", "builder")
                second = self._issue("Say how to run the tests", "writer")
            finally:
                self._client.post("runtime", "resume")
            waited = self._until(lambda: [t for t in self._runs(second) if t["status"] != "queued"])[0]
            self._follow(fix)

        with self._chapter("One agent at a time in a directory", "A second issue came while the first was at work."):
            if waited and waited["waiting_reason"]:
                self._show(print_wait, waited["waiting_reason"], False)
            if second:
                self._follow(second)

        with self._chapter("The network fails", "The run is tried again, and resumes its session."):
            self._follow(self._issue("Write the changelog", "commuter"))

        with self._chapter("A watchdog stops a silent tool", "Here it waits 6 seconds. By default it is 30 minutes."):
            self._follow(self._issue("Look into the slow start", "sleeper"))

        with self._chapter("A squad hands work on", "Its leader asks a member, and is woken by the answer."):
            self._follow(self._issue("Check the empty basket", "crew"))

        with self._chapter("An agent asks you", "Nothing runs or is locked while its question waits in the inbox."):
            self._follow(receipt := self._issue("Print a receipt", "cashier"))
            for question in self._client.get("issues", receipt)["questions"]:
                self._show(print_question, question, None)
                self._show(time.sleep, TIME_TO_ANSWER)
                if answer_if_open(self._client, question, "Euro"):
                    self._show(say, "The tour answers for you: Euro.", dim=True)
            self._follow(receipt)

        with self._chapter("You steer a run", "Your message cuts a slow command, and the same task goes on."):
            self._follow(self._issue("See that the tests pass", "hasty"), steer="Run only the quick test.")

        with self._chapter("A saved file starts an autopilot", "specs/prices.md is saved now."):
            write_files({self._demo.repository / "specs/prices.md": "Prices are whole numbers, and may be 0.\n"})
            self._follow(self._until(lambda: self._firings("specs"))[0])

        with self._chapter("So does a schedule", "This one is `* * * * *`: it fires on the minute."):
            if not self._narrate:
                self._demo.skip_to_next_minute()
            self._follow(self._until(lambda: self._firings("rounds"))[0])
        return self._chapters

    @contextmanager
    def _chapter(self, title: str, about: str) -> Iterator[None]:
        """Announces a chapter, and skips its rest on a `Problem`. The visitor may delete or pause what it uses."""
        self._chapters.append({"title": title, "tasks": []})
        self._show(time.sleep, CHAPTER_PAUSE)
        self._show(say, f"\n{len(self._chapters)}. {title}", bold=True)
        self._show(say, about, dim=True)
        try:
            yield
        except NoServer:
            raise
        except Problem as problem:
            self._show(say, f"The tour goes on without the rest of this chapter. {problem}", fg="yellow")

    def _issue(self, title: str, assignee: str) -> str:
        return str(self._client.post("issues", body={"title": title, "assignee": assignee, "project": "till"})["id"])

    def _runs(self, issue: str) -> list[Json]:
        return list(self._client.get("issues", issue, "task-runs"))

    def _firings(self, autopilot: str) -> list[str]:
        """Returns the issues that the autopilot's firings created."""
        issues = [run["issue_id"] for run in self._client.get("autopilots", autopilot, "runs") if run["issue_id"]]
        if not issues and self._client.get("autopilots", autopilot)["paused"]:
            raise Problem(f"The autopilot {autopilot} is paused.")
        return issues

    def _until(self, find: Callable[[], list[Json]]) -> list[Json]:
        with self._client.events() as events:
            while not (found := find()):
                next(events)
        return found

    def _follow(self, issue: str, steer: str | None = None) -> None:
        """Shows the issue's tasks as they run. `steer` is sent during the first command."""

        def on_message(message: Json) -> None:
            nonlocal steer
            self._show(print_message, message)
            if steer and message["type"] == "tool_use":
                self._show(time.sleep, CHAPTER_PAUSE)
                self._client.post("tasks", task["id"], "steer", body={"content": steer, "stop": True})
                steer = None

        shown, title = self._chapters[-1]["tasks"], self._client.get("issues", issue)["title"]
        while coming := self._runs(issue)[len(shown) :]:
            task = coming[0]
            self._show(say, f"\n{issue} {title}: {task['agent']} ({task['trigger']}, attempt {task['attempt']})")
            task = follow(self._client, task, on_message)
            resumed = any(earlier["session_id"] == task["session_id"] for earlier in shown)
            ending = f"{task['id']} {task['status']}{', in the same session' if resumed else ''}"
            why = f": {task['failure_reason']}. {task['error']}" if task["failure_reason"] else ""
            self._show(say, ending + why, fg="red" if why else "green")
            shown.append(task)

    def _show(self, printer: Callable[..., None], *args: object, **kwargs: object) -> None:
        if self._narrate:
            printer(*args, **kwargs)


def answer_if_open(client: Client, question: Json, content: str) -> bool:
    """Answers a question, or gives False if the visitor has done so first."""
    try:
        client.post("questions", str(question["id"]), "answer", body={"content": content})
    except Problem as problem:
        if problem.code != Conflict.code:
            raise
        return False
    return True
