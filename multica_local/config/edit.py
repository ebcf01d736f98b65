"""Changes the text of `multica.toml`, keeping its comments and layout."""

from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from multica_local.model.errors import Invalid


def with_entry(text: str, table: str, name: str, values: Mapping[str, Any]) -> str:
    """Sets keys of `[table.name]`. Tables merge, and None removes a key."""
    document = tomlkit.parse(text)
    if table not in document:
        document[table] = tomlkit.table(is_super_table=True)
    entries: Any = document[table]
    if name not in entries:
        entries[name] = {}
    try:
        _merge(entries[name], values)
    except (TOMLKitError, RecursionError):
        raise Invalid(f"{table}.{name}: a list holds null, or is nested too deeply. Give plain values.") from None
    return tomlkit.dumps(document)


def _merge(table: Any, values: Mapping[str, Any]) -> None:
    for key, value in values.items():
        if value is None:
            table.pop(key, None)
        elif isinstance(value, dict):
            if not isinstance(table.get(key), dict):
                table[key] = tomlkit.inline_table()
            _merge(table[key], value)
        else:
            table[key] = _inline(value)


def without_entry(text: str, table: str, name: str) -> str:
    """The table stays even when empty: its absence would mean "use the defaults"."""
    document = tomlkit.parse(text)
    entries: Any = document[table]
    del entries[name]
    if not entries:
        document.pop(table, None)
        document[table] = tomlkit.table()
    return tomlkit.dumps(document)


def _inline(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(inner) for key, inner in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(_inline(inner) for inner in value)
        return array
    return value
