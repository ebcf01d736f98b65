"""Plays random work on real repositories, with kills and full disks, and checks that the user loses nothing.

    python -m tests.checkout_model --seeds 100 200

It prints a line of JSON for each seed, and the steps of one that breaks a rule. `steps.py` has the rules.
"""

import argparse
import json
import sys
import traceback
from collections import Counter

from tests.checkout_model.steps import Steps
from tests.checkout_model.world import World
from tests.torture.environment import enter


def play(seed, root, options):
    with World(seed, root / str(seed), options.old_code, not options.no_faults) as world:
        try:
            world.open()
            steps = Steps(world)
            while world.counts["steps"] < options.steps and not any(map(options.stops_at, steps.breaches)):
                steps.take_one()
            breaches = steps.breaches
            assert world.server.down()[0] == 0
        except Exception as error:
            world.log(traceback.format_exc())
            breaches = [{"rule": "error", "breach": repr(error)}]
    if breaches or options.verbose:
        print(f"Seed {seed}", *world.lines, sep="\n", file=sys.stderr)
    print(json.dumps({"seed": seed, "breaches": breaches, "counts": world.counts}), flush=True)
    return world.counts + Counter({"seeds": 1, "failed seeds": bool(breaches)})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=(1, 20), metavar=("FIRST", "LAST"))
    parser.add_argument("--steps", type=int, default=16, help="for each seed")
    parser.add_argument("--old-code", metavar="FOLDER", help="run 0.1.0, whose wheel is unpacked there")
    parser.add_argument("--no-faults", action="store_true", help="a seed then plays the same on every computer")
    parser.add_argument("--until", metavar="RULE", help="go on after a breach of any other rule")
    parser.add_argument("--verbose", action="store_true", help="print the steps of every seed")
    options = parser.parse_args()
    options.stops_at = lambda breach: options.until in (None, breach["rule"])
    root, (first, last) = enter("tests.checkout_model", disk_mib=1), options.seeds
    total = sum((play(seed, root, options) for seed in range(first, last + 1)), Counter())
    print(dict(total), file=sys.stderr)
    sys.exit(bool(total["failed seeds"]))


main()
