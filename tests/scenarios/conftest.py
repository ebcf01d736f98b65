"""A user's folder, with a configuration and scenarios in it."""

import json
import shutil
from pathlib import Path

import pytest

from tests.real.tools import isolate, tools_folder
from tests.support.servers import Server

EXAMPLES = Path(__file__).parents[2] / "examples"


class UserFolder:
    """A user's folder, from which `multica-local test` is run."""

    def __init__(self, folder, environ, flags=()):
        self.folder, self.environ, self.flags = folder, environ, flags
        self.server = Server(folder / "home", environ)

    def write(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)
        return self.folder / path

    def example(self, name, old="", new=""):
        config = shutil.copytree(EXAMPLES / name, self.folder / name) / "multica.toml"
        assert old in config.read_text()
        config.write_text(config.read_text().replace(old, new, 1))

    def cli(self, *args, **kwargs):
        return self.server.cli("test", *args, *self.flags, cwd=self.folder, **kwargs)

    def results(self, *args, **kwargs):
        """By file name, less its suffixes."""
        done = self.cli(*args, "--output", "json", **kwargs)
        assert done.stdout, done.stderr
        results = {Path(result["file"]).name.partition(".")[0]: result for result in json.loads(done.stdout)}
        unchecked = [result["not_checked"] for result in results.values() if result["status"] == "not_checked"]
        is_empty = len(unchecked) == len(results) and any(unchecked)
        assert done.returncode == (is_empty or any(result["failures"] for result in results.values()))
        return results

    def play(self, config, scenario, *args, **kwargs):
        self.write("multica.toml", config)
        return self.results(self.write("it.scenario.toml", scenario), *args, **kwargs)["it"]

    def passes(self, *args, **kwargs):
        result = self.play(*args, **kwargs)
        assert result["status"] == "passed", format_findings(result["failures"]) + "\n" + "\n".join(result["timeline"])
        return result


def format_findings(findings):
    return "\n".join(f"{finding['place']} {finding['detail']}" for finding in findings)


@pytest.fixture
def user_folder(tmp_path, environ):
    return UserFolder(tmp_path, environ)


@pytest.fixture
def real_user_folder(tmp_path):
    (tmp_path / "real").mkdir()
    return UserFolder(tmp_path, isolate(tools_folder(), tmp_path / "real").environment, ["--real-tools"])


@pytest.fixture(params=["user_folder", "real_user_folder"])
def any_user_folder(request):
    return request.getfixturevalue(request.param)
