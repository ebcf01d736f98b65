"""A cron line in a time zone."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from itertools import takewhile
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from cronsim import CronSim, CronSimError

from multica_local.model.errors import BadValue, quote

ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
# For each field: its lowest value, how many there are, and their names.
FIELDS = (
    (0, 60, ""),
    (0, 24, ""),
    (1, 31, ""),
    (1, 12, "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"),
    (0, 7, "SUN MON TUE WED THU FRI SAT"),
)
TERM = re.compile(r"(?:(\w+)-(\w+)|[^/]*)(?:/([0-9]+))?", re.ASCII)
FORM = 'Write five fields, "minute hour day month weekday", such as "0 9 * * 1-5", or "@daily".'


class Schedule:
    """The ticks of a cron line. A wrong line or zone raises `BadValue`."""

    def __init__(self, cron: str, zone: str) -> None:
        self.line = ALIASES.get(cron.strip().lower()) or " ".join(re.sub(r"\s*,\s*", ",", cron[:500]).split())
        self.zone = _zone(zone)
        if len(self.line.split()) != 5:
            raise BadValue(f"{quote(cron)} is not a cron line.", hint=FORM)
        self.line = " ".join(
            ",".join(_plain_term(term, *field) for term in text.split(","))
            for text, field in zip(self.line.split(), FIELDS, strict=True)
        )
        try:
            next(CronSim(self.line, datetime(2001, 1, 1, tzinfo=UTC)))
        except (CronSimError, ValueError) as error:
            raise BadValue(f"{quote(cron)} is impossible: {str(error).lower()}.", hint=FORM) from None
        except StopIteration:
            raise BadValue(f"{quote(cron)} never comes.", hint="Check its day, month and weekday.") from None

    def __str__(self) -> str:
        return f"{self.line} {self.zone.key}"

    @cached_property
    def in_words(self) -> str:
        return f"{CronSim(self.line, datetime(2001, 1, 1)).explain()} ({self.zone.key})"

    def last(self, moment: float) -> float:
        """The latest tick that is not after this moment."""
        earlier = CronSim(self.line, datetime.fromtimestamp(moment - 2 * 86400, self.zone), reverse=True)
        return max(takewhile(lambda at: at <= moment, self.after(next(earlier).timestamp() - 1)))

    def after(self, moment: float) -> Iterator[float]:
        """Yields the later ticks. One that the clocks repeat comes once, and one that they skip after the gap."""
        for tick in CronSim(self.line, datetime.fromtimestamp(moment, self.zone)):
            if tick.timestamp() > moment:  # in the repeated hour, cronsim offers a tick that has passed
                yield (moment := tick.timestamp())


def _plain_term(term: str, lowest: int, size: int, names: str) -> str:
    """Spells out a range that wraps around, such as FRI-SUN. Refuses a step that cron would silently shorten."""
    if not (found := TERM.fullmatch(term.upper())):
        return term
    step = int(found[3] or 1)
    if step > size:
        cause = f"{quote(term)} cannot mean every {step}: a step starts again each time that its field has run through."
        raise BadValue(cause, hint=f"Use a step of up to {size}, or list the times, in two autopilots if need be.")
    numbers = {name: number for number, name in enumerate(names.split(), lowest)}
    first, last = (int(end) if end.isdigit() else numbers.get(end, -1) for end in (found[1] or "", found[2] or ""))
    is_sunday = first == size == 7
    if not (step and lowest <= last < first and (first < lowest + size or is_sunday)):
        return term
    return ",".join(str((value - lowest) % size + lowest) for value in range(first, last + size + 1, step))


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        from difflib import get_close_matches

        known = {zone.lower(): zone for zone in available_timezones()}
    typed = name.strip().lower().replace(" ", "_")[:80]
    if typed in known:
        return ZoneInfo(known[typed])
    near = [zone for zone in known if zone.endswith(f"/{typed}")] or get_close_matches(typed, known, n=1)
    fix = f"Did you mean {known[near[0]]!r}?" if near else 'Use an IANA name, such as "Europe/Paris".'
    raise BadValue(f"there is no time zone {quote(name)}.", hint=fix)
