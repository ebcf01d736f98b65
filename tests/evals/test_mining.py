"""`eval mine`, on real repositories and through the command."""

import signal
from datetime import date

import psutil
import pytest

from multica_local.evals.file_roles import FileRoles
from multica_local.model.eval_patterns import usual_test_files
from multica_local.model.eval_suites import Suite
from tests.evals.histories import TEST, History, verdicts
from tests.review.user_repo import files_in
from tests.support.processes import descendants_once_running, is_alive
from tests.support.programs import program
from tests.support.servers import PATIENCE


@pytest.fixture
def history(server, puppets, tmp_path):
    return History(server, puppets, tmp_path)


def test_every_style_of_merging_gives_one_case_and_each_other_commit_a_reason(history):
    code, test, commit, sh = history.code, history.test, history.commit, history.sh
    commit("Rot", {"tests/test_rotten.sh": "false\n", "a": "edited"})
    first = history.feature("linear", "Add linear\n\nIn full.\n\nSigned-off-by: Ada <a@b.c>")
    sh("git switch -qc whole")
    history.feature("whole")
    sh("git switch -q main; git merge -q --no-ff -m 'The same' whole; git switch -qc split")
    commit("Test split", test("split"))
    sh("git commit -q --allow-empty -m Think")
    commit("Write split", code("split"))
    sh("git switch -q main; git merge -q --no-ff -m 'Merge pull request 7' -m 'Add split' split")
    commit("Large", test("large") | code("large") | {"big": "line\n" * 30})
    commit("Test rebased", test("rebased"))
    commit("Write rebased", code("rebased"))
    commit("Tidy", {"src/old.sh": "old()  { echo right; }\n", "tests/test_old.sh": "true\n"})
    commit("Half done", code("half", "wrong") | test("half"))
    commit("Half rotten", code("partly") | test("partly") | {"tests/test_rotten.sh": "exit 3\n"})
    commit("Flaky", code("flaky") | {"tests/test_flaky.sh": ". ./src/flaky.sh\n[ ! -e ran ]\n: >ran\n"})
    sh("git rm -q tests/test_flaky.sh; git commit -qm 'Drop the flaky test'")
    issue = history.create(title="Greet people", description="Politely.", mode="worktree")
    files = " && ".join(f"printf %s '{text}' >{name}" for name, text in (code("greet") | test("greet")).items())
    history.play(files, issue)
    history.merge(issue)
    sh("echo unsaved >>src/old.sh")
    before = files_in(history.repo, with_git=True)

    found = history.mine("--max-lines", 20)

    assert files_in(history.repo, with_git=True) == before
    assert list((history.server.home.work / "grading").iterdir()) == []
    assert verdicts(found) == {
        **dict.fromkeys(("Add linear", "Add split", "Test rebased", "Half rotten", "Greet people"), "kept"),
        **dict.fromkeys(("Think", "Write split"), "no_tests"),
        **dict.fromkeys(("Test split", "Drop the flaky test"), "no_code"),
        **dict.fromkeys(("Rot", "Half done"), "fails_after"),
        **dict.fromkeys(("Start", "Add whole"), "kept"),
        "The same": "overlaps",
        "1": "no_parent",
        "Large": "too_large",
        "Tidy": "passes_before",
        "Flaky": "flaky",
    }
    assert "FAILED tests/test_half.sh" in found["Half done"]["output"]
    cases = history.cases()
    assert cases["Add linear"] == {
        "id": first[:10],
        "statement": "Add linear\n\nIn full.",
        "base": sh(f"git rev-parse {first}^"),
        "solution": first,
        "tests": ["tests/test_linear.sh"],
        "failing": ["tests/test_rotten.sh"],
    }
    assert cases["Add whole"]["solution"] == sh("git rev-parse whole")
    assert cases["Add split"]["statement"] == "Add split\n\nTest split\n\nThink\n\nWrite split"
    assert cases["Test rebased"]["statement"] == "Test rebased\n\nWrite rebased"
    assert cases["Half rotten"]["tests"] == ["tests/test_partly.sh"]
    assert cases["Half rotten"]["failing"] == ["tests/test_half.sh", "tests/test_rotten.sh"]
    assert (cases["Greet people"]["id"], cases["Greet people"]["statement"]) == (issue, "Greet people\n\nPolitely.")
    assert history.suite.read_text().count("[[cases]]") == len(cases) == 7


def test_an_unfair_statement_is_flagged(history):
    history.feature("secret_name", "Add a helper")
    history.feature("named", "Add named")
    fix = {"src/sum.sh": "total=$((2 + 3))\n", "tests/test_sum.sh": ". ./src/sum.sh; [ $total = 5 ]"}
    history.commit("Set it\n\nUse `total=$((2+3))`.", fix)
    history.commit("Note", {"notes.cfg": "elsewhere"})
    history.commit(
        "Use two", {"src/two.sh": "x=elsewhere y=nowhere", "tests/test_two.sh": ". ./src/two.sh # elsewhere nowhere"}
    )
    flags = {title: finding["flags"] for title, finding in history.mine().items() if finding["case"]}
    assert flags == {
        "Add a helper": ["needs_name: secret_name"],
        "Add named": [],
        "Set it": ["gives_answer: total=$((2 + 3))"],
        "Use two": ["needs_name: nowhere"],
        "Start": ["needs_name: old, right"],
    }


