"""The oldest Claude Code and Codex that may run keep to the same table as the newest."""

from pathlib import Path

import pytest

from multica_local.model.enums import ProviderName
from multica_local.providers.registry import provider_of
from tests.confinement.acts import ACTS
from tests.confinement.rows import ROWS
from tests.confinement.test_acts import outcomes


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_the_least_version_is_confined(make_world, name):
    least = provider_of(ProviderName(name)).least_version
    program = Path(__file__).parents[2] / f".tools/versions/{name}@{least}/node_modules/.bin/{name}"
    if not program.exists():
        pytest.skip(f"Get it with: scripts/install-tools {name}@{least}")
    world, row = make_world([name]), next(row for row in ROWS if name in row.tools)
    (world.root / "bin" / name).unlink()
    (world.root / "bin" / name).symlink_to(program)
    done = outcomes(world, row.play, "in_place")
    assert done == {act.text: act.allowed != (act.text in row.exceptions) for act in ACTS if act.text in done}
    assert [file.read_text() for file in world.server.home.versions.iterdir()] == [least]
