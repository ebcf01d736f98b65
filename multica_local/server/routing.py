"""A route is a typed function. Its signature drives parsing, rendering and the OpenAPI description."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, get_type_hints

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from multica_local.model.enums import ACTIVE
from multica_local.model.errors import Forbidden, Invalid, TooLarge, Unauthorized
from multica_local.model.ids import CHAT, INBOX, ISSUE, QUESTION, SIGN_IN, SUITE, TASK
from multica_local.model.records import Task
from multica_local.model.sign_ins import SignIn
from multica_local.model.validation import convert
from multica_local.runtime.dispatcher import Dispatcher
from multica_local.runtime.run.state import Run
from multica_local.server.check_refresh import may_show_checks, refresh
from multica_local.server.guard import Guard
from multica_local.store import tasks
from multica_local.store.disk_use import DiskMeter
from multica_local.work import transactions
from multica_local.work.context import Context

T = TypeVar("T")
Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])

MAX_BODY = 2 << 20
PATH_IDS = {
    "issue_id": ISSUE,
    "task_id": TASK,
    "chat_id": CHAT,
    "item_id": INBOX,
    "question_id": QUESTION,
    "sign_in_id": SIGN_IN,
    "suite_id": SUITE,
}
encode = msgspec.json.Encoder(enc_hook=float).encode


class Call(NamedTuple):
    ctx: Context
    dispatcher: Dispatcher
    request: Request
    guard: Guard
    disk: DiskMeter
    banner: str | None
    run: Run | None = None  # whose token signed the request; None for the owner's
    host: str | None = None  # the one of `[server] hosts` that it came through; None for this computer
    sign_in: SignIn | None = None  # whose key signed it there

    @property
    def task(self) -> Task | None:
        """The calling run's task, as it was claimed."""
        return self.run.task if self.run else None

    @property
    def workspace_id(self) -> int | None:
        """Where the calling run works, which decides what it is shown of candidates."""
        return self.run.task.workspace_id if self.run else None

    @property
    def is_from_case(self) -> bool:
        return self.run is not None and self.run.task.is_case

    async def commit_as_caller(self, operation: Callable[..., T], *args: object) -> T:
        """Commits an operation that takes `by`, unless the calling run has ended while its request was on the way."""

        def as_caller(ctx: Context) -> T:
            by = tasks.get(ctx.db, self.run.task.id) if self.run else None
            if by and by.status not in ACTIVE:
                raise Unauthorized("The token has expired, because its run has ended.", hint="Stop calling with it.")
            return operation(ctx, *args, by=by)

        return await transactions.commit(self.ctx, as_caller)


def only_own_case() -> Forbidden:
    return Forbidden("The token of an eval's case only reads that case.", hint="Work from its statement alone.")


@dataclass
class Endpoint:
    method: str
    path: str
    handler: Callable[..., Awaitable[Any]]
    status: int
    runs: bool
    public: bool
    checks: bool
    cases: bool

    @cached_property
    def hints(self) -> dict[str, Any]:
        return get_type_hints(self.handler)

    @cached_property
    def shows_checks(self) -> bool:
        return self.checks and not self.public and may_show_checks(self.method, self.path, self.hints["return"])

    async def respond(self, call: Call) -> Response:
        if call.is_from_case and not self.cases:
            raise only_own_case()
        if call.run and not (self.runs or call.is_from_case):
            raise Forbidden(
                "A run's token only reads issues, comments, asks, sets its status and creates sub-issues.",
                hint="Ask a person to do this.",
            )
        request = call.request
        arguments = {name: _path_value(name, typed) for name, typed in request.path_params.items()}
        if "query" in self.hints:
            arguments["query"] = convert(_query_values(request), self.hints["query"], strict=False)
        if "body" in self.hints:
            arguments["body"] = convert(await read_json(call), self.hints["body"])
        if self.shows_checks:
            await refresh(call.ctx, self.method, arguments, self.hints["return"])
        result = await self.handler(call, **arguments)
        if isinstance(result, Response):
            return result
        return Response(status_code=self.status) if result is None else json_response(result, self.status)


class Routes(list[Endpoint]):
    def __call__(
        self,
        method: str,
        path: str,
        status: int = 200,
        runs: bool = False,
        public: bool = False,
        checks: bool = True,
        cases: bool = False,
    ) -> Callable[[Handler], Handler]:
        """Registers a route. `runs` opens it to a run's token, and `public` to a request with none.
        The run of an eval's case is refused everywhere but where `cases` is set.

        With `checks` false, the results of checks are not refreshed first. That is for a route that looks at the files
        itself, as a merge does, or that shows no result.
        """

        def register(handler: Handler) -> Handler:
            self.append(Endpoint(method, path, handler, status, runs, public, checks, cases))
            return handler

        return register


def _query_values(request: Request) -> dict[str, str]:
    """Gives the query's parameters. For a page it drops the blank ones, which its form also sends."""
    keep_blank = request.url.path.startswith("/api/")
    return {key: value for key, value in request.query_params.items() if value or keep_blank}


def json_response(value: object, status: int = 200) -> Response:
    return Response(encode(value), status, media_type="application/json")


async def read_body(request: Request, limit: int) -> bytes:
    body, size = bytearray(), 0
    # A body somewhat too large is read to its end: a client that is cut off while sending never sees why.
    async for chunk in request.stream():
        size += len(chunk)
        if size <= limit:
            body += chunk
        elif size > 16 * MAX_BODY:
            break
    if size > limit:
        shown = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
        raise TooLarge(f"The body is over {shown}.", hint="Put long material in a file, and name the file.")
    return bytes(body)


async def read_json(call: Call) -> object:
    try:
        data = msgspec.json.decode((await read_body(call.request, MAX_BODY)).decode("utf-8-sig").strip() or "{}")
    except (ValueError, msgspec.DecodeError) as error:
        raise Invalid(f"The body is not valid JSON ({error}).", hint="Send a JSON object in UTF-8.") from None
    except RecursionError:
        raise Invalid("The body is nested too deeply.", hint="Send a flat JSON object.") from None
    return call.run.redactor.data(data, MAX_BODY) if call.run else data


def _path_value(name: str, typed: str) -> object:
    """An issue's or a chat's id as we write it, a task's or an item's number, or else the text itself."""
    if name not in PATH_IDS:
        return typed
    return PATH_IDS[name].canonical(typed) if PATH_IDS[name] in (ISSUE, CHAT) else PATH_IDS[name].parse(typed)
