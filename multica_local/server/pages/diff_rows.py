"""Lays a file's changes out as rows: lines, the gaps between hunks, and comments under their lines."""

from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest
from typing import TYPE_CHECKING, NamedTuple

from markupsafe import Markup

from multica_local.git import diff_lines
from multica_local.model.diffs import FileDiff, Hunk, Line, LineKind, PlacedComment
from multica_local.model.enums import DiffSide

if TYPE_CHECKING:
    from multica_local.server.pages.highlighting import Highlighter

CONTEXT = 3  # the unchanged lines that git gives around a change


class Gap(NamedTuple):
    """Unchanged lines that are not shown, by their new numbers."""

    first: int
    last: int | None  # None for the end of the file
    shift: int  # what turns a new number into the old one
    heading: str = ""  # that of the hunk below


class Cell(NamedTuple):
    line: Line
    html: Markup


class Row(NamedTuple):
    cells: Sequence[Cell | None]  # one, or two side by side
    comments: Sequence[PlacedComment] = ()


def with_gaps(file: FileDiff) -> list[Hunk | Gap]:
    parts, reached = list[Hunk | Gap](), 0
    for hunk in file.hunks:
        first = hunk.lines[0]
        if first.old and first.new and first.new > reached + 1:
            parts.append(Gap(reached + 1, first.new - 1, first.old - first.new, hunk.header))
        parts.append(hunk)
        reached = max(line.new or 0 for line in hunk.lines)
    ending = file.hunks[-1].lines[-CONTEXT:] if file.hunks else []
    if sum(line.kind is LineKind.CONTEXT and not line.no_newline for line in ending) == CONTEXT:
        parts.append(Gap(reached + 1, None, (ending[-1].old or 0) - reached))
    return parts


def lines_of(content: bytes) -> list[str]:
    return content.decode(errors="surrogateescape").removesuffix("\n").split("\n")


def expand(gap: Gap, text: Sequence[str], first: int, last: int) -> list[Hunk | Gap]:
    """Gives what becomes of a gap once these lines are shown. `text` is the new version of the file."""
    end = min(gap.last or len(text), len(text))
    first, last = max(first, gap.first), min(last, end)
    numbers = range(first, last + 1)
    hunk = Hunk("", [Line(LineKind.CONTEXT, number + gap.shift, number, text[number - 1]) for number in numbers])
    diff_lines.fit(hunk)
    above = [gap._replace(last=first - 1, heading="")] if first > gap.first else []
    return [*above, hunk, *([gap._replace(first=last + 1)] if last < end else [])]


def with_commented_lines(parts: list[Hunk | Gap], file: FileDiff, text: Sequence[str]) -> list[Hunk | Gap]:
    """Opens the gaps around the lines that have comments."""
    for comment in file.comments:
        for at, gap in reversed(list(enumerate(parts))):
            if isinstance(gap, Gap):
                shift = gap.shift if comment.side is DiffSide.OLD else 0
                first, last = comment.line - shift, comment.end_line - shift
                if first <= (gap.last or len(text)) and last >= gap.first:
                    parts[at : at + 1] = expand(gap, text, max(first, last - 20) - CONTEXT, last + CONTEXT)
    return parts


def rows(
    parts: Sequence[Hunk | Gap], path: str, comments: Sequence[PlacedComment], split: bool, colours: "Highlighter"
) -> Iterator[Row | Gap]:
    """Yields a file's rows and gaps. A comment on a line that the file does not have comes last."""
    waiting = list(comments)
    for part in parts:
        if isinstance(part, Gap):
            yield part
            continue
        cells = list(map(Cell, part.lines, colours.lines(path, part.lines)))
        for row in _side_by_side(cells) if split else ([cell] for cell in cells):
            here = [each for each in waiting if any(cell and _ends_at(each, cell.line) for cell in row)]
            waiting = [each for each in waiting if each not in here]
            yield Row(row, here)
    if waiting:
        yield Row([], waiting)


def _ends_at(comment: PlacedComment, line: Line) -> bool:
    return comment.end_line == (line.old if comment.side is DiffSide.OLD else line.new)


def _side_by_side(cells: Sequence[Cell]) -> Iterator[Sequence[Cell | None]]:
    for _, group in groupby(cells, lambda cell: cell.line.kind is LineKind.CONTEXT):
        block = list(group)
        yield from zip_longest((cell for cell in block if cell.line.old), (cell for cell in block if cell.line.new))
