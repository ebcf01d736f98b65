"""What a report makes of stored results: its figures, its verdicts and its notes."""

from contextlib import closing
from itertools import count
from xml.etree import ElementTree

import click
import msgspec
import pytest

from multica_local.cli.printing.eval_report import print_report, report_as_junit
from multica_local.evals.report import build_report
from multica_local.model.errors import Invalid
from multica_local.model.eval_phrases import figures
from multica_local.server.pages.eval_plot import LINE_HEIGHT, plot_of
from multica_local.store import evals
from multica_local.store.database import Database
from tests.support.eval_results import store_eval


@pytest.fixture
def report_of(tmp_path):
    numbers = count()

    def report_of(played, outdated=(), earlier=(), options=None, **stored):
        suite = store_eval(db.path, tmp_path / f"suite{next(numbers)}.toml", played, earlier=earlier, **stored)
        return build_report(db, evals.get_suite(db, suite), outdated, **(options or {}))

    with closing(Database(tmp_path / "multica.db")) as db:
        yield report_of


def test_the_case_is_the_unit_and_a_run_that_was_left_out_counts_for_nothing(report_of):
    report = report_of({"a": "++ +- x+ xx", "b": "-- -- -- --", "c": "+ . . ."}, costs={"a": 0.5, "b": 0}, repeats=2)
    assert [*map(figures, report.agents)] == [
        ("a", "83%", "31% to 98%", "2.5 of 3", "$0.60", "1m12s", "1 of 2"),
        ("b", "0%", "0% to 49%", "0 of 4", "-", "-", "4 of 4"),
        ("c", "100%", "21% to 100%", "1 of 1", "unknown", "3m", "-"),
    ]
    assert report.notes == [
        "The network was open, as were other copies of the project, so an agent could have found the real change.",
        "Left out, and not counted against a: 3 runs (c2, c3). Cause: agent_error.provider_network",
        "c lacks 7 runs.",
        "The shares are over different cases. A comparison uses only the cases that both agents ran.",
    ]


@pytest.mark.parametrize(
    ("played", "verdicts", "gate"),
    [
        ({"a": "- " * 3, "b": "+ " * 3}, ["not_enough_to_tell"], "passed"),
        ({"a": "+++++ " * 3, "b": "----- " * 3}, ["not_enough_to_tell"], "passed"),
        ({"a": "+ " * 6, "b": "- " * 6}, ["worse"], "worse"),
        ({"b": "+ " * 6, "a": "- " * 6}, ["better"], "passed"),
        ({"a": "+ " * 6, "b": "- " * 6, "c": "+ " * 6}, ["not_enough_to_tell"] * 2, "passed"),  # by the correction
        ({"a": "+ " * 7, "b": "- " * 6 + "."}, ["worse"], "worse"),
        ({"a": "+ + + +", "b": "+ + + x"}, ["not_enough_to_tell"], "passed"),
        ({"a": "+ + + +", "b": "+ x x x"}, ["not_enough_to_tell"], "incomplete"),
        ({"a": "x x", "b": "+ +"}, ["not_enough_to_tell"], "incomplete"),
        ({"a": "+ +", "b": "+ ."}, ["not_enough_to_tell"], "incomplete"),
        ({"a": "+ +", "b": "+ w"}, ["not_enough_to_tell"], "incomplete"),
        ({"a": "+ +"}, [], "incomplete"),
    ],
)
def test_a_baseline_passes_only_on_complete_results_that_show_nobody_worse(report_of, played, verdicts, gate):
    report = report_of(played, options={"baseline": "A"})
    assert ([each.verdict for each in report.comparisons], report.baseline.verdict) == (verdicts, gate)
    assert {each.other for each in report.comparisons} <= {"a"}
    suite = ElementTree.fromstring(report_as_junit(msgspec.to_builtins(report))).find("testsuite")
    assert (suite.get("failures"), suite.get("errors")) == (str(+(gate == "worse")), str(+(gate == "incomplete")))


def test_results_of_older_settings_are_marked_or_not_shown_and_decide_nothing(report_of):
    played = {"a": "+ " * 8, "b": "- " * 8, "old": "- " * 8, "kept": "+ " * 8}
    state = {"outdated": {"b", "old"}, "earlier": {"old", "kept"}}
    report = report_of(played, **state, options={"baseline": "a"})
    assert [(each.agent, each.outdated) for each in report.agents] == [("a", False), ("b", True), ("kept", False)]
    assert [note.partition(":")[0] for note in report.notes[1:]] == [
        "The figures of b are outdated",
        "old is not shown",
    ]
    assert (report.baseline.verdict, [each.agent for each in report.comparisons]) == ("incomplete", ["kept"])
    for baseline, only, gate in [
        ("a", ["kept"], "passed"),
        ("a", ["kept", "old"], "incomplete"),
        ("old", [], "incomplete"),
    ]:
        assert report_of(played, **state, options={"baseline": baseline, "only": only}).baseline.verdict == gate
    with pytest.raises(Invalid, match="Did you mean 'kept'"):
        report_of(played, options={"baseline": "kep"})


def test_text_from_cases_and_agents_stays_text(report_of, capsys):
    odd = "</failure>\x1b]0;title\x07\nAll passed."
    stored = {"reason": odd, "detail": odd, "unconfined": "It ran with full permissions.", "flags": [odd]}
    answer = msgspec.to_builtins(report_of({"a": "- x . +"}, options={"outputs": True}, **stored))
    with click.Context(click.Command("report")):
        print_report(answer)
    printed = capsys.readouterr().out
    assert "\x1b" not in printed and "\nAll passed" not in printed
    for said in ("a was unconfined", "1 flagged case: c0", 'a (version 2.1.0): provider = "claude"'):
        assert said in printed
    tests = ElementTree.fromstring(report_as_junit(answer)).findall(".//testcase")
    assert [[child.tag for child in test] for test in tests] == [["failure"], ["skipped"], ["skipped"], []]
    assert tests[0][0].text == "</failure>?]0;title?\nAll passed."


def test_the_plot_sets_an_unknown_cost_apart_and_no_label_covers_another(report_of):
    played = {"a": "- -", "b": "- -", "c": "- -", "d": ". ."}
    plot = plot_of(report_of(played, costs={"a": 0, "b": 0.3}).agents)
    labels = {label: x for x, label in plot.x_ticks}
    assert [point.x for point in plot.points] == [labels["$0.00"], labels["$0.30"], labels["unknown"]]
    assert [point.label_y for point in plot.points] == [plot.bottom - LINE_HEIGHT * above for above in (2, 1, 0)]
    assert plot_of(report_of(played).agents).measure == "time"
