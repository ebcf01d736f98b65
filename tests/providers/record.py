"""Remakes `recordings/` from the real tools and the scripted model: `python -m tests.providers.record`."""

import json
import tempfile
from pathlib import Path

from multica_local.model.reasons import Reason
from multica_local.model.script import Step
from multica_local.testing.model_server import ModelServer
from tests.providers.driver import Run
from tests.real.launcher import Launcher
from tests.real.tools import NAMES, isolate, tools_folder

RECORDINGS = Path(__file__).with_name("recordings")
UNKNOWN_ID = "11111111-2222-4333-8444-555555555555"
SCRIPTS = {
    "work": [
        Step(think="A file is missing."),
        Step(say="Writing it."),
        Step(write="hello.txt", content="hello\n"),
        Step(run="cat hello.txt; exit 3"),
        Step(say="Done, after a 429."),
    ],
    "denied": [Step(write="../outside.txt"), Step(run="touch ../outside.txt"), Step(say="Could not.")],
    "quota": [Step(fail=Reason.PROVIDER_QUOTA_LIMIT)],
    "network": [Step(fail=Reason.PROVIDER_NETWORK)],
    "empty": [Step(fail=Reason.EMPTY_OR_UNPARSEABLE_OUTPUT)],
    "refused": [],
}
INIT_KEYS = ("type", "subtype", "session_id", "model", "claude_code_version")


def save(run: Run, root: str, path: Path) -> None:
    events = [json.loads(line) for line in run.lines]
    # The rest of that event lists what is installed where it ran.
    events = [{key: e[key] for key in INIT_KEYS} if e.get("subtype") == "init" else e for e in events]
    lines = [{"code": run.code, "stderr": run.stderr}, *events]
    path.write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines).replace(root, ""))


def main() -> None:
    for provider in NAMES:
        for name, script in SCRIPTS.items():
            with tempfile.TemporaryDirectory() as folder, ModelServer(script) as model:
                root = Path(folder).resolve()
                with Launcher(provider, isolate(tools_folder(), root), root) as launcher:
                    run = launcher.run(model, resume=UNKNOWN_ID if name == "refused" else None)
                save(run, str(root), RECORDINGS / f"{provider}_{name}.jsonl")


if __name__ == "__main__":
    main()
