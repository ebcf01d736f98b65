"""Turns what a user wrote into typed records, or says exactly where it is wrong."""

import operator
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import inspect

from multica_local.model.durations import Duration
from multica_local.model.errors import BadValue, Invalid, did_you_mean, quote

T = TypeVar("T")

HIDDEN = "[hidden]"
"""Stands for a secret in what is shown."""

A_LIST, A_TABLE = "a list", "a table of keys and values"
PLAIN: dict[type[inspect.Type], str] = {
    inspect.StrType: "text",
    inspect.IntType: "a whole number",
    inspect.FloatType: "a number",
    inspect.BoolType: "true or false",
    inspect.ListType: A_LIST,
    inspect.VarTupleType: A_LIST,
    inspect.TupleType: A_LIST,
    inspect.SetType: A_LIST,
    inspect.FrozenSetType: A_LIST,
    inspect.DictType: A_TABLE,
    inspect.StructType: A_TABLE,
    inspect.DateType: "a date such as 2027-01-31",
    inspect.DateTimeType: "an RFC 3339 time such as 2027-01-31T18:00:00Z",
}
BOUNDS = {"ge": (">=", operator.ge), "gt": (">", operator.gt), "le": ("<=", operator.le), "lt": ("<", operator.lt)}


class Schema(msgspec.Struct, forbid_unknown_fields=True, frozen=True, kw_only=True):
    """A record that a user writes."""


class BadKey(BadValue):
    """Raised by a record's `__post_init__` when one key is at fault."""

    def __init__(self, key: str, cause: str, *, hint: str | None = None) -> None:
        super().__init__(cause, hint=hint)
        self.key = key


@contextmanager
def checking(key: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        bad = BadValue.of(error)
        raise BadKey(key, bad.cause, hint=bad.hint) from None


def about(meaning: str) -> msgspec.Meta:
    """Describes a field for the JSON Schema, the OpenAPI description and the manual."""
    return msgspec.Meta(description=meaning)


def convert(data: object, shape: type[T], *, strict: bool = True, place: str = "") -> T:
    """Builds a `shape` from plain data, or raises `Invalid`. `place` names the data as a whole in that error."""
    try:
        return msgspec.convert(data, shape, strict=strict, dec_hook=_decode)
    except msgspec.ValidationError:
        raise next(_faults(data, shape, place, strict)) from None


def _decode(shape: type, value: object) -> Duration:
    return Duration.parse(value)


def _faults(data: object, shape: Any, place: str, strict: bool) -> Iterator[Invalid]:
    """Finds what is wrong, innermost first. msgspec's own message hides table keys, and offers no valid choices."""
    try:
        msgspec.convert(data, shape, strict=strict, dec_hook=_decode)
        return
    except msgspec.ValidationError as error:
        refused = error.__cause__  # by a parser or a `__post_init__` of ours
    culprit = _join(place, refused.key) if isinstance(refused, BadKey) else place or None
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
                    yield Invalid(f"{at}unknown key {quote(key)}.", place or None, hint=did_you_mean(key, fields))
            for key, field in fields.items():
                if key in data:
                    yield from _faults(data[key], field.type, _join(place, key), strict)
                elif field.required:
                    yield Invalid(f"{at}{key!r} is missing.", _join(place, key), hint="Add it.")
        elif origin is Literal or (isinstance(option, type) and issubclass(option, Enum)):
            choices = inner or [word.value for word in option]
            yield Invalid(f"{at}{quote(data)} is not valid.", culprit, hint=did_you_mean(str(data), choices))
    if refused:
        bad = BadValue.of(refused)
        yield Invalid(at + bad.cause, culprit, hint=bad.hint)
    else:
        hidden = isinstance(data, list | dict) or re.search(r"\.(env|headers|secret)\b", place)  # it is logged
        instead = "" if hidden else f", not {quote(data)}"
        yield Invalid(f"{at}expected {_expected(inspect.type_info(shape), data)}{instead}.", culprit)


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


def _expected(kind: inspect.Type, data: object) -> str:
    """Says in plain words what a type accepts, with the limit that the data breaks, if it breaks one."""
    if isinstance(kind, inspect.Metadata):
        return _expected(kind.type, data)
    if isinstance(kind, inspect.UnionType):
        options = (_expected(option, data) for option in kind.types if not isinstance(option, inspect.NoneType))
        return " or ".join(dict.fromkeys(options))
    return PLAIN.get(type(kind), "another kind of value") + _broken_limit(kind, data)


def _broken_limit(kind: inspect.Type, data: Any) -> str:
    if isinstance(kind, inspect.IntType | inspect.FloatType):
        with suppress(TypeError, ValueError):
            number = float(data) if isinstance(data, str) else data  # a query or a flag gives text
            for name, (sign, is_within) in BOUNDS.items():
                if (bound := getattr(kind, name)) is not None and not is_within(number, bound):
                    return f" {sign} {bound}"
    sized = (
        (isinstance(kind, inspect.StrType) and isinstance(data, str))
        or (isinstance(kind, inspect.CollectionType) and isinstance(data, list | tuple))
        or (isinstance(kind, inspect.DictType) and isinstance(data, dict))
    )
    if not sized:
        return ""
    least, most, pattern = (getattr(kind, name, None) for name in ("min_length", "max_length", "pattern"))
    if least is not None and len(data) < least:
        return f" of length >= {least}"
    if most is not None and len(data) > most:
        return f" of length <= {most}"
    return f" that matches {pattern!r}" if pattern else ""
