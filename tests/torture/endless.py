"""python -m tests.torture.endless: tools that print without end, against the real limits."""

import json
import signal
import sys
import time
from pathlib import Path

from tests.torture.environment import TortureEnvironment, enter

SCRIPTS = {
    "lines": f"yes {'x' * 79}",
    "one-line": "tr '\\0' x </dev/zero",
    "stderr": f"yes {'x' * 79} >&2",
}


def meet_limit(torture_env, way):
    torture_env.launch()
    assert torture_env.comes_up()
    began, size = time.monotonic(), torture_env.home.database.stat().st_size
    issue = torture_env.create(way)
    while not (task := torture_env.tasks(issue)[0])["completed_at"]:
        time.sleep(0.5)  # an event stream would carry the whole transcript
    status = dict(
        line.split(":", 1) for line in Path(f"/proc/{torture_env.process.pid}/status").read_text().splitlines()
    )
    assert torture_env.end(signal.SIGTERM) == 0
    return {
        "way": way,
        "seconds": round(time.monotonic() - began),
        "peak_memory_mib": int(status["VmHWM"].split()[0]) >> 10,
        "stored_mib": (torture_env.home.database.stat().st_size - size) >> 20,
        "processes": len(torture_env.others()),
        "error": task["error"],
    }


def main():
    root = enter("tests.torture.endless", disk_mib=1024)
    torture_env = TortureEnvironment(root, root)
    torture_env.configure(
        agents={way: {"provider": "command", "command": ["sh", "-c", SCRIPTS[way]]} for way in SCRIPTS}
    )
    for way in SCRIPTS:
        print(json.dumps(result := meet_limit(torture_env, way)), flush=True)
        if result["processes"] or "passed the limit" not in result["error"]:
            sys.exit(1)


if __name__ == "__main__":
    main()
