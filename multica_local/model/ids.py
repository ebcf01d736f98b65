"""Row numbers as people see them: issue `MUL-1`, task `T-1`."""

import re
from typing import NamedTuple

from multica_local.model.errors import NotFound, quote


class Ids(NamedTuple):
    noun: str
    prefix: str

    def show(self, number: int) -> str:
        return f"{self.prefix}-{number}"

    def show_if_any(self, number: int | None) -> str | None:
        return None if number is None else self.show(number)

    def parse(self, typed: str | int) -> int:
        found = re.fullmatch(rf"(?:{self.prefix}-?|#)?([0-9]{{1,15}})", str(typed).strip(), re.IGNORECASE)
        if not found:
            raise self.missing(quote(typed))
        return int(found[1])

    def missing(self, shown: str) -> NotFound:
        return NotFound(f"There is no {self.noun} {shown}. `multica-local {self.noun} list` shows them.")


ISSUE = Ids("issue", "MUL")
TASK = Ids("task", "T")
