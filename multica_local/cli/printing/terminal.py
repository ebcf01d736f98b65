"""Prints to the terminal. Text from users and agents passes through `plain`, so it cannot drive the terminal."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence

import click

from multica_local.cli.base import wants_json
from multica_local.cli.client import Json
from multica_local.model.text import uncoloured

CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
COLOURS = {
    **dict.fromkeys(("completed", "done", "in_review", "online", "passed", "merged"), "green"),
    **dict.fromkeys(("running", "dispatched", "in_progress"), "cyan"),
    **dict.fromkeys(("waiting_local_directory", "deferred", "paused", "stopping"), "yellow"),
    **dict.fromkeys(("failed", "blocked"), "red"),
}
NARROWEST = 12


def plain(text: object) -> str:
    return escaped(uncoloured(str(text).replace("\r\n", "\n")))


def escaped(text: str) -> str:
    return CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: object = "", *, fg: str | None = None, dim: bool = False, bold: bool = False, err: bool = False) -> None:
    click.secho(plain(text), fg=fg, dim=dim or None, bold=bold or None, err=err)


def warn(notices: Iterable[str]) -> None:
    for notice in notices:
        say(f"Note: {notice}", fg="yellow", err=True)


def show(value: Json, for_people: Callable[[Json], None] | str) -> None:
    if wants_json():
        click.echo(json.dumps(value, indent=2))
    elif isinstance(for_people, str):
        say(for_people)
    else:
        for_people(value)


def fields(values: Mapping[str, object]) -> None:
    filled = {label: value for label, value in values.items() if value not in (None, "", [])}
    width = max(map(len, filled)) + 2
    for label, value in filled.items():
        text = plain(value).replace("\n", "\n" + " " * width)
        click.echo(click.style(label.ljust(width), dim=True) + click.style(text, fg=COLOURS.get(text)))


def table(
    headings: Sequence[str],
    rows: Iterable[Sequence[object]],
    empty: str,
    spare: Sequence[str] = (),
    optional: Sequence[str] = (),
) -> None:
    """Prints a table with one line a row.

    Empty `optional` columns are left out. On a narrow terminal the `spare` columns go first, and then the widest are
    cut.
    """
    from rich.cells import cell_len, set_cell_size

    cells = [[" ".join(plain("" if cell is None else cell).split()) for cell in row] for row in rows]
    if not cells:
        return say(empty)
    kept = [at for at, name in enumerate(headings) if name not in optional or any(row[at] for row in cells)]
    headings, cells = [headings[at] for at in kept], [[row[at] for at in kept] for row in cells]
    widths = [max(map(cell_len, column)) for column in zip(headings, *cells, strict=True)]
    if sys.stdout.isatty():
        room = (os.get_terminal_size().columns or 80) - 2 * (len(widths) - 1)
        if spare and sum(min(width, 32) for width in widths) > room:
            at = headings.index(spare[0])
            return table(
                [*headings[:at], *headings[at + 1 :]], [row[:at] + row[at + 1 :] for row in cells], empty, spare[1:]
            )
        widths = [min(width, max(room, NARROWEST)) for width in widths]
        while sum(widths) > room and max(widths) > NARROWEST:
            widths[widths.index(max(widths))] -= 1

    def fitted(row: Sequence[str]) -> list[str]:
        return [
            set_cell_size(cell, width) if cell_len(cell) <= width else set_cell_size(cell, width - 1) + "…"
            for cell, width in zip(row, widths, strict=True)
        ]

    lines = [click.style("  ".join(fitted(headings)).rstrip(), dim=True)]
    for row in cells:
        shown = [
            click.style(text, fg=COLOURS[cell]) if cell in COLOURS else text
            for cell, text in zip(row, fitted(row), strict=True)
        ]
        lines.append("  ".join(shown).rstrip())
    return click.echo("\n".join(lines))


def more(shown: int, offset: int, total: int, exact: bool = True) -> None:
    if offset + shown < total:
        known = f"{total:,}" if exact else f"at least {total:,}"
        say(f"{shown} of {known}. For the next, add --offset {offset + shown}.", dim=True, err=True)


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def confirm(question: str, yes: bool) -> None:
    if not yes and is_interactive():
        click.confirm(plain(question), abort=True)
