"""python -m tests.torture --kills 1000 --seed 1"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from tests.torture.environment import TortureEnvironment, enter
from tests.torture.invariants import judge
from tests.torture.patched_server import SAFEGUARDS
from tests.torture.rounds import Torture

parser = argparse.ArgumentParser(description="Kills a busy server again and again, then checks what it promises.")
parser.add_argument("--kills", type=int, default=20)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--without", choices=SAFEGUARDS, help="remove a safeguard, to see the run fail")
parser.add_argument("--evidence", type=Path, help="a new folder for the logs and the database")
options = parser.parse_args()

root = enter("tests.torture", disk_mib=64 + options.kills // 2)
evidence = (options.evidence or Path(tempfile.mkdtemp(prefix="torture-"), "evidence")).resolve()
evidence.mkdir()
print(f"The evidence goes to {evidence}", file=sys.stderr)
began = time.monotonic()
torture = Torture(TortureEnvironment(root, evidence, options.without), options.seed)
torture.run(options.kills)
done = {"seed": options.seed, "seconds": round(time.monotonic() - began), "done": torture.done}
report = {**done, "answers": torture.user.answers, **judge(evidence)}
print(json.dumps(report, indent=2))
sys.exit(1 if report["broken"] else 0)
