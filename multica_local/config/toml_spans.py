"""Finds where each table, key and list item stands in a text that is known to be valid TOML."""

import re
import tomllib
from collections import Counter
from dataclasses import dataclass, field

KeyPath = tuple[str | int, ...]

ONE_LINE_STRING = r""""(?:\\.|[^"\\])*+"|'[^']*+'"""
KEY_PART = re.compile(rf"[\w-]++|{ONE_LINE_STRING}")
KEY = re.compile(rf"[ \t]*+(?:{KEY_PART.pattern})(?:[ \t]*+\.[ \t]*+(?:{KEY_PART.pattern}))*+[ \t]*+")
SCALAR = re.compile(
    rf'''"""(?:\\.|[^"\\]|"(?!""))*+"{{3,5}}|\'\'\'.*?'{{3,5}}|{ONE_LINE_STRING}|[^\s,\]}}#]++(?: \d[^\s,\]}}#]*+)?''',
    re.DOTALL,
)
GAP = re.compile(r"(?:\s++|#[^\n]*+)*+")


@dataclass(eq=False)
class Span:
    """A section, a key with its value, or an item of a list. A section ends where its last value does."""

    path: KeyPath
    parent: "Span | None"  # None for a section
    start: int
    value_start: int
    end: int = 0
    comma: int | None = None  # the one that follows it in a list or an inline table
    children: list["Span"] = field(default_factory=list)

    def is_under(self, path: KeyPath) -> bool:
        return self.path[: len(path)] == path


def scan(text: str) -> list[Span]:
    """Lists the spans in the order in which they start. The first is the section before any header."""
    return _Scanner(text).spans


class _Scanner:
    def __init__(self, text: str) -> None:
        self._text, self._at = text, 0
        self._lengths: Counter[KeyPath] = Counter()  # of each `[[list]]` so far
        section = Span((), None, 0, 0)
        self.spans = [section]
        while next_character := self._peek():
            if next_character == "[":
                section = self._header()
            else:
                section.end = self._child(section).end

    def _take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self._text, self._at)
        assert found
        self._at = found.end()
        return found[0]

    def _peek(self) -> str:
        self._take(GAP)
        return self._text[self._at : self._at + 1]

    def _key(self) -> list[str]:
        parts = KEY_PART.findall(self._take(KEY))
        return [tomllib.loads(f"key = {part}")["key"] if part[0] in "\"'" else part for part in parts]

    def _header(self) -> Span:
        start, brackets = self._at, 2 if self._text.startswith("[[", self._at) else 1
        self._at += brackets
        path: KeyPath = ()
        for name in self._key():
            path += (self._lengths[path] - 1, name) if path in self._lengths else (name,)
        if brackets == 2:
            self._lengths[path] += 1
            path += (self._lengths[path] - 1,)
        self._at += brackets
        self.spans.append(Span(path, None, start, start, self._at))
        return self.spans[-1]

    def _child(self, parent: Span, in_list: bool = False) -> Span:
        start = self._at
        path = (*parent.path, len(parent.children)) if in_list else (*parent.path, *self._key())
        self._at += not in_list  # the equals sign
        opening = self._peek()
        span = Span(path, parent, start, self._at)
        self.spans.append(span)
        parent.children.append(span)
        if opening in "[{":
            self._at += 1
            while self._peek() not in "]}":
                child = self._child(span, in_list=opening == "[")
                if self._peek() == ",":
                    child.comma, self._at = self._at, self._at + 1
            self._at += 1
        else:
            self._take(SCALAR)
        span.end = self._at
        return span
