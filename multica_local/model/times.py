"""Times as people type them, and as the API shows them."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import overload

from multica_local.model.durations import Duration
from multica_local.model.errors import BadValue, Invalid, quote

JUST_NOW = 60  # a time is typed to the minute
CLOCK_TIME = re.compile(r"(?:(today|tomorrow)\s+)?(?:at\s+)?([0-9]{1,2})(?::([0-9]{2}))?\s*(am|pm)?")
DAY = re.compile(r"([0-9]{4})(?:[-/]([0-9]{1,2})[-/]([0-9]{1,2})|([0-9]{2})([0-9]{2}))")


def parse_time(typed: str, now: float) -> datetime:
    """Reads a time to come. One with no zone is local, and a clock time is the next such."""
    time = _parse(typed, now)
    if time.timestamp() < now - JUST_NOW:
        raise BadValue(f"{quote(typed)} has passed.", hint='Give a later time, or "now".')
    return time


def _parse(typed: str, now: float) -> datetime:
    text = typed.strip().lower()
    if text.startswith(("in ", "+")):
        return datetime.fromtimestamp(now + Duration.parse(text.removeprefix("in ").removeprefix("+"))).astimezone()
    try:
        found = CLOCK_TIME.fullmatch(text)
        if found and (found[3] or found[4]):
            return _next(datetime.fromtimestamp(now), found[1], int(found[2]), int(found[3] or 0), found[4])
        return datetime.fromisoformat(text.upper()).astimezone()
    except (ValueError, OverflowError):
        examples = '"18:00", "tomorrow 9am", "in 2h" or "2027-01-31T18:00"'
        raise BadValue(f"{quote(typed)} is not a time.", hint=f"Write it like {examples}.") from None


def _next(now: datetime, day: str | None, hour: int, minute: int, half: str | None) -> datetime:
    if half:
        if not 1 <= hour <= 12:
            raise ValueError(hour)
        hour = hour % 12 + (12 if half == "pm" else 0)
    time = now.replace(hour=hour, minute=minute, second=0, microsecond=0)
    if day == "tomorrow" or (day is None and time <= now):
        time += timedelta(days=1)
    return time.astimezone()


def parse_day(typed: str, now: float) -> date:
    """Reads a date, or a duration that ends today: the first day of "1d" is today."""
    text, today = typed.strip().lower(), date.fromtimestamp(now)
    try:
        if text in ("today", "yesterday"):
            return today - timedelta(text == "yesterday")
        if found := DAY.fullmatch(text):
            return date(*map(int, filter(None, found.groups())))
        return today - timedelta(seconds=max(0, Duration.parse(text) - 1))
    except (ValueError, OverflowError):
        raise BadValue(f"{quote(typed)} is not a day.", hint='Write it like "2027-01-31", "today" or "7d".') from None


def check_days(*days: date | None) -> None:
    """Refuses a day that has no timestamp on some system."""
    if any(day and not 1971 <= day.year <= 2999 for day in days):
        raise Invalid("A date is out of range.", hint="Use one from 1971 to 2999.")


def start_of(day: date) -> float:
    """The time at which a day starts, in the computer's zone."""
    return datetime(day.year, day.month, day.day).timestamp()


@overload
def as_datetime(timestamp: float) -> datetime: ...


@overload
def as_datetime(timestamp: None) -> None: ...


def as_datetime(timestamp: float | None) -> datetime | None:
    return None if timestamp is None else datetime.fromtimestamp(timestamp, UTC)
