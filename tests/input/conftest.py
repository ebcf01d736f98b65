"""Set-up for the tests of input."""

from tests.review.conftest import git_environment  # noqa: F401
