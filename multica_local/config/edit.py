"""Changes the text of `multica.toml`, keeping its comments and layout."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from multica_local.model.errors import Invalid
from multica_local.model.validation import HIDDEN

MOST_VALUES = 1000  # tomlkit's time grows with the square of their number


def with_entry(text: str, table: str, name: str, values: Mapping[str, Any]) -> str:
    """Sets keys of `[table.name]`. Tables merge, and None removes a key."""
    if _count(values) > MOST_VALUES:
        raise Invalid(
            f"{table}.{name}: the change has over {MOST_VALUES:,} values.", hint="Make it in the file itself."
        )
    document = tomlkit.parse(text)
    if table not in document:
        document[table] = tomlkit.table(is_super_table=True)
    entries: Any = document[table]
    if name not in entries:
        entries[name] = {}
    try:
        _merge(entries[name], values, f"{table}.{name}")
    except (TOMLKitError, RecursionError):
        raise Invalid(
            f"{table}.{name}: a list holds null, or is nested too deeply.", hint="Give plain values."
        ) from None
    return tomlkit.dumps(document)


def _count(values: Mapping[str, Any]) -> int:
    found = list(values.values())
    for value in found:
        found += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return len(found)


def _merge(table: Any, values: Mapping[str, Any], place: str) -> None:
    for key, value in values.items():
        if value is None:
            table.pop(key, None)
        elif isinstance(value, dict):
            if not isinstance(table.get(key), dict):
                table[key] = tomlkit.inline_table()
            _merge(table[key], value, f"{place}.{key}")
        elif value != HIDDEN:  # as from a client that sends back what it read
            table[key] = _inline(value)
        elif key not in table:
            cause = f"{key} is new, so {HIDDEN} stands for no value."
            raise Invalid(f"{place}: {cause}", f"{place}.{key}", hint="Give its real one.")


def without_entry(text: str, table: str, name: str) -> str:
    """Removes `[table.name]`. An empty `agents` table stays: its absence would mean the tools on PATH."""
    document = tomlkit.parse(text)
    entries: Any = document[table]
    del entries[name]
    result = _with_comments_below(text, tomlkit.dumps(document))
    return f"{result}\n[agents]\n" if table == "agents" and table not in tomlkit.parse(result) else result


def _with_comments_below(before: str, after: str) -> str:
    """Puts back the comments above the next table, which tomlkit removes as part of the table before them."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    kept = sum(takewhile(bool, map(str.__eq__, reversed(old), reversed(new))))
    removed = reversed(old[: len(old) - kept])
    comments = list(takewhile(lambda line: line.lstrip().startswith("#"), removed)) if kept else []
    return "".join([*new[: len(new) - kept], *reversed(comments), *new[len(new) - kept :]])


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
