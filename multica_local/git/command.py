"""Git as a process: bytes in, bytes out, and nothing that the repository names run on the way."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from multica_local.config.atomic_files import advice_for
from multica_local.git.environment import INERT, settings_variables, unattended
from multica_local.model.errors import Conflict
from multica_local.model.text import clip
from multica_local.process.capture import capture
from multica_local.process.marks import marks_for
from multica_local.process.spawn import (
    UNCONFINED,
    Command,
    Finished,
)

MOST_OUTPUT = 256 << 20  # a listing of two million files
LOGIN = re.compile(r"(?<=://)[^/\s]*@")
# No protocol, or a partial clone would fetch what it lacks.
QUIET = {"GIT_OPTIONAL_LOCKS": "0", "GIT_ALLOW_PROTOCOL": "", "GIT_NO_REPLACE_OBJECTS": "1"}


class GitFailed(Conflict):
    code = "git_failed"


class Git(NamedTuple):
    mark: int  # that each of its processes carries
    environment: Mapping[str, str]
    directory: str = "/"
    leaders: Path | None = None  # where each is recorded while it runs

    @classmethod
    def of(cls, mark: int, environ: Mapping[str, str], leaders: Path | None = None) -> "Git":
        inherited = {name: value for name, value in unattended(environ).items() if not name.endswith("_PATHSPECS")}
        return cls(mark, inherited | QUIET, leaders=leaders).with_settings(INERT)

    def at(self, directory: str | os.PathLike[str]) -> "Git":
        return self._replace(directory=os.fspath(directory))

    def with_variables(self, **variables: str | os.PathLike[str]) -> "Git":
        return self._replace(environment={**self.environment, **{k: os.fspath(v) for k, v in variables.items()}})

    def with_settings(self, settings: Mapping[str, str]) -> "Git":
        """Adds settings that beat every configuration file, also in the programs that git starts."""
        return self.with_variables(**settings_variables(settings, self.environment))

    async def start(self, argv: Sequence[str], stdin: bytes, limit: int) -> Finished:
        """Runs any program where, and with the settings with which, git would run."""
        marks = marks_for(self.mark, self.leaders)
        return await capture(Command(argv, self.directory, self.environment), UNCONFINED, marks, stdin, limit)

    async def attempt(self, *words: str, stdin: bytes = b"", limit: int = MOST_OUTPUT + 1) -> Finished:
        """Runs git and gives its result, whatever the exit code. Output is cut at a lower `limit` without an error."""
        try:
            finished = await self.start(["git", *words], stdin, limit)
        except OSError as error:
            raise self._cannot_start(error) from None
        if len(finished.output) > MOST_OUTPUT:
            raise GitFailed(
                f"`git {words[0]}` printed over {MOST_OUTPUT >> 20} MiB in {self.directory}, too much to read.",
                hint="Have git ignore the folders that hold the most files.",
            )
        return finished

    async def run(self, *words: str, stdin: bytes = b"") -> bytes:
        finished = await self.attempt(*words, stdin=stdin)
        if finished.code:
            raise failure(f"git {words[0]}", finished)
        return finished.output

    async def line(self, *words: str, stdin: bytes = b"") -> str:
        return os.fsdecode(await self.run(*words, stdin=stdin)).rstrip("\n")

    async def fields(self, *words: str, stdin: bytes = b"") -> list[str]:
        return split(await self.run(*words, stdin=stdin))

    def _cannot_start(self, error: OSError) -> GitFailed:
        """Blames what the system names: the directory, the program, or else neither, as when the disk is full."""
        if error.filename == self.directory:
            cause = f"Cannot run git in {self.directory}: {error.strerror}."
            return GitFailed(cause, hint="Put that folder back, or mend its permissions.")
        fix = "Install git 2.38 or later." if error.filename == "git" else advice_for(error)
        return GitFailed(f"Cannot run git: {error.strerror}.", hint=fix)


def failure(command: str, finished: Finished) -> GitFailed:
    said = clip(LOGIN.sub("", finished.errors).strip(), 2000) or f"exit code {finished.code}"
    return GitFailed(f"`{command}` failed ({said}).", hint="Mend what it names, and try again.")


def split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def joined(fields: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{field}\0" for field in fields))


def shown(path: str) -> str:
    """Makes a file's name printable, since it need not be UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")
