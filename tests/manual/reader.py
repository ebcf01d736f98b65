"""Follows a page of the manual in one shell, as its reader would.

| On the page                        | Here                                                                    |
| A block of `sh`                    | Each line is run, and must succeed                                      |
| A block of `sh untested`           | Is passed over                                                          |
| A block of `text`                  | The commands before it printed these lines, in order. `...` is any text |
| A block with `file=PATH`           | Is added to that file                                                   |
| A table cell with only one command | Is run, and must succeed                                                |
"""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.support.servers import PATIENCE

DOCS = Path(__file__).parents[2] / "docs"
STEP = re.compile(r"^```(?P<kind>.*)\n(?P<block>(?s:.*?))^```$|\| `(?P<cell>multica-local [^`]*)` \|", re.MULTILINE)


class Step(NamedTuple):
    kind: str
    text: str


def steps(page):
    return [Step(it["kind"], it["block"]) if it["block"] else Step("sh", it["cell"]) for it in STEP.finditer(page)]


def missing_line(shown, printed):
    """Gives the first line that the page shows and the commands did not print. Spacing does not count."""
    lines = (" ".join(line.split()) for line in printed.splitlines())
    for expected in shown.splitlines():
        pattern = ".*".join(map(re.escape, re.split(r" ?\.\.\. ?", " ".join(expected.split()))))
        if not any(re.fullmatch(pattern, line) for line in lines):
            return expected
    return None


class Reader:
    def __init__(self, server, output):
        self.server, self.output, self.home = server, output, Path(server.environ["HOME"])
        self.shell = None
        self.before = {}  # by the start of a command: what happens elsewhere before the reader types it

    def follow(self, page):
        printed = ""
        for kind, text in steps(page):
            if kind == "sh":
                printed = "".join(self.type(command) for command in text.splitlines())
            elif kind == "text":
                assert missing_line(text, printed) is None, f"The page shows:\n{text}\nIt printed:\n{printed}"
            elif kind != "sh untested":
                with (self.home / kind.split(" file=~/")[1]).open("a") as file:
                    file.write(f"\n{text}")
        assert not self.before, "The page no longer has these commands."

    def type(self, command):
        """Runs the command, waits for the work that it started, and gives what it printed."""
        for start in [start for start in self.before if command.startswith(start)]:
            self.before.pop(start)()
        if self.shell is None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            self.shell = subprocess.Popen(["sh"], cwd=self.home, env=self.server.environ, **pipes)
        print(f"{{ {command}\n}} </dev/null >'{self.output}' 2>&1; echo $?", file=self.shell.stdin, flush=True)
        code, printed = self.shell.stdout.readline().strip(), self.output.read_text()
        assert code == "0", f"`{command}` failed:\n{printed}"
        print(f"$ {command}\n{printed}")
        self.wait_for_the_agents()
        return printed

    def wait_for_the_agents(self):
        def idle():
            tasks = self.server.get("tasks")["tasks"]
            return all(task["completed_at"] or task["status"] == "deferred" for task in tasks)

        if self.server.home.address():
            self.server.until(lambda: idle() and not self.server.holders())

    def close(self):
        if self.shell:
            self.shell.communicate(timeout=PATIENCE)
        if self.server.home.address():
            self.server.cli("down")
