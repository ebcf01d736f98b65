import pytest

from tests.real.tools import NAMES, Tools, isolate, tools_folder


@pytest.fixture
def tools(tmp_path_factory: pytest.TempPathFactory) -> Tools:
    root = tmp_path_factory.mktemp("tools")
    return isolate(tools_folder(), root)


@pytest.fixture(params=NAMES)
def provider(request: pytest.FixtureRequest) -> str:
    return request.param
