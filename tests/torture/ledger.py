"""Sends the simulated people's requests, and keeps a record of what the server acknowledged."""

import json
from collections import Counter
from http.client import HTTPException
from itertools import count


class Unanswered(Exception):
    """The request was refused, or got no answer."""


class Ledger:
    def __init__(self, torture_env):
        self._world, self._marks = torture_env, count(1)
        self.answers, self.kinds = Counter(), set()

    def mark(self):
        """A word that nothing else has, by which a message is known wherever it turns up."""
        return f"mark-{next(self._marks)}"

    def ask(self, method, path, body=None, **kwargs):
        try:
            status, answer = self._world.request(method, path, body, **kwargs)
        except (OSError, HTTPException):
            status, answer = "none", None
        self.answers[status] += 1
        if status == 500:
            self.complain(f"{method} {path} gave 500", [answer])
        if status == "none" or status >= 300:
            raise Unanswered(answer)
        return answer

    def note(self, kind, **facts):
        self.kinds.add(kind)
        with (self._world.evidence / "ledger.jsonl").open("a") as file:
            file.write(json.dumps({"kind": kind, **facts}) + "\n")

    def complain(self, what, found, kind="complaint"):
        for thing in found:
            self.note(kind, text=f"{what}: {thing}")


def number_of(shown):
    return int(shown.rpartition("-")[2])
