"""Turns what a user wrote into typed records, or says exactly where it is wrong."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import msgspec

from multica_local.model.durations import Duration
from multica_local.model.errors import Invalid, did_you_mean, quote

T = TypeVar("T")

HIDDEN = "[hidden]"
"""Stands for a secret in what is shown."""

PLAIN = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a table of keys and values",
    "null": "null",
    "date": "a date such as 2027-01-31",
    "datetime": "an RFC 3339 time such as 2027-01-31T18:00:00Z",
}


class Schema(msgspec.Struct, forbid_unknown_fields=True, frozen=True, kw_only=True):
    """A record that a user writes."""


class BadKey(ValueError):
    """From a record's `__post_init__`, when one key is at fault."""

    def __init__(self, key: str, cause: object) -> None:
        super().__init__(str(cause))
        self.key = key


@contextmanager
def checking(key: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise BadKey(key, error) from None


def about(meaning: str) -> msgspec.Meta:
    """For a field's entry in the JSON Schema, the OpenAPI description and the manual."""
    return msgspec.Meta(description=meaning)


def convert(data: object, shape: type[T], *, strict: bool = True) -> T:
    try:
        return msgspec.convert(data, shape, strict=strict, dec_hook=_decode)
    except msgspec.ValidationError:
        raise next(_faults(data, shape, "", strict)) from None


def _decode(shape: type, value: object) -> Duration:
    return Duration.parse(value)


def _faults(data: object, shape: Any, place: str, strict: bool) -> Iterator[Invalid]:
    """Innermost first. msgspec's own message hides table keys, and offers no valid choices."""
    try:
        msgspec.convert(data, shape, strict=strict, dec_hook=_decode)
        return
    except msgspec.ValidationError as error:
        complaint = str(error).partition(" - at `")[0]
        culprit = _join(place, error.__cause__.key) if isinstance(error.__cause__, BadKey) else place or None
    at = f"{place}: " if place else ""
    for option in _options(shape):
        origin, inner = get_origin(option), get_args(option)
        if origin is dict and isinstance(data, dict):
            for key, value in data.items():
                yield from _faults(key, inner[0], place, strict)
                yield from _faults(value, inner[1], _join(place, key), strict)
        elif origin in (list, tuple) and isinstance(data, list):
            for index, value in enumerate(data):
                yield from _faults(value, inner[0], f"{place}[{index}]", strict)
        elif isinstance(option, type) and issubclass(option, msgspec.Struct) and isinstance(data, dict):
            fields = {field.encode_name: field for field in msgspec.structs.fields(option)}
            if issubclass(option, Schema):
                for key in (key for key in data if key not in fields):
                    yield Invalid(f"{at}unknown key {quote(key)}. {did_you_mean(key, fields)}", place or None)
            for key, field in fields.items():
                if key in data:
                    yield from _faults(data[key], field.type, _join(place, key), strict)
                elif field.required:
                    yield Invalid(f"{at}{key!r} is missing. Add it.", _join(place, key))
        elif isinstance(option, type) and issubclass(option, Enum):
            fix = did_you_mean(str(data), (word.value for word in option))
            yield Invalid(f"{at}{quote(data)} is not valid. {fix}", culprit)
    secret = bool(re.search(r"\.(env|headers|secret)\b", place))
    yield Invalid(at + _reword(complaint, data, secret), culprit)


def _options(shape: Any) -> Iterator[Any]:
    if get_origin(shape) is Annotated:
        yield from _options(get_args(shape)[0])
    elif get_origin(shape) in (Union, UnionType):
        for option in get_args(shape):
            yield from _options(option)
    elif shape not in (NoneType, msgspec.UnsetType):
        yield shape


def _join(place: str, key: object) -> str:
    return f"{place}.{key}" if place else str(key)


def _reword(complaint: str, data: object, secret: bool) -> str:
    if complaint.endswith("encoded date"):
        return f"expected {PLAIN['date']}, not {quote(data)}."
    if "RFC3339" in complaint or "timezone" in complaint:
        return f"expected {PLAIN['datetime']}, not {quote(data)}."
    found = re.match(r"Expected `([a-z |]+)`(?:, got .*|(.*))", complaint)
    if not found:
        return complaint
    wanted = " or ".join(PLAIN.get(kind, kind) for kind in found[1].split(" | ") if kind != "null")
    hidden = secret or isinstance(data, list | dict)  # this message is logged
    return f"expected {wanted}{found[2] or ''}" + ("." if hidden else f", not {quote(data)}.")
