"""Prints an eval's report, and turns it into JUnit."""

import json
from collections.abc import Iterator

from msgspec import convert

from multica_local.cli.client import Json
from multica_local.cli.printing.terminal import say, table
from multica_local.model.eval_phrases import HEADINGS, comparison_sentence, figures
from multica_local.model.eval_reports import AgentSummary, CaseReport, EvalReport
from multica_local.model.evals import COUNTED, ResultState
from multica_local.model.junit import JUnitCase, junit
from multica_local.model.text import count

MOST_FLAGS = 10
LONGEST_SETTING = 60
COLOURS = {"better": "green", "passed": "green", "worse": "red", "incomplete": "yellow"}


def print_report(answer: Json) -> None:
    report = convert(answer, EvalReport)
    _line(f"{report.name}: {count(len(report.cases), 'case')} of {report.project}", bold=True)
    say()
    headings = [heading.upper() for heading in HEADINGS]
    table(headings, map(figures, report.agents), "No agent has results.", spare=("CASES", "TIME PER SOLVED"))
    if report.comparisons:
        say()
    for comparison in report.comparisons:
        _line(comparison_sentence(comparison), COLOURS.get(comparison.verdict))
    say()
    for note in report.notes:
        _line(note, "yellow")
    for case in [case for case in report.cases if case.flags][:MOST_FLAGS]:
        _line(f"  {case.name}: {' '.join(case.flags)}", dim=True)
    say()
    for agent in report.agents:
        _line(_settings_line(agent), dim=True)
    _line(f"Transcripts and diffs are on the page /evals/{report.id}, under `multica-local open`.", dim=True)
    if report.baseline:
        say()
        _line(report.baseline.summary, COLOURS[report.baseline.verdict], bold=True)


def report_as_junit(answer: Json) -> str:
    """Gives a suite for each agent, with a test for each run.

    With a baseline, only the comparisons are tests, so that CI is not red for every case that a good agent fails.
    """
    report = convert(answer, EvalReport)
    notes = [", ".join(map(": ".join, zip(HEADINGS, figures(agent), strict=True))) for agent in report.agents]
    notes += [*map(comparison_sentence, report.comparisons), *report.notes, *map(_settings_line, report.agents)]
    if report.baseline:
        return junit({report.name: [*_comparison_tests(report)]}, notes)
    suites = {
        f"{report.name}: {agent.agent}": [test for case in report.cases for test in _run_tests(case, agent.agent)]
        for agent in report.agents
    }
    return junit(suites or {report.name: []}, notes)


def _run_tests(case: CaseReport, agent: str) -> Iterator[JUnitCase]:
    if not case.runs[agent]:
        yield JUnitCase(agent, case.name, None, "skipped", "It has not run.")
    for run in case.runs[agent]:
        test = JUnitCase(agent, case.name if run.repeat == 1 else f"{case.name} (run {run.repeat})", run.seconds)
        if run.state is not ResultState.SOLVED:
            test = test._replace(message=run.reason or "It has not ended.", detail=run.output or "")
            test = test._replace(problem="failure" if run.state in COUNTED else "skipped")
        yield test


def _comparison_tests(report: EvalReport) -> Iterator[JUnitCase]:
    for each in report.comparisons:
        name, problem = f"{each.agent} is not shown to be worse than {each.other}", each.verdict == "worse"
        yield JUnitCase(report.name, name, None, "failure" if problem else None, comparison_sentence(each))
    if report.baseline and report.baseline.verdict == "incomplete":
        yield JUnitCase(report.name, "the results are complete", None, "error", report.baseline.summary)


def _settings_line(agent: AgentSummary) -> str:
    texts = {key: json.dumps(value, ensure_ascii=False) for key, value in agent.settings.items()}
    cut = {key: text if len(text) <= LONGEST_SETTING else f"{text[:LONGEST_SETTING]}…" for key, text in texts.items()}
    version = f"version {agent.tool_version}" if agent.tool_version else "no known version"
    return f"{agent.agent} ({version}): {', '.join(f'{key} = {text}' for key, text in cut.items())}"


def _line(text: str, colour: str | None = None, *, dim: bool = False, bold: bool = False) -> None:
    """Prints one line, so that no name or reason can add a line that reads as ours."""
    say(text.replace("\n", " "), fg=colour, dim=dim, bold=bold)
