"""The OpenAPI description, derived from the routes' signatures."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import msgspec
from starlette.responses import Response

from multica_local import __version__
from multica_local.server.routing import Endpoint


class Error(msgspec.Struct):
    error: str
    code: str


def describe(endpoints: Sequence[Endpoint]) -> dict[str, Any]:
    components: dict[str, Any] = {}

    def schema_of(shape: Any) -> dict[str, Any]:
        (schema,), parts = msgspec.json.schema_components([shape], ref_template="#/components/schemas/{name}")
        components.update(parts)
        return schema

    def content(shape: Any) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schema_of(shape)}}}

    paths: dict[str, dict[str, Any]] = {}
    for endpoint in (endpoint for endpoint in endpoints if endpoint.path.startswith("/api/")):
        parameters = [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            for name in re.findall(r"{(\w+)}", endpoint.path)
        ]
        if query := endpoint.hints.get("query"):
            parameters += [
                {"name": field.name, "in": "query", "schema": schema_of(field.type)}
                for field in msgspec.structs.fields(query)
            ]
        returned = get_type_hints(endpoint.handler, include_extras=True)["return"]
        if get_origin(returned) is Annotated:  # a streamed response names what it holds
            returned = get_args(returned)[1]
        success: dict[str, Any] = {"description": "Done."}
        if returned is Response:
            success["content"] = {"text/event-stream": {"schema": {"type": "string"}}}
        elif returned is not type(None):
            success |= content(returned)
        operation = paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = {
            "operationId": endpoint.handler.__name__,
            "summary": endpoint.handler.__doc__,
            "parameters": parameters,
            "responses": {
                str(endpoint.status): success,
                "default": {"description": "Refused.", **content(Error)},
            },
        }
        if body := endpoint.hints.get("body"):
            operation["requestBody"] = content(body)
    return {
        "openapi": "3.1.0",
        "info": {"title": "multica-local", "version": __version__},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
