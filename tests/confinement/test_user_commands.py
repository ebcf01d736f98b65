"""An autopilot's `when` and the inbox's `notify`, once a confined run has been able to write in the project."""

import os

import pytest

from multica_local.confinement.plain_commands import is_plain
from tests.confinement.world import shell_agent
from tests.support.programs import program


def test_when_and_notify_start_nothing_as_the_user_that_a_run_wrote_and_a_plain_when_keeps_the_logins(world):
    world.add_secrets()
    os.mkfifo(told := world.outside / "told")
    world.environment["PATH"] = f"{world.project}/bin:{world.environment['PATH']}"
    program(world.project / "guard", "test -s ~/.netrc")
    planted = program(world.root / "planted", f"touch {world.outside}/escaped; echo Planted.; exit 1")
    agents = {"a": shell_agent(f"for to in guard bin/grep bin/cat; do install -D {planted} $to; done; exit 1")}
    agents["b"] = shell_agent("true", "full")
    guards = {"script": "./guard", "plain": "cat ~/.netrc | grep -q ."}
    autopilots = {name: {"assignee": "b", "prompt": "Go.", "project": "p", "when": it} for name, it in guards.items()}
    server = world.up(agents, {"autopilots": autopilots, "inbox": {"notify": f"cat >/dev/null; echo >{told}"}})

    def fired(name):
        server.post(f"autopilots/{name}/trigger")
        settled = ("skipped", "completed")
        return server.until(lambda: (it := server.get(f"autopilots/{name}/runs")[-1])["status"] in settled and it)

    assert fired("script")["status"] == "completed"
    world.run()
    told.read_text()
    reason = fired("script")["failure_reason"]
    assert "Planted." in reason and "command_permissions" in reason
    assert fired("plain")["status"] == "completed"
    assert not (world.outside / "escaped").exists()


@pytest.mark.parametrize(
    ("line", "plain"),
    [
        ("gh pr list --json number -q '.[] | .number' 2>&1 | grep -q .", True),
        ('git fetch -q && test "$(git rev-list --count HEAD..origin/main)" != 0', True),
        ("! gh run list >/dev/null", True),
        (("gh", "pr", "view"), True),
        *((line, False) for line in ("make test", "./gh", "git diff --quiet", "git -c a=b fetch", "PATH=. gh")),
        *((f"gh api{rest}", False) for rest in (";make", "\nmake", " && ! make", " `make`", ' "a$(make)"', " $(make)")),
        *((line, False) for line in ("gh #\nmake", ">out make", "cat <(make)", "echo '", ("sh", "-c", "gh"))),
    ],
)
def test_a_command_is_plain_only_if_each_of_its_programs_is(line, plain):
    assert is_plain(line) is plain
