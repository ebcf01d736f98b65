"""What a scenario file may hold, and where scenarios and their configuration are found."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType, field
from msgspec.structs import replace

from multica_local.config import schema as config_schema
from multica_local.config.load import parse_toml, read_text
from multica_local.model.durations import Duration
from multica_local.model.enums import IssueStatus, Mode, Priority
from multica_local.model.errors import Invalid
from multica_local.model.validation import Schema, convert
from multica_local.testing.trials.expectations import Expect
from multica_local.testing.trials.harness import Setup

SUFFIX = ".scenario.toml"
ACTIONS = (
    *("issue", "update", "comment", "steer", "approve", "chat", "save", "webhook", "trigger"),
    *("cancel", "retry", "rerun", "merge", "sync", "revert", "discard", "undo", "redo", "advance", "crash"),
    *("review", "drop", "dev", "stop_dev", "pick", "commit", "mine", "eval"),
)
GOES_WITH = {
    "on": ("comment", "update", "review", "pick"),
    "agent": ("chat",),
    "attachments": ("issue", "comment", "steer", "chat"),
    "payload": ("webhook",),
    "headers": ("webhook",),
    "stop": ("steer",),
    "task": ("steer", "merge", "sync", "revert", "discard", "dev", "stop_dev", "review", "drop"),
    "no_check": ("merge", "revert"),
    "squash": ("merge",),
    "paths": ("undo", "redo", "drop"),
    "down_for": ("crash",),
}


class NewIssue(Schema, frozen=True, omit_defaults=True, kw_only=True):
    title: str
    description: str | None = None
    assignee: str | None = None
    candidates: str | tuple[str, ...] | None = None
    project: str | None = None
    priority: Priority | None = None
    status: IssueStatus | None = None
    mode: Mode | None = None
    parent: str | None = None
    after: str | tuple[str, ...] | None = None
    start_at: str | None = None
    plan: bool | None = None
    reviewer: str | None = None
    start: bool = True
    labels: str | tuple[str, ...] | None = None


class IssueChange(Schema, frozen=True, omit_defaults=True, kw_only=True):
    """An empty value clears its field."""

    status: IssueStatus | UnsetType = UNSET
    assignee: str | UnsetType = UNSET
    priority: Priority | UnsetType = UNSET
    after: str | tuple[str, ...] | UnsetType = UNSET
    start_at: str | UnsetType = UNSET
    plan: bool | UnsetType = UNSET
    reviewer: str | UnsetType = UNSET
    start: bool | UnsetType = UNSET
    labels: str | tuple[str, ...] | UnsetType = UNSET
    add_labels: str | tuple[str, ...] | UnsetType = UNSET
    remove_labels: str | tuple[str, ...] | UnsetType = UNSET


class EvalMining(Schema, frozen=True, omit_defaults=True):
    suite: str  # a file in the repository
    test: str | None = None
    project: str | None = None


class EvalRun(Schema, frozen=True, omit_defaults=True):
    suite: str  # a file in the repository
    agents: tuple[str, ...] = ()
    repeat: int = 1


class Event(Schema, frozen=True, omit_defaults=True, kw_only=True):
    issue: NewIssue | None = None
    update: IssueChange | None = None
    comment: str | None = None
    on: str | None = None
    approve: str | None = None
    pick: str | None = None
    steer: str | None = None
    stop: bool | None = None
    chat: str | None = None
    agent: str | None = None
    attachments: tuple[str, ...] | None = None  # files, from the scenario's folder
    save: dict[str, str] | None = None
    commit: str | None = None
    mine: EvalMining | None = None
    eval: EvalRun | None = None
    webhook: str | None = None
    payload: Any = None
    headers: dict[str, str] | None = None
    trigger: str | None = None
    cancel: str | None = None
    retry: str | None = None
    rerun: str | None = None
    merge: str | tuple[str, ...] | None = None
    sync: str | None = None
    revert: str | None = None
    discard: str | None = None
    review: str | None = None
    drop: str | None = None
    dev: str | None = None
    stop_dev: str | None = None
    task: str | None = None
    squash: bool | None = None
    no_check: bool | None = None
    undo: str | None = None
    redo: str | None = None
    paths: tuple[str, ...] | None = None
    advance: Duration | None = None
    crash: bool | None = None
    down_for: Duration | None = None
    expect: Expect | None = None  # once the event has had its effect

    def __post_init__(self) -> None:
        if sum(getattr(self, action) is not None for action in ACTIONS) != 1 or self.crash is False:
            raise ValueError(f"an event is exactly one of: {', '.join(ACTIONS)}. Start each with [[events]].")
        for key, actions in GOES_WITH.items():
            if getattr(self, key) is not None and all(getattr(self, action) is None for action in actions):
                raise ValueError(f"`{key}` goes with `{'` or `'.join(actions)}`.")
        if self.task and isinstance(self.merge, tuple):
            raise ValueError("`task` chooses a workspace of one issue. Give `merge` that issue, and no list.")


class Scenario(Setup, frozen=True, omit_defaults=True, kw_only=True):
    name: str | None = None
    events: tuple[Event, ...] = ()
    expect: Expect = field(default_factory=Expect)


def load(path: Path) -> Scenario:
    scenario = convert(parse_toml(read_text(path)), Scenario)
    if not scenario.events:
        raise Invalid("nothing happens in it.", "events", hint="Add an [[events]] table.")
    if all(expect in (None, Expect()) for expect in (scenario.expect, *(event.expect for event in scenario.events))):
        raise Invalid("it expects nothing.", "expect", hint="Add an [expect] table.")
    return replace(scenario, files_from=scenario.files_from and str(path.parent / scenario.files_from))


def json_schema() -> dict[str, Any]:
    """Returns the JSON Schema of a scenario file.

    Durations and reasons are written as they are in the configuration.
    """
    shared = config_schema.json_schema()
    schema = msgspec.json.schema(Scenario, schema_hook=config_schema.duration_schema)
    schema["$defs"]["Reason"] = shared["$defs"]["Reason"]
    return {"$schema": shared["$schema"], **schema}


def find(paths: Iterable[Path]) -> list[Path]:
    found: list[Path] = []
    for path in paths:
        if not path.exists():
            raise Invalid(f"{path} does not exist.", hint="Name a scenario file, or a folder of them.")
        if not (more := sorted(path.rglob(f"*{SUFFIX}")) if path.is_dir() else [path]):
            raise Invalid(f"There is no scenario in {path}.", hint=f"Their names end in {SUFFIX}.")
        found += more
    return list(dict.fromkeys(found))


def config_near(path: Path) -> Path | None:
    folders = (folder := path.parent.resolve(), *folder.parents)
    return next((found for above in folders if (found := above / "multica.toml").is_file()), None)
