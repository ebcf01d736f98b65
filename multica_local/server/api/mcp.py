"""The Model Context Protocol over HTTP, with no session: how a tool calls back from inside its sandbox."""

import os
from collections.abc import Awaitable, Callable, Mapping
from inspect import getdoc
from typing import Annotated, Any, get_type_hints

import msgspec
from anyio.to_thread import run_sync
from msgspec import Meta
from starlette.responses import Response

from multica_local import __version__
from multica_local.config.schema import CALLBACK_SERVER
from multica_local.confinement.run_files import RunFiles
from multica_local.model.attachments import MOST_AT_ONCE
from multica_local.model.enums import IssueKind, IssueStatus
from multica_local.model.errors import Invalid, Problem, did_you_mean, quote
from multica_local.model.ids import ISSUE
from multica_local.model.validation import Schema, about, convert
from multica_local.server import check_refresh
from multica_local.server.api import evals, issues
from multica_local.server.list_queries import Span
from multica_local.server.routing import Call, Routes, encode, json_response, only_own_case, read_json
from multica_local.server.views.comments import comment_view
from multica_local.server.views.issues import IssueView
from multica_local.work import attachments, chats, questions, verdict_records
from multica_local.work.requests import IssueChange, Name, NewComment, NewIssue, NewQuestion, NewVerdict, PathText

route = Routes()
VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
PARSE_ERROR, INVALID_REQUEST, UNKNOWN_METHOD, INVALID_PARAMS = -32700, -32600, -32601, -32602
IssueId = Annotated[Name | None, about("Such as MUL-1. By default, the issue that you are working on.")]


class Nothing(Schema, frozen=True):
    pass


class OnIssue(Schema, frozen=True):
    issue: IssueId = None


class Remark(NewComment, frozen=True):
    issue: IssueId = None


class Files(Schema, frozen=True):
    paths: Annotated[list[PathText], Meta(min_length=1, max_length=MOST_AT_ONCE)]
    content: Annotated[str, about("What they show.")] = ""
    issue: IssueId = None


class Move(Schema, frozen=True):
    status: IssueStatus
    issue: IssueId = None


async def get_issue(call: Call, arguments: OnIssue) -> object:
    """Read an issue and all its comments."""
    issue_id = _issue_id(call, arguments.issue)
    await check_refresh.refresh(call.ctx, "GET", {"issue_id": issue_id}, IssueView)
    issue = await issues.get_issue(call, issue_id)
    comments = await issues.list_comments(call, issue_id, Span())
    return {"issue": issue, "comments": comments}


async def list_issues(call: Call, arguments: issues.IssueFilter) -> object:
    """List issues, newest first."""
    await check_refresh.refresh(call.ctx, "GET", {}, issues.IssueList)
    return await issues.list_issues(call, arguments)


async def add_comment(call: Call, arguments: Remark) -> object:
    """Comment on an issue, which wakes each agent that it names as @name. A final message is posted by itself."""
    return await issues.add_comment(call, _issue_id(call, arguments.issue), arguments)


async def ask(call: Call, arguments: NewQuestion) -> object:
    """Ask the person a question, and then end your turn. You are woken with the answer, which may take hours.

    A second question replaces the first, so ask all that you need at once.
    """
    await call.commit_as_caller(questions.ask, None, arguments)
    return {"asked": True, "next": "End your turn now. The answer will resume this session."}


async def submit_review(call: Call, arguments: NewVerdict) -> object:
    """Give your verdict, if you were started to review an issue, and then end your turn. A second replaces the first.

    Each comment needs `path`, from the top of the repository, `line`, in the new file, and `text`.
    """
    await call.commit_as_caller(verdict_records.submit, None, arguments)
    return {"submitted": True, "next": "End your turn now. The verdict counts once you have."}


async def attach(call: Call, arguments: Files) -> object:
    """Post files in a comment, such as a screenshot of your result. Each must be in your directory or your $TMPDIR."""
    ctx, run, ids = call.ctx, call.run, []
    is_for_chat = run and run.task.issue_kind is IssueKind.CHAT and not arguments.issue
    issue_id = None if is_for_chat else _issue_id(call, arguments.issue)
    for path in arguments.paths:
        if not (run or os.path.isabs(path)):
            raise Invalid.at("paths", f"{quote(path)} is not an absolute path.", hint="Start it with /.")
        content = await run_sync((run.files if run else RunFiles("/")).read, path)
        ids.append((await attachments.upload(ctx, path, content, call.task)).id)
    if issue_id is None:
        return comment_view(ctx, await call.commit_as_caller(chats.attach_to_turn, arguments.content, ids))
    return await issues.add_comment(call, issue_id, NewComment(arguments.content, attachments=(*ids,)))


async def set_status(call: Call, arguments: Move) -> object:
    """Set an issue's status. Use `blocked` when no answer to `ask` could let you go on. Only a person sets `done`."""
    return await issues.update_issue(call, _issue_id(call, arguments.issue), IssueChange(status=arguments.status))


