"""Spells keys and values as TOML."""

import json
import re
import tomllib
from contextlib import suppress

from multica_local.config.toml_spans import KeyPath

LINE = re.compile(r"[^\n]*\n|[^\n]+")
CONTINUED_LINE = re.compile(r"(?:\\[ \t]*\r?\n\s*|\\.|[^\\\n])*+\n?")


def key_text(path: KeyPath) -> str:
    names = (name for name in path if isinstance(name, str))
    return ".".join(name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _scalar(name) for name in names)


def pair_text(path: KeyPath, value: object, newline: str) -> str:
    return f"{key_text(path)} = {value_text(value, newline)}"


def value_text(value: object, newline: str, replaced: str = "") -> str:
    """Spells a value. Text keeps the quotes of the value that it replaces, if it can. Raises ValueError for None."""
    if isinstance(value, dict):
        pairs = ", ".join(pair_text((key,), inner, newline) for key, inner in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(value_text(inner, newline) for inner in value)}]"
    if value is None:
        raise ValueError("TOML has no null")
    if not isinstance(value, str):
        return _scalar(value)
    spellings = []
    if opening := re.match(r"'''(\r?\n)?|'", replaced):
        spellings.append(opening[0] + value.replace("\n", newline) + opening[0].rstrip())
    if replaced.startswith('"""') or "\n" in value:
        spellings.append(_multi_line(value, newline, replaced))
    return next((spelling for spelling in spellings if _read(spelling) == value), _scalar(value))


def _multi_line(value: str, newline: str, replaced: str) -> str:
    """Spells text between triple quotes. A line that the replaced text had too is spelt as it was there."""
    opening = re.match(r'"""(\r?\n)?', replaced)
    old_lines = CONTINUED_LINE.findall(replaced[opening.end() : -3]) if opening else []
    known = {_read(f'"""\n{line}"""'): line for line in old_lines}

    def escaped(line: str) -> str:
        text = re.sub(r"[\\\x00-\x08\x0b-\x1f\x7f]", lambda found: _scalar(found[0])[1:-1], line)
        return text.replace('"""', r'""\"').replace("\n", newline)

    body = "".join(known.get(line) or escaped(line) for line in LINE.findall(value))
    return (opening[0] if opening else f'"""{newline}') + body + '"""'


def _scalar(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _read(spelling: str) -> object:
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(f"value = {spelling}")["value"]
    return None
