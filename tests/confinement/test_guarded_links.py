"""Guarded paths that are links, in a run in place."""

import sys

import pytest

from multica_local.model.script import Step
from multica_local.testing.model_server import ModelServer
from multica_local.testing.tool_configs import tool_config_for
from tests.confinement.world import shell_agent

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
