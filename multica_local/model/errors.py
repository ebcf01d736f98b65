"""Problems that the user can mend. Each message names the cause and the fix."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class Problem(Exception):
    code = "error"
    status = 400

    def __init__(self, message: str, field: str | None = None) -> None:
        """`field` is the key of the request or the file that is at fault, such as `budget.runs_per_day`."""
        super().__init__(message)
        self.field = field


class Invalid(Problem):
    code = "invalid"

    @classmethod
    def at(cls, field: str, cause: object) -> "Invalid":
        return cls(f"{field}: {cause}", field)


class Unauthorized(Problem):
    code = "unauthorized"
    status = 401


class Forbidden(Problem):
    code = "forbidden"
    status = 403


class NotFound(Problem):
    code = "not_found"
    status = 404


class Conflict(Problem):
    code = "conflict"
    status = 409


class MergeConflict(Conflict):
    code = "merge_conflict"


class TooLarge(Problem):
    code = "too_large"
    status = 413


class TooMany(Problem):
    code = "too_many"
    status = 429


class Unavailable(Problem):
    code = "unavailable"
    status = 503


@contextmanager
def blaming(field: str, by_name: bool = False) -> Iterator[None]:
    """What is invalid inside is this field. `by_name` says so in the message too."""
    try:
        yield
    except Invalid as problem:
        raise (Invalid.at(field, problem) if by_name else Invalid(str(problem), field)) from None


def quote(value: object) -> str:
    shown = repr(value)
    return shown if len(shown) <= 80 else shown[:77] + "..."


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest valid choice, or else all of them."""
    from difflib import get_close_matches

    valid = [str(choice) for choice in choices]
    if nearest := get_close_matches(wrong[:80].lower(), valid, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Use one of: {', '.join(valid)}." if valid else "Leave it out."
