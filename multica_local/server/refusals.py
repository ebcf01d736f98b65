"""A problem as the API's answer, and the problems that only HTTP has."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from msgspec import UNSET, Struct, UnsetType
from starlette.responses import Response

from multica_local.model.errors import Conflict, Problem
from multica_local.model.validation import about
from multica_local.server.routing import Call, json_response
from multica_local.work.context import Context

T = TypeVar("T")


class Error(Struct):
    error: str
    code: str
    field: Annotated[str | UnsetType, about("The key at fault, if one is: `title`, `budget.runs_per_day`.")] = UNSET


class WrongMethod(Problem):
    code = "wrong_method"
    status = 405


class Outdated(Conflict):
    code = "outdated"


class VersionMismatch(Conflict):
    code = "version_mismatch"


class Internal(Problem):
    code = "internal"
    status = 500


def refusal(problem: Problem) -> Response:
    message = str(problem).encode(errors="replace").decode()
    return json_response(Error(message, problem.code, problem.field or UNSET), problem.status)


def unless_outdated(call: Call, what: str, version: Callable[[], str], operation: Callable[..., T]) -> Callable[..., T]:
    """`If-Match` is checked in the operation's own transaction, so that no other change can come between."""
    seen = call.request.headers.get("if-match", "*").strip('"')

    def checked(ctx: Context, *args: object, **kwargs: object) -> T:
        if seen not in ("", "*") and seen != version():
            raise Outdated(f"{what} was changed meanwhile. Check its values, and save again.")
        return operation(ctx, *args, **kwargs)

    return checked
