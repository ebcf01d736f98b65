"""Finds the skills among the files of a source."""

import hashlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from multica_local.config.skill_sources import ARCHIVES, Source
from multica_local.model.errors import Invalid, Problem, quote
from multica_local.skills import document
from multica_local.skills.document import FILE_NAME, Document
from multica_local.skills.source_files import File

CHUNK = 1 << 20


class FoundSkill(NamedTuple):
    folder: PurePosixPath
    document: Document
    others: list[File]

    def copy(self, target: Path) -> str:
        """Copies the skill to `target`, whose name it takes, and returns a digest of all that was written."""
        text = self.document.text(target.name).encode()
        target.mkdir(parents=True)
        (target / FILE_NAME).write_bytes(text)
        digest = hashlib.sha256(text)
        for file in self.others:
            relative = file.path.relative_to(self.folder)
            digest.update(repr((str(relative), file.executable)).encode())
            try:
                (target / relative).parent.mkdir(parents=True, exist_ok=True)
                with file.open() as original, open(target / relative, "xb") as copy:
                    while chunk := original.read(CHUNK):
                        digest.update(chunk)
                        copy.write(chunk)
            except (FileExistsError, NotADirectoryError):
                clash = f"{quote(str(file.path))} has the name of another file or folder"
                raise Invalid(f"In the skill {target.name}, {clash}.", hint="Rename one of them.") from None
            (target / relative).chmod(0o755 if file.executable else 0o644)
        return digest.hexdigest()


class Found(NamedTuple):
    skills: dict[str, FoundSkill]  # by name
    problems: list[Problem]  # one for each thing that is left out


def find_skills(files: Sequence[File], source: Source) -> Found:
    """Returns the skills in these files, or raises if none is sound.

    Of two skills with one name, the one nearer to the top is taken.
    """
    mains = _main_files(files)
    others: dict[PurePosixPath, list[File]] = {folder: [] for folder in mains}
    problems: list[Problem] = []
    for file in files:
        folder = next((folder for folder in file.path.parents if folder in mains), None)
        if folder is None:
            problems += [file.refusal] if file.refusal else []  # it may lead to a skill
        elif file is not mains[folder]:
            others[folder].append(file)
    skills: dict[str, FoundSkill] = {}
    for folder, main in mains.items():
        try:
            skill = _read(main, others[folder], source)
        except Invalid as problem:
            problems.append(problem)
            continue
        parsed, first = skill.document, skills.setdefault(skill.document.name, skill)
        # A repository often has the same skill in the folder of each tool.
        if (first.document.description, first.document.body) != (parsed.description, parsed.body):
            cause = f"{source} has two skills called {parsed.name}, in {first.folder} and {folder}."
            problems.append(
                Invalid(cause, hint="The first is used. For the second, add its folder under another name.")
            )
    if not skills:
        problems.append(
            Invalid(f"{source} has no {FILE_NAME}.", hint="Name a skill's folder, or write that file in it.")
        )
        raise problems[0]
    return Found(dict(sorted(skills.items())), problems)


def _main_files(files: Sequence[File]) -> dict[PurePosixPath, File]:
    """Gives each skill's SKILL.md by its folder, from the top down. One inside a skill is only one of its files."""
    mains: dict[PurePosixPath, File] = {}
    for file in sorted(files, key=lambda file: (len(file.path.parts), file.path)):
        if file.path.name.lower() == FILE_NAME.lower() and not any(folder in mains for folder in file.path.parents):
            mains[file.path.parent] = file
    return mains


def _read(main: File, others: list[File], source: Source) -> FoundSkill:
    for file in others:
        if file.refusal:
            raise file.refusal
    with main.open() as opened:
        raw = opened.read(document.MAX_BYTES + 1)
    folder = main.path.parent
    parsed = document.parse(raw, f"{quote(str(main.path))} in {source}", folder.name or _own_name(source))
    return FoundSkill(folder, parsed, others)


def _own_name(source: Source) -> str:
    path = PurePosixPath(source.folder or source.location)
    return path.stem if path.suffix.lower() in (".git", *ARCHIVES) else path.name
