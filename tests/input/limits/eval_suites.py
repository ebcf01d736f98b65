"""The limits on an eval suite's file."""

from multica_local.config import load
from multica_local.config.suite_file import read_suite
from multica_local.model import eval_suites
from multica_local.model.validation import convert
from multica_local.work.evals import requests
from tests.input.limits.harness import LimitTable, longest, passes

(limit,) = PARTS = (LimitTable("Suites"),)
START = "project = 'p'\ntest = 'true'\n"


def reads(server, complaint, text):
    (server.folder / "suite.toml").write_text(text)
    return passes(complaint, read_suite, server.folder / "suite.toml")


@limit("An eval suite's file", load.MAX_BYTES)
def _(server, size):
    return reads(server, "over 1 MiB", START.ljust(size, "#"))


@limit("Its cases", eval_suites.MOST_CASES)
def _(server, size):
    return reads(server, "<= 1000", START + "[[cases]]\nsolution = 'main'\n" * size)


@limit("Its `test`", longest(eval_suites.Suite, "test"))
def _(server, size):
    return reads(server, "<= 10000", f"project = 'p'\ntest = '{'x' * size}'")


@limit("Its `test_files` or `test_support`", eval_suites.MOST_GLOBS)
def _(server, size):
    return reads(server, "<= 100", f"{START}test_files = {['*.sh'] * size}")


@limit("A statement", eval_suites.LONGEST_STATEMENT)
def _(server, size):
    return reads(server, "<= 100000", f"{START}[[cases]]\nsolution = 'main'\nstatement = '{'x' * size}'")


@limit("The agents of an eval", requests.MOST_AGENTS)
def _(server, size):
    return passes("20", convert, {"suite": "/suite.toml", "agents": ["a"] * size}, requests.NewEval)


@limit("Its repeats", requests.MOST_REPEATS)
def _(server, size):
    return passes("100", convert, {"suite": "/suite.toml", "agents": ["a"], "repeat": size}, requests.NewEval)
