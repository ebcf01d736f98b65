"""The pytest plugin. Every pytest run loads it, so the engine is imported only when the fixture is used."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from multica_local.testing.trials.trial import Trial

NOT_CHECKED = "multica-local: not checked"


class Multica:
    """The `multica` fixture: `trial = multica("multica.toml", scripts={...})`. Paths start at the test's folder."""

    def __init__(self, stack: ExitStack, folder: Path, real_tools: bool) -> None:
        self.real_tools = real_tools
        self.trial: Trial | None = None
        self._stack, self._folder = stack, folder

    def __call__(
        self,
        config: str | Path,
        *,
        scripts: Mapping[str, Sequence[object]] | None = None,
        files: Mapping[str, str] | None = None,
        files_from: str | Path | None = None,
        own_commands: Sequence[str] = (),
        alone: str | None = None,
    ) -> Trial:
        from multica_local.model.errors import Invalid
        from multica_local.model.validation import convert
        from multica_local.testing.trials.harness import Setup
        from multica_local.testing.trials.trial import start_trial

        if self.trial:
            raise Invalid(
                "A test has one clock, so it can start one trial.", hint="Put the other in a test of its own."
            )
        if not (self._folder / config).is_file():
            raise Invalid(f"{self._folder / config} is not a file.", hint="Give a path from the test's folder.")
        setup = {"scripts": scripts or {}, "files": files or {}, "own_commands": own_commands, "alone": alone}
        setup["files_from"] = str(self._folder / files_from) if files_from else None
        trial = start_trial(self._folder / config, convert(setup, Setup), self.real_tools)
        self.trial = self._stack.enter_context(trial)
        return self.trial


FIXTURE = pytest.StashKey[Multica]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--multica-real-tools", action="store_true", help="Drive the real AI tools in `multica` trials.")


@pytest.fixture
def multica(request: pytest.FixtureRequest) -> Iterator[Multica]:
    """Puts a multica.toml on trial: the real engine, a temporary home, scripted agents and a clock to move."""
    with ExitStack() as stack:
        fixture = Multica(stack, request.path.parent, request.config.getoption("--multica-real-tools"))
        request.node.stash[FIXTURE] = fixture
        yield fixture


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    __tracebackhide__ = True
    try:
        result = yield
        if trial := _trial_of(item):
            trial.conclude()
        return result
    finally:
        if trial := _trial_of(item):
            item.add_report_section("call", "timeline", "\n".join(trial.timeline()))
            item.user_properties += [(NOT_CHECKED, str(f)) for f in trial.findings if f.verdict == "not_checked"]


def _trial_of(item: pytest.Item) -> Trial | None:
    """Returns the test's trial, if it has started one. A test may ask for the fixture while it runs."""
    return item.stash[FIXTURE].trial if FIXTURE in item.stash else None


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    reports = terminalreporter.getreports("passed")
    lines = [f"{r.nodeid}: {text}" for r in reports for key, text in r.user_properties if key == NOT_CHECKED]
    if lines:
        terminalreporter.section(NOT_CHECKED, yellow=True)
        terminalreporter.line("\n".join(lines))
