"""Plays one scenario file."""

import time
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from multica_local.config.home import Home
from multica_local.model.errors import Problem
from multica_local.model.script import Step, runs_of
from multica_local.testing.scenarios.schema import Event, Scenario, config_near, load
from multica_local.testing.trials.expectations import Finding, Verdict
from multica_local.testing.trials.trial import Trial, start_trial


class Options(Struct, frozen=True):
    home: Home
    config: Path | None = None
    real_tools: bool = False
    run_recorded: bool = False


class Result(Struct, kw_only=True):
    file: str
    name: str
    config: str | None  # None if the scenario could not be read
    status: Verdict
    seconds: float
    checks_passed: int
    failures: list[Finding]
    not_checked: list[Finding]
    timeline: list[str]


def play(path: Path, options: Options) -> Result:
    began, name, place = time.perf_counter(), path.name.partition(".")[0], "scenario"
    findings: list[Finding] = []
    timeline: list[str] = []
    config = None
    try:
        scenario = load(path)
        name, place = scenario.name or name, "set-up"
        config = options.config or config_near(path) or options.home.config
        scenario = _with_live_commands(scenario) if options.run_recorded else scenario
        with start_trial(config, scenario, options.real_tools, options.home) as trial:
            try:
                for number, event in enumerate(scenario.events):
                    place = f"events[{number}]"
                    _apply_event(trial, event, [path.parent / name for name in event.attachments or ()])
                    if event.expect:
                        trial.check(event.expect, f"{place}.expect")
                place = "expect"
                trial.check(scenario.expect, place)
                trial.check_scripts()
            finally:
                findings, timeline = [*trial.faults, *trial.findings], trial.timeline()
    except (Problem, OSError) as problem:
        findings.append(Finding("failed", place, str(problem)))
    passed, failed, unchecked = ([f for f in findings if f.verdict == v] for v in ("passed", "failed", "not_checked"))
    status: Verdict = "failed" if failed else "passed" if passed else "not_checked"
    seconds, used = time.perf_counter() - began, str(config) if config else None
    return Result(
        file=str(path),
        name=name,
        config=used,
        status=status,
        seconds=seconds,
        checks_passed=len(passed),
        failures=failed,
        not_checked=unchecked,
        timeline=timeline,
    )


def _apply_event(trial: Trial, event: Event, attachments: list[Path]) -> None:
    if event.issue:
        trial.issue(attachments=attachments, **msgspec.to_builtins(event.issue))
    elif event.update:
        trial.update(event.on, **msgspec.to_builtins(event.update))
    elif event.comment is not None:
        trial.comment(event.comment, event.on, attachments=attachments)
    elif event.approve is not None:
        trial.approve(event.approve)
    elif event.pick is not None:
        trial.pick(event.pick, event.on)
    elif event.steer is not None:
        trial.steer(event.steer, event.task, bool(event.stop), attachments)
    elif event.chat is not None:
        trial.chat(event.chat, event.agent, attachments=attachments)
    elif event.save is not None:
        trial.save(event.save)
    elif event.commit is not None:
        trial.commit(event.commit)
    elif event.mine is not None:
        trial.mine(event.mine.suite, event.mine.test, event.mine.project)
    elif event.eval is not None:
        trial.eval(event.eval.suite, event.eval.agents, event.eval.repeat)
    elif event.webhook is not None:
        trial.webhook(event.webhook, event.payload, event.headers)
    elif event.trigger is not None:
        trial.trigger(event.trigger)
    elif event.cancel is not None:
        trial.cancel(event.cancel)
    elif event.retry is not None:
        trial.retry(event.retry)
    elif event.rerun is not None:
        trial.rerun(event.rerun)
    elif isinstance(event.merge, tuple):
        trial.queue_merges(event.merge, bool(event.squash), bool(event.no_check))
    elif event.merge is not None:
        trial.merge(event.merge, event.task, bool(event.squash), bool(event.no_check))
    elif event.sync is not None:
        trial.sync(event.sync, event.task)
    elif event.revert is not None:
        trial.revert(event.revert, event.task, bool(event.no_check))
    elif event.discard is not None:
        trial.discard(event.discard, event.task)
    elif event.review is not None:
        trial.review(event.review, event.on, event.task)
    elif event.drop is not None:
        trial.drop(event.drop, event.paths or (), event.task)
    elif event.dev is not None:
        trial.dev(event.dev, event.task)
    elif event.stop_dev is not None:
        trial.stop_dev(event.stop_dev, event.task)
    elif event.undo is not None:
        trial.undo(event.undo, event.paths)
    elif event.redo is not None:
        trial.redo(event.redo, event.paths)
    elif event.advance is not None:
        trial.advance(event.advance)
    else:
        trial.crash()
        if event.down_for:
            trial.advance(event.down_for)
        trial.restart()


def _with_live_commands(scenario: Scenario) -> Scenario:
    """Makes the recorded commands really run. Any other recorded call is still only shown: it may name a real place."""

    def live(step: Step) -> Step:
        return step if step.run is None else replace(step, output=None)

    scripts = {name: tuple(tuple(map(live, steps)) for steps in runs_of(s)) for name, s in scenario.scripts.items()}
    return replace(scenario, scripts=scripts)
