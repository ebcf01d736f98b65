"""A server that runs the real tools against the scripted model."""

import pytest

from multica_local.testing.tool_configs import tool_config_for
from tests.real.tools import NAMES, Tools, isolate, tools_folder
from tests.support.servers import ServerInProcess


@pytest.fixture
def tools(tmp_path_factory: pytest.TempPathFactory) -> Tools:
    root = tmp_path_factory.mktemp("tools")
    return isolate(tools_folder(), root)


@pytest.fixture(params=NAMES)
def provider(request: pytest.FixtureRequest) -> str:
    return request.param


@pytest.fixture
def up(tools, provider, tmp_path):
    server = ServerInProcess(tools.home / ".multica-local", tools.environment)

    def up(model):
        server.configure(agents={provider: {"provider": provider, **tool_config_for(model.url, provider, tmp_path)}})
        return server.up()

    yield up
    if server.running:
        server.down()
