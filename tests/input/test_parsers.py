"""Seeded mutations of what each tool prints. For a longer run, set `FUZZ_EXAMPLES=20000` and any `FUZZ_SEED`."""

import json
import math
import os
import random
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest

from multica_local.config.schema import Agent
from multica_local.model.enums import ProviderName
from multica_local.model.records import Outcome, Usage
from multica_local.model.redaction import Redactor
from multica_local.providers.acp.protocol import AcpProvider
from multica_local.providers.output.reset_times import reset_time
from multica_local.providers.registry import provider_of
from multica_local.runtime.run.transcript import Transcript
from tests.providers.driver import make_launch_request

EXAMPLES, SEED = int(os.environ.get("FUZZ_EXAMPLES", 600)), os.environ.get("FUZZ_SEED", "1")
HERE = Path(__file__).parent
DEEP = json.loads("[" * 200 + "]" * 200)
ODD = [None, True, 0, -1, 1.5, 10**30, 10**400, math.inf, math.nan, "", "7", "\0", "\ud83d", "../..", [], {}, DEEP]
ODD += [["text"], [None], [{}], {"type": []}, {"message": {}}, {"text": 1}, " " * 20_000, "9" * 20_000]


def recordings(provider):
    """Each is its lines on stdout and on stderr, and whether the run completed."""
    for path in sorted(HERE.glob(f"outputs/{provider}_*.json")):
        found = json.loads(path.read_text())
        yield found["stdout"], found["stderr"], found["status"] == "completed"
    for path in sorted(HERE.parent.glob(f"providers/recordings/{provider}_*.jsonl")):
        ending, *lines = path.read_text().splitlines()
        yield lines, json.loads(ending)["stderr"].splitlines(), path.stem.endswith(("_work", "_denied"))


def documents(lines):
    """One over several lines counts as one."""
    with suppress(ValueError):
        return [json.dumps(json.loads("\n".join(lines)))]
    return list(lines)


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        if value[key] is not DEEP:
            yield from places(value[key])


def with_odd_value(line, rng):
    with suppress(ValueError, IndexError, RecursionError):
        event = json.loads(line)
        holder, key = rng.choice(list(places(event)))
        if rng.random() < 0.2:
            del holder[key]
        else:
            holder[key] = rng.choice(ODD)
        return json.dumps(event)
    return line + str(rng.choice(ODD))


def mutated(lines, rng):
    lines = list(lines)
    for _ in range(rng.choice((1, 1, 2, 4, 8)) if lines else 0):
        at, other = rng.choice((rng.randrange(len(lines)), -1)), rng.choice(lines)
        cut = rng.randrange(len(lines[at]) + 1)
        match rng.randrange(16):
            case 0:
                lines[at] = lines[at][:cut]
            case 1:
                lines[at] = lines[at][:cut] + chr(rng.randrange(11, 0x3000)) + lines[at][cut + 1 :]
            case 2:
                lines.insert(at, other)
            case 3:
                lines[at] = rng.choice((other, "", json.dumps(rng.choice(ODD)), "[" * 50_000))
            case 4:
                lines = lines[:at] or lines
            case _:
                lines[at] = with_odd_value(lines[at], rng)
    return lines


def play(name, folder, stdout, stderr, code, resume=None):
    """As the runner does. What it stores of the reader must be fit to store."""
    provider = provider_of(name)
    request = make_launch_request(
        Agent(provider=name), folder, folder, {"HOME": str(folder), "PATH": ""}, resume=resume
    )
    reader = provider.dialogue(request) if isinstance(provider, AcpProvider) else provider.reader(resume)
    for line in stdout:
        reader.read(line)
    for line in stderr:
        reader.read_error(line)
    for stream in reader.streams:
        stream.release()
    reader.ask_to_stop()
    reader.wrap_up()
    outcome = reader.judge(code)
    msgspec.convert(msgspec.structs.asdict(outcome), Outcome)
    reset_time(outcome.error or "", 0)
    assert abs(outcome.resets_at or 0) != math.inf
    scrub = Redactor(["a secret"])
    Transcript(1, scrub).rows(reader.messages, 0)
    msgspec.json.encode([scrub.denial(denial) for denial in reader.denied])
    if reader.usage:
        *counts, cost = msgspec.structs.astuple(msgspec.convert(msgspec.structs.asdict(reader.usage), Usage))
        assert all(0 <= count < 2**53 for count in (*counts, cost or 0)), reader.usage
    return outcome


@pytest.mark.parametrize("name", list(ProviderName))
def test_no_output_breaks_a_parser(name, tmp_path):
    seeds = list(recordings(name))
    assert len(seeds) >= 2, "Record it with `python -m tests.input.record`."
    for stdout, stderr, completed in seeds:
        assert (play(name, tmp_path, stdout, stderr, 0 if completed else 1).reason is None) == completed
    for number in range(EXAMPLES):
        rng = random.Random(f"{SEED} {name} {number}")
        stdout, stderr, _ = rng.choice(seeds)
        given = mutated(documents(stdout), rng), mutated(stderr, rng), rng.choice((0, 0, 1, -9))
        try:
            play(name, tmp_path, *given, resume=rng.choice((None, None, None, "earlier")))
        except Exception as error:
            error.add_note(f"Example {number}: {[line[:600] for line in given[0] if line not in stdout]}")
            raise
