from tests.review.conftest import programs  # noqa: F401
