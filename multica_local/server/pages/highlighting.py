"""Colours the lines of a diff by their language, and marks the words that changed."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from html import escape
from itertools import groupby
from pathlib import PurePath
from typing import Any

from markupsafe import Markup
from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename

from multica_local.model.diff_phrases import UNSEEN, visible, without_crlf
from multica_local.model.diffs import Line, LineKind
from multica_local.server.pages.changed_words import Spans, changed_words

# Lexing is slow, and some lexers are slower still on a very long line. The rest is shown plain.
CHARACTERS_AT_ONCE, LONGEST_LINE = 100_000, 500
CLASSES = {
    token.Comment: "c",
    token.Keyword: "k",
    token.Operator.Word: "k",
    token.Name.Tag: "k",
    token.Generic.Heading: "k",
    token.String: "s",
    token.Number: "n",
    token.Name.Builtin: "n",
    token.Name.Function: "f",
    token.Name.Class: "f",
    token.Name.Decorator: "f",
}
# A hunk may begin inside a comment or a docstring. Each pattern finds the end of one that it has not opened.
UNOPENED = {
    "/*": re.compile(r"(?:(?!/\*).)*?(?:\A|\s)\*/[ \t]*\n", re.DOTALL),
    '"""': re.compile(r'(?:(?!""").)*?(?:[^:=(,\s]\s*\n[ \t]*|\A\s*|\.)"""[ \t]*\n', re.DOTALL),
}
Pieces = list[tuple[str | None, str]]  # a line's text, in parts that each have a class or none


class Highlighter:
    """Serves one answer, and colours only so much of it."""

    def __init__(self) -> None:
        self._room = CHARACTERS_AT_ONCE

    def lines(self, path: str, lines: Sequence[Line]) -> Iterator[Markup]:
        """Gives a hunk's lines as HTML. Each side is lexed whole, since a string or a comment can span lines."""
        shown = without_crlf([(line.text, line.no_newline) for line in lines])
        texts = [(line.kind, text) for line, text in zip(lines, shown, strict=True)]
        lengths = [len(line.text) for line in lines]
        fits = sum(lengths) <= self._room
        self._room -= sum(lengths) * fits
        is_plain = not fits or max(lengths, default=0) > LONGEST_LINE
        lexer = None if is_plain else _lexer(PurePath(path).suffix or PurePath(path).name)
        is_inside = bool(lines) and (lines[0].new or lines[0].old or 1) > 1
        new = iter(_lexed([text for kind, text in texts if kind is not LineKind.REMOVED], lexer, is_inside))
        has_old = any(kind is LineKind.REMOVED for kind, _ in texts)
        old = iter(_lexed([text for kind, text in texts if kind is not LineKind.ADDED] * has_old, lexer, is_inside))
        for is_context, group in groupby(texts, lambda each: each[0] is LineKind.CONTEXT):
            block = list(group)
            removed = [text for kind, text in block if kind is LineKind.REMOVED]
            added = [text for kind, text in block if kind is LineKind.ADDED]
            words = changed_words(removed, added) if fits and not is_context else [Spans()] * len(block)
            for (kind, _), spans in zip(block, words, strict=True):
                before = [] if kind is LineKind.ADDED else next(old, [])
                yield _html(before, spans, "del") if kind is LineKind.REMOVED else _html(next(new), spans, "ins")


def _lexed(lines: list[str], lexer: Lexer | None, is_inside: bool) -> list[Pieces]:
    text = "".join(f"{line}\n" for line in lines)
    if lexer is None:
        return [[(None, line)] for line in lines]
    opener = '"""' if "python" in lexer.aliases else "/*"
    opening = f"{opener}\n" if is_inside and UNOPENED[opener].match(text) else ""
    parts = [(kind, part) for _, kind, part in lexer.get_tokens_unprocessed(opening + text)]
    if "".join(part for _, part in parts) != opening + text:  # some lexers drop or change text; a review must show all
        return _lexed(lines, None, is_inside)
    found: list[Pieces] = [[]]
    for kind, part in parts:
        first, *others = part.split("\n")
        found[-1].append((_class_of(kind), first))
        found += ([(_class_of(kind), other)] for other in others)
    return found[bool(opening) :]


def _html(pieces: Pieces, spans: Spans, tag: str) -> Markup:
    html, reached = "", 0
    for start, end in spans:
        html += f"{_part(pieces, reached, start)}<{tag}>{_part(pieces, start, end)}</{tag}>"
        reached = end
    return Markup(html + _part(pieces, reached, None))


def _part(pieces: Pieces, start: int, end: int | None) -> str:
    html, at = [], 0
    for name, text in pieces:
        if inside := text[max(0, start - at) : None if end is None else max(0, end - at)]:
            safe = UNSEEN.sub(lambda found: f"<mark>{visible(found[0])}</mark>", escape(inside))
            html.append(f'<span class="{name}">{safe}</span>' if name else safe)
        at += len(text)
    return "".join(html)


@lru_cache(maxsize=256)
def _class_of(kind: Any) -> str | None:
    return next((name for general, name in CLASSES.items() if kind in general), None)


@lru_cache(maxsize=256)
def _lexer(ending: str) -> Lexer | None:
    found = find_lexer_class_for_filename(f"file{ending}" if ending.startswith(".") else ending)
    return found() if found else None
