"""A browser page for each test."""

import pytest


@pytest.fixture
def page(server, visit):
    return visit(server)
