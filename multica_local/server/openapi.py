"""The OpenAPI description, derived from the routes' signatures."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import msgspec
from starlette.responses import Response

from multica_local import __version__
from multica_local.config.schema import LONGEST_NAME, Config, duration_schema
from multica_local.server.errors import Error
from multica_local.server.routing import PATH_IDS, Endpoint

Json = dict[str, Any]
SCHEMAS = "#/components/schemas/"
ENTRIES = ("Agent", "Squad", "Project", "Autopilot")
WEBHOOKS, ATTACHMENTS = "/webhooks/", "/api/attachments"
BYTES = {"schema": {"type": "string", "format": "binary"}}
EVENT = {
    "description": "Each event of the stream.",
    "type": "object",
    "properties": {"data": {"type": "string", "contentMediaType": "application/json"}},
}


def like(name: str) -> msgspec.Meta:
    """Describes plain data by the schema of a record of the configuration, or of its `NewX` or `XChange`."""
    return msgspec.Meta(extra_json_schema={"$ref": SCHEMAS + name})


def describe(endpoints: Sequence[Endpoint]) -> Json:
    described = [endpoint for endpoint in endpoints if endpoint.path.startswith(("/api/", WEBHOOKS))]
    shapes = [_types_of(endpoint) for endpoint in described]
    # All at once, so that two records of one name are told apart.
    (error, _, *rest), components = msgspec.json.schema_components(
        [Error, Config, *(shape for own in shapes for shape in own.values())],
        schema_hook=duration_schema,
        ref_template=SCHEMAS + "{name}",
    )
    for name in ENTRIES:
        components[f"New{name}"] = _named(components[name]) | {"title": f"New{name}"}
        components[f"{name}Change"] = _merge_patch(components[name], components) | {"title": f"{name}Change"}
    schemas = iter(rest)
    paths: dict[str, Json] = {}
    for endpoint, own in zip(described, shapes, strict=True):
        parts = {"error": error, **{part: next(schemas) for part in own}}
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = _operation(endpoint, parts, components)
    return {
        "openapi": "3.1.0",
        "info": {"title": "multica-local", "version": __version__},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _types_of(endpoint: Endpoint) -> dict[str, Any]:
    hints = get_type_hints(endpoint.handler, include_extras=True)
    if get_origin(hints["return"]) is Annotated:  # a response that is made by hand names what it holds
        hints["return"] = get_args(hints["return"])[1]
    parts = (part for part in ("query", "body", "return") if part in hints)
    return {part: hints[part] for part in parts if hints[part] not in (Response, type(None))}


def _operation(endpoint: Endpoint, parts: Json, components: Json) -> Json:
    success: Json = {"description": "Done."}
    if "return" in parts:
        success |= _content(parts["return"])
    elif endpoint.path.startswith(ATTACHMENTS) and endpoint.hints["return"] is Response:
        success["content"] = {"*/*": BYTES}
    elif endpoint.hints["return"] is Response:
        success["content"] = {"text/event-stream": {"schema": EVENT}}
    operation: Json = {
        "operationId": endpoint.handler.__name__,
        "tags": [endpoint.handler.__module__.rpartition(".")[2]],
        "summary": endpoint.handler.__doc__,
        "parameters": list(_parameters(endpoint, _resolved(parts.get("query", {}), components))),
        "responses": {
            str(endpoint.status): success,
            "4XX": {"description": "Refused, and nothing has changed.", **_content(parts["error"])},
            "503": {"description": "The database is locked or unwritable.", **_content(parts["error"])},
        },
    }
    if body := parts.get("body"):
        operation["requestBody"] = {"required": bool(_resolved(body, components).get("required")), **_content(body)}
    if endpoint.path == ATTACHMENTS:
        operation["requestBody"] = {"required": True, "content": {"application/octet-stream": BYTES}}
    if endpoint.path.startswith(WEBHOOKS):
        operation |= {"security": [], "requestBody": {"required": True, **_content({})}}
    return operation


def _parameters(endpoint: Endpoint, query: Json) -> Iterator[Json]:
    text = {"type": "string"}
    names = re.findall(r"{(\w+)}", endpoint.path)
    for name in names:
        example = {"example": f"{PATH_IDS[name].prefix}-1"} if name in PATH_IDS else {}
        yield {"name": name, "in": "path", "required": True, "schema": text, **example}
    for name, schema in query.get("properties", {}).items():
        yield {"name": name, "in": "query", "required": name in query["required"], "schema": _never_null(schema)}
    if endpoint.method == "PUT" and names:
        meaning = "The `version` that the change was made to. If there is a newer one, it is a 409 `outdated`."
        yield {"name": "If-Match", "in": "header", "description": meaning, "schema": text}
    if endpoint.path == "/api/events":
        yield {"name": "Last-Event-ID", "in": "header", "description": "Resumes after it.", "schema": text}


def _content(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}


def _resolved(schema: Json, components: Json) -> Json:
    found: Json = components[schema["$ref"].removeprefix(SCHEMAS)] if "$ref" in schema else schema
    return found


def _never_null(schema: Json) -> Json:
    """Takes null out of a parameter's schema, since a query leaves the parameter out instead."""
    rest = {key: value for key, value in schema.items() if key != "anyOf" and value is not None}
    options = [option for option in schema.get("anyOf", ()) if option != {"type": "null"}]
    return rest | (options[0] if len(options) == 1 else {"anyOf": options} if options else {})


def _named(entry: Json) -> Json:
    name = {"type": "string", "minLength": 1, "maxLength": LONGEST_NAME, "description": "Letters, digits, _, - and ."}
    return entry | {"properties": {"name": name, **entry["properties"]}, "required": ["name", *entry["required"]]}


def _merge_patch(schema: Json, components: Json) -> Json:
    """Makes a schema into that of its merge patch: at any depth, a key may be left out, or be null to remove it."""

    def or_null(inner: Json) -> Json:
        meaning = {"description": inner["description"]} if "description" in inner else {}
        bare = {key: value for key, value in inner.items() if key not in ("default", "description")}
        return {"anyOf": [_merge_patch(bare, components), {"type": "null"}], **meaning}

    table = _resolved(schema, components)
    if "properties" in table:
        return table | {"properties": {key: or_null(own) for key, own in table["properties"].items()}, "required": []}
    if table.get("additionalProperties"):
        return table | {"additionalProperties": or_null(table["additionalProperties"])}
    return schema
