"""The example of a plan and a question, with the stand-in and with the real tool."""

from tests.scenarios.conftest import EXAMPLES, format_findings

SCENARIO = (EXAMPLES / "conversation/scenarios/plan.scenario.toml").read_text()
CONFIG = '[agents.builder]\nprovider = "claude"\n'


def test_a_plan_cannot_write_and_one_session_asks_and_finishes(any_user_folder):
    tries = SCENARIO.replace("[{ say =", '[{ write = "early.txt" }, { run = "touch early.txt" }, { say =', 1)
    any_user_folder.passes(
        CONFIG,
        tries
        + """[expect]
        files = { "early.txt" = false, "cache.txt" = "1 MB" }
        runs = [
          { agent = "builder", plans = true, sent.prompt = ["Plan first"] },
          { agent = "builder", plans = false, resumed = true },
          { agent = "builder", resumed = true, sent.prompt = ["1 MB"] },
        ]""",
    )


def test_a_question_in_other_words_fails(user_folder):
    result = user_folder.play(CONFIG, SCENARIO.replace('["add a cache"]', '["add an index"]'))
    assert "MUL-1.questions" in format_findings(result["failures"])
