"""Tells which of a repository's files are a suite's tests, and makes the commands that run them."""

import posixpath
import shlex
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from multica_local.model.eval_patterns import RUNNER_FILE
from multica_local.model.eval_suites import DIRS, FILES, Suite
from multica_local.model.globs import Globs
from multica_local.model.guarded_files import is_instruction_file
from multica_local.model.text import valid_utf8

LONGEST_LIST = 60_000  # characters; Linux takes no argument over 128 KiB
Group = tuple[str, ...]
"""Test files that the command can only run together."""


class FileRoles:
    """A `path` is relative to the repository's top. A `file`, as in a suite, is relative to the project's folder."""

    def __init__(self, suite: Suite, prefix: str) -> None:
        self.prefix, self._command = prefix, suite.test
        self._tests, self._support = _matcher(suite.test_files), _matcher(suite.test_support)
        words = (posixpath.normpath(word) for word in suite.test.replace("=", " ").replace(";", " ").split())
        self._named = {prefix + word.strip("'\"") for word in words}
        if "make" in suite.test.split():
            self._named |= {prefix + name for name in ("Makefile", "makefile", "GNUmakefile")}

    def runnable(self, paths: Iterable[str]) -> list[str]:
        """The files among these paths that the test command is given. A suite cannot hold a name that is not UTF-8."""
        inside = (path.removeprefix(self.prefix) for path in paths if path.startswith(self.prefix))
        tests = filter(self._tests.__getitem__, inside)
        return sorted(file for file in tests if valid_utf8(file) == file and not RUNNER_FILE.search(file))

    def is_test(self, path: str) -> bool:
        """Whether it is a test, or a helper or data of the tests."""
        file = path.removeprefix(self.prefix)
        return self._tests[file] or self._support[file]

    def is_fixed(self, path: str) -> bool:
        """Whether grading takes this file from the real change, whatever an agent has made of it."""
        return self.is_test(path) or path in self._named or bool(RUNNER_FILE.search(path)) or is_instruction_file(path)

    def groups(self, files: Iterable[str]) -> list[Group]:
        found: dict[str, list[str]] = {}
        for file in files:
            key = file if FILES in self._command else posixpath.dirname(file) if DIRS in self._command else ""
            found.setdefault(key, []).append(file)
        return [tuple(group) for group in found.values()]

    def commands(self, groups: Sequence[Group]) -> Iterator[str]:
        """The lines that run these tests: one, unless their names are too many for it."""
        batch: list[str] = []
        length = 0
        for number, group in enumerate(groups, 1):
            batch += group
            length += sum(map(len, group)) if FILES in self._command else len(group[0])
            if length > LONGEST_LIST or number == len(groups):
                yield self._command_for(batch)
                batch, length = [], 0

    def _command_for(self, files: Sequence[str]) -> str:
        names = shlex.join(f"./{file}" if file.startswith("-") else file for file in files)
        folders = shlex.join(dict.fromkeys(posixpath.dirname(f"./{file}") for file in files))
        return names.join(part.replace(DIRS, folders) for part in self._command.split(FILES))


class _Matcher(dict[str, bool]):
    """Remembers its answers, since each commit of a project has nearly the same files."""

    def __init__(self, globs: Sequence[str]) -> None:
        self._globs = Globs(globs) if globs else None

    def __missing__(self, file: str) -> bool:
        self[file] = found = bool(self._globs and self._globs.matches(file.split("/")))
        return found


_matcher = lru_cache(maxsize=8)(_Matcher)
