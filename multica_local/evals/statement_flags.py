"""Flags a statement that gives the answer away, or that leaves out a name which the tests need."""

import builtins
import re
import sys
from collections.abc import Iterable
from typing import NamedTuple

from multica_local.evals.file_roles import FileRoles
from multica_local.git.command import Git
from multica_local.model.eval_suites import Case
from multica_local.model.text import first_few

GIVES_ANSWER, NEEDS_NAME = "gives_answer", "needs_name"
PROSE = re.compile(r"(?i)\.(md|rst|adoc|txt)\Z|(^|/)(docs?/|(change(s|log)|news|history)[^/.]*\Z)")
SUFFIX = re.compile(r"\.\w+\Z", re.ASCII)
COMMENT = re.compile(r"\s*(#|//|/\*|\*|--\s)")
NAME = re.compile(r"\b[A-Za-z_]\w{2,99}\b", re.ASCII)  # a longer one is data
DEFINED = re.compile(
    r"\b(?:def|class|function|fn|struct|enum|interface|trait|func(?: \(.*?\))?|export const) +(\w+)|\bexports\.(\w+) *="
)
SIGNATURE = re.compile(r"\s*((export|pub|async|default) +)*(def|class|function|fn|func|import|from)\b")
SHORTEST_ANSWER = 10  # characters, without spaces
MOST_NAMES = 200
WELL_KNOWN = {*dir(builtins), *sys.stdlib_module_names, "TypeError", "RangeError", "undefined", "null"}


class Lines(NamedTuple):
    old: list[str]
    added: list[str]


async def flags_of(git: Git, roles: FileRoles, case: Case) -> tuple[str, ...]:
    changed = await git.fields("diff-tree", "-r", "-z", "--name-only", "--no-renames", case.base, case.solution)
    sources = [path for path in changed if not (roles.is_fixed(path) or PROSE.search(path))]
    code = await _lines(git, case, sources)
    tests = await _lines(git, case, [path for path in changed if roles.is_test(path)])
    flags = []
    if line := _quoted_answer(case.statement, code):
        flags.append(f"{GIVES_ANSWER}: {line[:100]}")
    if names := await _unmentioned_names(git, case, code, tests, sources):
        flags.append(f"{NEEDS_NAME}: {first_few(names, 10)}")
    return tuple(flags)


def _quoted_answer(statement: str, code: Lines) -> str | None:
    """A new line of code that the statement holds. A signature is no answer, since the tests may need it."""

    def squeezed(text: str) -> str:
        return "".join(text.split()).rstrip(";,:{")

    said, old = squeezed(statement), set(map(squeezed, code.old))
    for line in code.added:
        is_code = len(bare := squeezed(line)) >= SHORTEST_ANSWER and re.search(r"[=(\[<>]|\s[-+*/%]\s", line)
        if is_code and not SIGNATURE.match(line) and bare not in old and bare in said:
            return line.strip()
    return None


async def _unmentioned_names(git: Git, case: Case, code: Lines, tests: Lines, sources: list[str]) -> list[str]:
    """The names that the change brings in and its tests use, which an agent would have to guess."""
    mentioned = set(NAME.findall(case.statement.replace("-", "_"))) | set(NAME.findall(case.statement))
    shared = (_names(code.added) & _names(tests.added)) - mentioned - _names(code.old) - _defined(tests.added)
    defined = shared & _defined(code.added)
    unknown = sorted(shared - defined - _names(tests.old) - WELL_KNOWN)[:MOST_NAMES]
    # A name that the project has is most likely in a file of the same kind, and then no other file need be read.
    kinds = sorted({f"*{found[0]}" for path in sources if (found := SUFFIX.search(path))})[:MOST_NAMES]
    if kinds:
        unknown = await _absent(git, case.base, unknown, kinds)
    return sorted(defined.union(await _absent(git, case.base, unknown, [f":!{kind}" for kind in kinds])))


async def _absent(git: Git, commit: str, names: list[str], pathspecs: list[str]) -> list[str]:
    """Gives the names that none of these files of the commit holds."""
    if not names:
        return []
    patterns = [word for name in names for word in ("-e", name)]
    words = ("-h", "-o", "-w", "-I", "-F", "--no-color", "--no-line-number", "--no-column", *patterns, commit, "--")
    found = set((await git.attempt("grep", *words, *pathspecs)).output.decode(errors="replace").split())
    return [name for name in names if name not in found]


def _names(lines: Iterable[str]) -> set[str]:
    return {name for line in lines for name in NAME.findall(line)}


def _defined(lines: Iterable[str]) -> set[str]:
    return {found[1] or found[2] for line in lines for found in DEFINED.finditer(line)}


async def _lines(git: Git, case: Case, paths: list[str]) -> Lines:
    """Reads these files as they were, and the lines that the change adds to them, without comments."""
    words = ("-r", "-U1000000", "--no-renames", "--no-textconv", "--no-ext-diff", case.base, case.solution, "--")
    patch = await git.run("diff-tree", *words, *(f":(literal){path}" for path in paths[:MOST_NAMES])) if paths else b""
    lines = [line for line in patch.decode(errors="replace").split("\n") if not line.startswith(("+++ ", "--- "))]
    return Lines(
        [line[1:] for line in lines if line.startswith((" ", "-"))],
        [line[1:] for line in lines if line.startswith("+") and not COMMENT.match(line, 1)],
    )
