"""Schedules, and the autopilots that fire on them."""

import random
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

import pytest
import tomlkit

from multica_local.config.autopilots import Autopilot
from multica_local.config.home import Home
from multica_local.model.schedule import Schedule
from multica_local.store import autopilots
from multica_local.store.database import Database
from multica_local.triggers import cron
from multica_local.work import lifecycle
from multica_local.work.context import Context
from multica_local.work.settings import Settings
from tests.support.played_engine import StillClock

MINUTE, HOUR, DAY = 60, 3600, 86400


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.fixture
def with_autopilot(with_autopilot, stopped):
    """At ten minutes past an hour."""
    stopped.suspend(HOUR - stopped.clock.now() % HOUR + 10 * MINUTE)
    return with_autopilot


def statuses(server):
    return [run["status"] for run in server.runs()]


@pytest.mark.parametrize(
    ("line", "start", "expected"),
    [
        ("30 1 * * *", "2027-11-06T12:00Z", ["11-07 01:30 EDT", "11-08 01:30 EST"]),
        ("30 1 * * *", "2027-11-07T06:10Z", ["11-08 01:30 EST", "11-09 01:30 EST"]),
        ("30 2 * * *", "2027-11-06T12:00Z", ["11-07 02:30 EST", "11-08 02:30 EST"]),
        ("30 1 * * *", "2027-03-13T12:00Z", ["03-14 01:30 EST", "03-15 01:30 EDT"]),
        ("30 2 * * *", "2027-03-13T12:00Z", ["03-14 03:00 EDT", "03-15 02:30 EDT"]),
        ("@Weekly", "2027-03-13T12:00Z", ["03-14 00:00 EST", "03-21 00:00 EDT"]),
    ],
)
def test_a_repeated_time_comes_once_and_a_missing_one_just_after_the_gap(line, start, expected):
    schedule = Schedule(line, "America/New_York")
    ticks = schedule.after(at(start))
    assert [datetime.fromtimestamp(next(ticks), schedule.zone).strftime("%m-%d %H:%M %Z") for _ in range(2)] == expected


def test_a_tick_fires_on_time_and_one_during_a_run_is_skipped(with_autopilot, puppets):
    server = with_autopilot(cron="*/30 * * * *")
    server.advance(19 * MINUTE)
    assert server.runs() == []
    server.advance(MINUTE)
    run = puppets.next()
    server.advance(30 * MINUTE)
    run.complete()
    server.ended(run.task)
    assert [(run["status"], run["scheduled_at"][14:]) for run in server.runs()] == [
        ("completed", "30:00Z"),
        ("skipped", "00:00Z"),
    ]


def test_five_hours_of_sleep_in_a_run_give_one_catch_up_run(with_autopilot, puppets):
    server = with_autopilot({"idle_watchdog": "30m"}, cron="*/30 * * * *")
    server.advance(20 * MINUTE)
    run = puppets.next()
    server.suspend(5 * HOUR + 5 * MINUTE)
    server.advance(15)
    assert server.call("GET", f"issues/{run.issue}", token=run.token)["status"] == "in_progress"
    run.complete()
    puppets.next()
    assert statuses(server) == ["completed", *["skipped"] * 9, "running"]


@pytest.mark.parametrize(("missed", "last"), [("fire", "running"), ("skip", "skipped")])
def test_ticks_missed_while_down_fire_once_unless_told_to_skip(with_autopilot, missed, last):
    server = with_autopilot(cron="@hourly", missed=missed)
    server.down()
    server.suspend(3 * HOUR)
    for _ in range(2):
        server.up()
        assert statuses(server) == ["skipped", "skipped", last]
        server.down()


def test_a_clock_that_is_set_back_repeats_no_tick(with_autopilot):
    server = with_autopilot(cron="@hourly", assignee="quick", mode="run_only")
    for step in (50 * MINUTE, -10 * MINUTE, 10 * MINUTE, HOUR):
        server.suspend(step)
        server.advance(15)
        server.until(lambda: "running" not in statuses(server))
    assert statuses(server) == ["completed", "completed"]


def test_a_pause_or_a_new_schedule_leaves_nothing_to_catch_up(with_autopilot):
    server = with_autopilot(cron="@hourly")
    server.post("autopilots/auto/pause")
    server.advance(3 * HOUR)
    server.post("autopilots/auto/resume")
    with_autopilot(cron="5 * * * *").advance(15)
    assert server.runs() == []


