"""Compares a trial with what is expected of it."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import UNSET, convert

from multica_local.config.load import resolve_name
from multica_local.model.enums import TaskStatus
from multica_local.model.errors import quote
from multica_local.model.reasons import Reason
from multica_local.providers.registry import provider_of
from multica_local.providers.tools.scripted import NOT_MADE
from multica_local.server.views.tasks import TaskView
from multica_local.server.views.workspaces import WorkspaceView
from multica_local.testing.servers import PATIENCE
from multica_local.testing.trials.eval_checks import check_cases, check_eval
from multica_local.testing.trials.expectations import (
    Expect,
    ExpectedFile,
    ExpectedIssue,
    ExpectedRun,
    ExpectedWorkspace,
    Finding,
    compared,
    contains,
    excerpt,
    same,
)
from multica_local.testing.trials.harness import Harness
from multica_local.testing.trials.limit_checks import check_limits
from multica_local.testing.trials.prompt_checks import NEEDS_REAL_TOOL, PromptChecker
from multica_local.work.permissions import confinement
from multica_local.workspaces import standings

ALL = "limit=1000000"
OF_REAL_TOOLS = (Reason.CODEX_SEMANTIC_INACTIVITY, Reason.ITERATION_LIMIT, Reason.BUDGET_EXCEEDED)


def runs_in(harness: Harness) -> list[TaskView]:
    """Lists the tasks in the order that they started. Those that have not started come last."""
    tasks = convert(harness.server.get(f"tasks?{ALL}")["tasks"][::-1], list[TaskView])
    order = {task_id: number for number, task_id in enumerate(harness.driver.script_runs)}
    return sorted(tasks, key=lambda task: order.get(task.id, len(order)))


class Checker:
    def __init__(self, harness: Harness) -> None:
        self._harness, self._server, self._runs = harness, harness.server, runs_in(harness)

    def check(self, expect: Expect, place: str) -> Iterator[Finding]:
        self._harness.divergence = self._harness.divergence or self._find_divergence(expect)
        if self._harness.divergence:
            yield Finding("not_checked", place, f"{self._harness.divergence} {NEEDS_REAL_TOOL}")
            return
        if expect.runs is not UNSET:
            yield from self._check_runs(f"{place}.runs", expect.runs)
        for issue_id, issue in expect.issues.items():
            yield from self._check_issue(f"{place}.issues.{issue_id}", issue_id, issue)
        for path, file in expect.files.items():
            yield from self._check_file(f"{place}.files {quote(path)}", path, file)
        for name, statuses in expect.firings.items():
            name = resolve_name(f"{place}.firings", self._harness.config.autopilot_name, name)
            firings = self._server.get(f"autopilots/{name}/runs?{ALL}")
            causes = "\n".join(dict.fromkeys(run["failure_reason"] for run in firings if run["failure_reason"]))
            yield same(f"{place}.firings.{name}", list(statuses), [run["status"] for run in firings], causes)
        for name, agent in expect.agents.items():
            yield from check_limits(self._harness, f"{place}.agents.{name}", name, agent)
        for suite, titles in expect.cases.items():
            yield check_cases(self._harness, f"{place}.cases {quote(suite)}", suite, titles)
        for suite, agents in expect.evals.items():
            yield from check_eval(self._harness, f"{place}.evals {quote(suite)}", suite, agents)
        if expect.inbox is not UNSET:
            items = self._server.get(f"inbox?{ALL}")["items"]
            yield same(f"{place}.inbox", list(expect.inbox), [item["kind"] for item in reversed(items)])

    def _find_divergence(self, expect: Expect) -> str | None:
        """Says why the stand-in may have gone another way than the real tool would.

        It has none of a tool's own limits.
        """
        harness, limit = self._harness, self._harness.config.runtime.codex_semantic_inactivity_timeout
        for name, agent in harness.config.agents.items():
            if name in harness.models:
                continue
            silence = harness.driver.longest_silence.get(name, 0)
            if provider_of(agent.provider).has_semantic_timeout and 0 < limit <= silence:
                return f"{name} was silent for longer than {agent.provider} may be."
        unmet = set(OF_REAL_TOOLS) - {task.failure_reason for task in self._runs}
        for run in expect.runs or ():
            if run.reason in unmet and harness.agent_name(run.agent, "expect.runs") not in harness.models:
                return f"The stand-in never meets {run.reason}."
        return None

    def _check_runs(self, place: str, runs: Sequence[ExpectedRun]) -> Iterator[Finding]:
        names = [self._harness.agent_name(run.agent, place) for run in runs]
        troubles = (f"{task.id}: {task.error}" for task in self._runs if task.error)
        yield same(place, names, [task.agent for task in self._runs], "\n".join(troubles))
        for number, (name, run, task) in enumerate(zip(names, runs, self._runs, strict=False)):
            if name != task.agent:
                return
            yield from self._check_run(f"{place}[{number}]", run, task)

    def _check_run(self, place: str, run: ExpectedRun, task: TaskView) -> Iterator[Finding]:
        earlier = self._runs[: self._runs.index(task)]
        resumed = [other for other in earlier if task.session_id and other.session_id == task.session_id]
        by_reason = TaskStatus.CANCELLED if run.reason is Reason.CANCELLED else TaskStatus.FAILED
        status = run.status or (by_reason if run.reason else TaskStatus.COMPLETED)
        yield same(f"{place}.status", status, task.status, task.waiting_reason or task.error or self._pause_of(task))
        stands_in_for = run.stands_in_for and self._harness.agent_name(run.stands_in_for, place)
        for key, expected, actual in (
            ("reason", run.reason, task.failure_reason),
            ("stands_in_for", stands_in_for, task.stands_in_for),
            ("attempt", run.attempt, task.attempt),
            ("trigger", run.trigger, task.trigger),
            ("issue", run.issue and run.issue.upper(), task.issue_id),
            ("plans", run.plans, task.plans),
            ("reviews", run.reviews, task.reviews),
            ("resumed", run.resumed, bool(resumed)),
            ("undone", run.undone, "partly" if task.partly_undone else task.undone),
        ):
            if expected is not None:
                yield same(f"{place}.{key}", expected, actual, (task.error or "") if key == "reason" else "")
        if run.answer is not None:
            yield contains(f"{place}.answer", run.answer, task.output)
        prompt_checker = PromptChecker(self._harness, task, resumed)
        yield from self._check_results(f"{place}.results", run.results, task, prompt_checker)
        if run.steered is not UNSET:
            taken = [one["content"] for one in self._server.get(f"tasks/{task.id}/messages") if one["type"] == "steer"]
            yield _each_contains(f"{place}.steered", run.steered, taken)
        if run.denied is not UNSET:
            yield from self._check_denied(f"{place}.denied", run.denied, task)
        yield from prompt_checker.check(f"{place}.sent", run.sent, wanted=True)
        yield from prompt_checker.check(f"{place}.not_sent", run.not_sent, wanted=False)

    def _check_results(
        self, place: str, texts: Sequence[str], task: TaskView, prompt_checker: PromptChecker
    ) -> Iterator[Finding]:
        messages = self._server.get(f"tasks/{task.id}/messages") if texts else ()
        # Not every tool prints its calls.
        results = [message["output"] for message in messages if message["output"]] or prompt_checker.results
        for text in texts:
            if NOT_MADE in results and not any(text in result for result in results):
                yield Finding("not_checked", f"{place} {quote(text)}", NEEDS_REAL_TOOL)
            else:
                yield contains(place, text, "\n".join(results) or None, self._denials())

    def _check_denied(self, place: str, texts: Sequence[str], task: TaskView) -> Iterator[Finding]:
        if task.agent not in self._harness.models:
            yield Finding("not_checked", place, NEEDS_REAL_TOOL)
            return
        calls = [_call(denial) for denial in task.denied]
        holds = len(texts) == len(calls)
        for text, call, denial in zip(texts, calls, task.denied, strict=False):
            if text not in call and denial["input"] is None:
                yield Finding("not_checked", f"{place} {quote(text)}", "The tool did not tell which call it refused.")
            else:
                holds = holds and text in call
        yield compared(place, holds, ", ".join(texts) or "none", "\n".join(calls) or "none", self._denials())

    def _check_issue(self, place: str, issue_id: str, issue: ExpectedIssue) -> Iterator[Finding]:
        issues = {found["id"]: found for found in reversed(self._server.get(f"issues?{ALL}")["issues"])}
        found = issues.get(issue_id.upper())
        yield compared(place, found, "that it exists", ", ".join(issues) or "no issues")
        if not found:
            return
        spellings = {name.casefold(): name for name in self._harness.config.assignees}
        assignee = issue.assignee and spellings.get(issue.assignee.casefold(), issue.assignee)
        fields = {
            "status": issue.status,
            "title": issue.title,
            "assignee": assignee,
            "priority": issue.priority,
            "plan": issue.plan,
        }
        for key, expected in fields.items():
            if expected is not None:
                yield same(f"{place}.{key}", expected, found[key])
        if issue.labels is not UNSET:
            wanted, has = (sorted(map(str.casefold, names)) for names in (issue.labels, found["labels"]))
            yield same(f"{place}.labels", wanted, has)
        if issue.waiting_for is not UNSET:
            yield same(f"{place}.waiting_for", sorted(map(str.upper, issue.waiting_for)), sorted(found["waiting_for"]))
        if issue.attachments is not UNSET:
            names = [each["name"] for each in self._server.get(f"issues/{issue_id}/attachments")]
            yield same(f"{place}.attachments", list(issue.attachments), names)
        if issue.workspaces is not UNSET:
            yield from self._check_workspaces(f"{place}.workspaces", issue_id, issue.workspaces)
        if issue.candidates is not UNSET:
            yield self._check_candidates(f"{place}.candidates", issue_id, issue.candidates)
        if issue.comments is not UNSET:
            said = [f"{one['author']}: {one['content']}" for one in self._server.get(f"issues/{issue_id}/comments")]
            yield _each_contains(f"{place}.comments", issue.comments, said)
        if issue.questions is not UNSET:
            asked = ["\n".join([question["text"], *question["options"]]) for question in found["questions"]]
            yield _each_contains(f"{place}.questions", issue.questions, asked)
        if issue.undelivered is not UNSET:
            waiting = [one["content"] for one in self._server.get(f"issues/{issue_id}/comments") if one["waiting"]]
            yield _each_contains(f"{place}.undelivered", issue.undelivered, waiting)

    def _check_candidates(self, place: str, issue_id: str, wanted: Sequence[str]) -> Finding:
        has_any = any(each["candidate"] for each in self._server.get(f"issues/{issue_id}/workspaces"))
        ranked = self._server.get(f"issues/{issue_id}/compare")["candidates"] if has_any else []
        names = [f"{each['agent']} {each['task']['id'] if each['task'] else ''}".strip() for each in ranked]
        pairs = zip(wanted, names, strict=False)
        holds = len(wanted) == len(names) and all(typed.casefold() in name.casefold().split() for typed, name in pairs)
        return compared(place, holds, ", ".join(wanted) or "none", ", ".join(names) or "none")

    def _check_workspaces(self, place: str, issue_id: str, wanted: Sequence[ExpectedWorkspace]) -> Iterator[Finding]:
        every = convert(self._server.get(f"issues/{issue_id}/workspaces"), list[WorkspaceView])
        yield same(place, len(wanted), len(every))
        for number, (workspace, found) in enumerate(zip(wanted, every, strict=False)):
            for key, expected, actual in (
                ("kind", workspace.kind, found.kind),
                ("state", workspace.state, found.worktree and found.worktree.state),
                ("current", workspace.current, found.current),
                ("picked", workspace.picked, found.picked),
                ("task", workspace.task and workspace.task.upper(), found.task_id),
                ("check", workspace.check, found.check),
                ("verdict", workspace.verdict, found.verdict and found.verdict.result),
                ("findings", workspace.findings, found.verdict and found.verdict.findings),
                ("dev", workspace.dev, found.dev.status),
            ):
                if expected is not None:
                    yield same(f"{place}[{number}].{key}", expected, actual)
            if workspace.dev_output:
                yield contains(f"{place}[{number}].dev_output", workspace.dev_output, found.dev.output)
            address = f"issues/{issue_id}/diff?" + (f"task={found.task_id}&" if found.task_id else "")
            if workspace.changed_since_review is not UNSET:
                paths = sorted(file["path"] for file in self._server.get(f"{address}since_review=true")["files"])
                yield same(f"{place}[{number}].changed_since_review", sorted(workspace.changed_since_review), paths)
            if (workspace.behind, workspace.conflicts, workspace.overlaps) != (None, UNSET, UNSET):
                yield from self._check_standing(f"{place}[{number}]", issue_id, number, workspace)
            if workspace.changed is UNSET and workspace.commits is UNSET:
                continue
            diff = self._server.get(address)
            if workspace.commits is not UNSET:
                subjects = [commit["subject"] for commit in diff["commits"]]
                yield same(f"{place}[{number}].commits", list(workspace.commits), subjects)
            if workspace.changed is not UNSET:
                paths = sorted(file["path"] for file in diff["files"])
                yield same(f"{place}[{number}].changed", sorted(workspace.changed), paths, self._denials())

    def _check_standing(self, place: str, issue_id: str, number: int, wanted: ExpectedWorkspace) -> Iterator[Finding]:
        self._server.portal.call(standings.look, self._server.engine.ctx, None, PATIENCE)
        worktree = convert(self._server.get(f"issues/{issue_id}/workspaces"), list[WorkspaceView])[number].worktree
        found = worktree.standing if worktree else None
        if wanted.behind is not None:
            yield same(f"{place}.behind", wanted.behind, found and found.behind)
        if wanted.conflicts is not UNSET:
            yield same(f"{place}.conflicts", sorted(wanted.conflicts), found and found.conflicts)
        if wanted.overlaps is not UNSET:
            yield same(f"{place}.overlaps", sorted(map(str.upper, wanted.overlaps)), found and sorted(found.overlaps))

    def _check_file(self, place: str, typed: str, file: str | bool | ExpectedFile) -> Iterator[Finding]:
        latest = next((Path(task.work_dir) for task in reversed(self._runs) if task.started_at), None)
        path, cause = self._harness.file(typed, latest), self._denials()
        text = path.read_bytes().decode(errors="replace") if path.is_file() else None
        match file:
            case bool():
                states = {True: "it exists", False: "it does not exist"}
                yield same(place, states[file], states[path.exists()], cause)
            case str():
                yield compared(place, text is not None and file in text, f"text with {file!r}", excerpt(text), cause)
            case ExpectedFile(equals, lacks):
                if equals is not None:
                    yield compared(place, text == equals, excerpt(equals), excerpt(text), cause)
                if lacks is not None:
                    holds = text is not None and lacks not in text
                    yield compared(place, holds, f"text without {lacks!r}", excerpt(text), cause)

    def _denials(self) -> str:
        denied = ((task, denial) for task in self._runs for denial in task.denied)
        return "\n".join(f"{self._why_denied(task)}, so {task.id} was denied {_call(it)}" for task, it in denied)

    def _why_denied(self, task: TaskView) -> str:
        if task.plans:
            return "The plan is not approved"
        if task.reviews:
            return "A reviewer only reads"
        return f'agents.{task.agent}.permissions is "{confinement(self._harness.config.agents[task.agent])}"'

    def _pause_of(self, task: TaskView) -> str:
        script_run = self._harness.driver.script_runs.get(task.id)
        paused = script_run and self._harness.driver.rest_of_pause(script_run)
        return "Its script is in a pause. Let time pass, with `advance`." if paused else ""


def _each_contains(place: str, expected: Sequence[str], actual: Sequence[str]) -> Finding:
    holds = len(actual) == len(expected) and all(map(str.__contains__, actual, expected))
    return compared(place, holds, *("\n".join(map(excerpt, texts)) or "none" for texts in (expected, actual)))


def _call(denial: dict[str, object]) -> str:
    arguments = denial["input"]
    return f"{denial['tool']} {json.dumps(arguments, ensure_ascii=False)[:300]}" if arguments else str(denial["tool"])
