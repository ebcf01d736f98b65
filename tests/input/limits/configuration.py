"""The limits on `multica.toml`."""

import subprocess

from multica_local.config import edit, load, schema
from multica_local.config.server import MOST_HOSTS
from multica_local.model import durations, globs
from tests.input.limits.harness import LimitTable

(limit,) = PARTS = (LimitTable("Configuration"),)


def takes_project(server, complaint, **settings):
    return server.start().takes(complaint, "POST", "projects", {"name": "p", "path": str(server.folder), **settings})


@limit("`multica.toml`", load.MAX_BYTES)
def _(server, size):
    server.start().call("PUT", "agents/a", {"instructions": "x"})
    before = server.home.config.read_text()
    edited = server.takes("over 1 MiB", "PUT", "agents/a", {"instructions": "x" * (size - len(before) + 1)})
    assert edited or server.home.config.read_text() == before
    agents = "".join(f'[agents.a{number}]\nprovider = "scripted"\n' for number in range(size // 40))
    server.home.config.write_text(agents.ljust(size, "#"))
    assert server.takes("over 1 MiB", "POST", "config/reload") == edited
    return edited


@limit("An `instructions_file`", load.MAX_BYTES)
def _(server, size):
    (server.folder / "rules").write_text("x" * size)
    server.start({"provider": "command", "command": ["true"], "instructions_file": str(server.folder / "rules")})
    (task,) = server.settled(server.create())
    assert task["status"] == "completed" or "over 1 MiB" in task["error"]
    return task["status"] == "completed"


@limit("The values in one edit by CLI, page or API", edit.MOST_VALUES)
def _(server, size):
    return server.start().takes("1,000 values", "PUT", "agents/a", {"env": {f"V{n}": "x" for n in range(size - 1)}})


@limit("The name of an agent, squad, project or autopilot", schema.LONGEST_NAME)
def _(server, size):
    return takes_project(server, "up to 64", name="p" * size)


@limit("An agent's `fallback`", schema.MOST_FALLBACKS)
def _(server, size):
    agent = {"name": "b", "provider": "scripted", "fallback": ["a"] * size}
    return server.start().takes("length <= 20", "POST", "agents", agent)


@limit("A project's `writable` or `readable`", schema.MOST_PATHS)
def _(server, size):
    return takes_project(server, "length <= 200", writable=[f"{server.folder}/{number}" for number in range(size)])


@limit("A `.worktreeinclude`", load.MAX_BYTES)
def _(server, size):
    (server.folder / "repo").mkdir()
    (server.folder / "repo/.worktreeinclude").write_text((".env\n" * size)[:size])
    commit = "git init -q; git -c user.name=Ada -c user.email=a@b.c commit -qm Start --allow-empty"
    subprocess.run(commit, shell=True, cwd=server.folder / "repo", check=True)
    (task,) = server.settled(server.start().create(directory=str(server.folder / "repo"), mode="worktree"))
    assert task["status"] == "completed" or ".worktreeinclude is over 1 MiB" in task["error"]
    return task["status"] == "completed"


@limit("The `hosts` of `[server]`", MOST_HOSTS)
def _(server, size):
    server.start().configure(server={"hosts": [f"host{number}.test" for number in range(size)]})
    return server.takes("too many", "POST", "config/reload")


@limit("A duration", durations.LONGEST)
def _(server, size):
    server.start().configure(runtime={"idle_watchdog": f"{size}s"})
    return server.takes("over ten years", "POST", "config/reload")


@limit("A glob", globs.LONGEST_GLOB)
def _(server, size):
    return takes_project(server, "500 characters", copy=[("*a" * size)[:size]])


@limit("The globs of a `watch` or `copy`, with each `{a,b}` choice", globs.MOST_PATTERNS)
def _(server, size):
    return takes_project(server, "the most is 1,000", copy=["{a,b,c,d,e,f,g,h,i,j}" * 2] * 9 + ["x"] * (size - 900))
