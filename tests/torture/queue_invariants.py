"""The promises about the queue: triggers, directories, attempts and the database."""

import sqlite3
from collections import Counter
from itertools import pairwise

CEILINGS = {"runtime_recovery": 2, "timeout": 2, "agent_error.provider_network": 3}
CEILING_OF_A_CASE = 3
ISSUES = ("assignment", "sub-issue", "dependency")
COMMENTS = ("comment", "mention", "chat")

RELAUNCHED = ("The user wrote that while you were working", "# The check failed")
FREE_RETRIES = ("runtime_offline", "agent_error.provider_quota_limit")


def acknowledged_work_exists(seen):
    titles = {row["title"]: row["id"] for row in seen.rows("issues WHERE kind = 'issue'")}
    for entry in seen.noted(*ISSUES, "project issue"):
        if titles.get(entry["mark"]) != entry["issue"]:
            yield f"lost: {entry}"
    yield from (f"lost: sub-issue {it.text}" for it in seen.reported("delegated") if it.text not in titles)
    for entry in seen.noted(*COMMENTS):
        if not seen.rows("comments WHERE id = ? AND content LIKE ?", entry["comment"], f"%{entry['mark']}"):
            yield f"lost: {entry}"
    for entry in seen.noted("webhook"):
        if not seen.rows("autopilot_runs WHERE id = ? AND source = 'webhook'", entry["run"]):
            yield f"lost: {entry}"
    for entry in seen.noted("rerun", "retry", "cancel"):
        task = seen.tasks.get(entry["task"])
        if task is None or entry.get("status", task["status"]) != task["status"]:
            yield f"lost: {entry}"


def each_trigger_ran_or_says_why(seen):
    def failed_last(tasks):
        return bool(tasks and tasks[-1]["failure_reason"])

    for entry in seen.noted(*ISSUES):
        tasks = seen.rows("tasks WHERE issue_id = ? ORDER BY id", entry["issue"])
        told = any(task["id"] in seen.heard[entry["mark"]] for task in tasks)
        if not (told or failed_last(tasks) or seen.waits(entry["issue"])):
            yield f"never ran: {entry}"
    for entry in seen.noted(*COMMENTS):
        if not entry["woke"] and not seen.predecessors(entry["issue"]):
            yield f"woke nobody: {entry}"
        for agent in set(entry["woke"]) - set(seen.heard[entry["mark"]].values()):
            source = "tasks JOIN task_comments ON id = task_id WHERE comment_id = ? AND agent = ? ORDER BY id"
            if not failed_last(seen.rows(source, entry["comment"], agent)):
                yield f"never reached {agent}: {entry}"
    for entry in seen.noted("webhook"):
        excused = seen.rows("autopilot_runs WHERE id = ? AND failure_reason IS NOT NULL", entry["run"])
        if not (seen.heard[entry["mark"]] or excused):
            yield f"never ran: {entry}"
    for entry in seen.noted("watch"):
        path = f"specs/{entry['mark']}.md"
        source = "autopilot_runs WHERE instr(paths, ?) AND failure_reason IS NOT NULL"
        if not (seen.heard[entry["mark"]] or seen.rows(source, path)):
            yield f"never ran: {entry}"
    told = {report.task for report in seen.reported("heard")}
    worked_on = {task["issue_id"] for number, task in seen.tasks.items() if number in told}
    for task in seen.tasks.values():
        only_grades = _is_case(task) and task["issue_id"] in worked_on
        if task["status"] == "completed" and not (task["id"] in told or only_grades):
            yield f"task {task['id']} completed, but its tool never ran"
    ticks = [int(row["scheduled_at"]) for row in seen.rows("autopilot_runs WHERE source = 'cron' ORDER BY id")]
    yield from (f"the tick at {tick} has no record" for tick in passed_over(ticks))


def _is_case(task):
    return task["issue_kind"] == "case"


