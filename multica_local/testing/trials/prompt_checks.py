"""Checks what a run's model was, or was not, sent."""

import re
from base64 import b64encode
from collections.abc import Iterator
from typing import NamedTuple

from multica_local.config.schema import CALLBACK_SERVER
from multica_local.model.errors import quote
from multica_local.providers.registry import provider_of
from multica_local.server.views.tasks import TaskView
from multica_local.store import attachments
from multica_local.testing.model_server.wire_format import bare_name
from multica_local.testing.trials.expectations import Finding, Sent, compared, excerpt
from multica_local.testing.trials.harness import Harness

NEEDS_REAL_TOOL = "Only the real tool can show it."


class Evidence(NamedTuple):
    found: bool | None  # None if this trial cannot tell
    actual: str
    cause: str = ""  # of its absence


UNKNOWN = Evidence(None, NEEDS_REAL_TOOL)
NEVER_LAUNCHED = Evidence(False, "nothing", "Its tool has not been launched.")


class PromptChecker:
    def __init__(self, harness: Harness, task: TaskView, resumed: list[TaskView]) -> None:
        """Gathers what the run's model was sent.

        `resumed` are the earlier runs of its session, whose prompts the model still has.
        """
        self._harness, self._task, self._agent = harness, task, harness.config.agents[task.agent]
        self._prompt = "\n\n".join(prompt for run in (*resumed, task) for prompt in harness.prompts_of(run.id))
        model = harness.models.get(task.agent)
        script_runs = harness.driver.launches_of(task.id)
        self._is_real = model is not None
        requests = (
            [request for script_run in script_runs for request in model.turns(script_run.number)] if model else []
        )
        self._text = "\n".join(request.text for request in requests)
        self.results = requests[-1].texts("result") if requests else []
        self._images = {image for request in requests for image in request.images}
        self._tools = sorted({name for request in requests for name in request.tools})

    def check(self, place: str, sent: Sent, wanted: bool) -> Iterator[Finding]:
        looks = {"prompt": self._in_prompt, "squad": self._member, "skills": self._skill, "images": self._image}
        for kind, look in (looks | {"mcp": self._mcp, "text": self._in_requests}).items():
            for value in getattr(sent, kind):
                found, actual, cause = look(value) if self._task.started_at else NEVER_LAUNCHED
                if found is None:
                    yield Finding("not_checked", f"{place}.{kind} {quote(value)}", actual)
                else:
                    expected = f"{'' if wanted else 'no '}{value!r}"
                    yield compared(f"{place}.{kind}", found == wanted, expected, actual, cause if wanted else "")

    def _in_prompt(self, text: str) -> Evidence:
        if text in self._prompt and self._is_real:
            return self._in_requests(text)
        return Evidence(text in self._prompt, excerpt(self._prompt or None))

    def _in_requests(self, text: str) -> Evidence:
        if not self._is_real:
            return UNKNOWN
        at = self._text.find(text)
        around = excerpt(self._text[max(at - 80, 0) : at + len(text) + 80])
        return Evidence(at >= 0, around if at >= 0 else f"not in the {len(self._text):,} characters that were sent")

    def _image(self, name: str) -> Evidence:
        """A tool may scale an image down, so one with other bytes proves nothing either way."""
        server = self._harness.server
        rows = server.portal.call(
            attachments.of_issue, server.engine.ctx.db, self._task.issue_id or self._task.chat_id or ""
        )
        told = [row for row in rows if row.is_image and row.file in self._prompt]
        files = [server.home.attachments / row.file for row in told if row.name == name]
        if not files:
            return Evidence(
                False, ", ".join(row.name for row in told) or "no images", "Its prompt names no such image."
            )
        if not self._is_real:
            return UNKNOWN
        if any(b64encode(file.read_bytes()).decode() in self._images for file in files):
            return Evidence(True, name)
        if self._images:
            return Evidence(None, f"{self._agent.provider} sent images, but none with these very bytes.")
        return Evidence(False, "only its path", f"{self._agent.provider} gave its model no image.")

    def _member(self, name: str) -> Evidence:
        squad = self._harness.config.squads.get(self._task.squad or "")
        if squad is None:
            return Evidence(False, "no roster", f"{self._task.agent} led no squad in this run.")
        if name in squad.members:
            return self._in_prompt(f"\n- {name}")
        cause = f"squads.{self._task.squad}.members lacks {name}."
        return Evidence(False, ", ".join(squad.members) or "no members", cause)

    def _skill(self, name: str) -> Evidence:
        skills = self._harness.skills_of(self._task.agent)
        if name not in skills:
            return Evidence(False, ", ".join(skills) or "no skills", f"agents.{self._task.agent}.skills lacks {name}.")
        if not provider_of(self._agent.provider).loads_skills:
            return self._in_prompt(f"\n- {name}: ")
        if not self._is_real:
            return UNKNOWN
        # Each tool lists skills in its own way, and some add a prefix.
        found = bool(re.search(rf"(^- (\w+:)?|<name>){re.escape(name)}(:|<|$)", self._text, re.MULTILINE))
        return Evidence(found, name if found else "not listed", f"{self._agent.provider} did not load the skill.")

    def _mcp(self, typed: str) -> Evidence:
        server, _, tool = typed.partition("/")
        place = f"agents.{self._task.agent}.mcp"
        if server not in (*self._agent.mcp, CALLBACK_SERVER):
            return Evidence(False, ", ".join(self._agent.mcp) or "no servers", f"{place} has no server {server}.")
        if not self._is_real:
            return UNKNOWN
        if server not in (*self._harness.agents[self._task.agent].mcp, CALLBACK_SERVER):
            return Evidence(None, "The server is not on this computer.")
        offered = [name for name in self._tools if f"{bare_name(name)}_".startswith(f"{bare_name(server)}_")]
        if not offered:
            return Evidence(False, "none of its tools", f"{place}.{server} did not start, or has no tools.")
        if tool and [*map(bare_name, offered)] == [bare_name(server)]:
            return Evidence(None, f"{self._agent.provider} tells the model only a server's name. Call the tool.")
        found = not tool or bare_name(typed) in map(bare_name, offered)
        return Evidence(found, ", ".join(offered), f"{place}.{server} has no tool {tool}.")
