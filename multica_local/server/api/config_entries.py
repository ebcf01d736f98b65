"""The five routes that each table of multica.toml has: agents, squads, projects and autopilots."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any, Generic, TypeVar

from multica_local.model.validation import about
from multica_local.server.errors import refuse_if_outdated
from multica_local.server.openapi import like
from multica_local.server.routing import Call, Routes
from multica_local.work import config_edits
from multica_local.work.config_edits import Table, known

V = TypeVar("V")
Values = dict[str, Any]
Version = Annotated[str, about("For `If-Match`.")]


class Entries(Generic[V]):
    def __init__(self, route: Routes, table: Table, view: Callable[[Call, str], V], on_removal: str) -> None:
        """Adds the table's routes. `view` shows the entry of a name that exists."""
        self._table, self._view = table, view
        every, one, shown = f"/api/{table.key}", f"/api/{table.key}/{{name}}", view.__annotations__["return"]

        def described(method: Callable[..., Awaitable[Any]], name: str, gives: object, body: str = "") -> Any:
            """Wraps a method in the name, docstring and signature that a route written by hand would have."""
            handler: Any = partial(method)
            handler.__name__, handler.__module__ = name, view.__module__
            handler.__doc__ = (method.__doc__ or "").format(**table._asdict(), on_removal=on_removal)
            handler.__annotations__ = {"return": gives} | ({"body": Annotated[Values, like(body)]} if body else {})
            return handler

        noun, record = table.noun, table.noun.capitalize()
        route("GET", every)(described(self.every, f"list_{table.key}", list[shown]))  # type: ignore[valid-type]
        route("POST", every, 201)(described(self.create, f"create_{noun}", shown, f"New{record}"))
        route("GET", one)(described(self.get, f"get_{noun}", shown))
        route("PUT", one)(described(self.update, f"update_{noun}", shown, f"{record}Change"))
        route("DELETE", one, 204)(described(self.remove, f"remove_{noun}", None))

    async def every(self, call: Call) -> list[V]:
        """List the {key}, in the file's order."""
        return [self._view(call, name) for name in getattr(call.ctx.config, self._table.key)]

    async def create(self, call: Call, body: Values) -> V:
        """Add to multica.toml: a `name`, and the settings of a table [{key}.NAME]."""
        return await self.get(call, await config_edits.create(call.ctx, self._table, body))

    async def get(self, call: Call, name: str) -> V:
        """Read one {noun}. Secrets in its settings are hidden."""
        return self._view(call, known(call.ctx, self._table, name))

    async def update(self, call: Call, name: str, body: Values) -> V:
        """Change some of its settings, as a JSON merge patch: tables merge, and null removes a key."""
        ctx, table, name = call.ctx, self._table, known(call.ctx, self._table, name)
        refuse_if_outdated(call, f"The {table.noun} {name}", config_edits.version(ctx, table, name))
        await config_edits.update(ctx, table, name, body)
        return await self.get(call, name)

    async def remove(self, call: Call, name: str) -> None:
        """Remove the {noun} from multica.toml. {on_removal}"""
        await config_edits.remove(call.ctx, self._table, name)
