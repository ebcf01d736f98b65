import pytest


@pytest.fixture
def page(server, visit):
    return visit(server)
