"""Problems that the user can mend. Each message names the cause and the fix."""

from collections.abc import Iterable


class Problem(Exception):
    code = "error"
    status = 400


class Invalid(Problem):
    code = "invalid"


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


class Outdated(Conflict):
    code = "outdated"

    def __init__(self, what: str) -> None:
        super().__init__(f"{what} was changed meanwhile. Check its values, and save again.")


class TooLarge(Problem):
    code = "too_large"
    status = 413


class TooMany(Problem):
    code = "too_many"
    status = 429


class Unavailable(Problem):
    code = "unavailable"
    status = 503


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
