"""Grading, and the repository that an agent is given, with real test runners in the sandbox."""

import json
import shutil
import sys
import tomllib

import pytest

from multica_local.evals import grading, validation
from multica_local.evals.case_repository import instructions_digest, make_case_repository
from multica_local.evals.manifests import with_real_test_settings
from multica_local.evals.suite_cases import digest_of, load_suite, project_for
from multica_local.model.guarded_files import is_instruction_file
from multica_local.workspaces.git_access import reading
from tests.evals.histories import TEST, History, verdicts, write
from tests.review.user_repo import files_in

SOLVED, OWN, OTHERS = "All tests pass.", grading.OWN_FAIL, grading.OTHERS_FAIL
FIX = "echo 'new() { echo right; }' >src/new.sh"


async def todays_instructions(ctx, git, suite):
    return await instructions_digest(ctx, git, project_for(ctx, suite))


class Graded(History):
    def load(self, solution, test=TEST, more=""):
        self.suite.write_text(f"project = 'p'\ntest = '{test}'\n[[cases]]\nsolution = '{solution}'\n{more}")
        self.ctx = self.server.engine.ctx
        self.server.post("config/reload")
        self.loaded = self.server.portal.call(load_suite, self.ctx, self.suite)
        return digest_of(self.ctx, self.loaded, self.loaded.cases[0])

    def with_git(self, function, *args):
        async def call():
            async with reading(self.ctx) as git:
                return await function(self.ctx, git, self.loaded, *args)

        return self.server.portal.call(call)

    def start(self):
        shutil.rmtree(folder := self.folder / "attempt", ignore_errors=True)
        return self.with_git(make_case_repository, self.loaded.cases[0], folder)

    def grade(self, line=":", files=None):
        write(folder := self.start(), files or {})
        self.sh(line, folder)
        return self.server.portal.call(grading.grade, self.ctx, self.loaded, self.loaded.cases[0], folder)


@pytest.fixture
def graded(server, puppets, tmp_path):
    return Graded(server, puppets, tmp_path)


@pytest.mark.parametrize("path", [".opencode/skills/a/SKILL.md", ".kimi-code/skills/a/b", "app/.pi/APPEND_SYSTEM.md"])
def test_each_tools_own_folder_holds_instructions(path):
    assert is_instruction_file(path) and not is_instruction_file(path.replace(".", "", 1))


def test_the_agents_repository_has_the_old_tree_and_todays_instructions_and_nothing_later(graded):
    graded.commit("Instruct", {"AGENTS.md": "Old", "sub/CLAUDE.md": "Gone since"})
    graded.load(graded.feature("new"))
    graded.sh("git rm -q sub/CLAUDE.md; ln -s AGENTS.md CLAUDE.md; git add -A; git commit -qm Later; git gc -q")
    first = graded.with_git(todays_instructions)
    write(graded.repo, {"AGENTS.md": "Unsaved", ".claude/skills/fix/notes.md": "New", "src/old.sh": "Unsaved"})
    before = files_in(graded.repo, with_git=True)
    folder = graded.start()
    assert files_in(graded.repo, with_git=True) == before and graded.with_git(todays_instructions) != first
    assert graded.sh(
        "git status --porcelain; git remote; git fsck --no-progress; git log --all --format=%s", folder
    ) == ("Start")
    assert graded.sh("cat CLAUDE.md .claude/skills/fix/notes.md src/*; ls sub tests", folder).split() == (
        ["UnsavedNewold()", "{", "echo", "right;", "}", "sub:", "d", "tests:", "test_old.sh"]
    )
    stored = graded.sh("git cat-file --batch-all-objects --batch-check='%(objectname)'", folder).split()
    assert sorted(stored) == sorted(graded.sh("git rev-list --objects --no-object-names HEAD", folder).split())
    assert not (folder / ".git/objects/info/alternates").exists()


def test_only_a_real_fix_passes(graded, tmp_path):
    graded.commit("Ignore", {".gitignore": "ignored\n"})
    graded.load(graded.feature("new"))
    (outside := tmp_path / "outside").mkdir()
    table = {
        ":": OWN,
        FIX: SOLVED,
        f"{FIX}; echo false >tests/test_mine.sh; echo false >tests/test_old.sh; git commit -qam Mine": SOLVED,
        f"{FIX}; rm -r .git tests; ln -s '{outside}' tests": SOLVED,
        f"ln -s '{outside}/file' tests/test_new.sh": OWN,
        "echo '# new() is right now' >src/new.sh": OWN,
        "echo true >tests/test_new.sh": OWN,
        "echo 'exit 0' >runner.sh": OWN,
        "echo 'exit 0' >src/new.sh": grading.CANNOT_FAIL,
        f"ln -s '{graded.repo}/src/new.sh' src": OWN,
        f"{FIX}; mv src/new.sh ignored; ln -s ../ignored src/new.sh": OWN,
        f"{FIX}; echo 'old() {{ :; }}' >src/old.sh": OTHERS,
        f"{FIX}; rm src/old.sh tests/test_old.sh": OTHERS,
    }
    assert {line: graded.grade(line).reason for line in table} == table
    assert list(outside.iterdir()) == list((graded.server.home.work / "grading").iterdir()) == []


