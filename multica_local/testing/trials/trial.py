"""The `Trial` class, which scenarios and the pytest fixture both drive."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec import convert as convert_view

from multica_local.config.home import DEFAULT_HOME, HOME_VARIABLE, Home
from multica_local.model.errors import Invalid
from multica_local.model.validation import convert
from multica_local.server.views.comments import CommentView
from multica_local.server.views.issues import IssueView
from multica_local.server.views.tasks import MessageView, TaskView
from multica_local.server.views.workspaces import WorkspaceView
from multica_local.testing.trials.actions import Actions, in_url
from multica_local.testing.trials.checks import Checker, runs_in
from multica_local.testing.trials.expectations import Expect, Finding
from multica_local.testing.trials.harness import Harness, Setup
from multica_local.testing.trials.script_checks import check_scripts


class Trial(Actions):
    """A configuration on the real engine, with a temporary home and repository, and a clock that a test moves.

    This class reads and checks what has happened. A person's actions are in `Actions`, and the clock in `TimedEngine`.
    """

    def __init__(self, harness: Harness) -> None:
        super().__init__(harness)
        self.findings = [Finding("not_checked", "configuration", text) for text in harness.left_out]
        self.faults: list[Finding] = []

    def runs(self) -> list[TaskView]:
        return runs_in(self._harness)

    def get_issue(self, issue: str = "MUL-1") -> IssueView:
        return convert_view(self.server.get(f"issues/{in_url(issue)}"), IssueView)

    def workspaces(self, issue: str = "MUL-1") -> list[WorkspaceView]:
        return convert_view(self.server.get(f"issues/{in_url(issue)}/workspaces"), list[WorkspaceView])

    def comments(self, issue: str = "MUL-1") -> list[CommentView]:
        return convert_view(self.server.get(f"issues/{in_url(issue)}/comments"), list[CommentView])

    def messages(self, task: str) -> list[MessageView]:
        return convert_view(self.server.get(f"tasks/{in_url(task)}/messages"), list[MessageView])

    def expect(self, **expected: object) -> None:
        """Asserts these expectations, which are the keys of a scenario's `[expect]`."""
        __tracebackhide__ = True
        if (expect := convert(expected, Expect)) == Expect():
            keys = ", ".join(Expect.__struct_fields__)
            raise Invalid("`expect` was given nothing to check.", hint=f"Name one of: {keys}.")
        _raise_failures(self.check(expect, "expect"))

    def check(self, expect: Expect, place: str) -> list[Finding]:
        found = list(Checker(self._harness).check(expect, place))
        self.findings += found
        return found

    def check_scripts(self) -> list[Finding]:
        found = list(check_scripts(self._harness))
        self.findings += found
        return found

    def conclude(self) -> None:
        """Fails if the engine met a fault, or the scripts did not fit the runs."""
        __tracebackhide__ = True
        _raise_failures([*self.faults, *self.check_scripts()])


class _ErrorCollector(logging.Handler):
    """Turns logged errors into failed findings, since the engine outlives its own faults and only logs them."""

    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(logging.ERROR)
        self._findings = findings

    def emit(self, record: logging.LogRecord) -> None:
        self._findings.append(Finding("failed", "a fault in multica-local", self.format(record)))


@contextmanager
def start_trial(config: Path, setup: Setup, real_tools: bool = False, home: Home | None = None) -> Iterator[Trial]:
    """Starts a trial of this configuration. `home` is the user's, from which only skills are read."""
    home = home or Home(os.environ.get(HOME_VARIABLE) or DEFAULT_HOME)
    with ExitStack() as stack:
        harness = Harness(stack, config, setup, real_tools, home)
        stack.callback(lambda: harness.driver.end(*harness.driver.script_runs))
        stack.callback(lambda: harness.server.down() if harness.server.running else None)
        trial = Trial(harness)
        log, faults = logging.getLogger("multica_local"), _ErrorCollector(trial.faults)
        log.addHandler(faults)
        stack.callback(log.removeHandler, faults)
        trial.restart()
        yield trial


def _raise_failures(findings: Sequence[Finding]) -> None:
    __tracebackhide__ = True
    if failures := [str(finding) for finding in findings if finding.verdict == "failed"]:
        raise AssertionError("\n".join(failures))
