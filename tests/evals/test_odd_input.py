"""Odd text in a project's history and in a suite: it stays text, and a wrong path is named."""

import os
from xml.etree import ElementTree

from tests.evals.runs import Evaluated, shell_agent

TEST = 'for each in {files}; do sh -e "$each" || exit 1; done'
ODD = '<img src=x onerror="alert(1)">\x1b]0;title\x07\x1b[2J\r\x9b\u202e"""\\'


def test_odd_messages_names_and_output_stay_text_from_mining_to_the_report(stopped, tmp_path):
    suite = Evaluated(stopped, tmp_path, cases=0)
    noisy, name = "cat tests/noise\n", "n" * 200_000
    suite.commit("Start", {"tests/noise": f"{'x' * 100_000}\n{ODD}\0\ufffe]]>\n"})
    test = f"tests/test_{ODD}\n.sh"
    suite.commit(f"{ODD}{'w' * 100_000}", {"one": f"{name}\n", test: f"{noisy}[ -e one ]\nexit\n{name}\n"})
    suite.commit("Not UTF-8", {"two": "2\n", os.fsdecode(b"tests/test_caf\xe9.sh"): "[ -e two ]\n"})
    suite.commit(ODD, {"three": "3\n", "tests/test_three.sh": f"{noisy}false\n"})
    suite.path.unlink()
    suite.configure({"a": shell_agent("cat tests/noise")})
    server = stopped.up()

    mined = server.cli("eval", "mine", suite.path, "--project", "p", "--test", TEST, "--jobs", "1")
    assert mined.returncode == 0, mined.stderr
    ran = server.cli("eval", "run", suite.path, "--agent", "a", "--yes")
    report = server.cli("eval", "report", suite.path, "--junit", tmp_path / "junit.xml")
    printed = "".join(done.stdout + done.stderr for done in (mined, ran, report))
    assert "<img src=x" in printed and not set(printed) & set("\0\x07\x1b\x9b\u202e")
    assert len(printed) < 20_000
    failures = ElementTree.parse(tmp_path / "junit.xml").findall(".//failure")
    assert any("<img src=x" in failure.text for failure in failures)


def test_a_test_file_that_a_case_names_wrongly_is_refused_and_not_passed_over(stopped, tmp_path):
    suite = Evaluated(stopped, tmp_path, cases=1)
    suite.configure({"a": shell_agent("true")})
    written, server = suite.path.read_text(), stopped.up()
    for key, file, cause in [
        ("tests", "tests/test_on.sh", "cases[0].tests: the commit"),
        ("tests", "tests", "has no file 'tests'"),
        ("tests", "tests\\test_one.sh", "has no file"),
        ("tests", "tests/test_one.sh ", "has no file"),
        ("failing", "./tests/test_one.sh", "is not a plain path"),
    ]:
        suite.path.write_text(f"{written}{key} = ['tests/test_one.sh', '{file}']")
        assert cause in server.refusal(400, "POST", "evals/plan", {"suite": str(suite.path), "agents": ["a"]})
