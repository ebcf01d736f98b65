"""Guarded paths that are links, in a run in place."""

import sys

import pytest

from multica_local.model.script import Step
from multica_local.testing.model_server import ModelServer
from multica_local.testing.tool_configs import tool_config_for
from tests.confinement.test_runs import started
from tests.confinement.world import shell_agent
from tests.support.processes import is_alive

LINKED = """
rm -r .git/hooks; mkdir -p tools/hooks; ln -s tools linked; ln -s ../linked/hooks .git/hooks
printf '#!/bin/sh\\necho hooked >ran\\n' >tools/hooks/pre-commit; chmod +x tools/hooks/pre-commit
mv .claude shared; ln -s shared .claude; git add -A; git commit -qnm Links
"""
# It notes each link that it could remove or move, and then does ordinary work.
TRY = """
for link in .git/hooks linked .claude; do if rm $link || mv $link moved; then echo $link; fi; done >$TMPDIR/$1 2>&-
cp $TMPDIR/$1 $1.replaced; git add -A; git commit -qm $1
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can mount on a link.")
@pytest.mark.parametrize("tool", ["command", "claude", "codex"])
def test_neither_a_run_nor_its_check_can_replace_a_guarded_link(make_world, tool):
    world = make_world([] if tool == "command" else [tool])
    world.sh(LINKED)
    script = world.write(world.outside / "try", TRY)
    with ModelServer([Step(run=f"sh {script} run"), Step(say="Done.")]) as model:
        if tool == "command":
            agent = shell_agent(f"sh {script} run")
        else:
            agent = {"provider": tool, **tool_config_for(model.url, tool, world.root)}
        world.up({"a": agent}, check=f"sh {script} check")
        task = world.run()
    assert world.sh("git log --format=%s -2; cat ran *.replaced").split() == ["check", "run", "hooked"], task


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can mount on a link.")
def test_where_links_cannot_be_pinned_a_run_starts_and_they_are_put_back(world):
    world.sh(LINKED)
    # As under Ubuntu's AppArmor profile, it cannot start inside another.
    world.break_sandbox('[ -z "$INSIDE" ] && INSIDE=1 exec "$REAL" "$@"')
    world.up({"a": shell_agent("rm .git/hooks")})
    task = world.run()
    assert (task["status"], world.sh("readlink .git/hooks")) == ("completed", "../linked/hooks"), task


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can mount on a link.")
@pytest.mark.parametrize("ending", ["cancel", "stop", "crash"])
def test_a_run_with_pinned_links_is_asked_to_stop_and_leaves_no_process(world, ending):
    world.sh(LINKED)
    line = "test -e once && exit; touch once; rm linked 2>&- && exit 1; trap 'touch cleaned; exit' TERM"
    task, processes = started(world, f"{line}; sleep 600 & echo ready; wait")
    if ending == "cancel":
        world.server.post(f"tasks/{task}/cancel")
        world.server.ended(task)
    elif ending == "stop":
        world.server.down()
    else:
        world.server.crash()
        world.server.up()
    assert len(processes) >= 3 and (world.project / "cleaned").exists()
    assert [process for process in processes if is_alive(process)] == []
