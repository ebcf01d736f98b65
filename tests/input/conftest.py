from tests.review.conftest import git_environment  # noqa: F401
