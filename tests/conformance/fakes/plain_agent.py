"""A program for the `command` provider: the prompt on stdin, its work on stderr and its answer on stdout."""

import os
import sys
from pathlib import Path

from agent_loop import Agent, Error, Text

answer = ""
for event in Agent(sys.argv[1], Path(os.environ["TMPDIR"], "history.json")).run(sys.stdin.read()):
    match event:
        case Text(answer):
            print(answer, file=sys.stderr)
        case Error(_, message):
            sys.exit(message)
print(answer)
