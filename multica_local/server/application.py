"""The ASGI application: guard, then route, then turn any problem into an answer."""

import logging
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from multica_local.model.errors import Internal, NotFound, Problem
from multica_local.runtime.dispatcher import Dispatcher
from multica_local.server import openapi, pages
from multica_local.server.api import (
    attachments,
    autopilots,
    candidates,
    chats,
    configuration,
    dev_servers,
    diffs,
    eval_mining,
    eval_reports,
    evals,
    events,
    github,
    inbox,
    issue_changes,
    issues,
    mcp,
    merges,
    questions,
    reviews,
    runtime,
    sign_ins,
    skills,
    takeovers,
    tasks,
    undo,
    upkeep,
    usage,
    usage_limits,
    verdicts,
    workspaces,
)
from multica_local.server.errors import WrongMethod, refusal
from multica_local.server.guard import Guard
from multica_local.server.pages.rendering import page, render
from multica_local.server.request_source import remote_host
from multica_local.server.routing import Call, Endpoint, Routes
from multica_local.store import database_file
from multica_local.store.disk_use import DiskMeter
from multica_local.work import config_edits
from multica_local.work.context import Context

route = Routes()
log = logging.getLogger(__name__)


@route("GET", "/api/openapi.json", runs=True)
async def get_openapi(call: Call) -> dict[str, Any]:
    """Read this description of the API."""
    return _description()


@cache
def _description() -> dict[str, Any]:
    return openapi.describe(ENDPOINTS)


ENDPOINTS = [
    *issue_changes.route,
    *merges.route,
    *issues.route,
    *attachments.route,
    *tasks.route,
    *diffs.route,
    *reviews.route,
    *undo.route,
    *takeovers.route,
    *workspaces.route,
    *github.route,
    *dev_servers.route,
    *candidates.route,
    *runtime.route,
    *upkeep.route,
    *eval_mining.route,
    *evals.route,
    *events.route,
    *configuration.route,
    *autopilots.route,
    *chats.route,
    *usage.route,
    *usage_limits.route,
    *skills.route,
    *sign_ins.route,
    *inbox.route,
    *eval_reports.route,
    *questions.route,
    *verdicts.route,
    *mcp.route,
    *pages.route,
    *route,
]


def application(ctx: Context, dispatcher: Dispatcher, owner_token: str, banner: str | None = None) -> ASGIApp:
    guard, disk = Guard(ctx, owner_token), DiskMeter(ctx.home)

    def guarded(path: str, methods: dict[str, Endpoint]) -> Callable[[Request], Awaitable[Response]]:
        public = any(endpoint.public for endpoint in methods.values())
        # A webhook comes through a tunnel, under the tunnel's name.
        any_host = path.startswith(openapi.WEBHOOKS)

        async def respond(request: Request) -> Response:
            call = None
            try:
                config_edits.refresh(ctx)
                host = None if any_host else remote_host(request, ctx.config.server)
                run = None if public or host else guard.identify(request, dispatcher.runs.values())
                sign_in = guard.identify_remote(request, host) if host and not public else None
                call = Call(ctx, dispatcher, request, guard, disk, banner, run, host, sign_in)
                if request.method not in methods:
                    return _wrong_route(request, list(methods))
                return await methods[request.method].respond(call)
            except ClientDisconnect:
                return Response(status_code=400)
            except Problem as error:
                problem = error
            except Exception as error:
                log.exception("%s %r failed", request.method, path)
                problem = _explained(ctx, error)
            if not _wants_page(request):
                response = refusal(problem)
            elif call and not (public or call.run or problem.status >= 500):
                response = page(call, "problem", problem.status, problem=problem)
            else:
                response = render(request, "refusal", problem.status, problem=problem)
            if problem.status == 401 and not public:
                response.headers["www-authenticate"] = 'Bearer realm="multica-local"'  # worker.js answers this
            return response

        return respond

    by_path: dict[str, dict[str, Endpoint]] = {}
    for endpoint in ENDPOINTS:
        by_path.setdefault(endpoint.path, {})[endpoint.method] = endpoint
    handlers = {path: _AnyMethod(guarded(path, methods)) for path, methods in by_path.items()}
    fixed = {path: handler for path, handler in handlers.items() if "{" not in path}
    patterns = [Route(path, handler) for path, handler in handlers.items() if path not in fixed]
    router = Router(patterns, redirect_slashes=False, default=_AnyMethod(guarded("", {})))
    return lambda scope, receive, send: fixed.get(scope["path"], router)(scope, receive, send)


class _AnyMethod:
    """Passes every method to one handler. Starlette would answer a wrong one before the guard, in its own format."""

    def __init__(self, respond: Callable[[Request], Awaitable[Response]]) -> None:
        self._respond = respond

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self._respond(Request(scope, receive))
        await response(scope, receive, send)


def _explained(ctx: Context, error: Exception) -> Problem:
    if database_file.is_damage(error):
        return database_file.trouble("use", ctx.home.database, error)
    return Internal(ctx.home.log)


def _wants_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "") and not request.url.path.startswith("/api/")


def _wrong_route(request: Request, allowed: list[str]) -> Response:
    if not allowed:
        if _wants_page(request):
            raise NotFound("There is no such page.", hint="Check the address.")
        raise NotFound("There is no such route.", hint="/api/openapi.json lists them.")
    response = refusal(WrongMethod(f"{request.method} does not work here.", hint=f"Use {' or '.join(allowed)}."))
    response.headers["allow"] = ", ".join(allowed)
    return response