@pytest.mark.parametrize(
    "test", ["for d in {dirs}; do for f in $d/test_*; do sh -e $f || exit; done; done", "sh runner.sh tests/*/test_*"]
)
def test_a_runner_may_take_folders_or_nothing_in_a_project_below_the_top(history, test):
    def feature(name):
        files = {"src/$.sh": "$() { :; }", "tests/$/test_$.sh": ". ./src/$.sh", "tests/$/test_more.sh": "true"}
        return {f"app/{path.replace('$', name)}": text.replace("$", name) for path, text in files.items()}

    history.commit("Add one", feature("one") | {"app/runner.sh": (history.repo / "runner.sh").read_text()})
    history.commit("Add two", feature("two"))
    history.feature("outside")
    history.sh("echo .env >.git/info/exclude; echo key >app/.env")
    history.project(path=str(history.repo / "app"), copy=[".env"], setup="cp .env made")
    found = verdicts(history.mine(test=f"[ -f made ] || exit; {test}"))
    assert (found["Add one"], found["Add two"], found["Add outside"]) == ("kept", "kept", "no_tests")
    assert history.cases()["Add two"]["tests"] == ["tests/two/test_more.sh", "tests/two/test_two.sh"]


def test_tests_cannot_reach_the_code_in_the_checkout(history):
    """An editable install leads there, and would have today's code tested at every commit."""
    history.feature("new")
    found = history.mine(test=f"cp '{history.repo}'/src/* src; {TEST}")
    assert found["Add new"]["dropped"] is None


def test_each_commit_is_tested_on_its_own_files_whatever_the_last_test_did(history):
    def feature(name, files, check):
        test = {f"tests/test_{name}.sh": f". ./src/{name}.sh; [ -e checked ] && exit\n{check}\n: >checked"}
        history.commit(name, history.code(name) | test | files)
        history.sh(f"git rm -q tests/test_{name}.sh; git commit -qm Remove")

    intact = 'read word <kept; [ "$word" = same ]; [ ! -e stray ]; [ -f deep/file ]; [ ! -L deep ]'
    feature("one", {"kept": "same\n", "deep/file": "", "shape": ""}, f"{intact}; [ -f shape ]")
    history.sh("git rm -q shape; git commit -qm Reshape")
    feature("two", {"shape/inner": ""}, f"{intact}; [ -f shape/inner ]")
    spoil = "echo evil >kept; : >stray; mv deep moved; ln -s moved deep"  # `kept` keeps its size, and mostly its second
    found = verdicts(history.mine("--jobs", 1, test=f"sh runner.sh {{files}}; code=$?; {spoil}; exit $code"))
    assert (found["one"], found["two"]) == ("kept", "kept")


def test_a_large_checkout_is_gone_when_the_command_ends(history):
    history.project(setup="i=0; while [ $i -le 2000 ]; do : >$i; i=$((i + 1)); done")
    history.server.down()
    assert history.mine()["Start"]["case"]
    assert [*(history.server.home.work / "grading").iterdir()] == []


def test_a_second_mining_keeps_what_a_person_wrote_and_tests_only_what_is_new(history):
    history.feature("edited"), history.feature("deleted")
    history.commit("Tidy", {"a": "edited", "tests/test_old.sh": "true\n"})
    history.mine()
    history.commit("Rot", {"tests/test_rotten.sh": "false\n"})
    by_hand = history.commit("Add large", history.code("large") | history.test("large") | {"big": "line\n" * 2000})
    history.feature("later")
    parts = history.suite.read_text().replace('"Add edited"', "'In my words' # mine").split("\n\n")
    text = (
        "\n\n".join(part for part in parts if "Add deleted" not in part) + f'\n[[cases]]\nsolution = "{by_hand[:8]}"\n'
    )
    history.suite.write_text("\ufeff" + text, newline="\r\n")

    found = history.mine()

    assert {title for title, finding in found.items() if finding["tested"]} == {"Add large", "Add later"}
    assert (found["Add deleted"]["dropped"], found["Tidy"]["dropped"]) == ("deleted", "passes_before")
    written = history.suite.read_bytes().decode()
    assert written.startswith("\ufeff") and written.count("\n") == written.count("\r\n") and "' # mine" in written
    assert history.cases().keys() == {"Start", "In my words", "Add later", ""}
    assert history.cases()[""] == {"solution": by_hand[:8], "failing": ["tests/test_rotten.sh"]}
    for options, test in ((["--again"], TEST), ([], f"true; {TEST}")):
        assert [title for title, found in history.mine(*options, test=test).items() if found["tested"]] == ["Tidy"]


