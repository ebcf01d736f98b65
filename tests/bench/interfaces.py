"""Times pages, routes and commands, on a small database and on one a hundred times its size."""

import random
import subprocess
import time
from copy import copy
from statistics import median

from tests.bench.stored import AGENTS, fill
from tests.bench.subjects import Ours

SIZES = (100, 10_000)
PAGES = """/ /?assignee=builder /issues /issues?status=todo /issues?q=parser+retry /issues?q=the /issues/{issue}
    /issues/{issue}/diff /tasks/{task} /tasks/{task}/prompt /queue /inbox /chats /autopilots /usage /agents /skills
    /edit/agents/job"""
ROUTES = """status issues issues?assignee=builder&status=todo issues/search?q=parser+retry issues/search?q=the
    issues/search?q=the+{word}
    issues/{issue} issues/{issue}/comments issues/{issue}/task-runs tasks tasks?agent=builder tasks?status=failed
    tasks/{task} tasks/{task}/messages inbox usage chats agents config"""

COMMANDS = """--version; status; issue list; issue search parser retry; issue get {issue}; issue runs {issue};
    issue comment list {issue}; issue diff {issue}; issue create --title New --description Text;
    issue update {issue} --priority high; issue comment add {issue} /note; task list; task get {task}; task logs {task};
    task prompt {task}; task wait {task}; task export {task}; inbox list; usage; agent list; squad list; project list;
    skill list; autopilot list; chat --list; config show; doctor; open --no-open; logs; gc --dry-run;
    run Go --agent job --dir ."""


class Stocked(Ours):
    def __init__(self, folder, issues, seed):
        super().__init__(folder)
        self.issues, self.chance = issues, random.Random(seed)
        (folder / "cwd").mkdir()
        self.configure(**dict.fromkeys(AGENTS, self.job))
        self.words = fill(self.home / "multica.db", issues, seed)

    def path(self, pattern):
        """Another row each time, so that no cache helps."""
        issue = self.chance.randint(1, self.issues)
        return pattern.format(issue=f"MUL-{issue}", task=f"T-{issue * 10}", word=self.chance.choice(self.words))

    def get_ms(self, pattern):
        began = time.perf_counter()
        self.connection.request("GET", self.path(pattern), headers=self.headers)
        response = self.connection.getresponse()
        body = response.read()
        assert response.status == 200, body
        return (time.perf_counter() - began) * 1000

    def by_binary(self, binary):
        other = copy(self)
        other.program = binary
        return other

    def command_ms(self, line):
        began = time.perf_counter()
        argv = [self.program, *self.path(line).split(), "--home", self.home]
        done = subprocess.run(argv, cwd=self.folder / "cwd", env=self.environ, capture_output=True, text=True)
        assert done.returncode == 0 or "wait" in line, done.stderr
        return (time.perf_counter() - began) * 1000

    def claim_ms(self):
        time.sleep(0.03)
        began = time.time()
        self.submit()
        return (self.next_stamp() - began) * 1000


def in_turns(subjects, measure, times=15):
    """So that a busy moment falls on all alike."""
    return [median(samples) for samples in zip(*([*map(measure, subjects)] for _ in range(times)), strict=True)]


def reads(subjects):
    for pattern in (*PAGES.split(), *(f"/api/{route}" for route in ROUTES.split())):
        yield f"`{pattern}`", in_turns(subjects, lambda subject, pattern=pattern: subject.get_ms(pattern))
    yield "Submit to process start", in_turns(subjects, Stocked.claim_ms)


def commands(subjects):
    for line in COMMANDS.split(";"):
        yield f"`{line.strip()}`", in_turns(subjects, lambda subject, line=line: subject.command_ms(line), times=3)


def growth(ours):
    """Pairs of figures, for a size and for ten times that."""
    ours.configure(job=ours.job, holder=["sleep", "600"])
    (held := ours.folder / "held").mkdir()
    thread, streams = ours.submit(None), []
    ours.submit("holder", directory=str(held))

    def add_autopilot(number):
        ours.call(
            "POST", "/api/autopilots", {"name": f"p{number}", "assignee": "job", "prompt": "Go", "cron": "@daily"}
        )

    def add_comment(number):
        ours.call("POST", f"/api/issues/{thread}/comments", {"content": f"/note The **thread** grows, to {number}."})

    for label, size, grow, measure in (
        ("`/queue`, {} waiting", 300, lambda _: ours.submit(directory=str(held)), lambda _: ours.get_ms("/queue")),
        ("An issue's page, {} comments", 100, add_comment, lambda _: ours.get_ms(f"/issues/{thread}")),
        ("`/autopilots`, {} of them", 5, add_autopilot, lambda _: ours.get_ms("/autopilots")),
        ("Submit to start, {} event streams", 5, lambda _: streams.append(ours.events()), Stocked.claim_ms),
    ):
        figures = []
        for numbers in (range(size), range(size, size * 10)):
            for number in numbers:
                grow(number)
            figures += in_turns([ours], measure)
        yield label.format(f"{size:,} and {size * 10:,}"), figures
