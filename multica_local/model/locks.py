"""A lock is a resolved directory path with a trailing slash, so that containment is a prefix test."""


def conflict(one: str, other: str) -> bool:
    return one.startswith(other) or other.startswith(one)


def ancestors(lock: str) -> list[str]:
    """The locks that contain this one, itself included."""
    return [lock[: index + 1] for index, character in enumerate(lock) if character == "/"]


def past(lock: str) -> str:
    """The first string that sorts after everything inside this lock."""
    return lock[:-1] + chr(ord("/") + 1)
