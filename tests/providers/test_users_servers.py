"""Which entries of a tool's own list of MCP servers we start outside its sandbox, and as what."""

import re
import shlex
from pathlib import Path
from types import SimpleNamespace

import pytest

from multica_local.confinement.run_paths import names_run_path
from multica_local.process.sandbox.rules import Rules
from multica_local.providers.base import Launch
from multica_local.providers.launch.users_servers import with_entries

REQUEST = SimpleNamespace(
    directory="/project",
    environment={"KEY": "k", "TMPDIR": "/run-tmp", "VIRTUAL_ENV": "/project/.venv", "PATH": "/project/.venv/bin:/bin"},
    sandbox=SimpleNamespace(outside_path="/bin", rules=Rules()),
    place=SimpleNamespace(repository=None, home=SimpleNamespace(root=Path("/ours"))),
    launch_folder=Path("/ours/launch"),
)


def started(entry):
    launch, changes = with_entries(Launch(argv=[], stdin=""), REQUEST, {"own": entry}, Path("/run-tmp"))
    assert len(changes) == len(launch.programs) == len(launch.outside)
    return next((server.command for server in launch.outside.values()), None)


@pytest.mark.parametrize("reference", ["${KEY}", "$KEY", "{env:KEY}", "${env:KEY}", "${UNSET:-k}"])
def test_each_tools_way_to_name_a_variable_is_filled_in(reference):
    usual = started({"command": "server", "args": [reference, 8], "env": {"TOKEN": reference}})
    assert (usual.argv, usual.directory) == (["server", "k", "8"], "/ours/launch/empty")
    assert usual.environment == {"KEY": "k", "TOKEN": "k", "PATH": "/bin"}
    assert started({"command": ["server", reference, "8"], "environment": {"TOKEN": reference}}) == usual


@pytest.mark.parametrize(
    "entry",
    [
        *({"command": "server", "env": {"A": it}} for it in ("${UNSET}", "{file:~/key}", "!pass show", "a=$KEY")),
        {"command": "server", "args": ["${input:token}"]},
        {"command": "server", "enabled": False},
        {"command": "server", "env": ["A"]},
        {"command": "server", "cwd": "/project/tools"},
        {"command": []},
        {"url": "http://127.0.0.1:9/mcp"},
        "server",
    ],
)
def test_any_other_entry_is_left_to_the_tool(entry):
    assert started(entry) is None


@pytest.mark.parametrize(
    ("line", "names_one"),
    [
        *(
            (line, True)
            for line in ("./tools/serve", "python serve.py", "git-server --repository=.", "node P/dist/x.js")
        ),
        *((line, True) for line in ("sh -c 'cd ./tools; exec serve'", "P/linked/bin/python", "node R/alias/x.js")),
        *((line, False) for line in ("npx -y @some/server", "docker run tools", "docker run -v P/tools:/data image")),
        *((line, False) for line in ("python -m some.server", "node P-other/x.js", "serve --url=http://a.test/b")),
    ],
)
def test_a_server_names_a_runs_files_by_any_path_that_leads_there(tmp_path, line, names_one):
    (project := tmp_path.resolve() / "project").mkdir()
    (project / "tools").mkdir()
    (project / "tools/serve").touch()
    (project / "serve.py").touch()
    (project / "linked").symlink_to("/usr")
    (tmp_path / "alias").symlink_to(project)
    argv = shlex.split(re.sub(r"\b[PR]\b", lambda it: str(project if it[0] == "P" else tmp_path), line))
    assert names_run_path(argv, str(project), [str(project)]) is names_one
