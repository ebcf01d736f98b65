"""A trial for each row of docs/limits.md."""

from tests.input.limits import autopilots, configuration, diffs, eval_suites, github, requests, runs, scenarios, skills

TRIALS = {
    f"{part.name}: {what}": trial
    for module in (requests, configuration, autopilots, skills, runs, diffs, github, scenarios, eval_suites)
    for part in module.PARTS
    for what, trial in part.items()
}
