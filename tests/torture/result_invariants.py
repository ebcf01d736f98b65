"""The promises about results: messages, merges, pushes, sandboxes, dev servers and evals."""

import re
from collections import Counter, defaultdict

from tests.torture.configuration import FALLBACKS
from tests.torture.evidence import MARK

MESSAGES = ("steer", "answer", "follow-up", "github comment")
REPEATS = re.compile(r"# (Comments|Messages) that you may have already.*?(?=(\n|\\n)# )", re.DOTALL)


def no_message_was_lost(seen):
    """To hear it is not enough: a launch that had it in its session must have finished, or a task say why not."""
    known, served = defaultdict(set), defaultdict(set)  # the marks of each session, and of each agent's finished work
    for report in seen.reported("heard", "steered", "finished"):
        known[report.session].update(MARK.findall(report.text))
        if report.what == "finished" and report.launch in seen.finished:
            served[FALLBACKS.get(report.agent, report.agent)] |= known[report.session]
    for entry in seen.noted(*MESSAGES):
        ids = [entry["comment"]] if "comment" in entry else _comments_with(seen, entry["mark"])
        for agent in entry.get("woke", ["resuming"]):
            source = """tasks JOIN task_comments ON id = task_id
                WHERE comment_id = ? AND coalesce(stands_in_for, agent) = ? ORDER BY id DESC LIMIT 1"""
            says_why = any(task["failure_reason"] for each in ids for task in seen.rows(source, each, agent))
            if not (entry["mark"] in served[agent] or says_why):
                yield f"never reached {agent}: {entry}"
    for report in seen.reported("asked"):
        if not seen.rows("questions WHERE text = ?", report.text):
            yield f"lost: {report}"


def _comments_with(seen, mark):
    return [row["id"] for row in seen.rows("comments WHERE instr(content, ?)", f"{mark}\n")]


def the_target_never_failed_its_check(seen):
    """The rule of stand_ins/check.sh, on the names that plain git lists."""
    for commit, files in seen.stops_of_target().items():
        sides = Counter(found[1] for file in files if (found := re.search(r"\.(?:left|right)-(\d+)$", file)))
        yield from (f"main stood at {commit}, with both files of clash {n}" for n, count in sides.items() if count > 1)


def nothing_unapproved_landed(seen):
    """Each file has a name of its own, so an approval is a list of names. That of a reviewer needs a finished run."""
    approved = {file for entry in seen.noted("accepted") for file in entry["files"]}
    approved |= {file for it in seen.reported("approve") if it.launch in seen.finished for file in it.text.split()}
    picked = {(entry["issue"], entry["agent"]) for entry in seen.noted("asked to pick")}
    rivals = {entry["issue"]: entry["candidates"] or () for entry in seen.noted("project issue")}
    landed = {file for files in seen.stops_of_target().values() for file in files}
    tips = seen.git("hosted", "for-each-ref", "--format=%(objectname)", "refs/heads")
    pushed = {file for tip in tips for file in seen.git("hosted", "ls-tree", "-r", "--name-only", tip, "work")}
    for file in sorted(landed | pushed):
        issue, agent, _ = file.removeprefix("work/").split(".")
        if file not in approved:
            yield f"{file} was never approved"
        if agent in rivals.get(issue, ()) and (issue, agent) not in picked:
            yield f"{file} is of a candidate that was never picked"


def nothing_was_sent_or_pushed_twice(seen):
    """A session may be given a message again, but only under a heading that says so."""
    messages = {entry["mark"] for entry in seen.ledger if "comment" in entry or entry["kind"] in MESSAGES}
    as_new = Counter(
        (report.session, mark)
        for report in seen.reported("heard", "steered")
        for mark in MARK.findall(REPEATS.sub("", report.text))
        if mark in messages
    )
    yield from (f"{session} got {mark} as new {n} times" for (session, mark), n in as_new.items() if n > 1)
    for branch, times in Counter(report.text for report in seen.reported("pull request")).items():
        if times > 1:
            yield f"{branch} got {times} pull requests"
    pushes = Counter(map(tuple, seen.pushes()))
    if pushes[()]:
        yield f"{pushes[()]} pushes were of what the remote had already"
    yield from (f"{push} was pushed {times} times" for push, times in pushes.items() if push and times > 1)


def no_sandbox_or_dev_server_was_left(seen):
    yield from (entry["text"] for entry in seen.noted("left behind"))


def each_case_got_its_true_grade_for_one_try(seen):
    """A case may be left out, and a tool that was killed has had its try. Work that came to grading is not redone."""
    for result in seen.rows("eval_results WHERE state IN ('solved', 'failed')"):
        was_graded = result["reason"] is None or result["reason"] != seen.tasks[result["task_id"]]["failure_reason"]
        if was_graded and (result["state"] == "solved") != (result["agent"] == "solver"):
            yield f"{result['issue_id']} of {result['agent']} is {result['state']}: {result['reason']}"
    graded = set()
    for report in seen.reported("grading", "started"):
        if report.what == "grading":
            graded.add(report.text)
        elif report.text in graded:
            yield f"task {report.task} worked on {report.text} after its grading had begun"


def the_checkout_is_whole(seen):
    yield from (f"git status: {line}" for line in seen.git("merged", "--no-optional-locks", "status", "--porcelain"))
    yield from (entry["text"] for entry in seen.noted("lock left"))


RESULT_INVARIANTS = [
    no_message_was_lost,
    the_target_never_failed_its_check,
    nothing_unapproved_landed,
    nothing_was_sent_or_pushed_twice,
    no_sandbox_or_dev_server_was_left,
    each_case_got_its_true_grade_for_one_try,
    the_checkout_is_whole,
]
