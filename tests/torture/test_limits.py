"""A tool that prints without end. The limits are scaled down here; `python -m tests.torture.endless` meets the real."""

import pytest

from multica_local.process import child
from multica_local.runtime.run import tool_process, transcript
from tests.torture.endless import SCRIPTS


@pytest.mark.parametrize("way", SCRIPTS)
def test_a_tool_that_prints_without_end_is_ended(server, monkeypatch, way):
    monkeypatch.setattr(child, "LONGEST_LINE", 100_000)
    monkeypatch.setattr(transcript, "TRANSCRIPT_CHARACTERS", 200_000)
    monkeypatch.setattr(tool_process, "MOST_OUTPUT", 3_000_000)
    server.configure(agents={"a": {"provider": "command", "command": ["sh", "-c", SCRIPTS[way]]}})
    server.create()
    task = server.ended("T-1")
    assert (task["failure_reason"], server.get("tasks")["total"]) == ("agent_error.process_failure", 1)
    assert "passed the limit of 3,000,000 characters" in task["error"]
    assert sum(len(message["content"]) for message in server.messages("T-1")) < 300_000
