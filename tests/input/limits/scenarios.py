from multica_local.testing.scenarios import recorded
from tests.input.limits.runs import run_claude
from tests.input.limits.trying import Part

(limit,) = PARTS = (Part("Scenarios"),)


@limit("A call's output in `task export --scenario`", recorded.LONGEST_OUTPUT)
def _(lab, size):
    output = ("word " * size)[: size - 1] + "."
    call = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "true"}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": output}
    run_claude(
        lab, {"type": "assistant", "message": {"content": [call]}}, {"type": "user", "message": {"content": [result]}}
    )
    kept = lab.cli_json("task", "export", "T-1", "--scenario")["scripts"]["a"][0][0]["output"]
    assert kept == output or "[clipped" in kept
    return kept == output
