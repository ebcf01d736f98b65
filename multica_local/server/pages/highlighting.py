"""Colours the lines of a diff by their language."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import PurePath
from typing import Any

from markupsafe import Markup, escape
from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename

from multica_local.model.diff_phrases import UNSEEN, hides_line_ends
from multica_local.model.diffs import FileDiff, Hunk, Line, LineKind

# Lexing is slow, and some lexers are slower still on a very long line. The rest is shown plain.
CHARACTERS_A_PAGE, LONGEST_LINE = 100_000, 500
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

Shown = list[tuple[str, list[tuple[Line, Markup]]]]


def highlighted(files: Iterable[FileDiff], most_lines: int | None) -> Iterator[tuple[FileDiff, Shown]]:
    """Gives each file with its coloured hunks, or with none if they would pass `most_lines`."""
    lines, characters = 0, 0
    for file in files:
        size = sum(len(hunk.lines) for hunk in file.hunks)
        shown: Shown = []
        if most_lines is None or lines + size <= most_lines:
            lines += size
            for hunk in file.hunks:
                lengths = [len(line.text) for line in hunk.lines]
                fits = characters + sum(lengths) <= CHARACTERS_A_PAGE and max(lengths, default=0) <= LONGEST_LINE
                lexer = _lexer(PurePath(file.path).suffix or PurePath(file.path).name) if fits else None
                characters += sum(lengths) if lexer else 0
                shown.append((hunk.header, list(_lines(hunk, lexer))))
        yield file, shown


def _lines(hunk: Hunk, lexer: Lexer | None) -> Iterator[tuple[Line, Markup]]:
    """Colours a hunk's lines. Each side is lexed whole, since a string or a comment can span lines."""
    ending = "\r" if hides_line_ends(line.text for line in hunk.lines if not line.no_newline) else ""
    texts = [(line.kind, line.text.removesuffix("" if line.no_newline else ending)) for line in hunk.lines]
    old = iter(_coloured([text for kind, text in texts if kind is not LineKind.ADDED], lexer))
    new = iter(_coloured([text for kind, text in texts if kind is not LineKind.REMOVED], lexer))
    for line in hunk.lines:
        before = None if line.kind is LineKind.ADDED else next(old)
        yield line, Markup(before if line.kind is LineKind.REMOVED else next(new))


def _coloured(lines: list[str], lexer: Lexer | None) -> list[str]:
    text = "".join(f"{line}\n" for line in lines)
    parts = [(kind, part) for _, kind, part in lexer.get_tokens_unprocessed(text)] if lexer else []
    if "".join(part for _, part in parts) != text:  # some lexers drop or change text, and a review must show all
        parts = [(token.Text, text)]
    html = []
    for kind, part in parts:
        safe = UNSEEN.sub(lambda found: f"<mark>{ascii(found[0])[1:-1]}</mark>", escape(part))
        name = _class_of(kind)
        html.append(
            "\n".join(f'<span class="{name}">{piece}</span>' for piece in safe.split("\n")) if name else str(safe)
        )
    return "".join(html).split("\n")


@lru_cache(maxsize=256)
def _class_of(kind: Any) -> str | None:
    return next((name for general, name in CLASSES.items() if kind in general), None)


@lru_cache(maxsize=256)
def _lexer(ending: str) -> Lexer | None:
    found = find_lexer_class_for_filename(f"file{ending}" if ending.startswith(".") else ending)
    return found() if found else None
