"""Which part of a script answers a request.

The ids of our tool calls name their prompt and step. So the history tells how far a run has come, and a
request that is sent again gets the same reply again. They hold only letters and digits, as some tools drop the rest.
"""

import hashlib
import re
from collections.abc import Sequence

from multica_local.model.script import Step
from multica_local.testing.wire import Call, Request, Wire


def reply_to(request: Request, steps: Sequence[Step], wire: Wire) -> list[Step | Call]:
    """The steps up to the next tool call, or up to the run's end."""
    prefix = f"call{hashlib.sha256(request.prompt_id.encode()).hexdigest()[:12]}x"
    done: dict[int, list[str]] = {}
    for entry in request.history:
        if entry.role == "result" and (ours := re.search(rf"{prefix}(\d+)", entry.call_id)):
            done.setdefault(int(ours[1]), []).append(entry.text)
    last = max(done, default=-1)
    if done and not request.aside and (more := wire.follow_up(request, steps[last], done[last])):
        return [Call(f"{prefix}{last}x{len(done[last])}", *more)]
    reply: list[Step | Call] = []
    for number, step in enumerate(steps[last + 1 :], last + 1):
        if step.fail:
            # A request that fails has no content, but it can take its time.
            return [*(part for part in reply if isinstance(part, Step) and part.wait), step]
        if step.hang:
            return [*reply, step]
        if step.think is None and step.say is None and step.wait is None:
            return [*reply, Call(f"{prefix}{number}x0", *wire.call(request, step))]
        reply.append(step)
    return reply