def test_a_tick_that_finds_three_issues_awaiting_review_is_skipped(with_autopilot):
    server = with_autopilot(cron="@hourly", assignee="quick")
    for hour in range(5):
        if hour == 4:
            server.update("MUL-1", status="done")
        server.advance(HOUR)
        server.until(lambda: "running" not in statuses(server))
    assert statuses(server) == [*["completed"] * 3, "skipped", "completed"]


def test_a_very_long_absence_is_summed_up(with_autopilot, monkeypatch):
    monkeypatch.setattr(cron, "MOST_RECORDED", 5)
    server = with_autopilot(cron="@hourly")
    server.suspend(400 * DAY)
    server.advance(15)
    *_, summary, last = server.runs()
    assert (len(server.runs()), "too many to list" in summary["failure_reason"]) == (7, True)
    assert server.clock.now() - at(last["scheduled_at"]) < HOUR


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "Europe/Paris", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_in_a_year_of_restarts_and_sleeps_each_tick_is_taken_exactly_once(tmp_path, zone):
    times = {"early": (1, 30), "gap": (2, 30), "late": (23, 59)}
    pilots = {
        name: {"assignee": "a", "prompt": "x", "cron": f"{m} {h} * * *", "timezone": zone}
        for name, (h, m) in times.items()
    }
    home, clock, chance = Home(tmp_path), StillClock(), random.Random(zone)
    home.config.write_text(tomlkit.dumps({"agents": {"a": {"provider": "scripted"}}, "autopilots": pilots}))
    clock.advance((start := at("2027-01-01T00:00:30Z")) - clock.now())
    while True:
        with closing(Database(home.database)) as db:
            ctx = Context(home, db, Settings(home.config, {}, {}), clock, {})
            for _ in range(chance.randrange(1, 60)):
                with db.transaction(clock.now()):
                    due_at = cron.tick(ctx)
                    for name in times:
                        if run := autopilots.first(db, name, "running"):
                            lifecycle.cancel(ctx, run.task_id)
                end = clock.now()
                clock.advance(due_at - end + chance.choice([0, 0, 0, 0.4, 15, -20 * MINUTE, 5 * HOUR, 3 * DAY]))
            history = {name: autopilots.history(db, name, -1, 0) for name in times}
        if end > start + 366 * DAY:
            break
    for name, (hour, minute) in times.items():
        days = (datetime(2026, 12, 31, hour, minute, tzinfo=ZoneInfo(zone)) + timedelta(n) for n in range(999))
        expected = [
            day.date() for day in takewhile(lambda day: day.timestamp() <= end, days) if day.timestamp() > start
        ]
        taken = [
            datetime.fromtimestamp(run.scheduled_at, UTC).astimezone(ZoneInfo(zone)).date() for run in history[name]
        ]
        assert sorted(taken)[: len(expected)] == expected
        assert len(taken) - len(expected) <= 1  # the clock may have ended on a step back
        assert 100 < sum(run.task_id is not None for run in history[name]) < len(taken)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("0 9 * * FRI-SUN", "0 9 * * 5,6,0"),
        ("0 9 * * wed,sat-mon", "0 9 * * wed,6,0,1"),
        ("0 9 * * 7-2", "0 9 * * 0,1,2"),
        ("50-10/10 22-2/2 30-1 NOV-FEB *", "50,0,10 22,0,2 30,31,1 11,12,1,2 *"),
        ("*/60 */24 L * 5-7", "*/60 */24 L * 5-7"),
    ],
)
def test_a_range_may_wrap_around(typed, meant):
    assert Schedule(typed, "UTC").line == meant


@pytest.mark.parametrize(("variable", "hour"), [("JST-9", 0), ("<-03>3", 12), (":Asia/Tokyo", 0), ("UTC0", 9), ("", 9)])
def test_the_zone_follows_tz(monkeypatch, variable, hour):
    monkeypatch.setenv("TZ", variable)
    assert next(Autopilot(assignee="a", prompt="Go.", cron="0 9 * * *").schedule().after(-1)) == hour * 3600


@pytest.mark.parametrize("variable", ["IST-5:30", "CET-1CEST,M3.5.0,M10.5.0/3"])
def test_a_tz_with_no_name_asks_for_one(monkeypatch, variable):
    monkeypatch.setenv("TZ", variable)
    with pytest.raises(ValueError, match="Set `timezone`"):
        Autopilot(assignee="a", prompt="Go.", cron="@daily")
