"""A small shell project with a history to mine. Its tests take a few milliseconds."""

import shutil
import subprocess
import tomllib

from tests.review.user_repo import UserRepo

TEST = "sh runner.sh {files}"
RUNNER = 'for file; do sh -e "$file" || { echo "FAILED $file"; exit 1; }; done'


class History(UserRepo):
    def __init__(self, server, puppets, folder):
        for name in ("cp", "ln", "mv", "node", "sed"):
            if (found := shutil.which(name)) and not (folder / "bin" / name).exists():
                (folder / "bin" / name).symlink_to(found)
        (folder / "user/.gitconfig").write_text("[user]\nname = Ada\nemail = a@b.c\n[init]\ndefaultBranch = main\n")
        super().__init__(server, puppets, folder)
        self.suite = folder / "suite.toml"
        self.commit("Start", {"runner.sh": RUNNER, **self.code("old"), **self.test("old")})
        self.project()

    @staticmethod
    def code(name, value="right"):
        return {f"src/{name}.sh": f"{name}() {{ echo {value}; }}\n"}

    @staticmethod
    def test(name):
        return {f"tests/test_{name}.sh": f'. ./src/{name}.sh\n[ "$({name})" = right ]\n'}

    def feature(self, name, message=None):
        return self.commit(message or f"Add {name}", self.code(name) | self.test(name))

    def commit(self, message, files):
        write(self.repo, files)
        self.sh("git add -A")
        subprocess.run(["git", "commit", "-qm", message], cwd=self.repo, env=self.server.environ, check=True)
        return self.sh("git rev-parse HEAD")

    def mine(self, *options, test=TEST):
        """Gives each commit's finding, by its title."""
        result = self.server.cli_json("eval", "mine", self.suite, "--project", "p", "--test", test, *options)
        return {finding["title"]: finding for finding in result["findings"]}

    def cases(self):
        """Gives the suite's cases, by the first line of their statements."""
        cases = tomllib.loads(self.suite.read_text("utf-8-sig")).get("cases", [])
        return {case.get("statement", "").partition("\n")[0]: case for case in cases}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def verdicts(findings):
    return {title: finding["dropped"] or "kept" for title, finding in findings.items()}
