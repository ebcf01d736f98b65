"""The `multica` fixture comes with multica-local. Run `pytest`, or `pytest --multica-real-tools`."""

from multica_local.testing.plugin import Multica

CONFIG, PROJECT = "../solo/multica.toml", "../solo/project"


def test_a_second_issue_waits_for_the_directory(multica: Multica) -> None:
    trial = multica(CONFIG, files_from=PROJECT, scripts={"builder": [{"wait": "20m"}, {"say": "Done."}]})
    trial.issue("First")
    trial.issue("Second")
    assert [run.status for run in trial.runs()] == ["running", "waiting_local_directory"]

    trial.advance("40m")
    assert [run.status for run in trial.runs()] == ["completed", "completed"]


def test_a_run_goes_on_after_a_crash(multica: Multica) -> None:
    script = [[{"write": "notes.txt", "content": "Half done\n"}, {"hang": True}], [{"say": "All done."}]]
    trial = multica(CONFIG, files_from=PROJECT, scripts={"builder": script})
    issue = trial.issue("Write the notes")
    trial.crash()
    trial.restart()

    trial.expect(runs=[{"agent": "builder", "reason": "runtime_recovery"}, {"agent": "builder", "resumed": True}])
    assert trial.get_issue(issue).status == "in_review"
    assert (trial.repository / "notes.txt").read_text() == "Half done\n"
