"""The `scripted` provider outside a test, where no director times it."""


def test_it_calls_back_and_only_shows_what_it_cannot_or_must_not_call(server, repo):
    script = [
        {"comment": "Starting."},
        {"issue": {"title": "A part", "assignee": "nobody"}},
        {"run": "touch made", "output": "As recorded"},
        {"mcp": "docs/search"},
        {"tool": "shell", "arguments": {"command": "touch made"}},
        {"run": "echo late", "takes": "10ms"},
        {"status": "blocked"},
        {"say": "I need a key."},
    ]
    server.configure(agents={"a": {"provider": "scripted", "script": script}})
    issue = server.create(directory=repo)
    assert server.settled(issue)[0]["failure_reason"] == "agent_blocked"
    results = [message["output"] for message in server.messages("T-1") if message["type"] == "tool_result"]
    assert "There is no agent 'nobody'" in results[1]
    assert results[2:6] == ["As recorded", *["Only a real tool makes this call."] * 2, "late\n"]
    assert (server.comments(issue)[0], (repo / "made").exists()) == (("a", "Starting."), False)