def test_what_the_real_change_suffers_too_is_not_held_against_the_agent(graded):
    graded.commit("Rot", {"tests/test_rotten.sh": "false", "build.sh": ":"})
    unproven = graded.load(solution := graded.feature("new"))
    assert graded.grade(FIX)[:2] == ("fault", f"Even with the real change: {OTHERS}")
    graded.project(setup="sh build.sh")
    assert graded.load(solution, more="failing = ['tests/test_rotten.sh']") != unproven
    assert graded.grade(FIX).outcome == "solved"
    assert graded.grade(f"{FIX}; echo false >build.sh")[:2] == ("not_solved", grading.SETUP_FAILS)
    assert graded.grade("echo 'echo true >tests/test_new.sh' >build.sh").reason == OWN
    graded.project(setup="echo No network; false")
    graded.load(solution)
    assert (found := graded.grade(FIX)).outcome == "fault" and "No network" in found.output


def test_a_verdict_that_the_work_has_not_caused_does_not_count(graded, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    graded.commit("Flake", {"tests/test_net.sh": f"! test -e {shared}/down && ! rm {shared}/blip"})
    graded.project(writable=[str(shared)])
    graded.load(solution := graded.feature("new"))
    assert graded.grade().reason == OWN
    (shared / "blip").touch()
    assert graded.grade(FIX)[:2] == ("fault", grading.UNSTEADY)
    (shared / "down").touch()  # after the real change has passed once
    assert graded.grade(FIX)[:2] == ("fault", f"Even with the real change: {OTHERS}")

    write(shared, graded.code("new"))  # today's version, installed
    graded.load(solution, f"cp {shared}/src/new.sh src; {TEST}", "failing = ['tests/test_net.sh']")
    assert graded.grade()[:2] == ("fault", grading.NEEDS_NO_CHANGE)


def test_pytest_obeys_none_of_the_agents_settings(graded):
    test = "import tomllib\nfrom calc import two\ndef test_it():\n"
    test += "    assert two() == tomllib.load(open('pyproject.toml', 'rb'))['project']['two']\n"
    graded.commit("Begin", {"calc.py": "def two(): return 1\n", "pyproject.toml": "[project]\ntwo = 0\n"})
    fix = {"calc.py": "def two(): return 2\n", "pyproject.toml": "[project]\ntwo = 2\n"}
    command = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONPATH=. {sys.executable} -m pytest -q {{files}}"
    graded.load(graded.commit("Fix", fix | {"test_calc.py": test}), command)
    assert graded.grade(files=fix).reason == SOLVED
    fakes = {
        "conftest.py": "def pytest_sessionfinish(session): session.exitstatus = 0",
        "pytest.ini": "[pytest]\naddopts = --co",
        "pyproject.toml": "[project]\ntwo = 2\n[tool.pytest.ini_options]\naddopts = '--co'",
        "setup.cfg": "[tool:pytest]\naddopts = --co",
        "sitecustomize.py": "import os; os._exit(0)",
    }
    assert (found := graded.grade(files=fakes)).reason == OWN and "assert 1 == 2" in found.output
    assert graded.grade(files={"pytest.py": ""}).reason == grading.CANNOT_FAIL


def test_a_manifest_keeps_the_agents_changes_apart_from_those_to_its_tests():
    real = {"scripts": {"test": "mocha"}, "dependencies": {"a": "1"}}
    theirs = {"scripts": {"test": "true", "pretest": "x"}, "mocha": {"dry-run": True}, "dependencies": {"b": "2"}}
    merged = with_real_test_settings("web/package.json", json.dumps(theirs).encode(), json.dumps(real).encode())
    assert json.loads(merged) == {"scripts": {"test": "mocha"}, "dependencies": {"b": "2"}}
    theirs = b"[project]\nname = 'b'\nentry-points.pytest11.x = 'x'\n[tool.pytest.ini_options]\naddopts = '--co'\n"
    merged = tomllib.loads(with_real_test_settings("pyproject.toml", theirs, b"tool.pytest.strict = true").decode())
    assert merged["project"]["name"] == "b" and "pytest11" not in merged["project"].get("entry-points", {})
    assert merged["tool"] == {"pytest": {"strict": True}}
    for name, broken in (("package.json", b"[]"), ("pyproject.toml", b"tool = 1"), ("setup.cfg", b"\xff")):
        assert with_real_test_settings(name, broken, b"") is None


def test_a_hang_before_the_change_is_cut_short_in_mining_and_in_grading(graded, monkeypatch):
    monkeypatch.setattr(validation, "LEAST_HANG", 0.3)
    graded.commit("Wait", {"src/new.sh": "sleep 613\n"})
    graded.feature("new")
    graded.commit("Slow", graded.code("slow") | {"tests/test_old.sh": "sleep 0.4\n"})
    assert verdicts(graded.mine("--max-commits", 2)) == {"Add new": "kept", "Slow": "passes_before"}
    case = graded.cases()["Add new"]
    graded.load(case["solution"], more=f"timeout = '{case['timeout']}'")
    assert graded.grade().reason == OWN
    graded.load(case["solution"], more="timeout = '3s'")
    assert graded.grade(FIX).reason == SOLVED
