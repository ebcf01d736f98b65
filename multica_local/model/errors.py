"""Problems that the user can mend. Each message names the cause and the fix."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any


class Problem(Exception):
    code = "error"
    status = 400

    def __init__(self, cause: str, field: str | None = None, *, hint: str | None = None) -> None:
        """Joins the cause and its fix, `hint`. `field` is the key at fault, such as `budget.runs_per_day`."""
        super().__init__(f"{cause} {hint}" if hint else cause)
        self.cause, self.field, self.hint = cause, field, hint

    def to_json(self) -> dict[str, str | None]:
        """Gives the form in which the API, MCP and `--output json` all report it."""
        parts = {"error": str(self), "code": self.code, "field": self.field, "hint": self.hint}
        # A file's name may hold a lone surrogate, which UTF-8 cannot.
        return {key: text.encode(errors="replace").decode() if text else None for key, text in parts.items()}

    @staticmethod
    def from_json(answer: Mapping[str, Any]) -> "Problem":
        """Rebuilds the problem that another process reported with `to_json`. Only its `code` tells its kind."""
        hint = answer.get("hint")
        problem = Problem(
            answer["error"][: -len(hint) - 1] if hint else answer["error"], answer.get("field"), hint=hint
        )
        problem.code = answer.get("code", problem.code)
        return problem


class BadValue(ValueError):
    """A value that a parser or a record refuses. Whoever knows its place makes an `Invalid` of it."""

    def __init__(self, cause: str, *, hint: str | None = None) -> None:
        super().__init__(f"{cause} {hint}" if hint else cause)
        self.cause, self.hint = cause, hint

    @staticmethod
    def of(error: BaseException) -> "BadValue":
        return error if isinstance(error, BadValue) else BadValue(str(error))


class Invalid(Problem):
    code = "invalid"

    @classmethod
    def at(cls, field: str, cause: object, *, hint: str | None = None) -> "Invalid":
        if isinstance(cause, BadValue):
            hint, cause = hint or cause.hint, cause.cause
        return cls(f"{field}: {cause}", field, hint=hint)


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


class EditedSince(Conflict):
    code = "edited_since"


class TooLarge(Problem):
    code = "too_large"
    status = 413


class TooMany(Problem):
    code = "too_many"
    status = 429


class Unavailable(Problem):
    code = "unavailable"
    status = 503


class Internal(Problem):
    code = "internal"
    status = 500

    def __init__(self, log: object) -> None:
        super().__init__("A fault in multica-local.", hint=f"See {log}.")


@contextmanager
def about_field(field: str, by_name: bool = False) -> Iterator[None]:
    """Names this field on any `Invalid` that the block raises. `by_name` puts it in the message too."""
    try:
        yield
    except Invalid as problem:
        raise Invalid(f"{field}: {problem.cause}" if by_name else problem.cause, field, hint=problem.hint) from None


def quote(value: object) -> str:
    shown = repr(value)
    return shown if len(shown) <= 80 else shown[:77] + "..."


def did_you_mean(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest valid choice, or else all of them."""
    from difflib import get_close_matches

    valid = [str(choice) for choice in choices]
    if nearest := get_close_matches(wrong[:80].lower(), valid, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Use one of: {', '.join(valid)}." if valid else "Leave it out."
