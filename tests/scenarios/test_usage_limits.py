"""Usage limits in scenarios, with the stand-in and with the real Claude Code and Codex."""

import pytest

AGENTS = """
[agents.first]
provider = "{0}"
model = "{1}"
account = "work"
instructions = "Keep changes small."
fallback = ["second"]

[agents.sibling]
provider = "{0}"
model = "{2}"
account = "work"
budget = {{ window_percent = 80 }}

[agents.second]
provider = "{3}"
"""
NIGHT = """
[scripts]
first = [
  [{ write = "half.txt", content = "Half" }, { say = "Half is done." }, { run = "true" },
   { fail = "provider_quota_limit", resets_in = "3h", model = "LIMITED" }],
  [{ run = "cat half.txt rest.txt" }, { say = "Finished." }],
]
second = [{ write = "rest.txt", content = "Rest" }, { fail = "provider_quota_limit", resets_in = "9h" }]
sibling = [
  [{ window = "five_hour", percent = 85, resets_in = "4h" }, { window = "seven_day", percent = 12, resets_in = "3d" },
   { say = "One." }],
  [{ say = "Two." }],
]

[[events]]
issue = { title = "Long work", assignee = "first" }
expect.agents.first = { held = true, resets_in = "3h" }
expect.agents.second = { held = true, resets_in = "9h" }
expect.agents.sibling = { held = false, windows = {} }

[[events]]
issue = { title = "One", assignee = "sibling", mode = "worktree" }

[[events]]
issue = { title = "Two", assignee = "sibling", mode = "worktree" }
expect.agents.sibling = { held = true, resets_in = "4h", windows = { five_hour = 85, seven_day = 12 } }

[[events]]
advance = "3h5m"
expect.issues = { MUL-1.status = "in_review", MUL-3.status = "todo" }

[[events]]
advance = "1h"

[expect]
issues.MUL-3.status = "in_review"
agents.sibling = { held = false, windows = { seven_day = 12 } }
runs = [
  { agent = "first", reason = "provider_quota_limit" },
  { agent = "second", stands_in_for = "first", reason = "provider_quota_limit", attempt = 1, sent.prompt = [
    "Half is done.", "half.txt", "Keep changes small."] },
  { agent = "sibling", answer = "One." },
  { agent = "first", resumed = true, attempt = 1, results = ["Half", "Rest"], sent.prompt = [
    "T-2 of second", "rest.txt"] },
  { agent = "sibling", answer = "Two." },
]
"""


@pytest.mark.parametrize(
    ("tools", "limited"),
    [(("claude", "opus", "sonnet", "codex"), "opus"), (("codex", "gpt-5.5", "gpt-5.4", "claude"), "gpt-5.5")],
    ids=["claude", "codex"],
)
def test_a_night_with_a_models_limit_a_fallback_and_a_reserve(any_user_folder, tools, limited):
    any_user_folder.passes(AGENTS.format(*tools), NIGHT.replace("LIMITED", limited))


def test_the_stand_in_can_take_over_from_a_real_tool(real_user_folder):
    scenario = """
    scripts.a = [{ fail = "provider_quota_limit", resets_in = "2h" }]
    scripts.b = [{ say = "Done." }]
    events = [{ issue = { title = "Work", assignee = "a" } }]
    expect.runs = [{ agent = "a", reason = "provider_quota_limit" }, { agent = "b", stands_in_for = "a" }]
    """
    real_user_folder.passes('agents.a = { provider = "codex", fallback = ["b"] }\nagents.b.provider = "kiro"', scenario)


def test_a_wrong_expectation_of_a_limit_fails(user_folder):
    scenario = """
    scripts.a = [{ window = "five_hour", percent = 9, resets_in = "1h" },
                 { fail = "provider_quota_limit", resets_in = "2h" }]
    events = [{ issue = { title = "Work", assignee = "a" } }]
    expect.agents.a = { held = false, resets_in = "1h", windows = { five_hour = 10 } }
    """
    result = user_folder.play('agents.a.provider = "claude"', scenario)
    assert [failure["place"].rpartition(".")[2] for failure in result["failures"]] == ["held", "resets_in", "windows"]
