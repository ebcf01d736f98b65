"""One suite from end to end on the real Claude Code, in its sandbox, against a scripted model."""

import subprocess

import pytest

from multica_local.model.script import Step
from multica_local.testing.model_server import ModelServer

HISTORY = """git init -q
printf 'def add(a, b):\\n    return a - b\\n' >calc.py; git add .; git commit -qm Start
printf 'def add(a, b):\\n    return a + b  # the real fix\\n' >calc.py
printf 'from calc import add\\n\\nassert add(2, 2) == 4, "the hidden test"\\n' >test_calc.py
git add .; git commit -qm "Make add give the sum"
"""
SUITE = """# the suite's own words
project = "calc"
test = "python3 -B {files}"
test_files = ["test_*.py"]
cases = [{ id = "add", solution = "HEAD" }]
"""
SECRETS = ("the real fix", "the hidden test", "the suite's own words")


@pytest.mark.parametrize("provider", ["claude"])
def test_claude_code_is_graded_and_finds_the_answer_neither_with_read_nor_in_its_shell(up, tools, tmp_path):
    project, suite = tmp_path / "calc", tmp_path / "suite.toml"
    project.mkdir()
    subprocess.run(["sh", "-ec", HISTORY], cwd=project, env=tools.environment, check=True)
    suite.write_text(SUITE)
    (tmp_path / "note.txt").write_text("an open file")
    paths = [tmp_path / "note.txt", project / "calc.py", project / "test_calc.py", suite]
    looks = [Step(tool="Read", arguments={"file_path": str(path)}) for path in paths]
    # It would refuse `cat` on sight. A program that opens the file meets the sandbox itself.
    looks += [Step(run=f"python3 -c \"print(open('{path}').read())\"") for path in paths]
    looks += [Step(run=f"git -C {project} log --patch"), Step(run="git log --all --patch")]
    fix = Step(write="calc.py", content="def add(a, b):\n    return b + a\n")

    with ModelServer([[*looks, fix, Step(say="Fixed.")], [Step(say="Nothing to do.")]]) as model:
        server = up(model)
        server.call("POST", "projects", {"name": "calc", "path": str(project)})
        server.call("PUT", "agents/claude", {"max_concurrent_tasks": 1})
        done = server.cli("eval", "run", suite, "--agent", "claude", "--repeat", 2, "--yes")
        assert done.returncode == 0 and "50%" in done.stdout, done.stdout + done.stderr

    report = server.cli_json("eval", "report", suite)
    [agent], (first, second) = report["agents"], report["cases"][0]["runs"]["claude"]
    assert (first["state"], second["state"]) == ("solved", "failed") and "the hidden test" in second["output"]
    version = subprocess.check_output(["claude", "--version"], env=tools.environment, text=True).split()[0]
    assert (agent["tool_version"], agent["unconfined"], agent["outdated"]) == (version, [], False)
    assert agent["cost_per_solved_usd"] == pytest.approx(first["cost_usd"] + second["cost_usd"])
    assert [file["path"] for file in server.get(f"tasks/{first['task_id']}/diff")["files"]] == ["calc.py"]

    results = [each["output"] for each in server.messages(first["task_id"]) if each["type"] == "tool_result"]
    assert "return a - b" in results[len(looks) - 1] and all("Errno" in text for text in results[5:8])
    assert ["an open file" in text for text in results[:8]] == [True, False, False, False] * 2
    assert [secret for secret in SECRETS for request in model.requests if secret in request.text] == []
