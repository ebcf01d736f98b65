"""Reads when a usage limit lifts from the words of a tool's error."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from multica_local.model.durations import UNITS
from multica_local.model.text import clip
from multica_local.providers.output.failure_reasons import READ_CHARACTERS

FURTHEST = 366 * 86400
SOONEST = 1.0  # anything sooner is a pause between the tool's own tries, as in a `Retry-After`, and no limit's end
PHRASE_CHARACTERS = 90
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")

CUE = re.compile(
    r"(?:resets?|try again|retry|please wait|regain access|available again|limit reached(?=\|))"
    r"(?:[\s_\"':=|,-]{0,4}(?:at|on|in|after|about|delay)(?![a-z])){0,2}[\s_\"':=|,~-]{0,4}",
    re.IGNORECASE,
)
EPOCH = re.compile(r"(\d{10})(?:\d{3})?(?!\d)")
ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)")
SECONDS_FIELD = re.compile(r"seconds[\"':= ]{1,4}(\d+)")
LENGTH = re.compile(r"(\d+(?:\.\d+)?|an?(?= )) ?([a-z]+)[\s,]*(?:and )?", re.IGNORECASE)
CALENDAR = re.compile(
    rf"""
    (?: today | (?P<tomorrow>tomorrow) | (?P<weekday>{"|".join(WEEKDAYS)})[a-z]* )? ,?\s*
    (?: (?P<date>\d{{4}}-\d\d-\d\d)T?
      | (?P<month>{"|".join(MONTHS)})[a-z]*\.?\s (?P<day>\d\d?)(?:st|nd|rd|th)? (?:,?\s(?P<year>\d{{4}}))?
    )? ,?\s* (?:at\s)?
    (?: (?P<hour>\d\d?) (?=:\d\d|\s?[ap]\.?m\b) (?::(?P<minute>\d\d)(?::\d\d)?)? \s? (?:(?P<half>[ap])\.?m\b\.?)? )?
    \s? \(? (?: (?:UTC|GMT)(?P<offset>[+-]\d\d?(?::\d\d)?)? | (?P<zone>[a-z]+(?:/[\w+-]+)+) )?
    """,
    re.IGNORECASE | re.VERBOSE,
)


def reset_time(text: str, now: float) -> float | None:
    """Returns the reset time that the text names. A time of day with no zone is local, as the tools print it."""
    text = clip(text, READ_CHARACTERS)
    for cue in CUE.finditer(text):
        phrase = text[cue.end() : cue.end() + PHRASE_CHARACTERS]
        with suppress(ValueError, OverflowError, OSError, ZoneInfoNotFoundError):
            moment = _exact(phrase) or _after(phrase, now) or _on_calendar(phrase, now)
            if moment and now < moment < now + FURTHEST:
                return moment
    return None


def _exact(phrase: str) -> float | None:
    if found := ISO.match(phrase):
        return datetime.fromisoformat(found[0]).timestamp()
    return float(found[1]) if (found := EPOCH.match(phrase)) else None


def _after(phrase: str, now: float) -> float | None:
    if found := SECONDS_FIELD.match(phrase):
        return now + int(found[1])
    seconds, position = 0.0, 0
    while (found := LENGTH.match(phrase, position)) and found[2].lower() in UNITS:
        seconds += (1 if found[1].isalpha() else float(found[1])) * UNITS[found[2].lower()]
        position = found.end()
    return now + seconds if seconds else None


def _on_calendar(phrase: str, now: float) -> float | None:
    found = CALENDAR.match(phrase)
    if not found or not (found["hour"] or found["date"] or found["month"]):
        return None
    hour = int(found["hour"] or 0)
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].lower() == "p" else 0)
    zone = _zone(found)
    clock = time(hour, int(found["minute"] or 0), tzinfo=zone)
    days = _days(found, datetime.fromtimestamp(now, zone).date())
    # The tools drop the seconds, so a time within the last minute is still to come, and not a day away.
    moments = (datetime.combine(day, clock).timestamp() for day in days)
    return next((moment if moment > now else moment + 60 for moment in moments if moment + 60 > now), None)


def _zone(found: re.Match[str]) -> tzinfo | None:
    if found["zone"]:
        return ZoneInfo(found["zone"])
    if found["offset"]:
        hours, _, minutes = found["offset"].partition(":")
        return timezone(timedelta(hours=int(hours), minutes=int(f"{hours[0]}{minutes or 0}")))
    return UTC if found[0].upper().endswith(("UTC", "GMT")) else None


def _days(found: re.Match[str], today: date) -> list[date]:
    """Lists the days that the match may mean, earliest first."""
    if found["date"]:
        return [date.fromisoformat(found["date"])]
    if found["month"]:
        month, day = MONTHS.index(found["month"].lower()) + 1, int(found["day"])
        return [date(int(found["year"] or today.year + (month < today.month)), month, day)]
    week = [today + timedelta(days) for days in range(bool(found["tomorrow"]), 8)]
    return [day for day in week if (found["weekday"] or "").lower() in ("", WEEKDAYS[day.weekday()])]
