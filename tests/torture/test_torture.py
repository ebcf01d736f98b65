"""A short torture run and a short soak, and proof that each can fail."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.torture.environment import HERE
from tests.torture.faults import FAULTS
from tests.torture.queue_invariants import passed_over
from tests.torture.simulated_user import TRIGGERS
from tests.torture.soak import ALLOWANCE, LOG_MIB, SAMPLES, growth
from tests.torture.verdict import INVARIANTS, judge
from tests.torture.witness import Report

pytestmark = [pytest.mark.skipif(sys.platform != "linux", reason="It takes namespaces."), pytest.mark.timeout(900)]


def reported(*reports):
    return "reports.jsonl", "a", "".join(json.dumps(report._asdict()) + "\n" for report in reports)


TICK = "INSERT INTO autopilot_runs (autopilot, source, status, created_at, scheduled_at) SELECT 'cron', 'cron', 'x', 0,"
FORGERIES = [
    ("acknowledged_work_exists", "DELETE FROM issues"),
    ("acknowledged_work_exists", "DELETE FROM comments"),
    ("acknowledged_work_exists", "DELETE FROM autopilot_runs WHERE source = 'webhook'"),
    ("each_trigger_ran_or_says_why", ("reports.jsonl", "w", "")),
    ("each_trigger_ran_or_says_why", f"{TICK} max(scheduled_at) + 120 FROM autopilot_runs"),
    ("no_directory_had_two_holders", reported(Report("collided", 1))),
    ("nothing_fired_twice", f"{TICK} max(scheduled_at) FROM autopilot_runs"),
    ("nothing_fired_twice", reported(Report("heard", 999999, "a", text="mark-tick"))),
    ("no_attempt_ceiling_was_passed", "UPDATE tasks SET parent_task_id = id - 1"),
    ("no_attempt_ceiling_was_passed", reported(*[Report("heard", 1)] * 2)),
    ("nothing_is_stuck_or_left", "UPDATE issues SET status = 'in_progress'"),
    ("the_database_is_sound", "PRAGMA ignore_check_constraints = ON; UPDATE tasks SET attempt = 99"),
    ("the_database_is_sound", "DELETE FROM comments_text_data WHERE id > 10"),
    ("the_server_met_no_fault_of_its_own", ("server.log", "a", "Traceback (most recent call last):\n")),
    ("no_message_was_lost", "DELETE FROM questions"),
    ("no_message_was_lost", ("ledger.jsonl", "a", '{"kind": "github comment", "mark": "mark-lost"}\n')),
    ("nothing_unapproved_landed", ("reports.jsonl", "w", "")),
    ("nothing_was_sent_or_pushed_twice", reported(*[Report("pull request", text="branch")] * 2)),
    ("each_case_got_its_true_grade_for_one_try", "UPDATE eval_results SET state = 'solved' WHERE state = 'failed'"),
    ("each_case_got_its_true_grade_for_one_try", reported(Report("grading", text="E"), Report("started", text="E"))),
    ("the_checkout_is_whole", ("merged/src/kept.txt", "w", "")),
]
# Each scene breaks the promise every time, once its safeguard is gone.
BREACHES = [
    ("receipt", "steer-unread", "no_message_was_lost"),
    ("merge-check", "merge-queue", "the_target_never_failed_its_check"),
    ("verdict", "review", "nothing_unapproved_landed"),
    ("repeat-notice", "steer-taken", "nothing_was_sent_or_pushed_twice"),
    ("look-at-remote", "opening", "nothing_was_sent_or_pushed_twice"),
    ("orphan-clean-up", "confined", "no_sandbox_or_dev_server_was_left"),
    ("dev-clean-up", "dev-server", "no_sandbox_or_dev_server_was_left"),
]


def run(module, *args):
    argv = [sys.executable, "-m", module, *map(str, args)]
    return subprocess.run(argv, cwd=HERE.parent.parent, stdout=subprocess.PIPE, text=True)


def torture(evidence, *args):
    done = run("tests.torture", "--evidence", evidence, *args)
    report = json.loads(done.stdout)
    assert done.returncode == bool(report["broken"] or report["never happened"])
    return report


def forged(evidence, forgery):
    shutil.rmtree(copy := evidence.with_name("forged"), ignore_errors=True)
    shutil.copytree(evidence, copy)
    if isinstance(forgery, str):
        with closing(sqlite3.connect(copy / "multica.db")) as db:
            db.executescript(forgery)
    else:
        name, mode, text = forgery
        with (copy / name).open(mode) as file:
            file.write(text)
    return copy


def test_every_invariant_holds_and_each_would_notice_a_breach(tmp_path):
    report = torture(evidence := tmp_path / "evidence", "--kills", 12, "--seed", 1)
    assert (report["broken"], report["never happened"]) == ({}, [])
    assert {fault.__name__ for fault in FAULTS} <= report["done"].keys()
    assert report["acknowledged"].keys() >= TRIGGERS
    assert report["endings"].keys() >= {"completed", "runtime_recovery"}
    assert any(firing.startswith("cron") for firing in report["firings"])

    assert {name for name, _ in FORGERIES} | {name for *_, name in BREACHES} == {check.__name__ for check in INVARIANTS}
    assert [forgery for name, forgery in FORGERIES if name not in judge(forged(evidence, forgery))["broken"]] == []
    unseen = judge(forged(evidence, ("reports.jsonl", "w", "")))["exercised"]
    assert (unseen["steers heard"], unseen["approvals"], unseen["dev servers"]) == (0, 0, 0)


@pytest.mark.parametrize(("safeguard", "scene", "invariant"), BREACHES)
def test_a_scene_fails_without_its_safeguard(tmp_path, safeguard, scene, invariant):
    assert invariant in torture(tmp_path / "evidence", "--only", scene, "--without", safeguard)["broken"]


def test_tools_meet_without_the_lock(tmp_path):
    """A seed does not fix the timing, so a run this short may miss."""
    options = ("--kills", 4, "--only", "rounds", "--without", "lock")
    reports = (torture(tmp_path / str(seed), "--seed", seed, *options) for seed in range(20))
    assert any("no_directory_had_two_holders" in report["broken"] for report in reports)


@pytest.mark.parametrize(
    ("ticks", "missing"),
    [([0, 60, 180], [120]), ([300, 360, 0, 60], []), ([300, 360, 0, 60, 420], [120, 180, 240])],
)
def test_a_tick_is_owed_only_for_a_minute_that_came(ticks, missing):
    assert passed_over(ticks) == missing


def test_a_short_soak_stays_flat():
    done = run("tests.torture.soak", "--tasks", 1000)
    assert (done.returncode, json.loads(done.stdout.splitlines()[-1])["tasks"] >= 1000) == (0, True)


@pytest.mark.parametrize("measure", [*ALLOWANCE, "log_mib"])
def test_the_soak_notices_growth(measure):
    flat = dict.fromkeys([*ALLOWANCE, "log_mib"], 1)
    assert len(list(growth([flat | {measure: LOG_MIB - 5 + step} for step in range(SAMPLES)]))) == 1
