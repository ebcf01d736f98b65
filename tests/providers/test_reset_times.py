"""Reading the reset time out of a usage limit's message."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
import time_machine

from multica_local.providers.output.reset_times import reset_time

NOW = datetime(2027, 3, 27, 11, 0, 20, tzinfo=ZoneInfo("America/New_York"))  # Paris changes its clocks tonight


@pytest.fixture(autouse=True)
def in_new_york():
    with time_machine.travel(NOW):
        yield


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("You've hit your session limit · resets 5pm (Europe/Paris)", "2027-03-27T17:00+01:00"),
        ("You've hit your session limit · resets 3pm (Europe/Paris)", "2027-03-28T15:00+02:00"),
        ("resets 12:49am (America/Argentina/Buenos_Aires)", "2027-03-28T00:49-03:00"),
        ("resets 12pm", "2027-03-27T12:00-04:00"),
        ("resets 11am", "2027-03-27T11:01-04:00"),
        ("resets Apr 2, 11:59am (Europe/Paris)", "2027-04-02T11:59+02:00"),
        ("resets Jan 4 at 9am (UTC)", "2028-01-04T09:00Z"),
        ("resets Mon 9am", "2027-03-29T09:00-04:00"),
        ("resets tomorrow at 13:00 (GMT+5:30)", "2027-03-28T13:00+05:30"),
        ("or try again at 3:05 PM.", "2027-03-27T15:05-04:00"),
        ("Try again at Apr 3rd, 2027 10:59 AM.", "2027-04-03T10:59-04:00"),
        ("You will regain access on 2027-04-01 at 00:00 UTC.", "2027-04-01T00:00Z"),
        ("reset at 2027-03-27T18:30:00.000+01:00", "2027-03-27T18:30+01:00"),
        ("usage limit reached|1806170400", "2027-03-27T18:00Z"),
        ('{"resets_at": 1806170400000}', "2027-03-27T18:00Z"),
        ('{"resets_in_seconds": 100}', "2027-03-27T11:02-04:00"),
        ("try again in 2 hours 5 minutes", "2027-03-27T13:05:20-04:00"),
        ("Try again later, or try again in 1m30.5s.", "2027-03-27T11:01:50.5-04:00"),
        ("resets in about an hour", "2027-03-27T12:00:20-04:00"),
    ],
)
def test_a_reset_time_is_read(text, expected):
    assert reset_time(text, NOW.timestamp()) == datetime.fromisoformat(expected).timestamp()


@pytest.mark.parametrize(
    "text",
    [
        "Try again later.",
        "try again in a moment",
        "connection reset by peer at 15:00",
        "retry 3 of 5",
        "resets 25:61",
        "resets Feb 30, 3pm",
        "resets 3pm (Nowhere/Land)",
        "resets Mar 1, 2020 3pm",
        "try again in 99999999999 days",
    ],
)
def test_no_time_is_made_up(text):
    assert reset_time(text, NOW.timestamp()) is None
