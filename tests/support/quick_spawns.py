"""Lets an engine in a thread start processes as it does in a real server, which is without a full fork.

In a thread the engine forks to set a run's mark, or else a process that its host started at that moment would inherit
the mark. But to fork a pytest worker costs more than most git commands. Here a lock keeps the two apart instead.
"""

import subprocess
import threading
from contextlib import contextmanager
from functools import wraps
from types import SimpleNamespace
from unittest.mock import patch

from multica_local.process import marks


@contextmanager
def quick_spawns():
    lock = threading.RLock()

    def one_at_a_time(owner, name):
        start = getattr(owner, name)

        @wraps(start)
        def locked(*args, **options):
            with lock:
                return start(*args, **options)

        return patch.object(owner, name, locked)

    always_main = SimpleNamespace(current_thread=threading.main_thread, main_thread=threading.main_thread)
    with (
        one_at_a_time(subprocess.Popen, "__init__"),
        one_at_a_time(marks.LimitMarks, "spawn"),
        patch.object(marks, "threading", always_main),
    ):
        yield
