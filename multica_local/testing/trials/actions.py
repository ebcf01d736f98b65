"""What a person can do in a trial."""

import hmac
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from multica_local.evals.mining import Mining
from multica_local.model.attachments import read_attachment
from multica_local.model.errors import BadValue, Invalid
from multica_local.model.eval_mining import MiningRequest, MiningResult, Progress
from multica_local.model.times import parse_time
from multica_local.model.validation import convert
from multica_local.testing.temp_environment import write_files
from multica_local.testing.tool_configs import DUMMY_KEY
from multica_local.testing.trials.harness import Harness
from multica_local.testing.trials.timed_engine import TimedEngine

Files = Sequence[str | Path]
HEADER = re.compile(r"[\w-]+\n[ -~]*", re.ASCII)


class Actions(TimedEngine):
    """Each action returns once the engine is idle: every run has ended, or is in a pause of its script."""

    def __init__(self, harness: Harness) -> None:
        super().__init__(harness)
        self.repository = harness.temp_env.project(harness.projects[0])
        self._chats: dict[str, str] = {}  # their ids, by agent

    def issue(self, title: str, attachments: Files = (), **fields: Any) -> str:
        """Creates an issue, and returns its id.

        It is for the first agent, in the first project, unless `fields` say otherwise.
        """
        fields = self._as_request(fields)
        fields = {
            "assignee": None if fields.get("candidates") else self._harness.config.default_agent(),
            **self._place(fields.pop("project", None)),
            **fields,
        }
        with self._action(f"issue {title!r} for {fields['assignee'] or fields.get('candidates')}"):
            return str(self.server.post("issues", title=title, attachments=self._upload(attachments), **fields)["id"])

    def update(self, issue: str | None = None, **fields: Any) -> None:
        """Changes the first issue, unless another is named. An empty value clears its field."""
        if not fields:
            raise Invalid("`update` was given nothing to change.", hint="Name a field, such as `status`.")
        issue, body = issue or "MUL-1", self._as_request(fields)
        with self._action(f"update {issue}: {', '.join(f'{key} = {value!r}' for key, value in fields.items())}"):
            self.server.call("PUT", f"issues/{in_url(issue)}", body)

    def comment(self, content: str, on: str | None = None, attachments: Files = ()) -> None:
        """Comments on the first issue, unless another is named."""
        with self._action(f"comment {content!r}"):
            self.server.post(
                f"issues/{in_url(on or 'MUL-1')}/comments", content=content, attachments=self._upload(attachments)
            )

    def approve(self, issue: str = "MUL-1") -> None:
        """Approves the issue's plan."""
        with self._action(f"approve {issue}"):
            self.server.post(f"issues/{in_url(issue)}/approve")

    def pick(self, candidate: str, on: str | None = None) -> None:
        """Picks a candidate, by its agent or a task. It is of the first issue, unless another is named."""
        with self._action(f"pick {candidate}"):
            self.server.post(f"issues/{in_url(on or 'MUL-1')}/pick", candidate=candidate)

    def steer(self, content: str, task: str | None = None, stop: bool = False, attachments: Files = ()) -> None:
        """Steers the task that started last, unless another is named. It goes on with its agent's next steps."""
        task = task.upper() if task else next(reversed(self._harness.driver.script_runs), "T-1")
        with self._action(f"steer {task}: {content!r}"):
            self._harness.driver.steer(task)
            self.server.post(
                f"tasks/{in_url(task)}/steer", content=content, stop=stop, attachments=self._upload(attachments)
            )

    def chat(self, content: str, agent: str | None = None, attachments: Files = ()) -> None:
        """Sends a chat message. There is one chat with each agent."""
        name = self._harness.config.agent_name(agent or self._harness.config.default_agent())
        with self._action(f"chat with {name}: {content!r}"):
            if name not in self._chats:
                self._chats[name] = self.server.post("chats", agent=name, **self._place(None))["id"]
            self.server.post(
                f"chats/{self._chats[name]}/messages", content=content, attachments=self._upload(attachments)
            )

    def save(self, files: Mapping[str, str]) -> None:
        with self._action(f"save {', '.join(files)}"):
            write_files({self._harness.file(path): text for path, text in files.items()})

    def commit(self, message: str) -> None:
        """Commits all changes in the first project's checkout."""
        with self._action(f"commit {message!r}"):
            self._harness.temp_env.commit(self._harness.projects[0], message)

    def mine(self, suite: str, test: str | None = None, project: str | None = None) -> None:
        """Mines cases into this file of the repository. A new suite is of the first project, unless one is named."""
        path = self._harness.file(suite)
        project = project or (None if path.exists() else self._harness.projects[0])
        request = convert({"path": str(path), "test": test, "project": project}, MiningRequest)

        def take(progress: Progress) -> None:
            if isinstance(progress, MiningResult):
                self._harness.mined[path] = progress.findings

        async def mine() -> None:
            await (await Mining(self.server.engine.ctx, request).plan()).run(take)

        with self._action(f"mine {suite}"):
            self.server.portal.call(mine)

    def eval(self, suite: str, agents: Sequence[str] = (), repeat: int = 1) -> None:
        """Runs the suite in this file of the repository. It is for the first agent, unless others are named."""
        agents = [*agents] or [self._harness.config.default_agent()]
        with self._action(f"eval {suite} for {', '.join(agents)}"):
            self.server.post("evals", suite=str(self._harness.file(suite)), agents=agents, repeat=repeat)

    def webhook(self, autopilot: str, payload: object = None, headers: Mapping[str, str] | None = None) -> None:
        """Delivers a webhook. It is signed, for an autopilot that has a `secret`."""
        name = self._harness.config.autopilot_name(autopilot)
        body = json.dumps({} if payload is None else payload, default=str).encode()
        for key, value in (headers or {}).items():
            if not HEADER.fullmatch(f"{key}\n{value}"):
                raise Invalid(
                    f"HTTP cannot carry the header {key!r}.", hint="Write its name and value in ASCII, on one line."
                )
        if not (url := self.server.get(f"autopilots/{in_url(name)}")["webhook_url"]):
            raise Invalid(
                f"autopilots.{name} has no webhook.", f"autopilots.{name}.webhook", hint="Set `webhook = true` there."
            )
        signed = {"X-Hub-Signature-256": f"sha256={hmac.new(DUMMY_KEY.encode(), body, 'sha256').hexdigest()}"}
        with self._action(f"webhook to {name}"):
            self.server.call("POST", url.removeprefix(self.server.url), body, headers=signed | dict(headers or {}))

    def trigger(self, autopilot: str) -> None:
        with self._action(f"trigger {autopilot}"):
            self.server.post(f"autopilots/{in_url(autopilot)}/trigger")

    def cancel(self, task: str) -> None:
        with self._action(f"cancel {task}"):
            self.server.post(f"tasks/{in_url(task)}/cancel")

    def retry(self, task: str) -> None:
        with self._action(f"retry {task}"):
            self.server.post(f"tasks/{in_url(task)}/retry")

    def rerun(self, issue: str = "MUL-1") -> None:
        with self._action(f"rerun {issue}"):
            self.server.post(f"issues/{in_url(issue)}/rerun")

    def merge(
        self, issue: str = "MUL-1", task: str | None = None, squash: bool = False, no_check: bool = False
    ) -> None:
        """Merges the issue's current worktree, or the one in which `task` worked."""
        with self._action(f"merge {task or issue}"):
            self.server.post(f"issues/{in_url(issue)}/merge", task=task, squash=squash, no_check=no_check)

    def queue_merges(self, issues: Sequence[str], squash: bool = False, no_check: bool = False) -> None:
        """Merges the issues through the queue, in this order. One that conflicts or fails goes back to its agent."""
        with self._action(f"merge {' '.join(issues)}"):
            self.server.post("issues/merge", ids=[*issues], squash=squash, no_check=no_check)

    def sync(self, issue: str = "MUL-1", task: str | None = None) -> None:
        """Brings the issue's current worktree up to date with its target, or the one in which `task` worked."""
        with self._action(f"sync {task or issue}"):
            self.server.post(f"issues/{in_url(issue)}/sync", task=task)

    def revert(self, issue: str = "MUL-1", task: str | None = None, no_check: bool = False) -> None:
        """Reverts the issue's last merge, or that of the worktree in which `task` worked."""
        with self._action(f"revert {task or issue}"):
            self.server.post(f"issues/{in_url(issue)}/revert", task=task, no_check=no_check)

    def discard(self, issue: str = "MUL-1", task: str | None = None) -> None:
        """Discards all of the issue's worktrees, or the one in which `task` worked."""
        with self._action(f"discard {task or issue}"):
            self.server.post(f"issues/{in_url(issue)}/discard", task=task)

    def review(self, summary: str, on: str | None = None, task: str | None = None) -> None:
        with self._action(f"review {on or 'MUL-1'}"):
            self.server.post(f"issues/{in_url(on or 'MUL-1')}/review", summary=summary, task=task)

    def drop(self, issue: str, paths: Sequence[str], task: str | None = None) -> None:
        """Takes these files out of the issue's change."""
        with self._action(f"drop {', '.join(paths)} from {issue}"):
            self.server.post(f"issues/{in_url(issue)}/drop", paths=paths, task=task)

    def dev(self, issue: str = "MUL-1", task: str | None = None) -> str | None:
        """Starts the dev server of the issue's workspace, and gives its address."""
        with self._action(f"dev {task or issue}"):
            url: str | None = self.server.post(f"issues/{in_url(issue)}/dev", task=task)["url"]
        return url

    def stop_dev(self, issue: str = "MUL-1", task: str | None = None) -> None:
        with self._action(f"stop dev {task or issue}"):
            self.server.post(f"issues/{in_url(issue)}/dev/stop", task=task)

    def undo(self, task: str, paths: Sequence[str] | None = None) -> None:
        """Undoes a run that worked in place, or only these of its files."""
        with self._action(f"undo {task}"):
            self.server.post(f"tasks/{in_url(task)}/undo", paths=paths)

    def redo(self, task: str, paths: Sequence[str] | None = None) -> None:
        with self._action(f"redo {task}"):
            self.server.post(f"tasks/{in_url(task)}/redo", paths=paths)

    def _as_request(self, fields: dict[str, Any]) -> dict[str, Any]:
        """An issue's fields as the API takes them. A start time is read as `--at` reads it, by the trial's clock."""
        if "directory" in fields:
            fix = "Name a `project`, or leave `directory` out."
            raise Invalid("A test works only in its own repositories.", "directory", hint=fix)
        body = {key: None if value == "" else value for key, value in fields.items()}
        if typed := body.get("start_at"):
            try:
                time = None if typed == "now" else parse_time(str(typed), self._harness.clock.now())
            except BadValue as error:
                raise Invalid.at("start_at", error.cause, hint=error.hint) from None
            body["start_at"] = time and time.isoformat()
        return body

    def _upload(self, files: Files) -> list[int]:
        return [
            self.server.call("POST", f"attachments?name={in_url(Path(file).name)}", read_attachment(str(file)))["id"]
            for file in files
        ]

    def _place(self, project: str | None) -> dict[str, str]:
        if project or self._harness.config.projects:
            return {"project": project or self._harness.projects[0]}
        return {"directory": str(self.repository)}


def in_url(typed: str) -> str:
    return quote(typed, safe="")
