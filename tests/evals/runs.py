"""A small project with a history, a suite of its changes, and agents that work on them."""

import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import tomlkit

from multica_local.store import evals
from multica_local.store.database import Database

WORDS = ("one", "two", "three", "four", "five", "six", "seven")
# The case is told by its statement, "Add one", and is solved by a file of that name that holds its secret.
WORD = "word=$(sed -n 's/^# Job: Add //p')"
SOLVE = f'{WORD}; echo "secret-$word" > "$word.txt"; echo Done'
TEST = "for each in {files}; do sh -e $each || exit 1; done"


def shell_agent(script, **settings):
    return {"provider": "command", "command": ["/bin/sh", "-c", script], "permissions": "workspace", **settings}


class Evaluated:
    """Each commit after the first adds a file, and a test of its content."""

    def __init__(self, server, folder: Path, cases=2):
        self.server, self.repo, self.path = server, folder / "repo", folder / "suite.toml"
        (self.repo / "tests").mkdir(parents=True)
        if not shutil.which("sed", path=server.environ["PATH"]):
            (folder / "bin/sed").symlink_to(shutil.which("sed"))
        self.git("init", "-qb", "main")
        self.commit("Start", {"README": "A project.\n"})
        self.solutions = [self.add(word) for word in WORDS[:cases]]
        listed = [{"solution": solution} for solution in self.solutions]
        suite = {"project": "p", "test": TEST, "test_files": ["tests/test_*.sh"], "cases": listed}
        self.path.write_text(tomlkit.dumps(suite))

    def git(self, *words):
        argv = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com", *words]
        done = subprocess.run(argv, cwd=self.repo, env=self.server.environ, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def commit(self, message, files):
        for name, text in files.items():
            (self.repo / name).write_text(text)
        self.git("add", "-A")
        self.git("commit", "-qm", message)
        return self.git("rev-parse", "HEAD")

    def add(self, word):
        test = {f"tests/test_{word}.sh": f"grep -qx secret-{word} {word}.txt\n"}
        return self.commit(f"Add {word}", {f"{word}.txt": f"secret-{word}\n"} | test)

    def configure(self, agents, project=None, **tables):
        self.server.configure(agents=agents, projects={"p": {"path": str(self.repo), **(project or {})}}, **tables)

    def plan(self, *agents, **more):
        return self.server.post("evals/plan", suite=str(self.path), agents=agents, **more)

    def start(self, *agents, **more):
        self.id = self.server.post("evals", suite=str(self.path), agents=agents, **more)["id"]

    def progress(self):
        return self.server.get(f"evals/{self.id}/progress")

    def ended(self):
        self.server.until(lambda: self.progress()["state"] in ("finished", "stopped"))
        return self.progress()

    def run(self, *agents, **more):
        self.start(*agents, **more)
        return self.ended()

    def results(self, agent):
        """Under the settings that the agent last had, in the order in which they were queued."""
        with closing(Database(self.server.home.database, snapshot=True)) as db:
            (digest,) = (it.settings_digest for it in evals.agents(db, self.id) if it.agent == agent)
            return sorted(evals.results(db, self.id, digest), key=lambda it: int(it.issue_id[2:]))

    def states(self, agent):
        return [str(result.state) for result in self.results(agent)]