async def create_issue(call: Call, arguments: NewIssue) -> object:
    """Create an issue, which starts its `assignee`.

    From a run it is a sub-issue, in the same directory. Otherwise give the `directory` or `project` to work in.
    """
    return await issues.create_issue(call, arguments)


async def list_agents(call: Call, arguments: Nothing) -> object:
    """List the agents and squads that an issue can be assigned to, and the projects that it can name."""
    config = call.ctx.config
    agents = [{"name": name, "provider": agent.provider} for name, agent in config.agents.items()]
    return {
        "agents": agents,
        "squads": config.squads,
        "projects": {name: project.path for name, project in config.projects.items()},
    }


async def get_case(call: Call, arguments: Nothing) -> object:
    """Read the statement of the change that you are to make."""
    return await evals.get_case(call)


TOOLS: dict[str, Callable[[Call, Any], Awaitable[object]]] = {
    tool.__name__: tool
    for tool in (get_issue, list_issues, add_comment, attach, ask, set_status, create_issue, list_agents, submit_review)
}
CASE_TOOLS = {get_case.__name__: get_case}  # all that the run of an eval's case may call


@route("POST", "/mcp", runs=True, cases=True)
async def answer_mcp(call: Call) -> Response:
    """Answer one JSON-RPC message of the Model Context Protocol."""
    try:
        message = await read_json(call)
    except Invalid as problem:
        return _error(None, PARSE_ERROR, str(problem), 400)
    params = message.get("params") if isinstance(message, dict) else None
    match message:
        case {"id": int() | str() as request_id, "method": str(method)}:
            return await _answer(call, request_id, method, params)
        case {"method": str()} | {"result": _} | {"error": _}:
            return Response(status_code=202)
    return _error(None, INVALID_REQUEST, "Send one JSON-RPC request, with an `id` and a `method`.", 400)


async def _answer(call: Call, request_id: int | str, method: str, params: object) -> Response:
    result: object
    arguments = params.get("arguments") if isinstance(params, dict) else None
    match method, params:
        case "initialize", {"protocolVersion": wanted}:
            result = {
                "protocolVersion": wanted if wanted in VERSIONS else VERSIONS[0],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": CALLBACK_SERVER, "version": __version__},
            }
        case "ping", _:
            result = {}
        case "tools/list", _:
            hidden = submit_review if call.run and not call.run.task.reviews else None
            result = {"tools": [describe_tool(name) for name, tool in _tools_for(call).items() if tool is not hidden]}
        case "tools/call", {"name": str(name)}:
            if name not in TOOLS and name not in (offered := _tools_for(call)):
                return _error(request_id, INVALID_PARAMS, f"There is no such tool. {did_you_mean(name, offered)}")
            result = await _call(call, name, arguments or {})
        case "initialize" | "tools/call", _:
            return _error(request_id, INVALID_PARAMS, f"{method} lacks a parameter that it needs.")
        case _:
            return _error(request_id, UNKNOWN_METHOD, "This server only has tools. Start with `initialize`.")
    return json_response({"jsonrpc": "2.0", "id": request_id, "result": result})


def _tools_for(call: Call) -> Mapping[str, Callable[[Call, Any], Awaitable[object]]]:
    return CASE_TOOLS if call.is_from_case else TOOLS


async def _call(call: Call, name: str, arguments: object) -> object:
    try:
        if (tool := _tools_for(call).get(name)) is None:
            raise only_own_case()
        text = encode(await tool(call, convert(arguments, arguments_of(name)))).decode()
    except Problem as problem:
        error = problem.to_json()
        return {"content": [{"type": "text", "text": error["error"]}], "structuredContent": error, "isError": True}
    return {"content": [{"type": "text", "text": text}], "isError": False}


def describe_tool(name: str) -> object:
    shape = arguments_of(name)
    _, parts = msgspec.json.schema_components([shape])
    return {
        "name": name,
        "description": getdoc((TOOLS | CASE_TOOLS)[name]),
        "inputSchema": _inlined(parts[shape.__name__], parts),
    }


def _inlined(schema: Any, parts: dict[str, Any]) -> Any:
    """Replaces each `$ref` with the enum or object that it names, since not every model's API follows one."""
    if isinstance(schema, list):
        return [_inlined(inner, parts) for inner in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        named = parts[schema["$ref"].rpartition("/")[2]]
        return {"type": "string", "enum": named["enum"]} if "enum" in named else _inlined(named, parts)
    return {key: _inlined(inner, parts) for key, inner in schema.items()}


def arguments_of(name: str) -> Any:
    return get_type_hints((TOOLS | CASE_TOOLS)[name])["arguments"]


def _issue_id(call: Call, typed: str | None) -> str:
    if typed:
        return ISSUE.canonical(typed)
    if call.run and call.run.task.issue_kind is IssueKind.ISSUE:
        return call.run.task.issue_id
    raise Invalid.at("issue", "it is missing.", hint="Name one, such as MUL-1.")


def _error(request_id: object, code: int, message: str, status: int = 200) -> Response:
    return json_response({"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}, status)
