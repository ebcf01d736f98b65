"""The real program, with a wall clock that the run can move, and on request without one of its safeguards."""

import mmap
import secrets
import struct
import sys
import time
from contextlib import nullcontext

from multica_local.__main__ import main


def follow_clock(path):
    with open(path, "rb") as file:
        lead = mmap.mmap(file.fileno(), 8, access=mmap.ACCESS_READ)
    real = time.time
    time.time = lambda: real() + struct.unpack("d", lead)[0]


def remove_lock():
    from multica_local.work import claiming

    assert claiming.lock_of
    claiming.lock_of = lambda directory: f"/{secrets.token_hex()}/"


def remove_orphan_clean_up():
    from multica_local.runtime import recovery

    class Spared(recovery.ProcessTree):
        async def end(self, *args, **kwargs):
            self._marks.forget()

    recovery.ProcessTree = Spared


def remove_receipt():
    """A steer counts as delivered once it is posted."""
    from multica_local.work import steering

    real = steering.direct_at

    def direct_at(ctx, task, comment, stops):
        steering.mark_delivered(ctx, task, comment.id)
        return real(ctx, task, comment, stops)

    steering.direct_at = direct_at


def remove_repeat_notice():
    from multica_local.store import comments

    assert comments.perhaps_given
    comments.perhaps_given = lambda db, task, after: set()


def remove_merge_check():
    from multica_local.work import check_results

    assert check_results.passed_tree
    check_results.passed_tree = lambda ctx, checkout, project, tree: tree


def remove_verdict():
    """Whatever a reviewer says is taken as an approval."""
    from msgspec.structs import replace

    from multica_local.model.verdicts import Decision
    from multica_local.work import verdict_records

    real = verdict_records.submit
    verdict_records.submit = lambda ctx, issue_id, new, by: real(
        ctx, issue_id, replace(new, verdict=Decision.APPROVE), by
    )


def remove_look_at_remote():
    from multica_local.git import remotes

    real = remotes.ask

    async def ask(*args, **kwargs):
        return (await real(*args, **kwargs))._replace(branches={})

    remotes.ask = ask


def remove_dev_clean_up():
    from multica_local.workspaces import dev_server

    assert dev_server.cleaned_up_afterwards
    dev_server.cleaned_up_afterwards = lambda *words: nullcontext()


SAFEGUARDS = {
    "lock": remove_lock,
    "orphan-clean-up": remove_orphan_clean_up,
    "receipt": remove_receipt,
    "repeat-notice": remove_repeat_notice,
    "merge-check": remove_merge_check,
    "verdict": remove_verdict,
    "look-at-remote": remove_look_at_remote,
    "dev-clean-up": remove_dev_clean_up,
}

if __name__ == "__main__":
    follow_clock(sys.argv.pop(1))
    if safeguard := sys.argv.pop(1):
        SAFEGUARDS[safeguard]()
    main()
