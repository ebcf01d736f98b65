"""Row numbers as people see them: issue `MUL-1`, task `T-1`, chat `C-1`, autopilot run `A-1`.

A chat and a `run_only` firing need all that an issue has for its tasks: a directory, a thread and sessions. So
they are rows of `issues` too, each kind in its own range of negative ids, and are never shown as issues.
"""

import re
from typing import NamedTuple

from multica_local.model.errors import NotFound, quote

RANGE = 10**15


class Ids(NamedTuple):
    noun: str
    prefix: str
    base: int = 0

    def owns(self, row_id: int) -> bool:
        return 0 <= row_id - self.base < RANGE

    def show(self, row_id: int) -> str:
        return f"{self.prefix}-{row_id - self.base}"

    def show_if_any(self, row_id: int | None) -> str | None:
        return self.show(row_id) if row_id is not None and self.owns(row_id) else None

    def parse(self, typed: str | int) -> int:
        found = re.fullmatch(rf"(?:{self.prefix}-?|#)?([0-9]{{1,15}})", str(typed).strip(), re.IGNORECASE)
        if not found:
            raise self.missing(quote(typed))
        return self.base + int(found[1])

    def missing(self, shown: str) -> NotFound:
        lister = "chat --list" if self is CHAT else f"{self.noun.split()[0]} list"
        return NotFound(f"There is no {self.noun} {shown}.", hint=f"`multica-local {lister}` shows them.")


ISSUE = Ids("issue", "MUL")
TASK = Ids("task", "T")
INBOX = Ids("inbox item", "I")
CHAT = Ids("chat", "C", -2 * RANGE)
JOB = Ids("autopilot", "A", -4 * RANGE)


def kind_of(issue_id: int) -> Ids:
    return ISSUE if issue_id >= 0 else CHAT if CHAT.owns(issue_id) else JOB


def label(issue_id: int) -> str:
    """Of whatever a task belongs to."""
    return kind_of(issue_id).show(issue_id)
