"""A wall clock that is set back."""

from multica_local.model.text import rfc3339


def test_a_clock_that_is_set_back_does_not_lengthen_a_retrys_delay(server, puppets):
    later = server.create("b", start_at=rfc3339(server.clock.now() + 86400))
    issue = server.create()
    for _ in range(2):
        (run := puppets.next()).lose_network()
    server.ended(run.task)
    assert server.statuses(issue)[-1] == "deferred"
    server.suspend(-3600)
    server.advance(5)
    server.advance(5)
    assert (server.statuses(issue)[-1] != "deferred", server.statuses(later)) == (True, ["deferred"])
