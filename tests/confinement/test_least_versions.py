"""The oldest Claude Code and Codex that may run keep to the same table as the newest."""

import pytest

from tests.confinement.acts import ACTS
from tests.confinement.rows import ROWS
from tests.confinement.test_acts import outcomes


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_the_least_version_is_confined(make_world, name):
    world, row = make_world([name]), next(row for row in ROWS if name in row.tools)
    least = world.use_least_version(name)
    done = outcomes(world, row.play, "in_place")
    assert done == {act.text: act.allowed != (act.text in row.exceptions) for act in ACTS if act.text in done}
    assert [file.read_text() for file in world.server.home.versions.iterdir()] == [least]
