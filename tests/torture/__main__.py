"""python -m tests.torture --kills 1000 --seed 1"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from tests.torture.environment import TortureEnvironment, enter
from tests.torture.patched_server import SAFEGUARDS
from tests.torture.rounds import Torture
from tests.torture.scenes import SCENES
from tests.torture.verdict import judge

parser = argparse.ArgumentParser(description="Kills a busy server again and again, then checks what it promises.")
parser.add_argument("--kills", type=int, default=20)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--without", choices=SAFEGUARDS, help="remove a safeguard, to see the run fail")
parser.add_argument("--only", choices=["rounds", *SCENES], help="play only the random rounds, or one scene once")
parser.add_argument("--evidence", type=Path, help="a new folder for the logs and the database")
options = parser.parse_args()

root = enter("tests.torture", disk_mib=96 + options.kills)
evidence = (options.evidence or Path(tempfile.mkdtemp(prefix="torture-"), "evidence")).resolve()
evidence.mkdir()
print(f"The evidence goes to {evidence}", file=sys.stderr)
began = time.monotonic()
with TortureEnvironment(root, evidence, options.without).watched() as torture_env:
    torture = Torture(torture_env, options.seed)
    if options.only in SCENES:
        torture.play(options.only)
    else:
        torture.run(options.kills, with_scenes=not options.only)
    torture.finish()
report = {"seed": options.seed, "seconds": round(time.monotonic() - began), "done": torture.stage.done}
report["aimed kills"] = {moment: torture.stage.hits[moment] for _, moments in SCENES.values() for moment in moments}
report |= {"answers": torture.ledger.answers, **judge(evidence)}
counts = {} if options.only else report["aimed kills"] | report["exercised"]
report["never happened"] = [name for name, count in counts.items() if not count]
print(json.dumps(report, indent=2))
sys.exit(1 if report["broken"] or report["never happened"] else 0)
