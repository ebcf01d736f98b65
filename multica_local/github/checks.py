"""Reads the checks and statuses of a commit, and the end of a failed job's log."""

import re
from collections.abc import Container, Sequence
from typing import NamedTuple

from msgspec import Struct, field

from multica_local.github.client import Client, Offline, Refused
from multica_local.model.github import ChecksState, Feedback, ItemKind
from multica_local.model.text import clip, uncoloured

FAILED = ("failure", "timed_out", "startup_failure", "error")  # of a check run's conclusions, and a status's states
UNFINISHED = ("cancelled", "action_required", "stale")
LOG_LINES, LONGEST_LOG = 100, 8000
STAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?", re.MULTILINE)
ERROR = "##[error]"  # the runner's mark. What follows the last one is the job's clean-up


class Output(Struct):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class App(Struct):
    slug: str = ""


class Suite(Struct):
    id: int


class CheckRun(Struct, kw_only=True):
    id: int
    name: str
    status: str
    conclusion: str | None = None
    html_url: str | None = None
    output: Output = field(default_factory=Output)
    app: App | None = None
    check_suite: Suite | None = None


class CheckRuns(Struct):
    check_runs: list[CheckRun]


class Status(Struct):
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None


class Statuses(Struct):
    statuses: list[Status]


class Checks(NamedTuple):
    state: ChecksState | None  # None if the commit has none
    failing: set[str]  # their keys
    new: list[Feedback]


async def of_commit(client: Client, commit: str, known: Container[str]) -> Checks:
    """A check that is run again on the same commit keeps its key."""
    runs = [run for page in await client.pages(f"commits/{commit}/check-runs", CheckRuns) for run in page.check_runs]
    statuses = [each for page in await client.pages(f"commits/{commit}/status", Statuses) for each in page.statuses]
    failing, new = set(), []
    for run in (run for run in runs if run.conclusion in FAILED):
        failing.add(key := f"check {commit} {run.check_suite and run.check_suite.id} {run.name}")
        if key not in known:
            said = "\n".join(filter(None, [run.output.title, run.output.summary, run.output.text]))
            text = await _log(client, commit, run) or clip(said, LONGEST_LOG)
            new.append(Feedback(key=key, kind=ItemKind.CHECK, author=run.name, text=text, url=run.html_url))
    for status in (status for status in statuses if status.state in FAILED):
        failing.add(key := f"status {commit} {status.context}")
        if key not in known:
            new.append(
                Feedback(
                    key=key,
                    kind=ItemKind.CHECK,
                    author=status.context,
                    text=status.description or "",
                    url=status.target_url,
                )
            )
    return Checks(_state(runs, statuses), failing, new)


def _state(runs: Sequence[CheckRun], statuses: Sequence[Status]) -> ChecksState | None:
    results = {*(run.conclusion for run in runs), *(status.state for status in statuses)}
    if "pending" in results or any(run.status != "completed" for run in runs):
        return ChecksState.RUNNING
    if results.intersection(FAILED):
        return ChecksState.FAILED
    if results.intersection(UNFINISHED):
        return ChecksState.INCOMPLETE
    return ChecksState.PASSED if results else None


async def _log(client: Client, commit: str, run: CheckRun) -> str:
    """The end of an Actions job's log. Empty if there is none to be had, as when it has expired."""
    if not run.app or run.app.slug != "github-actions":
        return ""
    try:
        log = (await client.request(f"actions/jobs/{run.id}/logs")).body
    except Refused:
        return ""
    except Offline:
        await client.request(f"commits/{commit}/status")  # logs lie on another host, which alone may be out of reach
        return ""
    if (error := log.rfind(ERROR.encode())) >= 0 and (end := log.find(b"\n", error)) >= 0:
        log = log[:end]
    text = uncoloured(STAMP.sub("", log[-10 * LONGEST_LOG :].decode(errors="replace"))).replace("\0", "")
    return "\n".join(text.splitlines()[-LOG_LINES:])[-LONGEST_LOG:]
