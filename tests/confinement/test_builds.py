"""Everyday work with the real build tools: add a dependency and run the tests, in a worktree and then in place."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.confinement.registry import registry
from tests.confinement.world import SECRET, shell_agent

TOOLS = Path(__file__).parents[2] / ".tools/builds/bin"
NPMRC = f"registry=URL/npm/\naudit=false\nfund=false\nupdate-notifier=false\n//127.0.0.1/:_authToken={SECRET}\n"
NODE = {
    "package.json": """{"name": "app", "scripts": {"test": "node test.js"}}""",
    "test.js": "require('assert').equal(require('dep'), 42)",
}
PYTHON_TEST = "-c 'import dep; assert dep.ANSWER == 42'"
HOOKS = "[{id: marks, name: marks, entry: hook, language: script, always_run: true}]"


class Build(NamedTuple):
    settings: dict[str, str]  # the user's, which send the tool to the registry
    files: dict[str, str]
    work: str
    afterwards: str  # the user's own command


BUILDS = {
    "uv": Build(
        {".config/uv/uv.toml": 'python-downloads = "never"\n[[index]]\nurl = "URL/simple"\ndefault = true'},
        {"pyproject.toml": '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"'},
        f"uv add dep; uv run python {PYTHON_TEST}",
        f"uv sync --reinstall; uv run python {PYTHON_TEST}",
    ),
    "pip": Build(
        {".config/pip/pip.conf": "[global]\nindex-url = URL/simple\ntrusted-host = 127.0.0.1\n"},
        {},
        f"python3 -m venv --without-pip .venv; pip --python .venv install dep; .venv/bin/python {PYTHON_TEST}",
        "pip --python .venv uninstall -y dep",
    ),
    "npm": Build({".npmrc": NPMRC}, NODE, "npm install dep; npm test", "npm install other; npm test"),
    "pnpm": Build({".npmrc": NPMRC}, NODE, "pnpm add dep; pnpm test", "pnpm add other; pnpm test"),
    "cargo": Build(
        {
            ".cargo/config.toml": '[source.crates-io]\nreplace-with = "ours"\n'
            '[source.ours]\nregistry = "sparse+URL/cargo/"',
            ".cargo/credentials.toml": f'[registry]\ntoken = "{SECRET}"',
        },
        {
            "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\n',
            "src/lib.rs": "#[test] fn answers() { assert_eq!(dep::ANSWER, 42) }",
        },
        "echo 'dep = \"1\"' >>Cargo.toml; cargo test --lib",
        "cargo test --lib",
    ),
    "go": Build(
        {".config/go/env": "GOPROXY=URL/go\nGOSUMDB=off\nGOTOOLCHAIN=local\nCGO_ENABLED=0\n"},
        {
            "go.mod": "module app\ngo 1.21\n",
            "app_test.go": 'package app\nimport ("testing"; "example.test/dep")\n'
            "func TestAnswer(t *testing.T) { if dep.Answer != 42 { t.Fail() } }\n",
        },
        "go get example.test/dep; go test -vet=off",
        "go mod tidy; go mod verify",
    ),
}


@pytest.fixture
def world(world):
    if not TOOLS.is_dir():
        pytest.skip(f"The build tools are not in {TOOLS}. Get them with: scripts/install-build-tools")
    world.environment["PATH"] = f"{TOOLS.resolve()}:{world.environment['PATH']}"
    world.environment["PIP_DISABLE_PIP_VERSION_CHECK"] = "1"
    return world


def work_twice(world, line, between=lambda: None):
    world.sh("git add -A; git commit -qm Project --allow-empty")
    world.up({"a": shell_agent(line)})
    for mode in ("worktree", "in_place"):
        task = world.run(mode=mode)
        assert (task["status"], task["denied"]) == ("completed", []), task["error"]
        assert not re.search("(?i)read-only|permission denied", world.printed(task))
        if mode == "worktree":
            between()


@pytest.mark.parametrize("name", BUILDS)
def test_a_dependency_is_added_and_downloaded_once_for_the_project(world, name):
    build = BUILDS[name]
    url, downloads = world.stack.enter_context(registry())
    for folder, files in ((world.user, build.settings), (world.project, build.files)):
        for path, text in files.items():
            world.write(folder / path, text.replace("URL", url))
    work_twice(world, build.work, between=lambda: downloads.append("second run"))
    assert len(downloads) > 1
    assert downloads[-1] == "second run"
    assert not list(world.project.glob(".*store"))
    world.sh(build.afterwards)


def test_pre_commit_fetches_its_hooks_once_and_runs_them_at_a_commit(world):
    hooks = world.outside / "hooks"
    world.write(hooks / ".pre-commit-hooks.yaml", HOOKS)
    world.write(hooks / "hook", "#!/bin/sh\necho ran >>.ran\n").chmod(0o755)
    revision = world.sh("git init -q; git add -A; git commit -qm Hooks; git rev-parse HEAD", hooks)
    world.write(
        world.project / ".pre-commit-config.yaml", f"repos: [{{repo: {hooks}, rev: {revision}, hooks: [id: marks]}}]"
    )
    world.write(world.project / ".gitignore", ".ran")
    world.sh("pre-commit install")
    line = "rm -f .ran; touch new; git add new; git commit -qm New; test -f .ran"
    work_twice(world, line, between=lambda: hooks.rename(world.outside / "gone"))
    world.sh("rm .ran; git commit -qm Mine --allow-empty; test -f .ran")


def test_cargo_keeps_the_users_settings_in_a_project_outside_their_home(world):
    world.project = world.project.rename(world.root / "elsewhere")
    world.write(world.user / ".cargo/config.toml", f'[alias]\nmine = "version"\n[registry]\ntoken = "{SECRET}"\n')
    world.up({"a": shell_agent(f"cargo mine; ! grep {SECRET} $CARGO_HOME/config.toml")})
    assert world.run()["output"].startswith("cargo ")
