"""The demo's chapters. Each does what a user would, through the API, and shows what the engine makes of it."""

import time
from collections.abc import Callable

from multica_local.cli.client import Client, Json
from multica_local.cli.following import follow
from multica_local.cli.printing import print_message, print_wait
from multica_local.cli.terminal import say
from multica_local.testing.demo import Demo

BREATH = 1.5


class Tour:
    def __init__(self, demo: Demo, client: Client, narrate: bool) -> None:
        self._demo, self._client = demo, client
        self._narrate = narrate
        self._chapters: list[Json] = []

    def take(self) -> list[Json]:
        """Each chapter's title, and its finished tasks."""
        self._chapter("A fix, as it happens", "An issue goes to an agent, which works in your checkout.")
        fix = self._issue("The total is wrong", "builder")
        second = self._issue("Say how to run the tests", "writer")
        waited = self._client.get("issues", second, "task-runs")[0]["waiting_reason"]
        self._follow(fix)

        self._chapter("One agent at a time in a directory", f"{second} came while {fix} was at work, and was told:")
        self._show(print_wait, waited, False)
        self._follow(second)

        self._chapter("The network fails", "The run is tried again, and resumes its session.")
        self._follow(self._issue("Write the changelog", "commuter"))

        self._chapter("A watchdog stops a silent tool", "Here it waits 6 seconds. By default it waits 30 minutes.")
        self._follow(self._issue("Look into the slow start", "sleeper"))

        self._chapter("A squad hands work on", "Its leader asks a member, and is woken by the answer.")
        self._follow(self._issue("Check the empty basket", "crew"))

        self._chapter("A saved file starts an autopilot", "specs/prices.md is saved now.")
        (self._demo.repository / "specs/prices.md").write_text("Prices are whole numbers, and may be 0.\n")
        self._follow(self._firing("specs"))

        self._chapter("So does a schedule", "This one is `* * * * *`: it fires on the minute.")
        self._follow(self._firing("rounds"))
        return self._chapters

    def _chapter(self, title: str, about: str) -> None:
        self._chapters.append({"title": title, "tasks": []})
        self._show(time.sleep, BREATH)
        self._show(say, f"\n{len(self._chapters)}. {title}", bold=True)
        self._show(say, about, dim=True)

    def _issue(self, title: str, assignee: str) -> str:
        return str(self._client.post("issues", body={"title": title, "assignee": assignee, "project": "till"})["id"])

    def _firing(self, autopilot: str) -> str:
        """The issue of its first one."""
        with self._client.events() as events:
            while not (runs := [r for r in self._client.get("autopilots", autopilot, "runs") if r["issue_id"]]):
                next(events)
        return str(runs[0]["issue_id"])

    def _follow(self, issue: str) -> None:
        shown, title = self._chapters[-1]["tasks"], self._client.get("issues", issue)["title"]
        while coming := self._client.get("issues", issue, "task-runs")[len(shown) :]:
            task = coming[0]
            self._show(say, f"\n{issue} {title}: {task['agent']} ({task['trigger']}, attempt {task['attempt']})")
            task = follow(self._client, task, lambda message: self._show(print_message, message))
            resumed = any(earlier["session_id"] == task["session_id"] for earlier in shown)
            ending = f"{task['id']} {task['status']}{', in the same session' if resumed else ''}"
            why = f": {task['failure_reason']}. {task['error']}" if task["failure_reason"] else ""
            self._show(say, ending + why, fg="red" if why else "green")
            shown.append(task)

    def _show(self, printer: Callable[..., None], *args: object, **kwargs: object) -> None:
        if self._narrate:
            printer(*args, **kwargs)
