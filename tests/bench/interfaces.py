"""Times every page and every route that reads, on a small database and on one a hundred times its size."""

import random
import time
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


class Stocked(Ours):
    def __init__(self, folder, issues, seed):
        super().__init__(folder)
        self.issues, self.chance = issues, random.Random(seed)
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
