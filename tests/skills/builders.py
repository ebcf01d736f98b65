"""Skills as folders, zips and repositories, and a look at what a run gets of them."""

import re
import subprocess
import zipfile
from pathlib import Path

READER = {"provider": "command", "command": ["cat"]}


def text(name="tidy", body="Sweep.", description="Tidies a project."):
    return f"---\nname: {name}\ndescription: {description}\n---\n{body}\n"


def folder(path, files=None):
    for name, content in ({"SKILL.md": text()} if files is None else files).items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def archive(path, files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as made:
        for name, content in files.items():
            made.writestr(name, content)
    return path


class Remote:
    def __init__(self, path, environ):
        self.path, self.url, self._environ = path, f"file://{path}", environ
        path.mkdir()
        self.git("init", "-q", "-b", "main")

    def git(self, *words, stdin=None):
        argv = ["git", "-c", "user.name=A", "-c", "user.email=a@example.invalid", *words]
        return subprocess.check_output(argv, cwd=self.path, env=self._environ, text=True, input=stdin).strip()

    def commit(self, files=None):
        folder(self.path, files)
        self.git("add", "-A")
        self.git("commit", "-qm", "Change")
        return self.git("rev-parse", "HEAD")


def run_with(server, *skills):
    """The first task of an agent that answers with its prompt."""
    server.configure(agents={"a": {**READER, "skills": list(map(str, skills))}})
    return server.ended(server.tasks(server.create())[0]["id"])


def listed(task):
    """The folder of each skill that the prompt names."""
    assert task["status"] == "completed", task["error"]
    return {name: Path(path) for name, path in re.findall(r"^- (\S+): .*\n  (.*)/SKILL\.md$", task["output"], re.M)}


def given(server, *skills):
    """The text of each skill, as a run finds it."""
    return {name: (path / "SKILL.md").read_text() for name, path in listed(run_with(server, *skills)).items()}


def files_in(path):
    return sorted(str(file.relative_to(path)) for file in Path(path).rglob("*") if not file.is_dir())


def add(server, source, **options):
    return server.post("skills", source=str(source), **options)


def refusal(server, source, status=400, **options):
    """A refused source leaves nothing behind."""
    before = files_in(server.home.skills)
    error = server.refusal(status, "POST", "skills", {"source": str(source), **options})
    assert files_in(server.home.skills) == before
    return error