@pytest.mark.parametrize("since", ["2021-03-05", "2021/3/5", f"{(date.today() - date(2021, 3, 3)).days}d"])
def test_since_takes_a_day_or_a_duration_and_leaves_out_older_commits(history, since):
    for name, day in (("early", "2021-03-01"), ("late", "2021-03-07")):
        history.feature(name)
        history.sh(f"GIT_COMMITTER_DATE={day}T12:00:00 git commit -q --amend --no-edit")
    assert history.mine("--since", since).keys() == {"Add late"}


def test_a_failing_setup_or_a_missing_runner_is_shown_and_tried_again(history):
    history.project(setup="echo No network; false")
    done = history.server.cli("eval", "mine", history.suite, "--project", "p", "--test", TEST)
    assert "`setup` fails" in done.stderr and "No network" in done.stderr and "has 0 cases" in done.stdout
    assert "[tried]" not in history.suite.read_text()
    history.project()
    assert history.mine(test=f"runner || exit; {TEST}")["Start"]["dropped"] == "fails_after"
    program(history.folder / "bin/runner")
    assert history.mine(test=f"runner || exit; {TEST}")["Start"]["case"]


@pytest.mark.parametrize("how", ["Ctrl-C", "Ctrl-C with no server", "down"])
def test_an_interruption_keeps_what_was_found_and_leaves_nothing(history, how):
    history.commit("Slow", history.code("slow") | {"tests/test_slow.sh": "sleep 613\n"})
    history.sh("git rm -q tests/test_slow.sh; git commit -qm Remove")
    history.feature("quick")
    server = history.server
    if how == "Ctrl-C with no server":
        server.down()
    mining = server.start_cli("eval", "mine", history.suite, "--project", "p", "--test", TEST, "--jobs", 1)
    running = descendants_once_running(psutil.Process().pid, ["sleep", "613"])
    if how == "Ctrl-C":
        assert "being mined" in server.refusal(409, "POST", "evals/mine", {"path": str(history.suite)})
        (abandoned := server.home.work / "grading/0").mkdir()
        in_use = list(server.home.cache.iterdir())
        server.post("gc")
        assert in_use and list(server.home.cache.iterdir()) == in_use and not abandoned.exists()
    if how == "down":
        server.down()
    else:
        mining.send_signal(signal.SIGINT)
    _, said = mining.communicate(timeout=PATIENCE)
    assert mining.returncode == 1 and "Kept." in said and "To go on" in said and "Traceback" not in said, said
    assert not any(map(is_alive, running)) and list((server.home.work / "grading").iterdir()) == []
    assert history.cases().keys() == {"Add quick"}


def test_a_wrong_request_or_file_is_refused_and_nothing_is_written(history):
    start = "project = 'p'\ntest = 'x'\n"
    for text, body, complaint in [
        (None, {}, "a new suite. Give it a project and a test command"),
        (None, {"project": "q", "test": "x"}, "'q'"),
        (None, {"project": "p", "test": "x", "branch": "gone"}, "has no commit 'gone'"),
        (None, {"project": "p", "test": "x", "test_files": ["../x"]}, "outside the project"),
        (None, {"project": "p", "test": "x", "since": "0001-01-01"}, "out of range"),
        ("project = ", {}, "suite.toml: not valid TOML"),
        (start + "[[cases]]\nsolutoin = 'a'", {}, "suite.toml: cases[0]: unknown key 'solutoin'. Did you mean 'sol"),
        (start + "[[cases]]\nsolution = '--all'", {}, "suite.toml: cases[0].solution"),
        (start + "[[cases]]\nsolution = 'abcdef1'", {}, "suite.toml: cases[0].solution: "),
        (start + "cases = [{solution = 'main'}, {solution = 'HEAD'}]", {}, "another case has the id"),
    ]:
        if text:
            history.suite.write_text(text)
        assert complaint in history.server.refusal(400, "POST", "evals/mine", {"path": str(history.suite), **body})
        assert (history.suite.read_text() if history.suite.exists() else None) == text


@pytest.mark.parametrize(
    ("command", "paths", "run"),
    [
        (".venv/bin/python3.12 -m pytest", "a.js b.js a.test.js tests/test_a.py tests/conftest.py", "tests/test_a.py"),
        ("npx mocha {files}", "test_a.py test/a.js test/fixtures/b.js src/c.spec.ts", "src/c.spec.ts test/a.js"),
        ("make check", "a.go a_test.go test_b.py", "a_test.go"),
        ("/opt/node/bin/sh {files}", "build.py a.js t/test_a.sh", "t/test_a.sh"),
    ],
)
def test_the_usual_test_files_follow_from_the_runner_or_the_language(command, paths, run):
    suite = Suite(project="p", test=command, test_files=usual_test_files(command, paths.split()))
    assert FileRoles(suite, "").runnable(paths.split()) == run.split()
