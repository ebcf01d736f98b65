"""The example of two steers, with the stand-in and with real tools."""

import pytest

from tests.scenarios.conftest import EXAMPLES, format_findings

SCENARIO = (EXAMPLES / "conversation/scenarios/steer.scenario.toml").read_text()
CONFIG = '[agents.builder]\nprovider = "{}"\n'


@pytest.mark.parametrize("provider", ["claude", "codex"])
def test_one_task_takes_both(real_user_folder, provider):
    real_user_folder.passes(CONFIG.format(provider), SCENARIO)


def test_the_stand_in_takes_both_and_other_words_fail(user_folder):
    result = user_folder.play(CONFIG.format("claude"), SCENARIO.replace('["blue", "Skip"]', '["green", "Skip"]'))
    assert [finding["place"] for finding in result["failures"]] == ["expect.runs[0].steered"], format_findings(
        result["failures"]
    )


def test_a_steer_brings_a_file(user_folder):
    (user_folder.folder / "colours.txt").write_text("Blue.")
    scenario = """
        scripts.builder = [[{ hang = true }], [{ say = "Done." }]]
        events = [{ issue = { title = "Paint" } }, { steer = "See this.", stop = true, attachments = ["colours.txt"] }]
        expect.runs = [{ agent = "builder", sent.prompt = ["colours.txt"] }]
        expect.issues.MUL-1.attachments = ["colours.txt"]
    """
    user_folder.passes(CONFIG.format("claude"), scenario)
