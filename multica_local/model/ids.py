"""Ids as people see them: issue `MUL-1`, chat `C-1`, autopilot run `A-1`, task `T-1`, inbox item `I-1`.

An issue's id is stored as that text, so a task can name an issue that was deleted.
"""

import re
from typing import NamedTuple

from multica_local.model.enums import IssueKind
from multica_local.model.errors import NotFound, quote


class IdFormat(NamedTuple):
    noun: str
    prefix: str
    listed_by: str  # a command
    page: str  # that lists them too

    def show(self, number: int) -> str:
        return f"{self.prefix}-{number}"

    def show_if_any(self, number: int | None) -> str | None:
        return None if number is None else self.show(number)

    def number_in(self, typed: str | int) -> int | None:
        """The number in an id as people type it: `T-1`, `t1`, `#1` or `1`. None for any other text."""
        found = re.fullmatch(rf"(?:{self.prefix}-?|#)?([0-9]{{1,15}})", str(typed).strip(), re.IGNORECASE)
        return int(found[1]) if found else None

    def parse(self, typed: str | int) -> int:
        if (number := self.number_in(typed)) is None:
            raise self.missing(quote(typed))
        return number

    def canonical(self, typed: str | int) -> str:
        """The id as we write it. That is the key of a row of `issues`."""
        return self.show(self.parse(typed))

    def missing(self, shown: str) -> NotFound:
        fix = f"The {self.page} page or `multica-local {self.listed_by}` shows them."
        return NotFound(f"There is no {self.noun} {shown}.", hint=fix)


ISSUE = IdFormat("issue", "MUL", "issue list", "Issues")
CHAT = IdFormat("chat", "C", "chat --list", "Chat")
FIRING = IdFormat("autopilot", "A", "autopilot list", "Autopilots")
CASE = IdFormat("case", "E", "eval report", "Evals")
SUITE = IdFormat("eval suite", "V", "eval report", "Evals")
TASK = IdFormat("task", "T", "task list", "issue's")
INBOX = IdFormat("inbox item", "I", "inbox list", "Inbox")
QUESTION = IdFormat("question", "Q", "inbox list", "Inbox")
SIGN_IN = IdFormat("sign-in", "S", "sign-in list", "Sign-ins")

ID_FORMATS = {IssueKind.ISSUE: ISSUE, IssueKind.CHAT: CHAT, IssueKind.AUTOPILOT: FIRING, IssueKind.CASE: CASE}
PAGE_OF = {"MUL": "issues", "T": "tasks", "C": "chats"}


def path_of(shown_id: str) -> str:
    """Gives the path of the page for an issue, a task, a chat or an autopilot."""
    return f"/{PAGE_OF.get(shown_id.partition('-')[0], 'autopilots')}/{shown_id}"
