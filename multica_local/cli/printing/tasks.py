"""Formats and prints tasks, messages and times."""

import json
import time
from datetime import datetime

from multica_local.cli.client import Json
from multica_local.cli.printing.terminal import fields, say, table
from multica_local.model.durations import show_duration
from multica_local.model.local_times import local_time, with_local_times
from multica_local.model.text import cost_sum, count, dollars, gist

RESULT_LINES = 6


def why_waiting(task: Json) -> str | None:
    return task["waiting_reason"] and with_local_times(task["waiting_reason"])


def took(task: Json) -> str | None:
    if not task["started_at"]:
        return None
    end = datetime.fromisoformat(task["completed_at"]).timestamp() if task["completed_at"] else time.time()
    return show_duration(max(0, end - datetime.fromisoformat(task["started_at"]).timestamp()))


def spent(usage: Json) -> str | None:
    if not (usage["input_tokens"] or usage["output_tokens"]):
        return None
    cached = usage["cache_read_tokens"] + usage["cache_write_tokens"]
    cost = dollars(usage["cost_usd"]) or "cost unknown"
    return f"{usage['input_tokens']:,} tokens in, {usage['output_tokens']:,} out, {cached:,} cached, {cost}"


def changes(diffstat: Json) -> str | None:
    if not (diffstat and diffstat["files"]):
        return diffstat and "none"
    return f"{count(diffstat['files'], 'file')} +{diffstat['added']:,} -{diffstat['removed']:,}"


def verdict(found: Json) -> str | None:
    """The reviewer's verdict on an issue, a workspace or an inbox item."""
    verdict = found.get("verdict")
    if not verdict:
        return None
    return str(verdict["result"]) + (f" ({count(verdict['findings'], 'finding')})" if verdict["findings"] else "")


def reviewed(found: Json) -> str:
    """Summarises an inbox item's changes, check and cost, as far as it has them."""
    result = "passed earlier, unverified now" if found["check"] == "unverified" else found["check"]
    check = result and f"check {result}"
    changed = found["diffstat"] and (changes(found["diffstat"]) if found["diffstat"]["files"] else "no changes")
    cost = None if found["cost_usd"] is None else cost_sum(found["cost_usd"], found.get("runs_without_cost", 0))
    return ", ".join(filter(None, (changed, check, found.get("verdict") and f"review {verdict(found)}", cost)))


def print_tasks(tasks: list[Json], with_issue: bool = True) -> None:
    headings = ["TASK", "ISSUE", "AGENT", "TRIGGER", "STATUS", "TRY", "STARTED", "TOOK", "CHANGES", "CHECK", "WHY"]
    rows: list[list[object]] = [
        [
            task["id"],
            task["issue_id"] or task["chat_id"] if with_issue else None,
            *(task[key] for key in ("agent", "trigger", "status")),
            f"{task['attempt']}/{task['max_attempts']}",
            local_time(task["started_at"]),
            took(task),
            _undone(task) or changes(task["diffstat"]),
            task["check"],
            why_waiting(task) or (task["failure_reason"] or "").removeprefix("agent_error."),
        ]
        for task in tasks
    ]
    table(headings, rows, "No tasks.", spare=("STARTED", "TRY", "TRIGGER"), optional=("ISSUE", "CHANGES", "CHECK"))
    for reason, advice in {task["failure_reason"]: task["advice"] for task in tasks if task["advice"]}.items():
        say(f"{reason}: {advice}", dim=True, err=True)


def print_task(task: Json) -> None:
    starter = "an eval" if task["case_id"] else "an autopilot"
    fields(
        {
            "Task": f"{task['id']}, of {task['issue_id'] or task['chat_id'] or starter}",
            "Status": task["status"],
            "Waiting": why_waiting(task),
            "Agent": task["agent"] + (f", for {task['stands_in_for']}" if task["stands_in_for"] else ""),
            "Trigger": task["trigger"] + (f", after {task['parent_task_id']}" if task["parent_task_id"] else ""),
            "Attempt": f"{task['attempt']} of {task['max_attempts']}",
            "Directory": task["work_dir"],
            "Session": task["session_id"],
            "History": "\n".join(f"{local_time(step['at'])}  {step['status']}" for step in task["history"]),
            "Took": took(task),
            "Usage": spent(task["usage"]),
            **_work(task),
            **_failure_fields(task),
            "Answer": task["output"],
        }
    )


def print_queued(task: Json) -> None:
    say(f"Queued {task['id']} for {task['agent']}. To watch it: multica-local task logs -f {task['id']}")


def print_ending(task: Json) -> None:
    duration, usage = took(task), spent(task["usage"])
    summary = f"{task['id']} {task['status']}" + (f" after {duration}" if duration else "")
    say(
        f"\n{summary}" + (f" ({usage})" if usage else ""),
        fg="red" if task["failure_reason"] else "green",
        bold=True,
    )
    if any((details := _work(task) | _failure_fields(task)).values()):
        fields(details)


def print_wait(why: str, err: bool = True) -> None:
    say(f"Waiting. {with_local_times(why)}", fg="yellow", err=err)


def print_message(message: Json, whole: bool = False) -> None:
    match message["type"]:
        case "text":
            say(message["content"])
        case "thinking":
            say(message["content"], dim=True)
        case "steer":
            say(f"You: {message['content']}", bold=True)
        case "error":
            say(message["content"], fg="yellow")
        case "tool_use":
            arguments = json.dumps(message["input"], ensure_ascii=False) if whole else gist(message["input"])
            say(f"> {message['tool']} {arguments}", fg="cyan")
        case "tool_result":
            lines = (message["output"] or "").rstrip().splitlines()
            if not whole and len(lines) > RESULT_LINES + 1:
                lines = [f"({count(len(lines) - RESULT_LINES, 'earlier line')})", *lines[-RESULT_LINES:]]
            if lines:
                say("\n".join(f"  {line if whole else line[:300]}" for line in lines), dim=True)
            if message["failed"]:
                say(f"  {message['tool'] or 'The call'} failed.", fg="red")


def _work(task: Json) -> dict[str, object]:
    changed = changes(task["diffstat"])
    return {"Changes": f"{changed} ({_undone(task)})" if _undone(task) else changed, "Check": task["check"]}


def _failure_fields(task: Json) -> dict[str, object]:
    return {
        "Denied": "\n".join(_denial(call) for call in task["denied"]),
        "Reason": task["failure_reason"],
        "Error": task["error"],
        "Resets": local_time(task["resets_at"]),
        "Advice": task["advice"],
    }


def _undone(task: Json) -> str | None:
    return "partly undone" if task["partly_undone"] else "undone" if task["undone"] else None


def _denial(call: Json) -> str:
    return "\n  ".join([f"{call['tool']} {gist(call['input'])}", *call.get("fix", "").splitlines()])
