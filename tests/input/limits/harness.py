"""What a check of a limit is, and the server that it runs against."""

from collections.abc import Callable
from typing import NamedTuple, get_args, get_type_hints

import msgspec

from multica_local.model.errors import Problem
from tests.support.servers import ServerInThread


class LimitCheck(NamedTuple):
    limit: int
    fits: Callable[["LimitServer", int], bool]  # True if that size is taken whole, and False if it meets the stated end
    slack: int  # for a limit that is not kept to the unit


class LimitTable(dict):
    def __init__(self, name):
        self.name = name

    def __call__(self, what, limit, slack=0):
        return lambda fits: self.setdefault(what, LimitCheck(limit, fits, slack))


class LimitServer(ServerInThread):
    def __init__(self, folder, environ, clock):
        super().__init__(folder / "home", environ, clock)
        self.folder = folder

    def start(self, agent=None, **tables):
        self.configure(agents={"a": agent or {"provider": "command", "command": ["true"]}}, **tables)
        return self.up()

    def takes(self, complaint, *request, status=400):
        answered, answer = self.request(*request)
        assert answered < 300 or (answered == status and complaint in answer["error"]), (answered, answer)
        return answered < 300


def passes(complaint, function, *args):
    try:
        function(*args)
    except Problem as problem:
        assert complaint in str(problem), str(problem)[:500]
        return False
    return True


def longest(shape, field):
    """The tightest bound on a length in the field's type."""
    hints = [get_type_hints(shape, include_extras=True)[field]]
    for hint in hints:
        hints += get_args(hint)
    return min(hint.max_length for hint in hints if isinstance(hint, msgspec.Meta) and hint.max_length)