def passed_over(ticks):
    """Minutes that the clock went forward through. Set back to before the first tick, it skips some that never come."""
    return sorted({minute for one, later in pairwise(ticks) for minute in range(one, later, 60)} - set(ticks))


def no_directory_had_two_holders(seen):
    for report in seen.reported("collided"):
        yield f"task {report.task} met another run's process in {report.text}"


def nothing_fired_twice(seen):
    def assignees_tasks(mark):
        """An agent that it mentions hears the same prompt, and so does the follow-up of a late steer."""
        own = {task for task, agent in seen.heard[mark].items() if agent == "a"}
        return own - {number for number, task in seen.tasks.items() if task["trigger"] == "comment"}

    runs = seen.rows("autopilot_runs WHERE source = 'cron'")
    for tick, times in Counter(run["scheduled_at"] for run in runs).items():
        if times > 1:
            yield f"the tick at {tick} fired {times} times"
    for task in assignees_tasks("mark-tick") - {run["task_id"] for run in runs}:
        yield f"task {task} ran for no tick of its own"
    for mark in {entry["mark"] for entry in seen.noted("webhook")}:
        if len(tasks := assignees_tasks(mark)) > 1:
            yield f"the delivery {mark} ran as the tasks {sorted(tasks)}"


def no_attempt_ceiling_was_passed(seen):
    """A task's tool is launched again only for a steer or a failed check, and its prompt then says so."""
    first = (it.task for it in seen.reported("heard") if not any(cause in it.text for cause in RELAUNCHED))
    for task, times in Counter(first).items():
        if times > 1 or task not in seen.tasks:
            yield f"task {task} was launched {times} times, or has no row"
    by_hand, spent = {entry["task"] for entry in seen.noted("asked to retry")}, {}
    for number, task in seen.tasks.items():
        parent = seen.tasks.get(task["parent_task_id"])
        if parent is None or parent["id"] in by_hand:
            spent[number] = 1
        elif parent["failure_reason"] in FREE_RETRIES:
            spent[number] = spent.get(parent["id"], 1)
        else:
            spent[number] = spent.get(parent["id"], 1) + 1
            if spent[number] > (CEILING_OF_A_CASE if _is_case(task) else CEILINGS.get(parent["failure_reason"], 1)):
                yield f"task {number} is attempt {spent[number]}, after {parent['failure_reason']}"


def nothing_is_stuck_or_left(seen):
    yield from (entry["text"] for entry in seen.noted("complaint"))
    source = """issues WHERE kind = 'issue' AND status = 'in_progress'
        AND NOT EXISTS (SELECT 1 FROM tasks WHERE issue_id = issues.id AND completed_at IS NULL)
        AND NOT EXISTS (SELECT 1 FROM issues AS child WHERE parent_id = issues.id AND status != 'in_review')"""
    yield from (f"issue {row['id']} is in progress with nothing to wait for" for row in seen.rows(source))


def the_database_is_sound(seen):
    yield from (row[0] for row in seen.rows("pragma_integrity_check") if row[0] != "ok")
    yield from (f"a row of {row[0]} refers to none in {row[2]}" for row in seen.rows("pragma_foreign_key_check"))
    for index in ("issues_text", "comments_text", "unspaced_text"):
        try:
            seen.db.execute(f"INSERT INTO {index} ({index}) VALUES ('integrity-check')")
        except sqlite3.DatabaseError as error:
            yield f"{index}: {error}"


def the_server_met_no_fault_of_its_own(seen):
    lines = seen.server_log.splitlines()
    yield from (f"server.log, line {n}: {lines[n - 2]}" for n, line in enumerate(lines, 1) if "Traceback" in line)


QUEUE_INVARIANTS = [
    acknowledged_work_exists,
    each_trigger_ran_or_says_why,
    no_directory_had_two_holders,
    nothing_fired_twice,
    no_attempt_ceiling_was_passed,
    nothing_is_stuck_or_left,
    the_database_is_sound,
    the_server_met_no_fault_of_its_own,
]
