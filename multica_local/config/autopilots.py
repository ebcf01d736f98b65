"""An `[autopilots.NAME]` table."""

import os
import re
import shlex
from functools import lru_cache
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from multica_local.model.durations import Duration
from multica_local.model.enums import AutopilotMode, OnMissedTick, Priority
from multica_local.model.errors import BadValue, quote
from multica_local.model.globs import Globs
from multica_local.model.schedule import Schedule
from multica_local.model.validation import HIDDEN, BadKey, Schema, about, checking

CommandLine = str | tuple[str, ...]
"""A line for `sh`, or a program and its arguments."""

USUAL_DEBOUNCE = Duration(2)
WHOLE_HOURS = re.compile(r"(?:[A-Za-z]{3,}|<[^>]+>)([+-]?[0-9]{1,2})(?::00){0,2}")  # a POSIX zone, such as JST-9
_schedule = lru_cache(maxsize=1024)(Schedule)


class Autopilot(Schema, frozen=True, omit_defaults=True):
    assignee: Annotated[str, about("An agent or squad.")]
    prompt: Annotated[str, Meta(min_length=1), about("What to do.")]
    project: Annotated[str | None, about("Where. With none, each firing gets a managed directory.")] = None
    mode: Annotated[AutopilotMode, about("`run_only` makes a bare task, with no retry.")] = AutopilotMode.CREATE_ISSUE
    title: Annotated[Annotated[str, Meta(max_length=400)] | None, about("`{{date}}` is the firing's day.")] = None
    priority: Annotated[Priority, about("Of the issue.")] = Priority.NONE
    when: Annotated[CommandLine | None, about("A firing is skipped unless this command exits 0.")] = None
    cron: Annotated[str | None, about("Five fields, or a word such as `@daily`.")] = None
    timezone: Annotated[str | None, about("An IANA name. By default, the computer's.")] = None
    missed: Annotated[OnMissedTick, about("What becomes of a tick missed while asleep or down.")] = OnMissedTick.FIRE
    watch: Annotated[str | tuple[str, ...], about("Globs under the project.")] = ()
    debounce: Annotated[Duration | None, about("How long changed files must rest. By default, 2 s.")] = None
    webhook: Annotated[bool, about("Gives it a secret URL to POST to.")] = False
    secret: Annotated[str | None, about("The key with which deliveries are signed.")] = None
    events: Annotated[tuple[str, ...], about("The webhook's events that fire it. By default, all.")] = ()

    def __post_init__(self) -> None:
        needs = {"timezone": "cron", "debounce": "watch", "secret": "webhook", "events": "webhook", "watch": "project"}
        for key, needed in needs.items():
            if getattr(self, key) and not getattr(self, needed):
                raise BadKey(key, f"`{key}` needs `{needed}`.", hint="Add that, or remove this.")
        if "{{" in (self.title or "").replace("{{date}}", ""):
            raise BadKey("title", "`title` knows one placeholder, {{date}}.", hint="Remove the other.")
        check_command("when", self.when)
        if self.cron is not None:
            with checking("timezone"):
                _schedule("@daily", self.timezone or _local_zone())
            with checking("cron"):
                self.schedule()
        with checking("watch"):
            self.globs()

    def schedule(self) -> Schedule | None:
        return _schedule(self.cron, self.timezone or _local_zone()) if self.cron is not None else None

    def globs(self) -> Globs | None:
        return Globs(self.patterns) if self.watch else None

    @property
    def patterns(self) -> tuple[str, ...]:
        return (self.watch,) if isinstance(self.watch, str) else self.watch

    def without_secrets(self) -> "Autopilot":
        return replace(self, secret=HIDDEN) if self.secret else self


def check_command(key: str, command: CommandLine | None) -> None:
    if command and "\0" in "".join(command):
        raise BadKey(key, "a command cannot hold a NUL character.", hint="Remove it.")


def argv_of(command: CommandLine) -> tuple[str, ...]:
    return ("/bin/sh", "-c", command) if isinstance(command, str) else command


def as_typed(command: CommandLine) -> str:
    """Gives a command as one would type it in a shell."""
    return command if isinstance(command, str) else shlex.join(command)


def _local_zone() -> str:
    """Names the computer's zone. tzlocal passes over a TZ that it does not know, though the clock obeys it."""
    import tzlocal

    fix = 'Set `timezone`, such as "Europe/Paris".'
    variable = os.environ.get("TZ", "/").removeprefix(":") or "UTC"
    if not variable.startswith("/"):
        fixed = WHOLE_HOURS.fullmatch(variable)
        try:
            return _schedule("@daily", f"Etc/GMT{int(fixed[1]):+}" if fixed else variable).zone.key
        except BadValue:
            raise BadValue(f"this computer's time zone, TZ={quote(variable)}, has no IANA name.", hint=fix) from None
    try:
        return tzlocal.get_localzone_name() or "UTC"
    except (LookupError, ValueError, OSError):
        raise BadValue("this computer's time zone has no IANA name.", hint=fix) from None
