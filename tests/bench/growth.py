"""Times pages, routes and commands on an input of the usual size, and on one ten times that."""

import json
from contextlib import contextmanager

from tests.bench.interfaces import in_turns
from tests.bench.seeded_server import REQUEST, SeededServer
from tests.support.eval_results import store_eval

WRITES = 'mkdir -p many; for n in $(seq {0}); do seq -f "total = count(%g)" {1} >many/$n.py; done'
OWN_FILE = "echo work >$MULTICA_TASK_ID.txt"


def waiting_tasks(ours, size):
    (held := ours.folder / f"held-{size}").mkdir()
    ours.configure(job=ours.job, holder=["sleep", "600"])
    issues = [ours.submit("holder", directory=str(held)) for _ in range(size + 1)]
    yield ["GET /queue", "GET /api/tasks", "status"]
    for start in reversed(range(0, len(issues), 500)):
        ours.call("POST", "/api/issues/update", {"ids": issues[start : start + 500], "status": "cancelled"})
    for holder in ours.ask_status()["holders"]:
        ours.call("POST", f"/api/tasks/{holder['task_id']}/cancel")
    ours.settle()


def comments(ours, size):
    issue = ours.submit(None)
    for number in range(size):
        ours.call("POST", f"/api/issues/{issue}/comments", {"content": f"/note The **thread** grows, to {number}."})
    yield [f"GET /issues/{issue}", f"GET /api/issues/{issue}/comments", f"issue comment list {issue}"]


def autopilots(ours, size):
    pilots = {f"p{number}": {"assignee": "job", "prompt": "Go", "cron": f"{number} 0 * * *"} for number in range(size)}
    ours.configure({"autopilots": pilots}, job=ours.job)
    yield ["GET /autopilots", "GET /api/autopilots", "autopilot list"]


def attachments(ours, size):
    issue = ours.submit(None)
    for _ in range(size // 10):
        files = [ours.attachment for _ in range(10)]
        ours.call("POST", f"/api/issues/{issue}/comments", {"content": "/note Files.", "attachments": files})
    yield [f"GET /issues/{issue}", f"GET /api/issues/{issue}/attachments", f"attachment list {issue}"]


def plans_that_wait(ours, size):
    for _ in range(size):
        ours.submit("planner", plan=True)
    ours.settle()
    yield ["GET /inbox", "GET /", "GET /api/inbox", "inbox list"]


def changed_files(ours, size):
    issue = _work(ours, WRITES.format(size, 20))
    viewed = json.dumps({"files": ["many/1.py"]})
    yield [
        *(f"GET /issues/{issue}/diff/files", f"GET /issues/{issue}", f"GET /api/issues/{issue}/diff"),
        *(f"POST /api/issues/{issue}/viewed {viewed}", f"issue diff {issue}"),
    ]


def changed_lines_of_a_file(ours, size):
    issue = _work(ours, WRITES.format(1, size))
    yield [f"GET /issues/{issue}/diff/files", f"GET /api/issues/{issue}/diff", f"issue diff {issue}"]


def comments_on_lines(ours, size):
    issue = _work(ours, WRITES.format(size // 10, 20))
    notes = [{"path": f"many/{it // 10 + 1}.py", "line": it % 10 + 1, "text": "Why?"} for it in range(size)]
    ours.call("POST", f"/api/issues/{issue}/review", {"comments": notes})
    ours.settle()
    yield [f"GET /issues/{issue}/diff/files", f"GET /issues/{issue}", f"GET /api/issues/{issue}/diff"]


def files_of_two_candidates(ours, size):
    ours.configure(job=ours.job, **{name: ["sh", "-c", WRITES.format(size, len(name))] for name in ("one", "other")})
    issue, _ = ours.run(None, project="repo", candidates="one,other")
    yield [f"GET /issues/{issue}/compare", f"GET /api/issues/{issue}/compare", f"issue compare {issue}"]


def worktrees_in_review(ours, size):
    issues = [_work(ours, OWN_FILE) for _ in range(size)]
    yield ["GET /", f"GET /review/{issues[0]}", "GET /api/worktrees", "issue worktrees"]


def issues_merged_together(ours, size):
    yield lambda: ours.line_ms(f"issue merge {' '.join(_work(ours, OWN_FILE) for _ in range(size))}")


def cases_with_results(ours, size):
    played = {f"{agent}{size}": " ".join(["++-", "-+-"] * (size // 2)) for agent in ("one", "other")}
    suite = store_eval(ours.home / "multica.db", path := ours.folder / f"played-{size}.toml", played, repeats=3)
    yield ["GET /evals", f"GET /evals/{suite}", f"GET /api/evals/{suite}/report", f"eval report {path}"]


def cases_to_plan(ours, size):
    case = '[[cases]]\nid = "c{0}"\nbase = "HEAD"\nsolution = "HEAD"\nstatement = "Case {0}"\ntests = ["1.py"]\n'
    path = ours.folder / f"planned-{size}.toml"
    path.write_text('project = "repo"\ntest = "false"\n' + "".join(map(case.format, range(size))))
    yield [f"POST /api/evals/plan {json.dumps({'suite': str(path), 'agents': ['builder', 'failing']})}"]


def event_streams(ours, size):
    streams = [ours.events() for _ in range(size)]
    yield ours.claim_ms
    streams.clear()


USUAL_SIZES = {
    waiting_tasks: 300,
    comments: 100,
    autopilots: 5,
    attachments: 20,
    plans_that_wait: 20,
    changed_files: 200,
    changed_lines_of_a_file: 190,
    comments_on_lines: 50,
    files_of_two_candidates: 50,
    worktrees_in_review: 10,
    issues_merged_together: 5,
    cases_with_results: 50,
    cases_to_plan: 50,
    event_streams: 5,
}


def growth(ours: SeededServer, binary=None, sizes=USUAL_SIZES):
    """Yields a label and two figures, for a size and for ten times that. A command is timed from the binary too."""
    for case, size in sizes.items():
        small, large = (_timings(ours, case, each, binary) for each in (size, size * 10))
        subject = f"{size:,} and {size * 10:,} {case.__name__.replace('_', ' ')}"
        for (label, usual), (_, tenfold) in zip(small, large, strict=True):
            yield f"{subject}{label}", [usual, tenfold]


def _timings(ours, case, size, binary):
    ours.configure(job=ours.job)
    with contextmanager(case)(ours, size) as lines:
        if callable(lines):
            return [("", lines())]
        found = []
        for line in lines:
            request = REQUEST.fullmatch(line)
            label = f": `{request[2] if request else line}`"
            for program in [ours.program] if request or not binary else [ours.program, binary]:
                (took,) = in_turns([line], lambda line, program=program: ours.line_ms(line, program), times=5)
                found.append((label + (", binary" if program is binary else ""), took))
        return found


def _work(ours, script):
    ours.configure(job=ours.job, writer=["sh", "-c", script])
    return ours.run("writer", project="repo", mode="worktree")[0]
