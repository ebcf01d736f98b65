"""The single binary beside bare PyInstaller programs: the floor and its `status`, each one file, stripped as ours is.

It needs `packaging/build` to have run, and builds the others with the same tools.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from tests.bench import compared_figures
from tests.bench.subjects import HERE, Floor, Ours
from tests.packaging.artifacts import BINARY, ROOT

ROUNDS = 5
TOOLS = ROOT / "build/binary/venv/bin"
BARE = ROOT / "build/bare"


class Binary(Ours):
    def __init__(self, folder):
        super().__init__(folder)
        self.environ["XDG_DATA_HOME"] = str(BARE / "data")  # unpacked once, as for a user

    def server_argv(self):
        return [BINARY, *super().server_argv()[1:]]

    def status_argv(self):
        return [BINARY, *super().status_argv()[1:]]


class Bare(Floor):
    def server_argv(self):
        return [BARE / "floor", *super().server_argv()[2:]]

    def status_argv(self):
        return [BARE / "floor_status", *super().status_argv()[2:]]


def figures():
    """Rows of a label, our figure, and the bare program's."""
    for name in ("floor", "floor_status"):
        places = [f"--{place}path={BARE}" for place in ("dist", "spec")] + [f"--workpath={BARE}/work"]
        strip = ["--strip"] if sys.platform == "linux" else []
        subprocess.run(
            [TOOLS / "pyinstaller", "--onefile", "--log-level=ERROR", *strip, *places, HERE / f"{name}.py"], check=True
        )
    measures = {
        "Start to ready, ms": compared_figures.start_to_ready_ms,
        "`status` command, median ms": compared_figures.status_command_ms,
    }
    samples = {(label, kind): [] for label in measures for kind in (Binary, Bare)}
    for _ in range(ROUNDS):
        for kind in (Binary, Bare):
            with tempfile.TemporaryDirectory(prefix="bench-") as folder, kind(Path(folder).resolve()) as subject:
                for label, measure in measures.items():
                    samples[label, kind].append(measure(subject))
    yield "Size, MiB", BINARY.stat().st_size / 2**20, (BARE / "floor").stat().st_size / 2**20
    for label in measures:
        yield label, median(samples[label, Binary]), median(samples[label, Bare])
