"""Makes a hunk's lines fit to show, so that two lines that differ never look alike."""

import os
import re
from itertools import groupby

from multica_local.model.diffs import Hunk, Line, LineKind

LONGEST_LINE = 2000
AROUND = 200  # the characters that are shown before a difference that lies far into a line
NOT_TEXT = re.compile("[\udc80-\udcff]")


def fit(hunk: Hunk) -> None:
    """Shortens the long lines, and spells out the bytes that are not UTF-8. The texts come with surrogate escapes."""
    for is_context, group in groupby(hunk.lines, lambda line: line.kind is LineKind.CONTEXT):
        lines = list(group)
        long = not is_context and any(len(line.text) > LONGEST_LINE for line in lines)
        for line, other in zip(lines, _counterparts(lines) if long else [None] * len(lines), strict=True):
            line.text = _spelt_out(_shortened(line.text, other))
    hunk.header = _spelt_out(hunk.header)


def _counterparts(lines: list[Line]) -> list[str | None]:
    """Gives for each line of a change the line on the other side that starts most like it."""
    order = sorted(range(len(lines)), key=lambda number: lines[number].text)
    found: list[str | None] = [None] * len(lines)
    for numbers in (order, order[::-1]):  # it is the nearest of the other side's, before or after
        last: dict[bool, str] = {}
        for number in numbers:
            text, is_added = lines[number].text, lines[number].kind is LineKind.ADDED
            other, best = last.get(not is_added), found[number]
            if other is not None and (best is None or _shared(text, other) > _shared(text, best)):
                found[number] = other
            last[is_added] = text
    return found


def _shortened(text: str, other: str | None) -> str:
    """Keeps the part from the first difference on. If the last difference lies beyond that, it is kept too."""
    if len(text) <= LONGEST_LINE:
        return text
    first = 0 if other is None else _shared(text, other)
    last = 0 if other is None else len(text) - _shared(text[first:][::-1], other[first:][::-1])
    start = first - AROUND if first > LONGEST_LINE - AROUND else 0
    parts = [(start, start + LONGEST_LINE)]
    if last > start + LONGEST_LINE:
        end = min(len(text), last + AROUND)
        parts = [(start, max(first + AROUND, start + LONGEST_LINE // 2))]
        parts.append((max(parts[0][1], end - LONGEST_LINE // 2), end))
    shown, reached = "", 0
    for begin, end in parts:
        shown, reached = shown + "…" * (begin > reached) + text[begin:end], end
    return shown + "…" * (reached < len(text))


def _shared(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071 (these are no paths)


def _spelt_out(text: str) -> str:
    return text if text.isascii() else NOT_TEXT.sub(lambda byte: f"⟨{ord(byte[0]) & 0xFF:02X}⟩", text)
