"""Remakes `outputs/`, what each provider's tool prints under the engine: `python -m tests.input.record [NAME]...`.

The tool is the one that the conformance suite runs. Claude Code and Codex have `tests/providers/recordings`.
"""

import json
import re
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from multica_local.clock import Clock
from multica_local.runtime.run.tool_process import ToolProcess
from multica_local.testing.servers import ServerInThread
from tests.conformance.conftest import ToolHarness
from tests.conformance.profile import PROVIDERS
from tests.providers.record import SCRIPTS
from tests.real.tools import NAMES, tools_folder
from tests.support.servers import Server

OUTPUTS = Path(__file__).with_name("outputs")
LONGEST_LINE = 4000  # longer ones list what is installed where it ran
ERROR_LINES = 20


class Tapped(Server, ServerInThread):
    pass


def record(provider, script):
    output = {"stdout": [], "stderr": []}
    feed = ToolProcess._feed

    def tap(tool, read, lines):
        output["stdout" if read == tool.reader.read else "stderr"] += lines
        feed(tool, read, lines)

    with tempfile.TemporaryDirectory() as folder, patch.object(ToolProcess, "_feed", tap), ExitStack() as stack:
        harness = ToolHarness(provider, Path(folder).resolve(), stack)
        harness.server = Tapped(harness.server.home.root, harness.environment, Clock())
        status = harness.server.settled(harness.start(script))[-1]["status"]
    lines = [line for line in output["stdout"] if len(line) <= LONGEST_LINE]
    kept = {"status": status, "stdout": lines, "stderr": output["stderr"][-ERROR_LINES:]}
    local = (harness.root, Path.cwd(), tools_folder().parents[1])
    return re.sub("|".join(re.escape(str(path)) for path in local), "", json.dumps(kept, indent=0)) + "\n"


if __name__ == "__main__":
    OUTPUTS.mkdir(exist_ok=True)
    for provider in sys.argv[1:] or [name for name in PROVIDERS if name not in NAMES]:
        for name in ("work", "quota"):
            (OUTPUTS / f"{provider}_{name}.json").write_text(record(provider, SCRIPTS[name]))
