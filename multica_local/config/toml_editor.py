"""Edits TOML by replacing stretches of its text, so that whatever is not edited stays as it was written."""

import re
import tomllib
from collections.abc import Mapping
from difflib import SequenceMatcher
from typing import Any

from multica_local.config.toml_spans import KeyPath, Span, scan
from multica_local.config.toml_values import key_text, pair_text, value_text

REST_OF_LINE = re.compile(r"[ \t]*(#[^\n]*)?\r?\n")
BLANK_LINE = re.compile(r"[ \t]*\r?\n|\Z")
CLOSING_COMMENTS = re.compile(r"(?:[ \t]*#[^\n]*\n)*+(?![ \t]*\[)")  # those right above a header are that table's


class Editor:
    def __init__(self, text: str) -> None:
        self._newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
        self._added_end = self._newline if text and not text.endswith("\n") else ""
        self._text = text + self._added_end

    @property
    def text(self) -> str:
        return re.sub(r"\r?\n\Z", "", self._text) if self._added_end else self._text

    @property
    def data(self) -> dict[str, Any]:
        return tomllib.loads(self._text)

    def change(self, path: KeyPath, old: Any, new: Any) -> None:
        """Makes the smallest edits that turn the value at `path` from `old` into `new`."""
        if _comparable(old) == _comparable(new):
            return
        if isinstance(old, dict) and isinstance(new, dict):
            self._add_keys(path, {key: value for key, value in new.items() if key not in old})
            for key, value in old.items():
                if key in new:
                    self.change((*path, key), value, new[key])
                else:
                    self.remove((*path, key))
            return
        span = self._value_at(path)
        if isinstance(old, list) and isinstance(new, list) and (span or _are_tables(new)):
            self._change_list(path, old, new)
        elif span:
            replaced = self._text[span.value_start : span.end]
            self._splice(span.value_start, span.end, value_text(new, self._newline, replaced))
        elif isinstance(path[-1], str):
            self.remove(path)
            self._add_keys(path[:-1], {path[-1]: new})

    def add_table(self, path: KeyPath, values: Mapping[str, Any]) -> None:
        """Adds a table after the last of its siblings."""
        if self._value_at(path[:-1]):
            self._add_keys(path[:-1], {str(path[-1]): values})
        else:
            self._add_section(f"[{key_text(path)}]", values, self._sections_under(path[:-1]))

    def append_table(self, path: KeyPath, values: Mapping[str, Any]) -> None:
        """Adds a table to the end of a list of tables. A new list starts after the keys at the top."""
        if span := self._value_at(path):
            self._add_items(path, len(span.children), [dict(values)])
        else:
            self._add_section(f"[[{key_text(path)}]]", values, self._sections_under(path) or scan(self._text)[:1])

    def remove(self, path: KeyPath) -> None:
        """Removes a value. A section takes with it the comments among its keys, and none above or below them."""
        while span := next((span for span in scan(self._text) if span.is_under(path)), None):
            if span.parent is None:
                self._remove_section(span)
            elif span.parent.parent is None:
                self._splice(self._line_start(span.start), self._line_end(span.end), "")
            else:
                self._remove_item(span, span.parent)
            if span.path == path and isinstance(path[-1], int):  # the next item now has this path
                return

    def _change_list(self, path: KeyPath, old: list[Any], new: list[Any]) -> None:
        matcher = SequenceMatcher(None, list(map(_comparable, old)), list(map(_comparable, new)), autojunk=False)
        for _, old_start, old_end, new_start, new_end in reversed(matcher.get_opcodes()):
            paired = min(old_end - old_start, new_end - new_start)
            if added := new[new_start + paired : new_end]:
                self._add_items(path, old_end, added)
            for index in reversed(range(old_start + paired, old_end)):
                for inner in reversed(self._sections_under((*path, index))[1:]):
                    self._remove_section(inner)
                self.remove((*path, index))
            for offset in range(paired):
                self.change((*path, old_start + offset), old[old_start + offset], new[new_start + offset])

    def _add_items(self, path: KeyPath, index: int, values: list[Any]) -> None:
        if span := self._value_at(path):
            previous = span.children[index - 1] if index else None
            self._insert_inline(span, previous, [value_text(value, self._newline) for value in values])
            return
        header = f"[[{key_text(path)}]]"
        for value in reversed(values):
            if index:
                self._add_section(header, value, self._sections_under((*path, index - 1)))
            else:
                first = self._sections_under(path)[0]
                self._add_section(header, value, [it for it in self._sections_under(()) if it.start < first.start])

    def _add_keys(self, path: KeyPath, values: Mapping[str, Any]) -> None:
        """Adds keys to a table, which is a section, an inline table, or only implied by longer keys or headers."""
        if not values:
            return
        spans = scan(self._text)
        dotted = [span for span in spans if span.parent and span.is_under(path) and len(span.parent.path) < len(path)]
        if table := next((span for span in spans if span.path == path), None):
            previous = table.children[-1] if table.children else None
        elif dotted:
            table, previous = dotted[-1].parent, dotted[-1]
        if table is None:
            self._add_section(f"[{key_text(path)}]", values, self._sections_under(path))
            return
        prefix = path[len(table.path) :]
        pairs = [pair_text((*prefix, key), value, self._newline) for key, value in values.items()]
        if table.parent:
            self._insert_inline(table, previous, pairs)
        else:
            self._insert_lines(self._line_end((previous or table).end), self._indent(previous or table), pairs)

    def _add_section(self, header: str, values: Mapping[str, Any], after: list[Span]) -> None:
        at = len(self._text)
        if after:
            at = self._line_end(after[-1].end)
            at = comments.end() if (comments := CLOSING_COMMENTS.match(self._text, at)) else at
        lines = [header, *(pair_text((key,), value, self._newline) for key, value in values.items())]
        before = [""] if at and not BLANK_LINE.match(self._text, self._line_start(at - 1)) else []
        self._insert_lines(at, "", [*before, *lines, *([] if BLANK_LINE.match(self._text, at) else [""])])

    def _insert_inline(self, container: Span, previous: Span | None, items: list[str]) -> None:
        """Adds to a list or an inline table: on lines of their own, if the line before them ends there."""
        at = container.value_start + 1 if previous is None else previous.end
        has_comma = previous is not None and previous.comma == at
        if (previous is None or has_comma or previous.comma is None) and (
            rest := REST_OF_LINE.match(self._text, at + has_comma)
        ):
            neighbour = previous or next(iter(container.children), None)
            indent = (self._indent(neighbour) if neighbour else "") or "  "
            self._insert_lines(rest.end(), indent, [f"{item}," for item in items])
            self._splice(at, at, "," if previous and not has_comma else "")
        elif previous:
            self._splice(at, at, "".join(f", {item}" for item in items))
        else:
            self._splice(at, at, ", ".join(items) + (", " if container.children else ""))

    def _remove_item(self, span: Span, container: Span) -> None:
        start, end = span.start, span.end
        if span.comma is not None and self._text[end : span.comma].strip(" \t"):  # it is on a later line
            self._splice(span.comma, span.comma + 1, "")
        elif span.comma is not None:
            end = span.comma + 1
        line_start = self._line_start(start)
        if not self._text[line_start:start].strip() and (rest := REST_OF_LINE.match(self._text, end)):
            start, end = line_start, rest.end()
        elif span.comma is not None:
            end = len(self._text) - len(self._text[end:].lstrip(" \t"))
        elif len(container.children) > 1 and (comma := container.children[-2].comma or 0) >= line_start:
            start = comma
        self._splice(start, end, "")

    def _remove_section(self, span: Span) -> None:
        start, end = self._line_start(span.start), self._line_end(span.end)
        above = self._line_start(start - 1) if start else 0
        gap = BLANK_LINE.match(self._text, end)
        if gap and not start:
            end = gap.end()
        elif gap and BLANK_LINE.match(self._text, above):
            start = above
        # Or its comment would seem to be about the next table.
        needs_gap = not gap and self._text[above:start].lstrip().startswith("#")
        self._splice(start, end, self._newline if needs_gap else "")

    def _value_at(self, path: KeyPath) -> Span | None:
        return next((span for span in scan(self._text) if span.parent and span.path == path), None)

    def _sections_under(self, path: KeyPath) -> list[Span]:
        return [span for span in scan(self._text)[1:] if span.parent is None and span.is_under(path)]

    def _indent(self, span: Span) -> str:
        before = self._text[self._line_start(span.start) : span.start]
        return before[: len(before) - len(before.lstrip(" \t"))]

    def _line_start(self, at: int) -> int:
        return self._text.rfind("\n", 0, at) + 1

    def _line_end(self, at: int) -> int:
        return self._text.index("\n", at) + 1

    def _insert_lines(self, at: int, indent: str, lines: list[str]) -> None:
        self._splice(at, at, "".join(f"{indent}{line}{self._newline}" for line in lines))

    def _splice(self, start: int, end: int, text: str) -> None:
        self._text = self._text[:start] + text + self._text[end:]


def _are_tables(values: list[Any]) -> bool:
    return bool(values) and all(isinstance(value, dict) for value in values)


def _comparable(value: Any) -> object:
    """Gives a hashable form of a value, in which 1 equals 1.0 but not true."""
    if isinstance(value, dict):
        return frozenset((key, _comparable(inner)) for key, inner in value.items())
    return tuple(map(_comparable, value)) if isinstance(value, list) else (isinstance(value, bool), value)
