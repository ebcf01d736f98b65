"""Reads an eval suite's file, and changes it in a way that keeps what a person has written there."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from multica_local.config.load import parse_toml, read_text
from multica_local.config.saving import save
from multica_local.config.toml_editor import Editor
from multica_local.model.errors import Invalid, NotFound
from multica_local.model.eval_suites import Suite
from multica_local.model.validation import convert

HEADER = "# An eval suite of multica-local. Edit, delete or add cases: a new one needs only `solution`, a commit.\n"


def read_suite(path: Path) -> Suite:
    """Gives the suite as it is written."""
    if not path.is_file():
        raise NotFound(
            f"There is no suite file at {path}.", hint="Mine one on the Evals page, or with `multica-local eval mine`."
        )
    return _parsed(path, read_text(path))


@contextmanager
def editing_suite(path: Path) -> Iterator[Editor]:
    """Edits the file as it is now, or a new one. The result is written only if it is a valid suite."""
    old = read_text(path)
    with naming_file(path):
        parse_toml(old)
    editor = Editor(old or HEADER)
    yield editor
    if editor.text == old:
        return
    _parsed(path, editor.text)
    save(path, editor.text)


def _parsed(path: Path, text: str) -> Suite:
    with naming_file(path):
        return convert(parse_toml(text), Suite)


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Puts the file's name before the place in any `Invalid` that the block raises."""
    try:
        yield
    except Invalid as problem:
        raise Invalid(f"{path}: {problem.cause}", problem.field, hint=problem.hint) from None
